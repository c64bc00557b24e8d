"""Standing between a task's `sample` and its callers.

A user's `evaluate` draws trials and runs the network as it likes. Seeing what it draws tells an intervention the
periods of those trials, and choosing what it draws gives its metrics for one condition.
"""

import inspect
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from ..component import Invalid
from ..periods import Timeline

Batch = dict[str, Tensor]
Sampler = Callable[[int, np.random.Generator], Batch]
Condition = tuple[Any, ...]  # A value for each name in `by`.
SURVEYED, MOST_POOLED = 2048, 20_000  # Trials from which the conditions are read; and in one pool.
MOST_CONDITIONS = 1000


def as_labels(column: Any) -> np.ndarray:
    """Conditions as a user writes them: 0.6 for the float32 nearest to that, and pandas' objects as text."""
    values = np.asarray(column)
    if values.dtype == np.float32:
        distinct, places = np.unique(values, return_inverse=True)
        return distinct.astype(str).astype(float)[places]
    return values.astype(str) if values.dtype == object else values


def conditions_in(columns: Sequence[np.ndarray]) -> dict[Condition, np.ndarray]:
    """The numbers of the trials of each condition that occurs. `columns` have a value for each trial."""
    found: dict[Condition, list[int]] = {}
    for trial, condition in enumerate(zip(*(as_labels(each).tolist() for each in columns), strict=True)):
        found.setdefault(tuple(np.nan if each != each else each for each in condition), []).append(trial)
    if len(found) > MOST_CONDITIONS:
        raise Invalid(
            f"these names sort the trials into over {MOST_CONDITIONS} conditions. Name ones that have few values",
            "by",
        )
    return {condition: np.array(trials) for condition, trials in found.items()}


class Absent(Exception):
    """No trial of the condition came up."""


@attrs.define
class _Draw:
    timeline: Timeline
    entries: list[weakref.ref[Tensor]]
    is_used: bool = False

    def alive(self) -> list[Tensor]:
        return [each for entry in self.entries if (each := entry()) is not None]


class Drawing:
    def __init__(self) -> None:
        self.is_noting = False
        self._draws: list[_Draw] = []
        self._pools: Pools | None = None
        self._is_inside = False

    def sample(
        self, plain: partial[Batch], timeline: Callable[[Batch], Timeline], /, *args: Any, **kwargs: Any
    ) -> Batch:
        if self._is_inside:
            return plain(*args, **kwargs)
        self._is_inside = True
        try:
            batch = self._pools.sample(plain, args, kwargs) if self._pools else plain(*args, **kwargs)
        finally:
            self._is_inside = False
        if self.is_noting:
            entries = [weakref.ref(each) for each in batch.values() if isinstance(each, Tensor)]
            self._draws = [*filter(_Draw.alive, self._draws), _Draw(timeline(batch), entries)]
        return batch

    @contextmanager
    def taking_from(self, pools: "Pools") -> Iterator[None]:
        self._pools = pools
        try:
            yield
        finally:
            self._pools = None

    def timeline_of(self, inputs: Tensor) -> Timeline | None:
        """That of the one batch in use which has the shape of these inputs, or of which they could be one step."""
        steps, batch = inputs.shape[:2]
        fitting = [
            draw
            for draw in self._draws
            if draw.timeline.shape[1] == batch
            and steps in (1, draw.timeline.shape[0])
            and (draw.alive() or not draw.is_used)
        ]
        if len(fitting) > 1:
            given = inputs.cpu()
            fitting = [draw for draw in fitting if any(_holds(each, given) for each in draw.alive())]
        if not fitting:
            return None
        periods = fitting[-1].timeline.periods
        if not all(
            np.array_equal(x.timeline.periods[name], periods[name]) for x in fitting for name in periods
        ):
            return None
        fitting[-1].is_used = True
        return fitting[-1].timeline


def _holds(entry: Tensor, inputs: Tensor) -> bool:
    """Whether the inputs are that entry of a batch, a part of it or a copy."""
    is_shared = entry.untyped_storage().data_ptr() == inputs.untyped_storage().data_ptr()
    return is_shared or (entry.shape == inputs.shape and torch.equal(entry.cpu().to(inputs), inputs))


class Pools:
    """Large batches, from which a batch of any size is filled with the trials of one condition."""

    def __init__(self, plain: Sampler, by: Sequence[str], rng: np.random.Generator) -> None:
        self._by, self._rng = by, rng
        survey = plain(SURVEYED, rng)
        self.conditions = list(conditions_in([np.asarray(survey[name]) for name in by]))
        self._pools: dict[str, tuple[Batch, dict[Condition, np.ndarray], dict[str, int | None]]] = {}
        self.choose(self.conditions[0])

    def choose(self, condition: Condition) -> None:
        self._condition, self._taken = condition, dict[str, int]()

    @property
    def count(self) -> int:
        """The different trials that have been given since the condition was chosen."""
        return sum(
            min(taken, len(self._pools[key][1][self._condition])) for key, taken in self._taken.items()
        )

    def sample(self, plain: partial[Batch], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Batch:
        """A task's own code may give `sample` further arguments, and each set of those has its own pool."""
        call = inspect.signature(plain).bind(*args, **kwargs)
        call.apply_defaults()
        size, _, *rest = call.args
        if (key := repr((plain.args, rest, call.kwargs))) not in self._pools:
            draw: Sampler = lambda count, rng: plain(count, rng, *rest, **call.kwargs)  # noqa: E731
            pool = draw(max(size, min(max(size * len(self.conditions), SURVEYED), MOST_POOLED)), self._rng)
            self._pools[key] = pool, conditions_in([np.asarray(pool[x]) for x in self._by]), _trial_axes(draw)
        pool, members, axes = self._pools[key]
        if (own := members.get(self._condition)) is None:
            raise Absent
        first = self._taken.get(key, 0)
        self._taken[key], chosen = first + size, own[np.arange(first, first + size) % len(own)]
        return {name: _taken(each, chosen, axes[name]) for name, each in pool.items()}


def _taken(entry: Any, trials: np.ndarray, axis: int | None) -> Any:
    if axis is None:
        return entry
    if isinstance(entry, list | tuple):
        return [entry[each] for each in trials]
    return entry[(*[slice(None)] * axis, trials)]


def _trial_axes(draw: Sampler) -> dict[str, int | None]:
    """Along which axis each entry of a batch counts trials. None for one that all trials share."""
    sizes, axes = (3, 7, 11), dict[str, int | None]()
    batches = [draw(size, np.random.default_rng(size)) for size in sizes]
    for name in batches[0]:
        entries = [batch[name] for batch in batches]
        shapes = [(len(each),) if isinstance(each, list | tuple) else np.shape(each) for each in entries]
        found = [axis for axis, lengths in enumerate(zip(*shapes, strict=False)) if lengths == sizes]
        if len(found) > 1 or (not found and len(set(shapes)) > 1):
            raise Invalid(
                f"sorting trials by condition needs one axis of trials in each entry of a batch, and '{name}' has "
                f"the shape {tuple(shapes[0])} for 3 trials",
                "by",
            )
        axes[name] = found[0] if found else None
    return axes
