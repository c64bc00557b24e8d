"""Calling the transformer's kernel."""

import ctypes
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .kernel import Kernel, Part, Pass, Table, Tensors, is_plain, is_untouched
from .library import address, fields
from .objectives import NextToken
from .rule import Costs

# As transformer.cpp numbers them.
NORMS = {"layer": nn.LayerNorm, "rms": nn.RMSNorm, "none": nn.Identity}
ACTIVATIONS = ("gelu", "relu", "silu", "swiglu")
ENCODINGS = ("learned", "rotary", "sinusoidal", "none")
# Beyond these, a group's activations no longer fit in the processor's cache.
WIDEST, LONGEST, LARGEST_VOCABULARY = 128, 128, 2048


class _Options(ctypes.Structure):
    _fields_ = (
        *fields(ctypes.c_int, "blocks width heads hidden vocabulary positions norm activation encoding"),
        ("base", ctypes.c_float),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        *fields(ctypes.c_void_p, "tokens wanted stream d_stream"),
        *fields(ctypes.c_int, "batch time"),
        *fields(ctypes.c_float, "weight loss"),
    )


def _hidden(options: Any) -> int:
    return 4 * options.width if options.mlp_width is None else options.mlp_width


class TransformerKernel(Kernel):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        network = self.network
        options = self.options = network.options
        self.sizes = _Options(
            options.layers,
            options.width,
            options.heads,
            _hidden(options),
            len(network.embedding.weight),
            len(network.position.weight) if options.position_encoding == "learned" else 0,
            list(NORMS).index(options.norm),
            ACTIVATIONS.index(options.activation),
            ENCODINGS.index(options.position_encoding),
            options.position_base,
        )

    @staticmethod
    def obstacle(architecture: Any, interface: Any) -> str | None:
        if architecture.width > WIDEST or _hidden(architecture) > 8 * WIDEST:
            return f"it is as fast on a model wider than {WIDEST}, or with an MLP wider than {8 * WIDEST}"
        if interface.context > LONGEST:
            return f"it is as fast on documents of over {LONGEST} tokens"
        if interface.vocabulary > LARGEST_VOCABULARY:
            return f"it is as fast on a vocabulary of over {LARGEST_VOCABULARY} tokens"
        return None

    @staticmethod
    def costs(architecture: Any, interface: Any) -> Costs:
        width, layers, time = architecture.width, architecture.layers, interface.context
        block = width * (4 * width + 2 * _hidden(architecture) + 3 * time)
        products = time * (layers * block + width * interface.vocabulary)
        # torch multiplies large matrices better, and does all else worse.
        return Costs(products, products * (0.75 + 35 / width), 1e6 * layers)

    def parts(self) -> list[Part]:
        network, sizes, norm = self.network, self.sizes, NORMS[self.options.norm]
        width, hidden, gates = sizes.width, sizes.hidden, 2 if self.options.activation == "swiglu" else 1
        gains = None if norm is nn.Identity else (width,)
        found = [
            Part(network.embedding, nn.Embedding, (sizes.vocabulary, width)),
            Part(network.position if sizes.positions else None, nn.Embedding, (sizes.positions, width)),
            Part(network.final_norm, norm, gains, is_last=True),
            Part(network.readout, nn.Linear, (sizes.vocabulary, width), is_last=True),
        ]
        for block in network.blocks:
            found += [
                Part(block.attention_norm, norm, gains),
                Part(block.qkv, nn.Linear, (3 * width, width)),
                Part(block.attention_out, nn.Linear, (width, width)),
                Part(block.mlp_norm if hidden else None, norm, gains),
                Part(block.mlp_in if hidden else None, nn.Linear, (gates * hidden, width)),
                Part(block.mlp_out if hidden else None, nn.Linear, (width, hidden)),
            ]
        return found

    def is_as_built(self) -> bool:
        network = self.network
        return (
            network.options is self.options
            and len(network.blocks) == self.options.layers
            and all(
                network.is_as_built(block) and is_untouched(block, type(block)) for block in network.blocks
            )
        )

    def stream_at(
        self, tokens: Tensor, wanted: Tensor, blocks: int, by_torch: Callable[[Tensor, Tensor, int], Tensor]
    ) -> Tensor | None:
        """The residual stream (places, width) where `wanted` (batch, time) is true, after so many blocks."""
        if len(tokens) < self.fewest_trials or not self._takes(tokens, wanted, 0):
            return None
        # Copies, since the caller may reuse its own before the backward pass.
        tokens, wanted = (each.clone(memory_format=torch.contiguous_format) for each in (tokens, wanted))
        sizes = _Options.from_buffer_copy(self.sizes)
        sizes.blocks = blocks

        def call(table: Table, stream: Tensor | None, d_stream: Tensor | None) -> bool:
            given = _Call(*map(address, (tokens, wanted, stream, d_stream)), *wanted.shape, 1)
            return self.library.call("transformer", sizes, table, given)

        def forward(table: Table) -> Tensors | None:
            stream = torch.zeros(int(wanted.sum()), sizes.width, dtype=torch.float32, device="cpu")
            return [stream] if len(stream) and call(table, stream, None) else None

        def backward(table: Table, given: Tensors) -> list[int]:
            call(table, None, given[0])
            return [2, 3]  # The final norm and the readout.

        outputs = self.differentiable(Pass(forward, backward, lambda _: [by_torch(tokens, wanted, blocks)]))
        return outputs[0] if outputs else None

    def add_gradients(self, objective: Any, table: Table, weight: float) -> dict[str, float] | None:
        if not (isinstance(objective, NextToken) and self._takes(*objective, 1)):
            return None
        tokens, mask = objective.tokens.contiguous(), objective.mask.contiguous()
        call = _Call(address(tokens), address(mask), None, None, *mask.shape, weight)
        return {"loss": call.loss} if self.library.call("transformer", self.sizes, table, call) else None

    def _takes(self, tokens: Tensor, wanted: Tensor, further: int) -> bool:
        """If not, torch either copes or has the words for what is wrong."""
        if not (is_plain(tokens, torch.int64) and is_plain(wanted, torch.bool) and wanted.ndim == 2):
            return False
        batch, time = wanted.shape
        return tokens.shape == (batch, time + further) and 0 < time <= min(
            LONGEST, self.network.context or time
        )
