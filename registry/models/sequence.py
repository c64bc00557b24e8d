"""The contract between tasks that give signals and the networks that take them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..component import Invalid
from ..streams import global_streams
from ..unwritten import unwritten
from .network import Network

_CAUSAL: WeakKeyDictionary[Network, bool] = (
    WeakKeyDictionary()
)  # Not on the network, whose attributes are stored.


class Trace(NamedTuple):
    """What a `SequenceNetwork` returns."""

    output: Tensor  # (time, batch, outputs)
    hidden: Tensor  # (time, batch, units): the activity that the output is read from
    state: Any = None  # A tensor (batch, state_size), after the last step; None in a network without state


class SequenceNetwork(Network):
    """Write `forward`. Everything else has a default, and is worth overriding only for speed.

    A network that can stop and go on sets `state_size`. That opens closed-loop tasks and the search for
    fixed points to it. Its sites are recorded as (time, batch, units).
    """

    state_size: int | None = None

    def forward(self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None) -> Trace:
        """Run `inputs` (time, batch, channels) from `state`, or else from rest or the cue `start` (batch, cue)."""
        raise unwritten(self, "forward")

    def __call__(self, *args: Any, **kwargs: Any) -> Trace:
        with self._passing(*args, **kwargs) if self.clock else nullcontext():
            trace = super().__call__(*args, **kwargs)
            if self.is_watched("state"):
                self._record_states(*args, **kwargs)
        return trace

    def _passing(
        self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None, **_: Any
    ) -> AbstractContextManager[None]:
        return self.clock.passing(inputs, state) if self.clock else nullcontext()

    def _part(self, steps: slice, trials: Any = slice(None)) -> AbstractContextManager[None]:
        """A block that computes these steps and trials of the pass that is under way."""
        return self.clock.narrowed(steps, trials) if self.clock else nullcontext()

    def recurrent_weight(self) -> Tensor:
        """The weights (to, from) by which the units feed themselves, for a network that has one such matrix."""
        raise Invalid(
            f"this needs the recurrent matrix, and {type(self).__name__} has no method `recurrent_weight()` that "
            "returns it as (to, from)",
            "type",
        )

    def _record_states(
        self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None
    ) -> None:
        """`forward` returns only the last, so run it again a step at a time."""
        watching, self._recordings, states = self._recordings, [], []
        try:
            for time, now in enumerate(inputs):
                with self._part(slice(time, time + 1)):
                    start, state = None, self.forward(now[None], start, state).state
                states.append(state)
        finally:
            self._recordings = watching
        self.record("state", torch.stack(states))

    def step(self, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        """The output and the state after one step of `inputs` (batch, channels). None is the state at rest."""
        trace = self(inputs[None], state=state)
        return trace.output[0], trace.state

    def advance(self, state: Tensor, inputs: Tensor) -> Tensor:
        """The state one step on, differentiably. One row of inputs (channels,) serves every state."""
        rows = state.reshape(-1, state.shape[-1])
        held = inputs.expand(*state.shape[:-1], -1).reshape(len(rows), -1)
        return self.step(held, rows)[1].reshape(state.shape)

    def forward_packed(self, inputs: Tensor, sizes: Sequence[int]) -> Tensor:
        """Outputs (rows, outputs) for sequences of unequal length, each from rest.

        The layout is that of torch's `PackedSequence`: `inputs` is (rows, channels) in order of time, and
        step t has a row for each of the `sizes[t]` longest sequences. Sites are recorded as rows too.
        """
        counts = torch.tensor(sizes, device=inputs.device)
        running = torch.arange(sizes[0], device=inputs.device) < counts[:, None]  # (time, sequence)
        padded = inputs.new_zeros(*running.shape, inputs.shape[1])
        padded[running] = inputs
        output = self.forward_padded(padded, running)
        for _, recorded in self._recordings:
            recorded |= {name: each[running] for name, each in recorded.items() if each.ndim == 3}
        return output[running]

    def forward_padded(self, inputs: Tensor, running: Tensor) -> Tensor:
        """Outputs for trials that are over where `running` (time, batch) is false, as on each trial alone.

        If later steps reach earlier ones, as in a bidirectional network, each length has a pass of its own.
        """
        if self.state_size is not None or running.all() or self._is_known_causal(inputs.shape[2]):
            return self(inputs).output
        lengths, outer = running.sum(0), self._pass
        groups = [(lengths == each).nonzero()[:, 0] for each in lengths.unique()]
        order, outputs, seen = torch.cat(groups).argsort(), [], []
        for trials in groups:
            self._pass = None  # Each counts as a pass by itself.
            steps = slice(int(lengths[trials[0]]))
            with self._passing(inputs), self._part(steps, trials.cpu().numpy()):
                outputs.append(self(inputs[steps, trials]).output)
            seen.append(
                {name: each[name] for _, each in self._recordings for name in each if each[name].ndim == 3}
            )
        self._pass = outer

        def joined(parts: list[Tensor]) -> Tensor:
            return torch.cat([pad(each, (0, 0, 0, 0, 0, len(inputs) - len(each))) for each in parts], 1)[
                :, order
            ]

        for name in seen[-1]:
            self.record(name, joined([each[name] for each in seen]))
        return joined(outputs)

    def _is_known_causal(self, channels: int) -> bool:
        if self not in _CAUSAL:
            _CAUSAL[self] = self.is_causal(channels)
        return _CAUSAL[self]

    def is_causal(self, channels: int) -> bool:
        """Whether no step depends on later ones, which two short passes show."""
        kept, was_training = (self._recordings, self._pass, self.edits), self.training
        self._recordings, self._pass, self.edits = [], None, {}
        inputs, traces = torch.randn(2, 6, 2, channels, generator=torch.Generator().manual_seed(0)), []
        inputs[1, :3] = inputs[0, :3]
        try:
            self.eval()
            for each in inputs:
                with torch.no_grad(), global_streams(0, "trial pass"):
                    traces.append(self.forward(self.as_input(each))[:2])
        finally:
            self._recordings, self._pass, self.edits = kept
            self.train(was_training)
        return all(
            torch.allclose(a[:3], b[:3], 1e-4, 1e-6, equal_nan=True) for a, b in zip(*traces, strict=True)
        )

    def as_input(self, values: np.ndarray | Tensor) -> Tensor:
        """On the network's device, and in its precision."""
        weight = next(self.parameters())
        return torch.as_tensor(values, dtype=weight.dtype.to_real(), device=weight.device)


