"""Activity at a site: what its analyses share, and the activity itself by trial or condition."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...errors import suggest
from ...registry.component import Invalid, param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Observation, Signals, Task
from ...registry.variables import Results, Variable, Variables
from ..base import Run
from .sites import SITE, SiteAnalysis, check_site

Alignment = Literal["start", "end"]
MAX_VALUES = 2**27  # Half a gigabyte in one result.


@schema
class ActivityAnalysis(SiteAnalysis):
    trials: int = param(512, "Fresh trials to observe.", at_least=2)

    def check(self, task: Any, model: NeuralModel) -> None:
        task.check_observable()
        check_site(task, model, self.site)

    def observe(self, run: Run[Any, Any], rng: np.random.Generator, trials: int | None = None) -> Observation:
        return run.task.observe(run.model, self.site_in(run.architecture), trials or self.trials, rng)

    def named(self, run: Run[Any, Any]) -> dict[str, Any]:
        """The result that names the site."""
        return {"site_read": self.site_in(run.architecture)}


def check_conditions(task: Task, model: NeuralModel, names: Sequence[str], user: str) -> None:
    """Raise `Invalid` unless activity can be laid out in time, and sorted by these conditions."""
    if isinstance(task.interface(), Signals):
        model.require_contract(task, user)
    if unknown := [name for name in names if name not in task.trial_conditions]:
        advice = suggest(unknown[0], task.trial_conditions)
        raise Invalid(f"the task '{task.type_name}' has no condition '{unknown[0]}'. {advice}", "by")
    if len(set(names)) < len(names):
        raise Invalid("a condition is listed twice", "by")


def placed(seen: Observation, align: Alignment) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's trial and step. Aligned at the end, a trial's last step is -1."""
    if seen.trial is None or seen.time is None:
        raise Invalid("the task's `observe` does not say which trial and step each sample comes from")
    if align == "start":
        return seen.trial, seen.time
    return seen.trial, seen.time - pd.Series(seen.time).groupby(seen.trial).transform("max").to_numpy() - 1


def condition_means(seen: Observation, by: Sequence[str], align: Alignment = "start") -> pd.DataFrame:
    """Mean activity, with a column for each unit, and a row for each condition and step that occur."""
    keys = [pd.Index(seen.conditions[name], name=name) for name in by]
    keys.append(pd.Index(placed(seen, align)[1], name="time"))
    means, gaps = (
        pd.DataFrame(each).groupby(keys, dropna=False) for each in (seen.activity, np.isnan(seen.activity))
    )
    return means.mean().mask(gaps.any())


@register("activity")
class Activity(ActivityAnalysis):
    """The activity at one site, by trial, time and unit, with each trial's conditions.

    With `by`, it is the mean over the trials of each condition, and each name in `by` is a dimension in
    place of `test_trial`. Steps that a trial lacks, and conditions that never occur, are NaN.
    """

    outputs = {
        "time": Variable("step of the trial", "time"),
        "activity": Variable("activity", "test_trial time unit"),
    }

    by: tuple[str, ...] = param((), "The task's conditions to average within.")
    align: Alignment = param("start", "Number the steps from 0 at a trial's start, or up to -1 at its end.")

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        check_conditions(task, model, self.by, "activity over time")

    def variables(self, task: Task) -> Variables:
        if not self.by:
            return (
                {name: Variable(name, "test_trial") for name in task.trial_conditions} | self.outputs | SITE
            )
        return {name: Variable(name, (name,)) for name in self.by} | {
            "time": self.outputs["time"],
            "activity": Variable("mean activity", (*self.by, "time", "unit")),
            "count": Variable("trials in the mean", (*self.by, "time")),
            **SITE,
        }

    def measure(self, run: Run[Task, Any]) -> Results:
        seen = self.observe(run, run.rng)
        trial, time = placed(seen, self.align)
        keys = [seen.conditions[name] for name in self.by] or [trial]
        labels, places = zip(*(np.unique(each, return_inverse=True) for each in (*keys, time)), strict=True)
        shape = [*map(len, labels), seen.activity.shape[1]]
        if np.prod(shape, dtype=float) > MAX_VALUES:
            raise Invalid(f"the activity would have the shape {shape}. Use fewer trials or conditions")
        total, count = np.zeros(shape), np.zeros(shape[:-1], int)
        np.add.at(total, places, seen.activity)
        np.add.at(count, places, 1)
        mean = (total / np.where(count, count, np.nan)[..., None]).astype(np.float32)
        if self.by:
            return {
                **dict(zip((*self.by, "time"), labels, strict=True)),
                "activity": mean,
                "count": count,
                **self.named(run),
            }
        firsts = np.unique(trial, return_index=True)[1]
        conditions = {name: seen.conditions[name][firsts] for name in run.task.trial_conditions}
        return {**conditions, "time": labels[-1], "activity": mean, **self.named(run)}
