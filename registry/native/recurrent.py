"""Calling the plain recurrent cell's kernel."""

import ctypes
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from ..models.recurrence import ACTIVATIONS
from ..models.weights import StructuredWeights
from ..streams import global_streams
from .kernel import Kernel, Part, Pass, Table, Tensors, is_plain, is_untouched
from .library import address, fields
from .objectives import Targets
from .rule import Costs

# As recurrent.cpp numbers them.
ACTIVATION_NAMES = ("relu", "tanh", "sigmoid", "linear")
LOSSES = (None, "labels", "distribution", "squares")
SPARSE = 0.2  # Under a mask that keeps more of the synapses, the whole matrix is multiplied.
CACHED_UNITS = 256  # The whole matrix of more no longer stays in the processor's cache.


class _Options(ctypes.Structure):
    _fields_ = (
        ("synapses", ctypes.c_void_p * 6),
        *fields(ctypes.c_int, "units inputs outputs cue activation recurrent_count"),
        *fields(ctypes.c_float, "time_constant noise penalty"),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        *fields(ctypes.c_void_p, "sizes inputs noise start outputs states d_outputs d_states targets"),
        *fields(ctypes.c_int, "time kind"),
        *fields(ctypes.c_float, "weight loss penalty"),
    )


def _is_sparse(mask: Tensor | None) -> bool:
    return mask is not None and (mask.ndim == 1 or int(mask.count_nonzero()) <= SPARSE * mask.numel())


def _sparse_count(architecture: Any) -> int | None:
    """The synapses that its mask keeps, if they are few. A random mask is drawn alike for every seed."""
    with global_streams(0, "trial mask"):
        mask = architecture.connectivity.mask(architecture.units)
    return int(mask.count_nonzero()) if _is_sparse(mask) else None


def _synapses(mask: Tensor) -> list[Tensor]:
    """The three arrays of the kernel's `Synapses`: by the unit that they feed, and then by their source."""
    units, found = len(mask), []
    if mask.ndim == 1:
        to = source = places = mask.nonzero()[:, 0]
    else:
        to, source = mask.nonzero().T
        places = to * units + source
    for own, other in ((to, source), (source, to)):
        ordered, order = own.sort(stable=True)
        found += [torch.searchsorted(ordered, torch.arange(units + 1)), other[order], places[order]]
    return [each.int() for each in found]


