"""Finding out how an ordinary torch module lays out its activations and its state, by running it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import repeat
from typing import Any

import attrs
import torch
from torch import Tensor, nn

# Sizes of two trial passes. An axis is told by how its length differs between them.
TIMES, BATCHES = (11, 13), (2, 3)
OUTPUT_KEYS = ("output", "outputs", "out", "logits", "y", "prediction", "predictions")
Calls = dict[str, list[Tensor]]  # What each submodule returned in a pass, in the order of first returning.


def leading(output: Any) -> Any:
    """The first of a module's results, if it has several."""
    return output[0] if isinstance(output, tuple | list) and output else output


def outputs_key(returned: Mapping[Any, Any]) -> str | None:
    """The one key of a whole module's results that stands for its outputs."""
    keys = [key for key in OUTPUT_KEYS if key in returned]
    return keys[0] if len(keys) == 1 else None


def outputs_in(returned: Any) -> Any:
    """Among a whole module's results."""
    if isinstance(returned, Mapping) and (key := outputs_key(returned)):
        return returned[key]
    return leading(returned)


def with_leading(output: Any, first: Tensor) -> Any:
    if isinstance(output, Mapping):
        return {**output, outputs_key(output): first}
    if not isinstance(output, tuple | list):
        return first
    return getattr(output, "_make", type(output))([first, *output[1:]])


@attrs.frozen
class Tap:
    """Where a site lies: at what a module returns, or at what it is given."""

    module: nn.Module
    is_input: bool = False


def taps_of(module: nn.Module) -> dict[str, Tap]:
    """By the names of their sites. `state` and `output` mean the whole network's, so no submodule has them."""
    taps = {"output": Tap(module)}
    for name, each in module.named_modules():
        if name and not isinstance(each, torch.jit.ScriptModule):
            name = f"module.{name}" if name in ("state", "output") else name
            taps[name] = Tap(each)
            taps.setdefault(f"{name}.input", Tap(each, is_input=True))
    return taps


@contextmanager
def hooked(taps: Mapping[str, Tap], hook: Callable[[str, Any], Any]) -> Iterator[None]:
    """For a block, pass each tap's name and leading value to `hook`, and go on with what that returns."""

    def call(name: str, module: nn.Module, *passing: Any) -> Any:
        value = (outputs_in if name == "output" else leading)(passing[-1])
        changed = hook(name, value)
        return None if changed is value else with_leading(passing[-1], changed)

    with ExitStack() as stack:
        for name, tap in taps.items():
            add = tap.module.register_forward_pre_hook if tap.is_input else tap.module.register_forward_hook
            stack.enter_context(add(partial(call, name)))
        yield


@attrs.frozen
class Layout:
    """Where time and trials lie in what a submodule returns. All other axes count as units."""

    axes: tuple[int, ...]  # Of time and trials; or of trials alone; or the one axis that holds both.
    is_stepwise: bool = False  # It is called once a step.
    is_trial_major: bool = False  # Where one axis holds both: whether a trial's steps are neighbours.

    def units_last(self, value: Tensor) -> Tensor:
        front = tuple(range(len(self.axes)))
        if self.axes == front and value.ndim == len(front) + 1:
            return value
        moved = value.movedim(self.axes, front)
        return moved.reshape(*moved.shape[: len(self.axes)], -1)

    def edited(self, value: Tensor, edit: Callable[[Tensor], Tensor], batch: int) -> Tensor:
        """`edit` sees (time, batch, units), or (batch, units) at each step."""
        front = tuple(range(len(self.axes)))
        changed = edit(self.units_last(value) if self.is_stepwise else self.gathered([value], batch))
        changed = changed.transpose(0, 1) if self.is_trial_major else changed
        return changed.reshape(value.movedim(self.axes, front).shape).movedim(front, self.axes)

    def gathered(self, calls: list[Tensor], batch: int) -> Tensor:
        """A pass's results as (time, batch, units)."""
        if self.is_stepwise:
            return torch.stack([self.units_last(each) for each in calls])
        (value,) = map(self.units_last, calls)
        if len(self.axes) == 2:
            return value
        if self.is_trial_major:
            return value.unflatten(0, (batch, -1)).transpose(0, 1)
        return value.unflatten(0, (-1, batch))


