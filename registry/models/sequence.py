"""The contract between tasks that give signals and the networks that take them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..component import Invalid
from ..unwritten import unwritten
from .network import Network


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
        trace = super().__call__(*args, **kwargs)
        if self.is_watched("state"):
            self._record_states(*args, **kwargs)
        return trace

    def _record_states(
        self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None
    ) -> None:
        """`forward` returns only the last, so run it again a step at a time."""
        watching, self._recordings, states = self._recordings, [], []
        try:
            for now in inputs:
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
        By default the shorter sequences are filled out with zeros.
        """
        counts = torch.tensor(sizes, device=inputs.device)
        running = torch.arange(sizes[0], device=inputs.device) < counts[:, None]  # (time, sequence)
        padded = inputs.new_zeros(*running.shape, inputs.shape[1])
        padded[running] = inputs
        output = self(padded).output
        for _, recorded in self._recordings:
            recorded |= {name: each[running] for name, each in recorded.items() if each.ndim == 3}
        return output[running]

    def as_input(self, values: np.ndarray | Tensor) -> Tensor:
        """On the network's device, and in its precision."""
        weight = next(self.parameters())
        return torch.as_tensor(values, dtype=weight.dtype, device=weight.device)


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
