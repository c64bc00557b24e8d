"""The recurrent family: one network, with a choice of cell, wiring and noise."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, linear

from ..component import Invalid, param, register
from ..tasks.base import Signals, Task
from .base import NeuralModel
from .connectivity import Connectivity, Dense
from .network import Network
from .recurrence import ACTIVATIONS, ActivationName, recur

Initialiser = Literal["glorot_uniform", "glorot_normal", "orthogonal", "uniform"]
GATES = {"plain": 1, "ugrnn": 2, "gru": 3, "lstm": 4}  # Blocks of `units` rows in a cell's weights.


@register("rnn")
class RNN(NeuralModel):
    """A recurrent network with a linear readout.

    The plain cell is h_t = φ(W h_{t-1} + U u_t + b). Gated cells use φ in place of tanh and are followed
    by a dense layer with φ, as in Schaeffer et al. (2022). The site `hidden` is what the readout sees.
    """

    accepts = (Signals,)

    units: int = param(256, "Hidden units.", at_least=1)
    cell: Literal["plain", "lstm", "gru", "ugrnn"] = param("plain", "The recurrent cell.")
    activation: ActivationName = param("relu", "The nonlinearity φ.")
    bias: bool = param(False, "Whether the layers have biases.")
    connectivity: Connectivity = param(Dense(), "Which recurrent synapses exist.")
    init: Initialiser = param("glorot_uniform", "Initial weights; `uniform` is ±1/√units, biases included.")
    recurrent_init: Initialiser | None = param(None, "Initial recurrent weights, if not as `init`.")
    self_init: tuple[float, float] | None = param(
        None, "Range of each unit's initial weight onto itself, if not as the other recurrent weights."
    )
    recurrent_penalty: float = param(0.0, "Weight of the summed squared recurrent weights.", at_least=0)
    recurrent_dropout: float = param(
        0.0, "Share of the state hidden from the recurrent weights, per trial.", at_least=0, below=1
    )
    readout_dropout: float = param(0.0, "Share of units hidden from the readout.", at_least=0, below=1)
    noise: float = param(0.0, "SD of noise added to each step's drive in training.", at_least=0)

    def __attrs_post_init__(self) -> None:
        self.connectivity.check(self.units)
        if self.self_init is not None and self.self_init[0] > self.self_init[1]:
            raise Invalid(f"self_init must run from low to high, not {list(self.self_init)}", "self_init")

    def sites(self) -> tuple[str, ...]:
        return ("hidden",)

    def build(self, task: Task) -> "RecurrentNetwork":
        return RecurrentNetwork(self, task.interface())


class Trace(NamedTuple):
    output: Tensor  # (time, batch, outputs)
    hidden: Tensor  # (time, batch, units)
    state: Tensor  # (batch, state size), after the last step


class RecurrentNetwork(Network):
    """An LSTM's state is its output and its memory side by side; any other cell's is `units` wide."""

    mask: Tensor | None

    def __init__(self, options: RNN, signals: Signals) -> None:
        super().__init__()
        units, gates, bias = options.units, GATES[options.cell], options.bias
        self.options, self.activation = options, ACTIVATIONS[options.activation]
        self.state_size = units * (2 if options.cell == "lstm" else 1)
        self.encoder = nn.Linear(signals.start, self.state_size, bias) if signals.start else None
        self.input = nn.Linear(signals.inputs, gates * units, bias)
        self.recurrent = nn.Linear(units, gates * units, bias=False)
        self.dense = nn.Linear(units, units, bias) if options.cell != "plain" else None
        self.readout = nn.Linear(units, signals.outputs, bias)
        for layer in self.children():
            chosen = options.recurrent_init if layer is self.recurrent else None
            _initialise(layer, chosen or options.init, units)
        self._wire(options.connectivity.mask(units), gates)

    def _wire(self, mask: Tensor | None, gates: int) -> None:
        diagonals = self.recurrent.weight.data.unflatten(0, (gates, -1)).diagonal(dim1=1, dim2=2)
        if self.options.self_init is not None:
            diagonals.uniform_(*self.options.self_init)
        if mask is not None and mask.ndim == 1:
            self.recurrent.weight = nn.Parameter(diagonals.flatten().clone())
        self.register_buffer("mask", None if mask is None else torch.cat([mask] * gates))
        self.recurrent.weight.data = self.recurrent_weight().detach()

    def recurrent_weight(self) -> Tensor:
        """The weights (to, from); or their diagonal, where the connectivity has nothing else."""
        return self.recurrent.weight if self.mask is None else self.recurrent.weight * self.mask

    def synapses(self) -> int:
        return self.recurrent.weight.numel() if self.mask is None else int(self.mask.sum())

    def penalty(self) -> Tensor | float:
        strength = self.options.recurrent_penalty
        return strength * self.recurrent.weight.square().sum() if strength else 0.0

    def forward(self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None) -> Trace:
        """Run `inputs` (time, batch, channels) from `state`, from the encoded cue `start`, or from zero."""
        if state is None:
            if self.encoder is not None and start is not None:
                state = self.encoder(start)
            else:
                state = inputs.new_zeros(inputs.shape[1], self.state_size)
        time, batch = inputs.shape[:2]
        states = self._unroll(inputs.flatten(0, 1), [batch] * time, state).unflatten(0, (time, batch))
        return Trace(*self.read(states), states[-1])

    def forward_packed(self, inputs: Tensor, sizes: Sequence[int]) -> Tensor:
        """Outputs for sequences of unequal length, each from zero, with no padding computed.

        The layout is that of torch's `PackedSequence`: `inputs` is (rows, channels) in order of time, and
        step t has a row for each of the `sizes[t]` longest sequences.
        """
        return self.read(self._unroll(inputs, sizes, inputs.new_zeros(sizes[0], self.state_size)))[0]

    def advance(self, state: Tensor, inputs: Tensor) -> Tensor:
        """The state one step on, in plain differentiable operations: for Jacobians and flow fields."""
        return self._cell(self.input(inputs), state, self.recurrent_weight(), 1.0)

    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the hidden activity that it is read from."""
        self.record("state", states)  # Not a site, since gated cells do not let it be edited.
        if self.dense is None:
            hidden = states
            self.record("hidden", hidden)
        else:
            hidden = self.site("hidden", self.activation.apply(self.dense(states[..., : self.options.units])))
        return self.readout(dropout(hidden, self.options.readout_dropout, self.training)), hidden

    def _unroll(self, inputs: Tensor, sizes: Sequence[int], state: Tensor) -> Tensor:
        drive, weight = self.input(inputs), self.recurrent_weight()
        if self.training and self.options.noise:
            drive = drive + self.options.noise * torch.randn_like(drive)
        rate = self.options.recurrent_dropout if self.training else 0.0
        if self.options.cell == "plain" and not rate and "hidden" not in self.edits:
            return recur(drive, sizes, state, weight, self.activation)
        kept = dropout(torch.ones_like(state[:, : self.options.units]), rate)
        states = []
        for now in drive.split(sizes):
            state = self._cell(now, state[: len(now)], weight, kept[: len(now)])
            states.append(state)
        return torch.cat(states)

    def _cell(self, drive: Tensor, state: Tensor, weight: Tensor, kept: Tensor | float) -> Tensor:
        cell, units, phi = self.options.cell, self.options.units, self.activation.apply
        source = state[..., :units] * kept
        feedback = linear(source, weight) if weight.ndim == 2 else source.tile(GATES[cell]) * weight
        if cell == "plain":
            state = phi(drive + feedback)
            return self.edits["hidden"](state) if "hidden" in self.edits else state
        total = (drive + feedback).split(units, -1)
        # The + 1 starts the gates that hold the old state mostly open.
        if cell == "ugrnn":
            hold = torch.sigmoid(total[0] + 1)
            return hold * state + (1 - hold) * phi(total[1])
        if cell == "gru":
            reset, hold = torch.sigmoid(total[0]), torch.sigmoid(total[1])
            return hold * state + (1 - hold) * phi(drive[..., -units:] + reset * feedback[..., -units:])
        memory = torch.sigmoid(total[1] + 1) * state[..., units:] + torch.sigmoid(total[0]) * phi(total[2])
        return torch.cat([torch.sigmoid(total[3]) * phi(memory), memory], -1)


def _initialise(layer: nn.Module, name: Initialiser, units: int) -> None:
    for weight in layer.parameters():
        if name == "uniform":
            nn.init.uniform_(weight, -(units**-0.5), units**-0.5)
        elif weight.ndim == 1:
            nn.init.zeros_(weight)
        elif name == "orthogonal":
            nn.init.orthogonal_(weight)
        else:
            (nn.init.xavier_uniform_ if name == "glorot_uniform" else nn.init.xavier_normal_)(weight)