def find_layout(first: list[Tensor], second: list[Tensor], disturbed: list[Tensor]) -> Layout | None:
    """From the two trial passes, and the first again with other inputs in trial 0. None if none fits."""
    if any(len({each.shape for each in calls}) != 1 for calls in (first, second)):
        return None
    sizes = list(zip(first[0].shape, second[0].shape, strict=False))
    varying = {pair: axis for axis, pair in enumerate(sizes) if pair[0] != pair[1]}
    if len(varying) < sum(a != b for a, b in sizes):  # Such as attention weights, with time on two axes.
        return None
    both, counts = (TIMES[0] * BATCHES[0], TIMES[1] * BATCHES[1]), (len(first), len(second))
    if counts == TIMES and varying.keys() == {BATCHES}:
        return Layout((varying[BATCHES],), is_stepwise=True)
    if counts == (1, 1) and varying.keys() == {TIMES, BATCHES}:
        return Layout((varying[TIMES], varying[BATCHES]))
    if counts == (1, 1) and varying.keys() == {both}:
        # The order of the rows is the one in which the disturbance stays in trial 0.
        options = [Layout((varying[both],), is_trial_major=each) for each in (False, True)]
        fitting = [
            each
            for each in options
            if each.gathered(first, BATCHES[0])[:, 1:].allclose(each.gathered(disturbed, BATCHES[0])[:, 1:])
        ]
        return fitting[0] if len(fitting) == 1 else None
    return None


def _leaves(nested: Any) -> list[Any]:
    return (
        [leaf for each in nested for leaf in _leaves(each)] if isinstance(nested, tuple | list) else [nested]
    )


def _filled(nested: Any, leaves: Iterator[Any]) -> Any:
    """The same tuples and lists, with other leaves."""
    if not isinstance(nested, tuple | list):
        return next(leaves)
    return getattr(nested, "_make", type(nested))([_filled(each, leaves) for each in nested])


@attrs.frozen
class StateLayout:
    """How the tensors of a module's own state map to one vector for each trial."""

    nesting: Any  # Its tuples and lists, with None for each tensor.
    batch_axes: tuple[int, ...]
    shapes: tuple[torch.Size, ...]  # Of one trial's part of each tensor.
    are_complex: tuple[bool, ...]  # Such a tensor counts as pairs of real numbers.

    @property
    def size(self) -> int:
        return sum(shape.numel() for shape in self.shapes)

    def flat(self, state: Any) -> Tensor:
        parts = zip(map(_real, _leaves(state)), self.batch_axes, strict=True)
        return torch.cat([part.movedim(axis, 0).reshape(part.shape[axis], -1) for part, axis in parts], 1)

    def nested(self, flat: Tensor) -> Any:
        parts = flat.split([shape.numel() for shape in self.shapes], 1)
        leaves = [
            part.reshape(len(flat), *shape).movedim(0, axis).contiguous()
            for part, shape, axis in zip(parts, self.shapes, self.batch_axes, strict=True)
        ]
        pairs = zip(leaves, self.are_complex, strict=True)
        return _filled(
            self.nesting, (torch.view_as_complex(x) if is_complex else x for x, is_complex in pairs)
        )


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def find_state_layout(first: Any, second: Any) -> StateLayout | None:
    """From the candidates for a state that the two trial passes returned."""
    leaves, others = _leaves(first), _leaves(second)
    if not leaves or len(leaves) != len(others) or not all(isinstance(each, Tensor) for each in leaves):
        return None
    axes, are_complex = [], tuple(each.is_complex() for each in leaves)
    leaves, others = list(map(_real, leaves)), list(map(_real, others))
    for leaf, other in zip(leaves, others, strict=True):
        sizes = list(zip(leaf.shape, other.shape, strict=False))
        if [pair for pair in sizes if pair[0] != pair[1]] != [BATCHES] or not leaf.is_floating_point():
            return None
        axes.append(sizes.index(BATCHES))
    shapes = [leaf.select(axis, 0).shape for leaf, axis in zip(leaves, axes, strict=True)]
    return StateLayout(_filled(first, repeat(None)), tuple(axes), tuple(shapes), are_complex)