class RecurrentKernel(Kernel):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        network = self.network
        options = self.options = network.options
        self.mask = None if network.mask is None else network.mask.clone()
        self.synapses = _synapses(network.mask) if _is_sparse(self.mask) else []
        self.is_structured = options.rank is not None or options.excitatory is not None
        self.shape = (options.units, options.units) if self.mask is None else tuple(self.mask.shape)
        # Whether the recurrent weights that the kernel reads are parameters, and not made from them.
        self.is_direct = not self.is_structured and (self.mask is None or bool(self.synapses))
        self.sizes = _Options(
            (ctypes.c_void_p * 6)(*map(address, self.synapses)),
            options.units,
            network.input.weight.shape[1],
            len(network.readout.weight),
            0 if network.encoder is None else network.encoder.weight.shape[1],
            ACTIVATION_NAMES.index(options.activation),
            torch.Size(self.shape).numel(),
            options.time_constant,
            options.noise,
            options.recurrent_penalty if self.is_direct else 0,
        )

    @staticmethod
    def obstacle(architecture: Any, interface: Any) -> str | None:
        if architecture.cell != "plain":
            return "the library has no gated cells"
        if architecture.recurrent_dropout or architecture.readout_dropout:
            return "the library has no dropout"
        return None

    @staticmethod
    def costs(architecture: Any, interface: Any) -> Costs:
        """Of one step."""
        units, synapses = architecture.units, _sparse_count(architecture)
        ends = units * (interface.inputs + interface.outputs)
        native = ends + (units**2 if synapses is None else 4 * synapses)
        if synapses is None and units > CACHED_UNITS:
            native *= 2
        # Where units feed only themselves, torch multiplies by no matrix either.
        whole = ends + (units if synapses is not None and synapses <= units else units**2)
        return Costs(native, whole + 50 * (units + interface.outputs), 20_000 + whole / 5)

    def parts(self) -> list[Part]:
        network, sizes = self.network, self.sizes
        return [
            Part(network.encoder, nn.Linear, (sizes.units, sizes.cue)),
            Part(network.input, nn.Linear, (sizes.units, sizes.inputs)),
            Part(network.recurrent, StructuredWeights if self.is_structured else nn.Linear, self.shape),
            Part(network.readout, nn.Linear, (sizes.outputs, sizes.units), is_last=True),
        ]

    def weights(self) -> list[Tensor | None]:
        found = super().weights()
        if self.mask is not None and not self.synapses:
            found[4] = self.network.recurrent_weight()
        found[5] = None  # The cell has no use for a recurrent bias.
        return found

    def is_as_built(self) -> bool:
        network, mask = self.network, self.mask
        return (
            network.options is self.options
            and network.activation is ACTIVATIONS[self.options.activation]
            and network.dense is None
            and (mask is None) == (network.mask is None)
            and (
                mask is None
                or (mask.dtype == torch.bool and mask.numpy().tobytes() == network.mask.numpy().tobytes())
            )
        )

    def unroll(
        self,
        inputs: Tensor,
        sizes: Sequence[int],
        start: Tensor | None,
        state: Tensor | None,
        with_states: bool,
    ) -> Tensors | None:
        """The outputs of packed sequences, and their states if asked."""
        is_encoded = state is None and start is not None and self.network.encoder is not None
        first = start if is_encoded else state
        if not self._takes(inputs, sizes, first, is_encoded) or sizes[0] < self.fewest_trials:
            return None
        # Copies, since the caller may reuse its own before the backward pass.
        inputs = inputs.clone(memory_format=torch.contiguous_format)
        first = None if first is None else first.clone(memory_format=torch.contiguous_format)
        counts, noise = torch.tensor(sizes, dtype=torch.int64), self.network.drive_noise(inputs)
        widths, is_hooked = (
            (self.sizes.outputs, self.sizes.units),
            not (with_states or is_untouched(self.network.readout, nn.Linear)),
        )
        with_states = with_states or is_hooked

        def call(table: Table, *ends: Tensor | None) -> None:
            if not is_encoded:
                table[0] = None
            given = _Call(*map(address, (counts, inputs, noise, first, *ends, None)), len(sizes), 0, 1)
            self.library.call("recurrent", self.sizes, table, given)

        def forward(table: Table) -> Tensors:
            found = [inputs.new_zeros(len(inputs), width) for width in widths[: 1 + with_states]]
            call(table, found[0], found[1] if with_states else None, None, None)
            return found

        def backward(table: Table, given: Tensors) -> list[int]:
            d_outputs = inputs.new_zeros(len(inputs), widths[0]) if given[0] is None else given[0]
            call(table, None, None, d_outputs, given[1] if with_states else None)
            return [
                layer for layer, is_used in {0: is_encoded, 3: given[0] is not None}.items() if not is_used
            ]

        def plain(weights: Tensors) -> Sequence[Tensor]:
            recurrent = weights[4] * self.mask if self.synapses else weights[4]  # type: ignore[operator]
            begun = (first, None) if is_encoded else (None, first)
            states = self.network.unroll(inputs, sizes, *begun, noise, recurrent)
            return [linear(states, *weights[6:]), states][: 1 + with_states]  # type: ignore[arg-type]

        found = self.differentiable(Pass(forward, backward, plain))
        return [self.network.readout(found[1]), found[1]] if found and is_hooked else found

    def add_gradients(self, objective: Any, table: Table, weight: float) -> dict[str, float] | None:
        if not isinstance(objective, Targets):
            return None
        kind, inputs, sizes, targets, start, term = objective
        shape = (len(inputs),) if kind == "labels" else (len(inputs), self.sizes.outputs)
        if not (
            is_plain(targets, torch.int64 if kind == "labels" else torch.float32) and targets.shape == shape
        ):
            return None
        if (start is None) != (table[0] is None) or not self._takes(inputs, sizes, start, True):
            return None
        counts, noise = (ctypes.c_int64 * len(sizes))(*sizes), self.network.drive_noise(inputs)
        inputs, targets, start = (
            inputs.contiguous(),
            targets.contiguous(),
            None if start is None else start.contiguous(),
        )
        call = _Call(ctypes.addressof(counts), address(inputs), address(noise), address(start))
        call.targets, call.time, call.kind, call.weight = (
            address(targets),
            len(sizes),
            LOSSES.index(kind),
            weight,
        )
        if not self.library.call("recurrent", self.sizes, table, call):
            return None
        return {"loss": call.loss + call.penalty} | ({term: call.loss} if term else {})

    def _takes(self, inputs: Tensor, sizes: Sequence[int], first: Tensor | None, is_encoded: bool) -> bool:
        """If not, torch either copes or has the words for what is wrong."""
        if not (len(sizes) and sizes[-1] > 0 and list(sizes) == sorted(sizes, reverse=True)):
            return False
        shapes = [(inputs, (sum(sizes), self.sizes.inputs))]
        if first is not None:
            shapes.append((first, (sizes[0], self.sizes.cue if is_encoded else self.sizes.units)))
        return all(
            is_plain(each) and each.shape == shape and not each.requires_grad for each, shape in shapes
        )
