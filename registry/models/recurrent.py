"""The recurrent family: one network, with a choice of cell, wiring and noise."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, linear

from ..component import Invalid, param, register
from ..native.choice import kernel_for
from ..native.recurrent import RecurrentKernel
from ..tasks.base import Signals, Task
from .base import NeuralModel
from .connectivity import Connectivity, Dense
from .recurrence import ACTIVATIONS, ActivationName, recur
from .sequence import SequenceNetwork, Trace
from .weights import StructuredWeights

Initialiser = Literal["glorot_uniform", "glorot_normal", "orthogonal", "uniform"]
GATES = {"plain": 1, "ugrnn": 2, "gru": 3, "lstm": 4}  # Blocks of `units` rows in a cell's weights.


@register("rnn")
class RNN(NeuralModel):
    """A recurrent network with a linear readout.

    The plain cell is h_t = φ(W h_{t-1} + U u_t + b). Gated cells use φ in place of tanh and are followed
    by a dense layer with φ, as in Schaeffer et al. (2022). The site `hidden` is what the readout sees,
    and `state` is all that one step passes to the next. A gated network's recurrent units, before that dense
    layer, are the site `cell`, which is its default.

    With a time constant τ, the plain cell moves 1/τ of the way to that value at each step. A `rank` makes W
    a product of two thin matrices. Under Dale's law, a unit's outgoing recurrent weights share one sign,
    which means excitation or inhibition if φ is never negative. Input and readout weights stay free.
    """

    accepts = (Signals,)
    native_kernel: ClassVar[type] = RecurrentKernel

    units: int = param(256, "Hidden units.", at_least=1)
    cell: Literal["plain", "lstm", "gru", "ugrnn"] = param("plain", "The recurrent cell.")
    activation: ActivationName = param("relu", "The nonlinearity φ.")
    bias: bool = param(False, "Whether the layers have biases.")
    connectivity: Connectivity = param(Dense(), "Which recurrent synapses exist.")
    init: Initialiser = param("glorot_uniform", "Initial weights; `uniform` is ±1/√units, biases included.")
    recurrent_init: Initialiser | None = param(None, "Initial recurrent weights, if not as `init`.")
    input_gain: float = param(1.0, "Multiplies the initial input weights.", above=0, absent_at=1.0)
    recurrent_gain: float = param(1.0, "Multiplies the initial recurrent weights.", at_least=0, absent_at=1.0)
    self_init: tuple[float, float] | None = param(
        None, "Range of each unit's initial weight onto itself, if not as the other recurrent weights."
    )
    recurrent_penalty: float = param(0.0, "Weight of the summed squared recurrent weights.", at_least=0)
    recurrent_dropout: float = param(
        0.0, "Share of the state hidden from the recurrent weights, per trial.", at_least=0, below=1
    )
    readout_dropout: float = param(0.0, "Share of units hidden from the readout.", at_least=0, below=1)
    noise: float = param(0.0, "SD of noise added to each step's drive in training.", at_least=0)
    time_constant: float = param(1.0, "τ, in steps.", at_least=1, absent_at=1.0)
    rank: int | None = param(None, "The rank of W, if it is limited.", at_least=1, absent_at=None)
    excitatory: float | None = param(
        None,
        "Dale's law: the share of units that excite. The rest inhibit.",
        at_least=0,
        at_most=1,
        absent_at=None,
    )

    def __attrs_post_init__(self) -> None:
        self.connectivity.check(self.units)
        if self.self_init is not None and self.self_init[0] > self.self_init[1]:
            raise Invalid(f"self_init must run from low to high, not {list(self.self_init)}", "self_init")
        if self.cell != "plain" and self.extensions:
            raise Invalid(f"{self.extensions[0]} is for the plain cell, not {self.cell}", self.extensions[0])
        if self.rank is not None and self.rank > self.units:
            raise Invalid(f"{self.units} units cannot have a rank of {self.rank}", "rank")
        if self.rank is not None and (self.self_init or not isinstance(self.connectivity, Dense)):
            raise Invalid("a rank takes no mask and no self_init, since either would raise it", "rank")
        if self.excitatory is not None and self.self_init is not None and self.self_init[0] < 0:
            raise Invalid("under Dale's law, self_init gives sizes, which cannot be negative", "self_init")

    @property
    def extensions(self) -> list[str]:
        """The options in use that take the plain cell beyond h_t = φ(W h_{t-1} + U u_t + b) with a free W."""
        usual = {"time_constant": 1, "rank": None, "excitatory": None}
        return [name for name, value in usual.items() if getattr(self, name) != value]

    def require_contract(self, task: Task, user: str, state: bool = False) -> None:
        """It meets all of it, so nothing need be built."""

    def require_recurrent_weight(self, task: Task, user: str) -> int:
        if self.cell != "plain":
            raise Invalid(f"{user} needs the one recurrent matrix of the plain cell, not {self.cell}", "type")
        return self.units

    def sites(self) -> tuple[str, ...]:
        return ("state", "hidden") if self.cell == "plain" else ("state", "cell", "hidden")

    def site_named(self, name: str | None) -> str:
        return super().site_named(name or ("hidden" if self.cell == "plain" else "cell"))

    def build(self, task: Task) -> "RecurrentNetwork":
        return RecurrentNetwork(self, task.interface())


class RecurrentNetwork(SequenceNetwork):
    """An LSTM's state is its output and its memory side by side; any other cell's is `units` wide."""

    mask: Tensor | None
    recurrent: nn.Linear | StructuredWeights
    state_size: int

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
        self.input.weight.data *= options.input_gain
        self.recurrent.weight.data *= options.recurrent_gain
        self._wire(options.connectivity.mask(units), gates)
        if options.rank is not None or options.excitatory is not None:
            self._structure()

    def _wire(self, mask: Tensor | None, gates: int) -> None:
        assert isinstance(self.recurrent, nn.Linear)
        diagonals = self.recurrent.weight.data.unflatten(0, (gates, -1)).diagonal(dim1=1, dim2=2)
        if self.options.self_init is not None:
            diagonals.uniform_(*self.options.self_init)
        if mask is not None and mask.ndim == 1:
            self.recurrent.weight = nn.Parameter(diagonals.flatten().clone())
        self.register_buffer("mask", None if mask is None else torch.cat([mask] * gates))
        self.recurrent.weight.data = self.recurrent_weight().detach()

    def _structure(self) -> None:
        options, initial = self.options, self.recurrent.weight.detach()
        excitatory = None if options.excitatory is None else round(options.excitatory * options.units)
        self.recurrent = StructuredWeights(initial, options.rank, excitatory)
        if options.self_init is not None and initial.ndim == 2:
            self.recurrent.magnitude.data.diagonal().copy_(initial.diagonal())

    def recurrent_weight(self) -> Tensor:
        """The weights (to, from); or their diagonal, where the connectivity has nothing else."""
        return self.recurrent.weight if self.mask is None else self.recurrent.weight * self.mask

    def synapses(self) -> int:
        return self.recurrent.weight.numel() if self.mask is None else int(self.mask.sum())

    def penalty(self) -> Tensor | float:
        strength = self.options.recurrent_penalty
        return strength * self.recurrent.weight.square().sum() if strength else 0.0

    def forward(self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None) -> Trace:
        time, batch = inputs.shape[:2]
        rows, sizes = inputs.flatten(0, 1), [batch] * time
        if found := self._natively(rows, sizes, start, state, with_states=True):
            states = found[1]  # Torch reads the output from them, since a loss may hook their gradient.
        else:
            states = self.unroll(rows, sizes, start, state, self.drive_noise(rows))
        states = states.unflatten(0, (time, batch))
        return Trace(*self.read(states), states[-1])

    def forward_packed(self, inputs: Tensor, sizes: Sequence[int]) -> Tensor:
        """No padding is computed."""
        if self.clock:
            return super().forward_packed(inputs, sizes)
        if found := self._natively(inputs, sizes, None, None, with_states=False):
            return found[0]
        return self.read(self.unroll(inputs, sizes, None, None, self.drive_noise(inputs)))[0]

    def step(self, inputs: Tensor, state: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.clock:
            return super().step(inputs, state)
        state = self.advance(
            inputs.new_zeros(len(inputs), self.state_size) if state is None else state, inputs
        )
        return self.read(state)[0], state

    def _record_states(self, *args: object, **kwargs: object) -> None:
        """`read` has done so."""

    def advance(self, state: Tensor, inputs: Tensor) -> Tensor:
        return self._cell(self.input(inputs), state, self.recurrent_weight(), None)

    def read(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the hidden activity that it is read from."""
        self.record("state", states)
        if self.dense is None:
            hidden = states
            self.record("hidden", hidden)
        else:
            self.record("cell", units := states[..., : self.options.units])
            hidden = self.site("hidden", self.activation.apply(self.dense(units)))
        return self.readout(dropout(hidden, self.options.readout_dropout, self.training)), hidden

    def _natively(
        self,
        inputs: Tensor,
        sizes: Sequence[int],
        start: Tensor | None,
        state: Tensor | None,
        with_states: bool,
    ) -> Sequence[Tensor] | None:
        kernel = kernel_for(self) if len(sizes) >= 8 else None  # Fewer steps would not repay the call.
        return kernel.unroll(inputs, sizes, start, state, with_states) if kernel else None

    def drive_noise(self, inputs: Tensor) -> Tensor | None:
        """What training adds to the drive of each row of `inputs`, before its SD is applied."""
        if not (self.training and self.options.noise):
            return None
        is_cast = torch.is_autocast_enabled(kind := inputs.device.type)
        dtype = torch.get_autocast_dtype(kind) if is_cast else inputs.dtype
        return torch.randn(len(inputs), self.input.out_features, dtype=dtype, device=inputs.device)

    def unroll(
        self,
        inputs: Tensor,
        sizes: Sequence[int],
        start: Tensor | None,
        state: Tensor | None,
        noise: Tensor | None,
        weight: Tensor | None = None,
    ) -> Tensor:
        """The state after each row of packed sequences."""
        if state is None and self.encoder is not None and start is not None:
            state = self.encoder(start)
        elif state is None:
            state = inputs.new_zeros(sizes[0], self.state_size)
        drive, weight = self.input(inputs), self.recurrent_weight() if weight is None else weight
        if noise is not None:
            drive = drive + self.options.noise * noise
        rate = self.options.recurrent_dropout if self.training else 0.0
        is_plain = self.options.cell == "plain" and self.options.time_constant == 1
        if is_plain and not rate and not self.edits:
            return recur(drive, sizes, state, weight, self.activation)
        kept = dropout(torch.ones_like(state[:, : self.options.units]), rate) if rate else None
        states = []
        for now in drive.split(sizes):
            state = self._cell(now, state[: len(now)], weight, None if kept is None else kept[: len(now)])
            states.append(state)
        return torch.cat(states)

    def _cell(self, drive: Tensor, state: Tensor, weight: Tensor, kept: Tensor | None) -> Tensor:
        """The next state, after any edits of it or of its units."""
        state, units = self._next(drive, state, weight, kept), self.options.units
        if (name := "hidden" if self.dense is None else "cell") in self.edits:
            edited = self.edits[name](state[..., :units])
            state = edited if state.shape[-1] == units else torch.cat([edited, state[..., units:]], -1)
        return self.edits["state"](state) if "state" in self.edits else state

    def _next(self, drive: Tensor, state: Tensor, weight: Tensor, kept: Tensor | None) -> Tensor:
        cell, units, phi = self.options.cell, self.options.units, self.activation.apply
        source = state[..., :units] if kept is None else state[..., :units] * kept
        feedback = linear(source, weight) if weight.ndim == 2 else source.tile(GATES[cell]) * weight
        if cell == "plain":
            target, tau = phi(drive + feedback), self.options.time_constant
            return target if tau == 1 else state + (target - state) / tau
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
