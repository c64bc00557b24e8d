"""What trial passes show of an ordinary torch module: its sites, its state, and where its units are."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import attrs
import torch
from torch import Tensor, nn

from ...errors import in_a_line
from ..component import Invalid
from ..streams import global_streams
from . import remedies
from .conventions import is_cell
from .submodules import (
    BATCHES,
    TIMES,
    Calls,
    Layout,
    StateLayout,
    Tap,
    find_layout,
    find_state_layout,
    hooked,
    taps_of,
)

Call = Callable[..., tuple[Any, Any]]  # (inputs, *state) -> the outputs, and all that the module returned.
CUT = 4  # The step at which a trial pass is changed or broken off.


@attrs.frozen
class ModuleSurvey:
    sites: dict[str, Layout]  # In the order in which they run.
    state: StateLayout | None
    read: str  # The site that the output is read from.
    is_read_listed: bool  # It is not, if it only repeats another site in a form that is quicker to take.
    default: str | None  # The site of the units, if that is certain.
    places: dict[str, slice]  # Of the sites that are part of the state: where in it they lie.
    sealed: frozenset[str]  # The sites of recurrent units whose next step an edit does not reach.
    forgotten: frozenset[str]  # Those at which an edit reaches the next step, but not by way of the state.
    is_causal: bool  # No step depends on a later one, nor on the number of steps.
    gives_probabilities: bool  # As after softmax.


@attrs.frozen
class Pass:
    output: Tensor
    returned: Any
    calls: Calls


@attrs.frozen(slots=False)
class Surveyor:
    """Trial passes of a module that is thrown away afterwards."""

    name: str
    module: nn.Module
    call: Call
    inputs: int
    outputs: int
    batch_first: bool

    def survey(self) -> ModuleSurvey:
        for (
            weight
        ) in self.module.parameters():  # A layer that starts at zero would hide what comes before it.
            if not nn.parameter.is_lazy(weight) and not weight.any():
                weight.add_(0.1 * torch.randn_like(weight))
        self._check_forgets()
        sites, state = dict(self.layouts), self.state
        readout = self._readout()
        read = self._source_of(readout) if readout else None
        sites = {name: each for name, each in sites.items() if not self.taps[name].is_input or name == read}
        places = {name: place for name in sites if (place := self._place(name))}
        default = self._default(readout, read, places)
        units = {*places, *self._cells(), default or "output"} - {"output", "state"}
        sealed = frozenset(name for name in units if self._remembers(name) and not self._feeds_back(name))
        seen = read or (default if default in sites else None) or "output"
        given = f"{readout}.input"
        if is_repeat := read is not None and sites[read].is_stepwise and not self.layouts[given].is_stepwise:
            seen, sites[given] = given, self.layouts[given]
        return ModuleSurvey(
            sites,
            state,
            seen,
            not is_repeat,
            default,
            places,
            sealed,
            frozenset(
                name for name in sites if state and self._feeds_back(name) and self._is_forgotten(name, state)
            ),
            self._is_causal(),
            self._gives_probabilities(),
        )

    def _check_forgets(self) -> None:
        if not _same(self.first.output, self.run(self.signal).output):
            raise Invalid(
                f"one pass of {self.name} changes the outputs of the next, even in evaluation mode, so a trial's "
                "results would depend on those before it. If it keeps its state on `self`, start from rest in each "
                "call, or write `forward(x, state=None)` and return `(outputs, state)`. If it has a generator of its "
                "own, draw from torch's global one",
                "name",
            )

    def _gives_probabilities(self) -> bool:
        output = self.first.output.float()
        sums = output.sum(-1)
        return self.outputs > 1 and bool((output >= 0).all()) and _same(sums, torch.ones_like(sums))

    @cached_property
    def taps(self) -> dict[str, Tap]:
        return taps_of(self.module)

    @cached_property
    def signal(self) -> Tensor:
        return torch.randn(TIMES[0], BATCHES[0], self.inputs)

    @cached_property
    def first(self) -> Pass:
        return self.run(self.signal)

    @cached_property
    def second(self) -> Pass:
        return self.run(torch.randn(TIMES[1], BATCHES[1], self.inputs))

    def run(self, inputs: Tensor, noise: int = 0, nudged: str | None = None) -> Pass:
        """Passes with one `noise` draw the same numbers. A `nudged` site is moved in its first call."""
        calls: Calls = defaultdict(list)

        def keep(name: str, value: Any) -> Any:
            if not (isinstance(value, Tensor) and value.is_floating_point()):
                return value
            calls[name].append(value.clone())
            return value + 1 + value.abs() if name == nudged and len(calls[name]) == 1 else value

        wanted = (inputs.shape[0], inputs.shape[1], self.outputs)
        given = f"{len(inputs)} steps of {inputs.shape[1]} trials"
        try:
            with hooked(self.taps, keep), global_streams(noise, "noise"):
                output, returned = self.call(inputs.clone())
        except Exception as error:
            advice = remedies.for_failure(self.module)
            raise Invalid(f"{self.name} failed on {given}: {in_a_line(error)}. {advice}", "name") from error
        if not isinstance(output, Tensor) or output.shape != wanted:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            advice = remedies.for_result(returned, *wanted)
            message = f"for {given}, {self.name} must give outputs {wanted}, not {found}. {advice}"
            raise Invalid(message, "name")
        return Pass(output, returned, calls)

    def _changed(self, where: Any) -> Pass:
        inputs = self.signal.clone()
        inputs[where] = 3 * torch.randn_like(inputs[where])
        return self.run(inputs)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        first, second, disturbed = self.first, self.second, self._changed((slice(None), 0))
        if not _same(first.output[:, 1:], disturbed.output[:, 1:]):
            raise Invalid(
                f"one trial's inputs change the outputs of another, so {self.name} takes the trials "
                f"for steps in time. Set batch_first: {str(not self.batch_first).lower()}",
                "batch_first",
            )
        found = {
            name: find_layout(calls, second.calls[name], disturbed.calls[name])
            for name, calls in first.calls.items()
        }
        return {name: layout for name, layout in found.items() if layout}

    def _at(self, name: str, done: Pass | None = None) -> Tensor:
        done = done or self.first
        return self.layouts[name].gathered(done.calls[name], done.output.shape[1])

    @cached_property
    def _jitter(self) -> float:
        """How far the module's own noise moves its outputs."""
        return _distance(self.first.output, self.run(self.signal, noise=1).output)

    @cached_property
    def state(self) -> StateLayout | None:
        first, second = self.first.returned, self.second.returned
        if not isinstance(first, tuple | list) or not (layout := find_state_layout(first[-1], second[-1])):
            return None

        def onward(state: Tensor) -> Tensor:
            with global_streams(2, "noise"):
                return self.call(self.signal[CUT:], layout.nested(state))[0]

        try:
            state = layout.flat(self.call(self.signal[:CUT])[1][-1])
            rest, misled = onward(state), onward(state + 1)
        except Exception:  # Its second argument, if it has one, is something else.
            return None
        goes_on = _same(rest, self.first.output[CUT:])
        if self._jitter:
            goes_on = _distance(rest, self.first.output[CUT:]) <= 3 * self._jitter and not _same(rest, misled)
        return layout if goes_on else None

    def _is_causal(self) -> bool:
        later = self._changed(slice(CUT, None))
        if not all(_same(self._at(name)[:CUT], self._at(name, later)[:CUT]) for name in self.layouts):
            return False
        try:
            return bool(self._jitter) or _same(self.call(self.signal[:-1])[0], self.first.output[:-1])
        except Exception:
            return False

    @cached_property
    def _early_change(self) -> Pass:
        return self._changed(slice(CUT))

    def _remembers(self, name: str) -> bool:
        return not _same(self._at(name)[CUT:], self._at(name, self._early_change)[CUT:])

    def _feeds_back(self, name: str) -> bool:
        if not self.layouts[name].is_stepwise:
            return False
        return not _same(self._at(name)[1:], self._at(name, self.run(self.signal, nudged=name))[1:])

    def _is_forgotten(self, name: str, layout: StateLayout) -> bool:
        """Whether going on from the state differs from an unbroken pass, while the site is edited."""
        with hooked({name: self.taps[name]}, lambda _, value: 1 + value.abs()), global_streams(0, "noise"):
            whole, state = self.call(self.signal)[0], layout.flat(self.call(self.signal[:CUT])[1][-1])
            rest = self.call(self.signal[CUT:], layout.nested(state))[0]
        return not (_same(rest, whole[CUT:]) or _distance(rest, whole[CUT:]) <= 3 * self._jitter)

    def _layers(self) -> list[str]:
        """The sites that have weights, and no part with weights of its own."""
        return [name for name in self.layouts if name != "output" and _is_layer(self.taps[name])]

    def _cells(self) -> list[str]:
        return [name for name in self._layers() if isinstance(self.taps[name].module, nn.RNNBase)]

    def _areas(self) -> list[str]:
        """The cells that a loop of the module's own steps through, less any that only holds others."""
        cells = [
            name
            for name in self.layouts
            if not self.taps[name].is_input and is_cell(self.taps[name].module) and self._feeds_back(name)
        ]
        return [name for name in cells if not any(other.startswith(f"{name}.") for other in cells)]

    def _readout(self) -> str | None:
        fitting = [
            name
            for name in self._layers()
            if name not in self._cells() and self._at(name).shape[-1] == self.outputs
        ]
        fitting = [
            name for name in fitting if not self._feeds_back(name) or _same(self._at(name), self.first.output)
        ]
        return fitting[-1] if fitting else None

    def _source_of(self, readout: str) -> str | None:
        """The site that the readout is given: a submodule's, if one returns just that."""
        if (given := f"{readout}.input") not in self.layouts:
            return None
        earlier = list(self.layouts)[: list(self.layouts).index(given)]
        same = [
            name for name in earlier if not self.taps[name].is_input and self._at(name).equal(self._at(given))
        ]
        feeding = [name for name in same if name in self._cells() or self._feeds_back(name)]
        return (feeding or same or [given])[-1]

    @cached_property
    def _many(self) -> Pass:
        return self.run(torch.randn(TIMES[0], 16, self.inputs))

    def _last(self, name: str) -> tuple[Tensor, Tensor]:
        """A site and the state at the end of many trials, each (trial, units)."""
        assert self.state is not None
        return self._at(name, self._many)[-1], self.state.flat(self._many.returned[-1])

    def _place(self, name: str) -> slice | None:
        if self.state is None or name == "output":
            return None
        value, state = self._last(name)
        width = value.shape[1]
        firsts = (state == value[:, :1]).all(0).nonzero()[:, 0].tolist()
        return next((slice(i, i + width) for i in firsts if state[:, i : i + width].equal(value)), None)

    def _follows_state(self, name: str) -> bool:
        """Whether each unit of a site rises with its own coordinate of the state, as rates do with currents."""
        value, state = self._last(name)
        return value.shape == state.shape and bool(
            (value.gather(0, state.argsort(0)).diff(dim=0) > -1e-6).all()
        )

    def _default(self, readout: str | None, read: str | None, places: Mapping[str, slice]) -> str | None:
        if not self._remembers("output"):
            return read or (None if len(self._layers()) > 1 else "output")
        if len(self._areas()) > 1:
            return None
        layers = [name for name in self._layers() if name != readout and self._remembers(name)]
        if cells := self._cells():
            return cells[0] if len(cells) == 1 and not any(map(self._feeds_back, layers)) else None
        if self.state is None:
            return read if all(map(self._feeds_back, layers)) else None
        if len({(place.start, place.stop) for place in places.values()}) > 1:
            return None
        if read and (read in places or self._follows_state(read)):
            is_whole = self._last(read)[0].shape[1] == self.state.size
            has_memory_cells = any(isinstance(self.taps[name].module, nn.LSTMCell) for name in layers)
            return read if is_whole or has_memory_cells or len(layers) <= 1 else None
        return next(iter(places), "state" if len(self.state.shapes) == 1 else None)


def _is_layer(tap: Tap) -> bool:
    parts = [each for each in tap.module.children() if not isinstance(each, nn.ModuleDict)]
    has_weights = bool(list(tap.module.parameters()))
    return not tap.is_input and has_weights and not any(list(each.parameters()) for each in parts)


def _same(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True)


def _distance(first: Tensor, second: Tensor) -> float:
    return (first - second).square().mean().sqrt().nan_to_num().item()
