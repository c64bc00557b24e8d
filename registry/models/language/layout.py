"""Where a transformers model keeps its parts, found from their shapes and kinds."""

import re
from typing import Any, NamedTuple

from torch import nn

from ....errors import suggest
from ...component import Invalid, param, schema

# Matrices that have the width of the residual stream without writing to it.
_READERS = re.compile(r"(^|[._])(w?[qkv]|query|key|gate|router|receptance)([._]|$)|(^|[._])qkv")


@schema
class Paths:
    """Modules' names, as torch prints them, for a model whose parts are not found by themselves."""

    blocks: str | None = param(None, "The list of blocks, such as model.layers.")
    mlp_output: str | None = param(None, "Within a block, the MLP's last matrix, such as mlp.down_proj.")
    attention_output: str | None = param(None, "Within a block, the matrix that mixes the attention heads.")


class BlockLayout(NamedTuple):
    """Names within the model. Mamba has no MLP; its output projection plays that part."""

    block: str
    mlp_output: str | None
    attention: str | None
    attention_output: str | None
    heads: int


def is_transposed(matrix: nn.Module) -> bool:
    """GPT-2's layers hold (in, out)."""
    return type(matrix).__name__ == "Conv1D"


def _sizes(module: Any) -> tuple[int, int] | None:
    """(out, in), if it is a matrix."""
    if isinstance(module, nn.Linear):
        return module.out_features, module.in_features
    return tuple(module.weight.shape)[::-1] if is_transposed(module) else None


def find_layout(model: Any, paths: Paths) -> list[BlockLayout]:
    config = model.config.get_text_config()
    lists = {name: each for name, each in model.named_modules() if isinstance(each, nn.ModuleList)}
    if paths.blocks is not None and paths.blocks not in lists:
        raise Invalid(
            f"'{paths.blocks}' is no list of modules. {suggest(paths.blocks, lists)}", "paths.blocks"
        )
    fitting = [
        name for name, each in lists.items() if len(each) == getattr(config, "num_hidden_layers", None)
    ]
    name = paths.blocks or max(fitting, key=lambda name: _size(lists[name]), default=None)
    if name is None:
        raise Invalid(
            f"the model's blocks were not found. Name them in paths.blocks. {suggest('', lists)}", "name"
        )
    width = getattr(config, "hidden_size", None) or model.get_input_embeddings().embedding_dim
    heads = getattr(config, "num_attention_heads", 0)
    return [_of_block(block, f"{name}.{n}", paths, width, heads) for n, block in enumerate(lists[name])]


def _size(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _of_block(block: nn.Module, name: str, paths: Paths, width: int, heads: Any) -> BlockLayout:
    modules = {path: each for path, each in block.named_modules() if path}
    writers = [path for path, each in modules.items() if (sizes := _sizes(each)) and sizes[0] == width]
    for field in ("mlp_output", "attention_output"):
        if (given := getattr(paths, field)) is not None and given not in writers:
            message = f"'{given}' is no matrix that writes to the residual stream. {suggest(given, writers)}"
            raise Invalid(message, f"paths.{field}")
    attentions = [path for path, each in modules.items() if re.search("Attention|Attn", type(each).__name__)]
    writers = [path for path in writers if not _READERS.search(path)]
    within = [path for path in writers if any(path.startswith(f"{each}.") for each in attentions)]
    others = [path for path in writers if path not in within]
    # In a mixture of experts, no one matrix sees every token.
    is_mixture = any(
        re.search("moe|experts", f"{path} {type(each).__name__}", re.I) for path, each in modules.items()
    )
    mlp_output = paths.mlp_output or (others[-1] if others and not is_mixture else None)
    mixer = paths.attention_output or next(
        (path for path in reversed(within) if path.startswith(f"{attentions[0]}.")), None
    )
    sizes = _sizes(modules[mixer]) if mixer else None
    has_heads = bool(sizes and isinstance(heads, int) and heads and sizes[1] % heads == 0)
    attention = mixer and next((each for each in attentions if mixer.startswith(f"{each}.")), None)
    full = [path and f"{name}.{path}" for path in (mlp_output, attention, mixer)]
    return BlockLayout(name, full[0], full[1], full[2], heads if has_heads else 0)


def block_sites(layout: list[BlockLayout]) -> tuple[str, ...]:
    sites = []
    for layer, block in enumerate(layout):
        parts = [f".head{head}" for head in range(block.heads)]
        parts += [".attention_output"] if block.attention_output else []
        parts += [".mlp_hidden", ".mlp_output"] if block.mlp_output else []
        sites += [f"block{layer}{part}" for part in (*parts, "")]
    return tuple(sites)
