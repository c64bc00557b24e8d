"""Low-rank adapters, through the library peft."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn

from ....errors import in_a_line, suggest
from ...component import Invalid, param, schema
from .layout import BlockLayout, is_transposed


def import_peft() -> Any:
    try:
        import peft
    except ImportError as error:
        raise Invalid('LoRA needs peft. In the modelsys checkout: pip install ".[lora]"', "lora") from error
    return peft


@schema
class Lora:
    """Train a change of low rank to each chosen matrix, W + (alpha / rank) · BA, and nothing else (Hu et al., 2022)."""

    rank: int = param(8, "Of each change.", at_least=1)
    alpha: float = param(16.0, "Scales the changes.", above=0)
    targets: tuple[str, ...] = param(
        (),
        "Matrices of the blocks, by the ends of their names, such as q_proj; `*` is any text. If unset, all.",
    )
    dropout: float = param(0.0, "On the adapters' inputs, in training.", at_least=0, below=1)

    def attach(self, model: nn.Module, layout: Sequence[BlockLayout]) -> None:
        """In place. This freezes the model's own weights."""
        peft, matrices = import_peft(), self._matrices(model, layout)
        config = peft.LoraConfig(
            r=self.rank,
            lora_alpha=self.alpha,
            lora_dropout=self.dropout,
            target_modules=list(matrices),
            fan_in_fan_out=any(map(is_transposed, matrices.values())),
        )
        try:
            peft.inject_adapter_in_model(config, model)
        except ValueError as error:
            raise Invalid(f"peft cannot adapt these matrices: {in_a_line(error)}", "lora.targets") from error

    def _matrices(self, model: nn.Module, layout: Sequence[BlockLayout]) -> dict[str, nn.Module]:
        found = {
            name: module
            for parts in layout
            for name, module in model.get_submodule(parts.block).named_modules(prefix=parts.block)
            if isinstance(module, nn.Linear) or is_transposed(module)
        }
        chosen: dict[str, nn.Module] = {}
        for target in self.targets or ["*"]:
            if not (
                matching := {
                    name: each for name, each in found.items() if fnmatchcase(f".{name}", f"*.{target}")
                }
            ):
                advice = suggest(target, sorted({name.rpartition(".")[2] for name in found}))
                raise Invalid(f"the blocks have no matrix '{target}'. {advice}", "lora.targets")
            chosen |= matching
        return chosen


def adapted_layers(model: nn.Module) -> dict[str, Any]:
    return {name: module for name, module in model.named_modules() if hasattr(module, "lora_A")}


def is_adapter(name: str) -> bool:
    return ".lora_" in name


def plain_name(name: str) -> str:
    """What a weight is called in the model without adapters."""
    return name.replace(".base_layer.", ".")


@torch.no_grad()
def merged_state(model: nn.Module) -> dict[str, Tensor]:
    """The weights of a plain model that computes the same. This one is left as it is."""
    state = {plain_name(name): each for name, each in model.state_dict().items() if not is_adapter(name)}
    for name, layer in adapted_layers(model).items():
        state[f"{name}.weight"] = state[f"{name}.weight"] + layer.get_delta_weight("default")
    return state
