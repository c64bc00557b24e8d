"""A model from the transformers library as a `LanguageNetwork`."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from ...component import Invalid
from ...tasks.language import Lexicon
from .causal import Cache, LanguageNetwork


class Layout(NamedTuple):
    """Where an architecture keeps its parts."""

    blocks: str
    mlp_matrix: str  # Within a block. Mamba has no MLP; its output projection plays that part.
    final_norm: str
    is_transposed: bool = False


LAYOUTS = {
    "gpt2": Layout("h", "mlp.c_proj", "ln_f", is_transposed=True),
    "gpt_neox": Layout("layers", "mlp.dense_4h_to_h", "final_layer_norm"),
    "llama": Layout("layers", "mlp.down_proj", "norm"),
    "mamba": Layout("layers", "mixer.out_proj", "norm_f"),
}


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise Invalid(
            'this model needs transformers. In the modelsys checkout: pip install ".[hf]"', "type"
        ) from error
    transformers.logging.disable_progress_bar()  # It would draw over the sweep's, at every load.
    return transformers


def require_full_precision(dtype: torch.dtype) -> None:
    if dtype in (torch.bfloat16, torch.float16):
        raise Invalid(
            f"weights of dtype {str(dtype).removeprefix('torch.')} cannot be trained: most of each update would "
            "be lost to rounding. Give the model `dtype: float32`",
            "dtype",
        )


def block_sites(layers: int) -> tuple[str, ...]:
    return tuple(
        f"block{layer}{part}" for layer in range(layers) for part in (".mlp_hidden", ".mlp_output", "")
    )


class HuggingFaceNetwork(LanguageNetwork):
    """`model` is a transformers model for causal language modelling, whose type is in `LAYOUTS`."""

    def __init__(self, model: Any, load_lexicon: Callable[[], Lexicon] | None = None) -> None:
        super().__init__()
        self.model, self.layout, self._load_lexicon = model, LAYOUTS[model.config.model_type], load_lexicon
        self.final_norm = model.base_model.get_submodule(self.layout.final_norm).forward
        self.readout = model.get_output_embeddings().forward
        for layer, block in enumerate(self._blocks()):
            projection = block.get_submodule(self.layout.mlp_matrix)
            projection.register_forward_pre_hook(partial(self._at_input, f"block{layer}.mlp_hidden"))
            projection.register_forward_hook(partial(self._at_output, f"block{layer}.mlp_output"))
            block.register_forward_hook(partial(self._at_output, f"block{layer}"))

    @cached_property
    def lexicon(self) -> Lexicon:
        if self._load_lexicon is None:
            raise Invalid("this model has no tokenizer")
        return self._load_lexicon()

    def train(self, mode: bool = True) -> Self:
        if mode:
            require_full_precision(next(self.parameters()).dtype)
        return super().train(mode)

    def _blocks(self) -> nn.ModuleList:
        return self.model.base_model.get_submodule(self.layout.blocks)

    def _at_input(self, name: str, module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return self.site(name, inputs[0])

    def _at_output(self, name: str, module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        return self.site(name, output)

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        if cache is None:
            return self.model.base_model(tokens, use_cache=False).last_hidden_state
        if not cache.length:
            cache.state["cache"] = import_transformers().DynamicCache(config=self.model.config)
        return self.model.base_model(tokens, use_cache=True, cache=cache.state["cache"]).last_hidden_state

    def mlp_matrix(self, layer: int) -> Tensor:
        weight = self._blocks()[layer].get_parameter(f"{self.layout.mlp_matrix}.weight").detach()
        return weight.T if self.layout.is_transposed else weight
