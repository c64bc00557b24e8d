"""What analyses of activity share: fresh trials, a choice of their steps, and sorting them by condition."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import pandas as pd
import scipy  # Its submodules load on first use.

from ...errors import suggest
from ...registry.component import Invalid, param, schema
from ...registry.models.base import NeuralModel
from ...registry.periods import Timing
from ...registry.tasks.base import Observation, Signals, Task
from ...registry.tasks.drawing import as_labels
from ...registry.variables import Variable, Variables
from ..base import Run
from .sites import SiteAnalysis, check_site

TIME = "time"  # It sorts samples as a condition does.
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


@schema
class TrialAnalysis(ActivityAnalysis, Timing):
    """An analysis that takes `during`, `align`, `window` and `by`."""

    at_once: ClassVar[int] = 512  # The trials in memory while means are taken.

    by: tuple[str, ...] = param((), "The task's conditions to average within.", absent_at=())

    def check(self, task: Any, model: NeuralModel) -> None:
        super().check(task, model)
        check_choice(self, self.by, task, model)

    def chosen(self, run: Run[Any, Any], rng: np.random.Generator) -> Observation:
        return selected(self.observe(run, rng), self)

    def parts(self, run: Run[Any, Any], rng: np.random.Generator) -> Iterator[Observation]:
        """Whole trials, a batch at a time."""
        return run.task.observations(
            run.model, self.site_in(run.architecture), self.trials, self.at_once, rng
        )

    def condition_means(self, run: Run[Any, Any], rng: np.random.Generator) -> pd.DataFrame:
        """Mean activity, with a column for each unit, and a row for each condition and step that occur."""
        sums = Sums()
        for part in self.parts(run, rng):
            seen = selected(part, self, may_be_empty=True)
            sums.add(columns_of(seen, (*self.by, TIME)), seen.activity)
        require_steps(len(sums.keys), self)
        return pd.DataFrame(sums.means, pd.MultiIndex.from_frame(sums.keys))


def check_conditions(task: Task, names: Sequence[str], field: str = "by") -> None:
    if unknown := [name for name in names if name not in task.trial_conditions]:
        advice = suggest(unknown[0], task.trial_conditions)
        raise Invalid(f"the task '{task.type_name}' has no condition '{unknown[0]}'. {advice}", field)
    if len(set(names)) < len(names):
        raise Invalid("a condition is listed twice", field)


def check_choice(
    timing: Timing, by: Sequence[str], task: Task, model: NeuralModel, in_time: bool = False
) -> None:
    """Raise `Invalid` unless activity can be cut to these steps, and sorted by these conditions."""
    if (by or in_time or timing.is_timed) and isinstance(task.interface(), Signals):
        model.require_contract(task, "activity by trial and step")
    check_conditions(task, by)
    timing.check_timing(task.type_name, task.period_names)
    if timing.is_timed:
        task.check_periods()


def steps_of(seen: Observation) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's trial and step."""
    if seen.trial is None or seen.time is None:
        raise Invalid("the task's `observe` does not say which trial and step each sample comes from")
    return seen.trial, seen.time


def selected(seen: Observation, timing: Timing, may_be_empty: bool = False) -> Observation:
    """The samples that are meant, with their time aligned."""
    if not timing.is_timed:
        return seen
    is_meant, time = timing.placed(*steps_of(seen), seen.periods)
    require_steps(may_be_empty or is_meant.sum(), timing)
    return attrs.evolve(seen, time=time).only(is_meant)


def require_steps(count: int, timing: Timing) -> None:
    if not count:
        raise Invalid(f"no step of any trial meets {timing.in_words()}")


def columns_of(seen: Observation, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Each sample's value of these conditions, which may include `TIME`."""
    return {name: steps_of(seen)[1] if name == TIME else seen.conditions[name] for name in names}


def dimensions(names: Sequence[str], align: str = "start") -> Variables:
    time = {"start": "step of the trial", "end": "steps from the trial's end"}.get(
        align, f"steps from the start of {align}"
    )
    return {name: Variable(time if name == TIME else name, (name,)) for name in names}


class Sums:
    """Sums of rows under their keys, in memory that does not grow with the rows."""

    def __init__(self) -> None:
        self.keys = pd.DataFrame()  # Each once, in order.
        self._sums = np.zeros((0, 0))  # (key, value), and last a column of counts.

    def add(self, keys: dict[str, np.ndarray], rows: np.ndarray) -> None:
        if not len(rows):
            return
        table, sums = pd.DataFrame(keys), np.column_stack([rows, np.ones(len(rows))])
        if len(self.keys):
            table, sums = pd.concat([self.keys, table]), np.concatenate([self._sums, sums])
        groups = table.groupby(list(table), dropna=False)
        members = scipy.sparse.csr_array(
            (np.ones(len(table)), (groups.ngroup().to_numpy(), np.arange(len(table))))
        )
        self.keys, self._sums = groups.size().index.to_frame(index=False), members @ sums

    @property
    def counts(self) -> np.ndarray:
        return self._sums[:, -1].astype(int)

    @property
    def means(self) -> np.ndarray:
        return self._sums[:, :-1] / self._sums[:, -1:]


@attrs.frozen
class Grid:
    """A dimension for each of some names, with the labels that occur."""

    labels: dict[str, np.ndarray]

    @classmethod
    def of(cls, *tables: Any, timing: Timing | None = None) -> "Grid":
        """Each table has a column for each name. With a `window`, time has all of its steps."""
        labels = {
            name: np.unique(np.concatenate([as_labels(each[name]) for each in tables])) for name in tables[0]
        }
        if timing and timing.window and TIME in labels:
            require_room([timing.window[1] - timing.window[0]])
            labels[TIME] = np.arange(timing.window[0], timing.window[1] + 1)
        return cls(labels)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels.values()))

    def places(self, table: Any) -> tuple[np.ndarray, ...]:
        """The index of each row, along each dimension that the table has."""
        return tuple(
            np.searchsorted(each, as_labels(table[name]))
            for name, each in self.labels.items()
            if name in table
        )

    def cells(self, table: Any) -> dict[tuple[int, ...], np.ndarray | slice]:
        """The rows in each cell that has any."""
        if not self.labels:
            return {(): slice(None)}
        flat = np.ravel_multi_index(self.places(table), self.shape)
        found = pd.Series(flat).groupby(flat).indices
        return {tuple(map(int, np.unravel_index(cell, self.shape))): rows for cell, rows in found.items()}

    def filled(self, table: Any, rows: np.ndarray, empty: float = np.nan) -> np.ndarray:
        """An array with each row in its cell."""
        shape = [*(len(each) for name, each in self.labels.items() if name in table), *rows.shape[1:]]
        require_room(shape)
        array = np.full(shape, empty, np.result_type(rows, empty))
        array[self.places(table)] = rows
        return array


def require_room(shape: Sequence[int]) -> None:
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise Invalid(f"a result would have the shape {list(shape)}. Use fewer trials, steps or conditions")
