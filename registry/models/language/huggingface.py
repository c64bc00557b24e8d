"""A model from the transformers library as a `LanguageNetwork`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from ...component import Invalid
from ...tasks.language import Lexicon
from ..submodules import leading, with_leading
from .causal import Branches, Cache, LanguageNetwork
from .layout import Paths, find_layout, is_transposed
from .lora import Lora, adapted_layers, is_adapter, merged_state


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


# What configurations call the distances beyond which attention does not reach.
REACHES = ("max_position_embeddings", "sliding_window", "window_size", "attention_chunk_size")


class _AtReadout(Exception):
    """Carries the features out of the model's pass."""


class HuggingFaceNetwork(LanguageNetwork):
    """`model` is any transformers model for causal language modelling.

    Its own `forward` does all the work, so nothing here depends on the architecture but where the sites are.
    """

    def __init__(
        self,
        model: Any,
        load_lexicon: Callable[[], Lexicon] | None = None,
        paths: Paths | None = None,
        lora: Lora | None = None,
    ) -> None:
        super().__init__()
        self.model, self.layout, self._load_lexicon = (
            model,
            find_layout(model, paths or Paths()),
            load_lexicon,
        )
        if lora:  # Before the hooks, so that sites see what the adapters add.
            lora.attach(model, self.layout)
        self.has_adapters, self.has_dropout = lora is not None, True
        self.restored: set[str] = set()  # The weights that came from a store.
        self.stored_only: set[str] | None = None  # Set if all other weights are known to be as published.
        self._shape: tuple[int, ...] | None = None  # Of the tokens in a pass that sites should see.
        self._tree_options: dict[str, Tensor] = {}
        self.final_norm, self.readout = self._final_norm, self._readout
        for layer, parts in enumerate(self.layout):
            name = f"block{layer}"
            if parts.attention:
                model.get_submodule(parts.attention).register_forward_hook(partial(self._at_pattern, name))
            if parts.attention_output:
                mixer = model.get_submodule(parts.attention_output)
                mixer.register_forward_pre_hook(partial(self._at_heads, name, parts.heads))
                mixer.register_forward_hook(partial(self._at_output, f"{name}.attention_output"))
            if parts.mlp_output:
                projection = model.get_submodule(parts.mlp_output)
                projection.register_forward_pre_hook(partial(self._at_input, f"{name}.mlp_hidden"))
                projection.register_forward_hook(partial(self._at_output, f"{name}.mlp_output"))
            model.get_submodule(parts.block).register_forward_hook(partial(self._at_output, name))

    @cached_property
    def lexicon(self) -> Lexicon:
        if self._load_lexicon is None:
            return super().lexicon
        return self._load_lexicon()

    def train(self, mode: bool = True) -> Self:
        if mode:
            require_full_precision(next(self.parameters()).dtype)
            self.stored_only = None
        super().train(mode)
        if not self.has_dropout:  # Architectures name their rates in many ways, but all heed the mode.
            self.model.eval()
            for layer in adapted_layers(self.model).values():
                layer.lora_dropout.train(mode)
        return self

    def fixed_weights(self) -> set[str]:
        names = (
            [name for name, _ in self.named_parameters(remove_duplicate=False)] if self.has_adapters else []
        )
        return {name for name in names if not is_adapter(name)}

    def _through(self, visit: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        """Some architectures put batch and time on one axis, and sites never do."""
        if value.ndim == 2 and self._shape:
            return visit(value.unflatten(0, self._shape)).flatten(0, 1)
        return visit(value)

    def _at_input(self, name: str, module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return self._through(partial(self.site, name), inputs[0])

    def _at_heads(self, name: str, heads: int, module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return self._through(partial(self.head_sites, name, heads), inputs[0])

    def _at_output(self, name: str, module: nn.Module, inputs: Any, output: Any) -> Any:
        return with_leading(output, self._through(partial(self.site, name), leading(output)))

    def _at_pattern(self, name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        rest = output[1:] if isinstance(output, tuple) else ()
        if patterns := [each for each in rest if isinstance(each, Tensor) and each.ndim == 4]:
            self.record(f"{name}.pattern", patterns[-1])

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        if cache is None:
            return self._features(tokens, use_cache=False, **self._tree_options)
        if not self._can_cache:  # Then it reads everything again.
            cache.state["tokens"] = torch.cat([cache.state["tokens"], tokens], 1) if cache.length else tokens
            return self._features(cache.state["tokens"], use_cache=False)[:, cache.length :]
        if not cache.length:
            cache.state["cache"] = import_transformers().DynamicCache(config=self.model.config)
        return self._features(tokens, use_cache=True, cache=cache.state["cache"])

    def _features(self, tokens: Tensor, **options: Any) -> Tensor:
        """The model's own pass, stopped before its costly last matrix."""

        def stop(module: nn.Module, inputs: tuple[Tensor]) -> None:
            raise _AtReadout(inputs[0])

        self._shape = tuple(tokens.shape)
        with ExitStack() as stack:
            stack.callback(setattr, self, "_shape", None)
            stack.enter_context(self.model.get_output_embeddings().register_forward_pre_hook(stop))
            if any(self.is_watched(f"block{layer}.pattern") for layer in range(len(self.layout))):
                # Fused attention never forms the pattern.
                stack.callback(self.model.set_attn_implementation, self.model.config._attn_implementation)
                self.model.set_attn_implementation("eager")
                options["output_attentions"] = True
            try:
                self.model(tokens, **options)
            except _AtReadout as reached:
                return reached.args[0]
        raise Invalid("the model's pass does not end in its output embeddings", "name")

    @contextmanager
    def _aside(self) -> Iterator[Tensor]:
        """For a pass that no recording or edit should see. Yields one token to give it."""
        saved = self.edits, self._recordings, self._shape
        self.edits, self._recordings, self._shape = {}, [], None
        try:
            with torch.random.fork_rng([]):  # Dropout in it must not move the training's stream.
                yield torch.zeros(1, 1, dtype=torch.long, device=self.device)
        finally:
            self.edits, self._recordings, self._shape = saved

    def _final_norm(self, residual: Tensor) -> Tensor:
        """All that the model does between its last block and its last matrix."""
        rows, last = (
            residual.reshape(-1, 1, residual.shape[-1]),
            self.model.get_submodule(self.layout[-1].block),
        )
        with self._aside() as token, last.register_forward_hook(lambda _, __, out: with_leading(out, rows)):
            return self._features(token, use_cache=False).reshape(*residual.shape[:-1], -1)

    def _readout(self, features: Tensor) -> Tensor:
        if self._has_plain_readout:
            return self.model.get_output_embeddings()(features)
        return self._own_readout(features)

    def _own_readout(self, features: Tensor) -> Tensor:
        """With whatever the model does to its logits afterwards, such as scaling or capping them."""
        rows, head = features.reshape(1, -1, features.shape[-1]), self.model.get_output_embeddings()
        with self._aside() as token, head.register_forward_pre_hook(lambda *_: rows):
            return self.model(token, use_cache=False).logits.reshape(*features.shape[:-1], -1)

    @cached_property
    def _has_plain_readout(self) -> bool:
        head = self.model.get_output_embeddings()
        large = torch.linspace(-100, 100, head.weight.shape[1], device="cpu").to(head.weight)[None, None]
        with torch.no_grad():
            return torch.equal(self._own_readout(large).float(), head(large).float())

    @cached_property
    def _can_cache(self) -> bool:
        """Whether going on from the library's usual cache gives what one pass does."""
        if "cache" not in inspect.signature(self.model.forward).parameters:
            return False
        with self._aside() as token, torch.no_grad():
            tokens = token + torch.arange(3, device=self.device)
            try:
                cache = import_transformers().DynamicCache(config=self.model.config)
                *_, last = (self._features(part, use_cache=True, cache=cache) for part in tokens.split(2, 1))
            except Exception:  # It has a cache of its own kind.
                return False
            whole = self._features(tokens, use_cache=False)[:, 2:]
        return bool((last - whole).norm() <= (1e-3 if whole.element_size() > 2 else 0.1) * whole.norm())

    @contextmanager
    def branching(self, branches: Branches) -> Iterator[None]:
        places, sees = (torch.as_tensor(each, device=self.device) for each in branches)
        mask = torch.zeros_like(sees, dtype=self.model.dtype).masked_fill(
            ~sees, torch.finfo(self.model.dtype).min
        )
        self._tree_options = {"position_ids": places[None], "attention_mask": mask[None, None]}
        try:
            yield
        finally:
            self._tree_options = {}

    @cached_property
    def largest_tree(self) -> int:
        """A mask replaces any window of the model's own, so a tree must fit in that."""
        config = self.model.config.get_text_config()
        reaches = [
            each for name in REACHES if isinstance(each := getattr(config, name, None), int) and each > 0
        ]
        return min(reaches, default=2048) if self._can_branch() else 0

    def _can_branch(self) -> bool:
        """Whether two rows with one first token give as a tree what they do alone. A recurrent layer would not."""
        if "position_ids" not in inspect.signature(self.model.forward).parameters:
            return False
        sees = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 1]], bool)
        with self._aside() as token, torch.no_grad():
            tokens = token + torch.arange(1, 4, device=self.device)
            apart = self.features(token + torch.tensor([[1, 2], [1, 3]], device=self.device))[:, 1].float()
            try:
                with self.branching(Branches(np.array([0, 1, 1]), sees)):
                    merged = self.features(tokens)[0, 1:].float()
            except Exception:  # It takes masks of another kind.
                return False
        return bool(
            (merged - apart).norm() <= (1e-4 if self.model.dtype.itemsize > 2 else 0.02) * apart.norm()
        )

    def require_causal(self) -> None:
        with self._aside() as token, torch.no_grad():
            tokens = token + torch.tensor([[1, 2, 3], [1, 2, 4]], device=self.device)
            first, second = self._features(tokens, use_cache=False)[:, :2].float()
        if (first - second).norm() > (
            1e-4 if next(self.parameters()).element_size() > 2 else 0.02
        ) * first.norm():
            raise Invalid(
                "this model is not causal: a later token changes what it makes of earlier ones", "name"
            )

    def require_adapters_in_use(self) -> None:
        """Some architectures read a layer's matrix and never call the layer, which passes its adapter by."""
        idle = adapted_layers(self.model)

        def note(name: str, *_: Any) -> None:
            idle.pop(name, None)

        with self._aside() as token, torch.no_grad(), ExitStack() as hooks:
            for name, layer in list(idle.items()):
                hooks.enter_context(layer.register_forward_hook(partial(note, name)))
            self._features(token, use_cache=False)
        if idle:
            raise Invalid(
                f"the model never calls '{next(iter(idle))}', so it can have no adapter", "lora.targets"
            )

    def mlp_matrix(self, layer: int) -> Tensor:
        module = self.model.get_submodule(self.layout[layer].mlp_output)
        module = getattr(module, "base_layer", module)  # An edit goes beside any adapter.
        return module.weight.detach().T if is_transposed(module) else module.weight.detach()

    def embedding_weights(self) -> set[nn.Parameter]:
        return super().embedding_weights() | set(self.model.get_output_embeddings().parameters())

    def store_only_edits(self, layers: tuple[int, ...]) -> None:
        """Say that nothing has changed but these layers' `mlp_matrix`, which spares the store the rest."""
        self.stored_only = self.restored | {
            f"model.{self.layout[layer].mlp_output}.weight" for layer in layers
        }

    def save_pretrained(self, folder: str | Path) -> None:
        """Write a new folder that plain transformers loads, with any tokenizer, and with any adapters merged."""
        if Path(folder).exists() and (Path(folder).is_file() or any(Path(folder).iterdir())):
            raise Invalid(f"{folder} exists and is not an empty folder")
        self.model.save_pretrained(folder, state_dict=merged_state(self.model) if self.has_adapters else None)
        with suppress(Invalid):
            self.lexicon.tokenizer.save_pretrained(folder)