@torch.no_grad()
def check_contract(network: SequenceNetwork, channels: int, outputs: int, cue: int) -> None:
    """Try a network on a few steps, and raise `Invalid` if it breaks the contract."""
    generator = torch.Generator().manual_seed(0)
    inputs = network.as_input(torch.randn(5, 3, channels, generator=generator))
    start = network.as_input(torch.randn(3, cue, generator=generator)) if cue else None
    trace = network(inputs, start) if cue else network(inputs)
    if not isinstance(trace, Trace) or trace.output.shape != (5, 3, outputs):
        found = f"outputs {tuple(trace.output.shape)}" if isinstance(trace, Trace) else type(trace).__name__
        raise Invalid(
            f"for 5 steps of 3 trials, `forward` must return a Trace with outputs (5, 3, {outputs}), not {found}",
            "type",
        )
    if network.state_size is None:
        return
    if trace.state is None or trace.state.shape != (3, network.state_size):
        raise Invalid(f"the Trace's state must have the shape (batch, {network.state_size})", "type")
    rest = network(inputs[2:], state=network(inputs[:2], start).state).output
    is_noisy = not torch.equal(network(inputs, start).output, trace.output)
    if not is_noisy and not torch.allclose(rest, trace.output[2:], rtol=1e-3, atol=1e-5):
        raise Invalid("going on from the Trace's state must give what an unbroken pass gives", "type")
