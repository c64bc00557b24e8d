"""Which steps of a trial are meant, and how they are numbered: `during`, `align` and `window`."""

from collections.abc import Collection, Mapping

import attrs
import numpy as np

from ..errors import suggest
from .component import Invalid, param, schema


def first_steps(trial: np.ndarray, time: np.ndarray, is_in: np.ndarray) -> np.ndarray:
    """For each trial, the earliest `time` of its samples that are marked, or NaN if none is."""
    first = np.full(trial.max(initial=-1) + 1, np.nan)
    np.fmin.at(first, trial[is_in], time[is_in])
    return first


@schema
class Timing:
    """The fields by which analyses and interventions choose steps."""

    during: str | None = param(None, "Only the steps of this period of the task.", absent_at=None)
    align: str = param(
        "start",
        "Time 0 is a trial's `start`, or the first step of a period. With `end`, the last step is -1.",
        absent_at="start",
    )
    window: tuple[int, int] | None = param(
        None, "Only the steps from this time to that one, both included.", absent_at=None
    )

    @property
    def is_timed(self) -> bool:
        return (self.during, self.align, self.window) != (None, "start", None)

    def check_timing(self, task: str, periods: Collection[str]) -> None:
        for field, known in (("during", [*periods]), ("align", [*periods, "start", "end"])):
            if (name := getattr(self, field)) not in (None, *known):
                advice = suggest(name, known) if periods else "A task lists its periods under `periods`."
                raise Invalid(f"the task '{task}' has no period '{name}'. {advice}", field)
        if self.window is None:
            return
        first, last = self.window
        if first > last:
            raise Invalid(f"a window runs from first to last, not {list(self.window)}", "window")
        if self.align not in periods and (last < 0 if self.align == "start" else first >= 0):
            times = "from 0 up" if self.align == "start" else "up to -1"
            raise Invalid(f"with `align: {self.align}` time runs {times}, so the window is empty", "window")

    def origins(self, trial: np.ndarray, time: np.ndarray, periods: Mapping[str, np.ndarray]) -> np.ndarray:
        """The step of each trial that becomes time 0. It is NaN for a trial that lacks the period."""
        if self.align in periods:
            return first_steps(trial, time, periods[self.align])
        origins = np.zeros(trial.max(initial=-1) + 1)
        if self.align == "end":
            np.maximum.at(origins, trial, time + 1)
        return origins

    def placed(
        self, trial: np.ndarray, time: np.ndarray, periods: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Whether each sample is meant, and its aligned time. All arrays have one entry for each sample."""
        if lacking := {self.during, self.align} - {None, "start", "end", *periods}:
            raise Invalid(
                f"the task's `observe` does not say which steps are in the period {lacking.pop()!r}"
            )
        aligned = time - self.origins(trial, time, periods)[trial]
        first, last = self.window or (-np.inf, np.inf)
        is_meant = (first <= aligned) & (aligned <= last)
        return is_meant & periods[self.during] if self.during else is_meant, np.nan_to_num(aligned).astype(
            int
        )

    def in_words(self) -> str:
        window = self.window and f"window: {list(self.window)}"
        parts = (
            self.during and f"during: {self.during}",
            self.align != "start" and f"align: {self.align}",
            window,
        )
        return ", ".join(f"`{each}`" for each in parts if each)


@attrs.frozen(eq=False)
class Timeline:
    """The periods of some trials, and where in those trials the steps lie that a network is given."""

    periods: Mapping[str, np.ndarray]  # (time, trial)
    # The time and the trial of each (step, batch), if a column of the batch is not simply one trial.
    places: tuple[np.ndarray, np.ndarray] | None = None
    extent: tuple[int, ...] = ()  # (time, trial), for trials that have no periods.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places[0].shape if self.places else self._trials

    @property
    def _trials(self) -> tuple[int, ...]:
        if not (self.periods or self.extent):
            raise Invalid(
                "choosing steps needs the task to name its `periods`, or to give inputs as (time, batch, channel)",
                "window",
            )
        return next((each.shape for each in self.periods.values()), self.extent)

    def meant(self, timing: Timing) -> np.ndarray:
        """A mask (step, batch)."""
        time, trial = np.indices(shape := self._trials).reshape(2, -1)
        if timing.window and shape[0] == 1:
            raise Invalid(
                "a `window` needs the periods of whole trials, and the task gave one step", "window"
            )
        periods = {name: each.ravel() for name, each in self.periods.items()}
        mask = timing.placed(trial, time, periods)[0].reshape(shape)
        return mask[self.places] if self.places else mask
