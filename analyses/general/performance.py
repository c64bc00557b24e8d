"""The task's own metrics."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.tasks.base import Task
from ...registry.undefined import blanked, watching
from ...registry.variables import Results, Variable, Variables, stack, stacked
from ..base import Analysis, Run
from ..overview import TRIALS_OF_CONDITION
from .observing import Grid, check_conditions, dimensions


def metrics_of(task: Task, network: Any, rng: np.random.Generator) -> Results:
    """`task.evaluate`, with NaN for a network whose outputs are all NaN, whoever wrote the task."""
    with watching(network) as outputs:
        metrics = task.evaluate(network, rng)
    return blanked(metrics, task.metrics) if outputs.all_undefined else metrics


@register("performance")
class Performance(Analysis):
    """The task's metrics on fresh data. With `task:` it tests on other data, and with `at:` over training.

    With `by`, each metric is given for each condition, beside the `count` of trials. Tasks that have classes
    or choices add the share of each answer, which is a psychometric curve.
    """

    by: tuple[str, ...] = param((), "The task's conditions to score apart.", absent_at=())

    def check(self, task: Task, model: Any) -> None:
        if not task.metrics:
            raise Invalid(f"the task '{task.type_name}' declares no metrics", "type")
        check_conditions(task, by := self._new_dims(task))
        if taken := [name for name in by if name in task.condition_metrics()]:
            raise Invalid(f"'{taken[0]}' is the name of a condition and of a metric", "by")

    def _new_dims(self, task: Task) -> list[str]:
        """A task may give its metrics by a condition already, as Mod-Cog does by rule."""
        own = {dim for each in task.metrics.values() for dim in each.dims}
        return [name for name in self.by if name not in own]

    def variables(self, task: Task) -> Variables:
        if not (by := self._new_dims(task)):
            return task.metrics
        count = Variable(TRIALS_OF_CONDITION, tuple(by))
        return {**dimensions(by), "count": count, **stacked(task.condition_metrics(), *by)}

    def measure(self, run: Run[Task, Any]) -> Results:
        if not (by := self._new_dims(run.task)):
            return metrics_of(run.task, run.model, run.rng)
        with watching(run.model) as outputs:
            conditions, counts, rows = zip(*run.task.evaluate_by(run.model, by, run.rng), strict=True)
        table, declared = (
            dict(zip(by, map(np.array, zip(*conditions, strict=True)), strict=True)),
            self.variables(run.task),
        )
        grid, metrics = Grid.of(table), stack(list(rows), declared)
        results = {
            name: each if declared[name].dims == (name,) else grid.filled(table, each)
            for name, each in (blanked(metrics, declared) if outputs.some_undefined else metrics).items()
        }
        return {**grid.labels, "count": grid.filled(table, np.array(counts), 0), **results}
