"""The task's own metrics."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, register
from ...registry.tasks.base import Task
from ...registry.undefined import blanked, watching
from ...registry.variables import Results, Variables
from ..base import Analysis, Run


def metrics_of(task: Task, network: Any, rng: np.random.Generator) -> Results:
    """`task.evaluate`, with NaN for a network whose outputs are all NaN, whoever wrote the task."""
    with watching(network) as outputs:
        metrics = task.evaluate(network, rng)
    return blanked(metrics, task.metrics) if outputs.all_undefined else metrics


@register("performance")
class Performance(Analysis):
    """The task's metrics on fresh data. With `task:` it tests on other data, and with `at:` over training."""

    def check(self, task: Task, model: Any) -> None:
        if not task.metrics:
            raise Invalid(f"the task '{task.type_name}' declares no metrics", "type")

    def variables(self, task: Task) -> Variables:
        return task.metrics

    def measure(self, run: Run[Task, Any]) -> Results:
        return metrics_of(run.task, run.model, run.rng)
