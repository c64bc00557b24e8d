"""Which step of which trial a network is at, so that an edit can act at some steps alone."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..component import Invalid
from ..periods import Timeline, Timing

Edit = Callable[[Tensor], Tensor]
Guess = Callable[[Tensor], Timeline | None]  # From a pass's inputs.
UNKNOWN = (
    "an intervention that acts at some steps must know the periods of the trials that the network is given, and "
    "{}. Run the network inside `with task.timed(network, batch):`, on that batch's trials in their order"
)


class Clock:
    """A task says what a network is being given with `following`. Otherwise `guess` is asked."""

    def __init__(self, guess: Guess) -> None:
        self.idle: set[str] = set()  # The timings, in words, that no step has met yet.
        self._guess = guess
        self._told: Timeline | None = None
        self._timeline: Timeline | None = None  # That of the latest pass,
        self._masks: dict[Edit, np.ndarray] = {}  # its steps that each edit is for,
        self._next = 0  # and the step that would follow that pass.
        self._span: tuple[np.ndarray, np.ndarray] | None = None  # The steps and columns under way.
        self._reached: Counter[tuple[str, Edit]] = Counter()  # How many of those each edit has seen.

    @contextmanager
    def following(self, timeline: Timeline) -> Iterator[None]:
        outer, self._told = self._told, timeline
        try:
            yield
        finally:
            self._told = outer

    @contextmanager
    def passing(self, inputs: Tensor, state: Tensor | None) -> Iterator[None]:
        """For one call of the network. One that goes on from a state has the steps after the last call's."""
        if self._span is not None:
            yield
            return
        steps, batch = inputs.shape[:2]
        if (timeline := self._told or self._guess(inputs)) is None:
            raise Invalid(UNKNOWN.format(f"these {batch} trials of {steps} steps are no batch from `sample`"))
        goes_on = (
            timeline is self._timeline and steps < timeline.shape[0] and state is not None and state.any()
        )
        first = self._next if goes_on else 0
        if batch != timeline.shape[1] or first + steps > timeline.shape[0]:
            found = f"it got to step {first + steps} of {batch} trials, and the periods are {timeline.shape}"
            raise Invalid(UNKNOWN.format(found))
        if timeline is not self._timeline:
            self._timeline, self._masks = timeline, {}
        self._next = first + steps
        with self._within((np.arange(first, self._next), np.arange(batch))):
            yield

    @contextmanager
    def narrowed(self, steps: slice, columns: Any = slice(None)) -> Iterator[None]:
        """For a part of the pass that is under way."""
        with self._within(self._span and (self._span[0][steps], self._span[1][columns])):
            yield

    @contextmanager
    def _within(self, span: tuple[np.ndarray, np.ndarray] | None) -> Iterator[None]:
        outer, (self._span, self._reached) = (self._span, self._reached), (span, Counter())
        try:
            yield
            for (site, _), count in self._reached.items():
                if span and count != len(span[0]):
                    raise _uneven(site)
        finally:
            self._span, self._reached = outer

    def limited(self, edit: Edit, timing: Timing, site: str) -> Edit:
        """An edit that leaves the other steps alone. It is given (batch, units) at each step, or whole passes."""
        self.idle.add(words := timing.in_words())

        def at_some_steps(activity: Tensor) -> Tensor:
            if self._span is None or self._timeline is None:
                raise Invalid(UNKNOWN.format("this step did not come from a call of the network"))
            if edit not in self._masks:
                self._masks[edit] = self._timeline.meant(timing)
            (steps, columns), count = self._span, len(activity) if activity.ndim == 3 else 1
            first = self._reached[site, edit] if len(steps) > 1 else 0
            self._reached[site, edit] = first + count
            mask = self._masks[edit][steps[first : first + count]][:, columns]
            if mask.shape != (count, *activity.shape[-2:-1]) or activity.ndim > 3:
                raise _uneven(site)
            if not mask.any():
                return activity
            self.idle.discard(words)
            if mask.all():
                return edit(activity)
            rows = torch.from_numpy(np.flatnonzero(mask)).to(activity.device)
            edited = edit(activity).flatten(0, -2).index_select(0, rows).to(activity.dtype)
            return activity.flatten(0, -2).index_copy(0, rows, edited).view(activity.shape)

        return at_some_steps


def _uneven(site: str) -> Invalid:
    return Invalid(
        f"an intervention that acts at some steps needs the site '{site}' to be reached once a step with (batch, "
        "units), or once a pass with (time, batch, units)",
        "site",
    )
