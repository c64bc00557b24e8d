"""The decoder-only transformer."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, relu, scaled_dot_product_attention, silu

from ...component import Invalid, param, register
from ...native.choice import kernel_for
from ...native.transformer import TransformerKernel
from ...tasks.base import Task
from ...tasks.language import Tokens
from ...tasks.language.rows import lengths
from .causal import Cache, LanguageModel, LanguageNetwork
from .positions import rotated, sinusoids

EPSILON = 1e-5  # Under the root in both norms.


def _swiglu(inputs: Tensor) -> Tensor:
    gate, value = inputs.chunk(2, -1)
    return silu(gate) * value


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "relu": relu,
    "silu": silu,
    "swiglu": _swiglu,
}


@register("transformer")
class Transformer(LanguageModel):
    """Blocks of causal attention and an MLP, with a norm before each and one at the end. By default it is a GPT.

    The sites are `embedding` and, for each block from 0, `block0.head0` and so on, `block0.attention_output`,
    `block0.attended`, `block0.mlp_hidden`, `block0.mlp_output` and `block0`. The two matrices of a block that
    write to the residual stream start √(2·layers) times smaller than the rest.
    """

    native_kernel: ClassVar[type] = TransformerKernel

    layers: int = param(2, "Blocks.", at_least=1)
    heads: int = param(2, "Attention heads in a block.", at_least=1)
    width: int = param(64, "Size of the residual stream.", at_least=1)
    mlp_width: int | None = param(None, "Hidden units of an MLP: 4·width if unset; 0 for no MLP.", at_least=0)
    context: int | None = param(
        None, "Longest input. If unset, learned positions reach as far as the task does.", at_least=1
    )
    positions: int | None = param(
        None, "Only this many leading positions get an embedding. If unset, all do.", at_least=1
    )
    tied: bool = param(True, "Whether the readout is the token embedding.")
    bias: bool = param(False, "Whether the blocks' layers and all LayerNorms have biases.")
    init_std: float | Literal["fan_in"] = param(
        0.02,
        "SD of the initial weights; `fan_in` is 1/√inputs. Narrow models learn sooner with 0.1.",
        above=0,
    )
    embedding_std: float | None = param(None, "SD of the token embedding, if not `init_std`.", above=0)
    norm: Literal["layer", "rms", "none"] = param(
        "layer", "LayerNorm, RMSNorm or neither.", absent_at="layer"
    )
    activation: Literal["gelu", "relu", "silu", "swiglu"] = param(
        "gelu", "Of the MLP. `swiglu` gives each hidden unit a gate, as in Llama.", absent_at="gelu"
    )
    position_encoding: Literal["learned", "rotary", "sinusoidal", "none"] = param(
        "learned",
        "Sinusoids have an amplitude of 1, so give them an `embedding_std` near 1.",
        absent_at="learned",
    )
    position_base: float = param(
        10_000.0,
        "Rotary and sinusoidal wavelengths run from 2π to 2π times this.",
        above=1,
        absent_at=10_000.0,
    )

    def __attrs_post_init__(self) -> None:
        if self.width % self.heads:
            raise Invalid(f"a width of {self.width} cannot be shared among {self.heads} heads", "heads")
        encoding, size = self.position_encoding, self.width // self.heads
        if encoding == "rotary" and size % 2:
            raise Invalid(f"rotary positions turn pairs of units, and each head has {size}", "heads")
        if self.positions is not None and encoding != "learned":
            raise Invalid(f"positions is for a learned position_encoding, not {encoding}", "positions")
        if self.position_base != 10_000 and encoding not in ("rotary", "sinusoidal"):
            raise Invalid("position_base is for a rotary or sinusoidal position_encoding", "position_base")
        if self.mlp_width == 0 and self.activation != "gelu":
            raise Invalid("a model with no MLP has no activation", "activation")

    def check(self, task: Task) -> None:
        super().check(task)
        longest = task.interface().context
        if self.context is not None and longest > self.context:
            raise Invalid(
                f"the task's documents need a context of {longest} tokens, but the model's is {self.context}",
                "context",
            )

    def sites(self) -> tuple[str, ...]:
        mlp = (".attended", ".mlp_hidden", ".mlp_output") if self.mlp_width != 0 else ()
        parts = (*(f".head{head}" for head in range(self.heads)), ".attention_output", *mlp, "")
        return ("embedding", *(f"block{layer}{part}" for layer in range(self.layers) for part in parts))

    def build(self, task: Task) -> "TransformerNetwork":
        return TransformerNetwork(self, task.interface())


def _norm(options: Transformer) -> nn.Module:
    if options.norm == "layer":
        return nn.LayerNorm(options.width, EPSILON, bias=options.bias)
    return nn.RMSNorm(options.width, EPSILON) if options.norm == "rms" else nn.Identity()


class Block(nn.Module):
    def __init__(self, options: Transformer, name: str) -> None:
        super().__init__()
        width, bias = options.width, options.bias
        hidden = 4 * width if options.mlp_width is None else options.mlp_width
        self.name, self.heads, self.has_mlp = name, options.heads, hidden > 0
        self.rotary_base = options.position_base if options.position_encoding == "rotary" else None
        self.attention_norm = _norm(options)
        self.qkv = nn.Linear(width, 3 * width, bias)
        self.attention_out = nn.Linear(width, width, bias)
        if self.has_mlp:
            self.mlp_norm, self.activation = _norm(options), ACTIVATIONS[options.activation]
            self.mlp_in = nn.Linear(width, 2 * hidden if options.activation == "swiglu" else hidden, bias)
            self.mlp_out = nn.Linear(hidden, width, bias)

    def forward(
        self, stream: Tensor, network: LanguageNetwork, cache: Cache | None, wanted: Tensor | None = None
    ) -> Tensor:
        """With `wanted` (batch, time), the output is (places, width), and only attention sees the rest."""
        mixed = self._attend(self.attention_norm(stream), network, cache)
        mixed = network.head_sites(self.name, self.heads, mixed)
        if wanted is not None:
            places = wanted.flatten().nonzero()[:, 0]
            stream, mixed = (each.flatten(0, 1).index_select(0, places) for each in (stream, mixed))
        stream = stream + network.site(f"{self.name}.attention_output", self.attention_out(mixed))
        if self.has_mlp:
            stream = network.site(f"{self.name}.attended", stream)
            hidden = self.activation(self.mlp_in(self.mlp_norm(stream)))
            hidden = network.site(f"{self.name}.mlp_hidden", hidden)
            stream = stream + network.site(f"{self.name}.mlp_output", self.mlp_out(hidden))
        return network.site(self.name, stream)

    def _attend(self, inputs: Tensor, network: LanguageNetwork, cache: Cache | None) -> Tensor:
        batch, time, _ = inputs.shape
        projected = self.qkv(inputs).view(batch, time, 3, self.heads, -1)
        # Each is (batch, heads, time, size).
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        past = cache.length if cache else 0
        if self.rotary_base:
            query, key = rotated(query, past, self.rotary_base), rotated(key, past, self.rotary_base)
        if cache:
            if not past:
                cache.state[self.name] = key.new_empty(2, batch, self.heads, cache.capacity, key.shape[-1])
            kept = cache.state[self.name][..., : past + time, :]
            kept[0, :, :, past:], kept[1, :, :, past:] = key, value
            key, value = kept
        # The fused kernel hides the pattern, and its causal mask assumes that there is no past.
        if network.is_watched(f"{self.name}.pattern") or (past and time > 1):
            scores = query @ key.mT / key.shape[-1] ** 0.5
            future = torch.ones_like(scores[0, 0], dtype=torch.bool).triu(past + 1)
            pattern = scores.masked_fill(future, -torch.inf).softmax(-1)
            mixed = network.site(f"{self.name}.pattern", pattern) @ value
        else:
            mixed = scaled_dot_product_attention(query, key, value, is_causal=not past)
        return mixed.transpose(1, 2).reshape(inputs.shape)


class TransformerNetwork(LanguageNetwork):
    """Besides its sites, `block<i>.pattern` (batch, heads, query, key) can be recorded and edited."""

    readout: nn.Linear

    def __init__(self, options: Transformer, tokens: Tokens) -> None:
        super().__init__()
        is_learned = options.position_encoding == "learned"
        self.options, self.context = options, options.context or (tokens.context if is_learned else None)
        self.embedding = nn.Embedding(tokens.vocabulary, options.width)
        if is_learned:
            self.position = nn.Embedding(
                options.positions or options.context or tokens.context, options.width
            )
        self.blocks = nn.ModuleList(Block(options, f"block{layer}") for layer in range(options.layers))
        self.final_norm = _norm(options)
        self.readout = nn.Linear(options.width, tokens.vocabulary, bias=False)
        self._initialise(options)
        if options.tied:
            self.readout.weight = self.embedding.weight

    def _initialise(self, options: Transformer) -> None:
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            elif weight.ndim == 2:
                std = weight.shape[1] ** -0.5 if options.init_std == "fan_in" else options.init_std
                if name == "embedding.weight":
                    std = options.embedding_std or std
                elif name.endswith("_out.weight"):
                    std /= (2 * options.layers) ** 0.5
                nn.init.normal_(weight, std=std)

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        if cache is None and tokens.ndim == 2 and kernel_for(self):
            return self.features_at(tokens, torch.ones_like(tokens, dtype=torch.bool)).unflatten(
                0, tokens.shape
            )
        stream = self._embed(tokens, cache.length if cache else 0)
        for block in self.blocks:
            stream = block(stream, self, cache)
        return self.final_norm(stream)

    def features_at(self, tokens: Tensor, wanted: Tensor) -> Tensor:
        if self.is_any_watched:  # Sites must then have every place.
            return super().features_at(tokens, wanted)
        return self.final_norm(self._stream_at(tokens, wanted, len(self.blocks)))

    def _stream_at(self, tokens: Tensor, wanted: Tensor, blocks: int) -> Tensor:
        """The residual stream (places, width) after so many blocks."""
        kernel = kernel_for(self)
        stream = kernel.stream_at(tokens, wanted, blocks, self._stream_by_torch) if kernel else None
        return self._stream_by_torch(tokens, wanted, blocks) if stream is None else stream

    def _stream_by_torch(self, tokens: Tensor, wanted: Tensor, blocks: int) -> Tensor:
        stream, (*earlier, last) = self._embed(tokens, 0), list(self.blocks)[:blocks]
        for block in earlier:
            stream = block(stream, self, None)
        return last(stream, self, None, wanted)

    @torch.no_grad()
    def read(self, prompts: np.ndarray, site: str, places: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        names = [f"block{layer}" for layer in range(len(self.blocks))] if kernel_for(self) else []
        if site not in names or places is not None or not lengths(prompts).all():
            return super().read(prompts, site, places)
        is_last = torch.from_numpy(np.arange(prompts.shape[1]) == lengths(prompts)[:, None] - 1)
        passes = list(zip(self.passes(prompts), is_last.split(self.rows_at_once), strict=True))

        def after(blocks: int) -> Tensor:
            return torch.cat([self._stream_at(tokens, wanted, blocks) for tokens, wanted in passes])

        last = after(len(names))
        return self.unembed(last), last if site == names[-1] else after(names.index(site) + 1)

    def is_as_built(self, block: nn.Module) -> bool:
        """Whether a block still has the class and the settings that the options gave it."""
        options = self.options
        return (
            type(block) is Block
            and (block.heads, block.has_mlp) == (options.heads, options.mlp_width != 0)
            and (not block.has_mlp or block.activation is ACTIVATIONS[options.activation])
        )

    def _embed(self, tokens: Tensor, start: int) -> Tensor:
        time = tokens.shape[1]
        if self.context and start + time > self.context:
            raise Invalid(
                f"{start + time} tokens do not fit the model's context of {self.context}", "context"
            )
        stream = self.embedding(tokens)
        if self.options.position_encoding == "learned":
            position = self.position.weight[start : start + time]
            if len(position) < time:
                position = pad(position, (0, 0, 0, time - len(position)))
            stream = stream + position
        elif self.options.position_encoding == "sinusoidal":
            stream = stream + sinusoids(stream, start, self.options.position_base)
        return self.site("embedding", stream)

    def mlp_matrix(self, layer: int) -> Tensor:
        return self.get_parameter(f"blocks.{layer}.mlp_out.weight").detach()
