"""The activity at a site, by trial or as the means of conditions."""

from typing import Any

import numpy as np

from ...registry.component import register
from ...registry.models.base import NeuralModel
from ...registry.periods import first_steps
from ...registry.tasks.base import Observation, Task
from ...registry.tasks.drawing import as_labels
from ...registry.variables import Results, Variable, Variables
from ..base import Run
from .observing import (
    TIME,
    Grid,
    Sums,
    TrialAnalysis,
    check_choice,
    columns_of,
    dimensions,
    require_steps,
    selected,
    steps_of,
)
from .sites import SITE

TRIAL = "test_trial"


@register("activity")
class Activity(TrialAnalysis):
    """The activity at one site, by trial, time and unit, with each trial's conditions.

    With `by`, it is the mean over the trials of each condition, and each name in `by` is a dimension in
    place of `test_trial`. Steps that a trial lacks, and conditions that never occur, are NaN. So is the speed
    at a step where trials join or leave a mean.
    """

    version = 2
    outputs = {
        TIME: Variable("step of the trial", TIME),
        "activity": Variable("activity", "test_trial time unit"),
        "trajectory_speed": Variable("distance moved since the step before", "test_trial time"),
        "task_period": Variable("period", "task_period"),
        "period_onset": Variable("time at which the period begins", "test_trial task_period"),
    }

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        check_choice(self, (), task, model, in_time=True)

    def variables(self, task: Task) -> Variables:
        timed = ("task_period", "period_onset")
        own = {name: each for name, each in self.outputs.items() if task.period_names or name not in timed}
        own |= dimensions([TIME], self.align)
        if not self.by:
            return {name: Variable(name, TRIAL) for name in task.trial_conditions} | own | SITE
        means = {
            name: Variable(each.long_name, (*self.by, *each.dims[1:])) if TRIAL in each.dims else each
            for name, each in own.items()
        }
        return {
            **dimensions(self.by),
            **means,
            "activity": Variable("mean activity", means["activity"].dims),
            "count": Variable("trials in the mean", (*self.by, TIME)),
            **SITE,
        }

    def measure(self, run: Run[Task, Any]) -> Results:
        activity, onsets, results = Sums(), Sums(), self.named(run)
        for part in self.parts(run, run.rng) if self.by else [self.observe(run, run.rng)]:
            firsts = np.unique(steps_of(part)[0], return_index=True)[1]
            seen, trials = selected(part, self, may_be_empty=True), part.only(firsts)
            activity.add(self._keys(seen) | columns_of(seen, [TIME]), seen.activity)
            times = self._onsets(part, run.task.period_names)[trials.trial]
            onsets.add(self._keys(trials), np.column_stack([np.nan_to_num(times), np.isfinite(times)]))
            if not self.by:
                results |= {name: as_labels(trials.conditions[name]) for name in run.task.trial_conditions}
        require_steps(len(activity.keys), self)
        grid = Grid(Grid.of(onsets.keys).labels | Grid.of(activity.keys[[TIME]], timing=self).labels)
        mean, count = (
            grid.filled(activity.keys, activity.means),
            grid.filled(activity.keys, activity.counts, 0),
        )
        moved = np.linalg.norm(np.diff(mean, axis=-2, prepend=np.nan), axis=-1)
        is_steady = (np.diff(count, prepend=0) == 0) & (np.diff(grid.labels[TIME], prepend=np.nan) == 1)
        results |= {name: labels for name, labels in grid.labels.items() if name != TRIAL}
        results |= {
            "activity": mean.astype(np.float32),
            "trajectory_speed": np.where(is_steady, moved, np.nan),
        }
        if run.task.period_names:
            total, share = np.split(grid.filled(onsets.keys, onsets.means), 2, -1)
            results |= {
                "task_period": run.task.period_names,
                "period_onset": total / np.where(share, share, np.nan),
            }
        return results | ({"count": count} if self.by else {})

    def _keys(self, seen: Observation) -> dict[str, np.ndarray]:
        return columns_of(seen, self.by) or {TRIAL: steps_of(seen)[0]}

    def _onsets(self, seen: Observation, periods: tuple[str, ...]) -> np.ndarray:
        """(trial, period), in aligned time."""
        trial, time = steps_of(seen)
        origins = self.origins(trial, time, seen.periods)
        never = np.zeros(len(trial), bool)  # For a task whose own `observe` marks no periods.
        onsets = [first_steps(trial, time, seen.periods.get(name, never)) - origins for name in periods]
        return np.reshape(onsets, (len(periods), len(origins))).T
