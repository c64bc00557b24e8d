"""A training's state as one file of arrays, with a JSON outline that says where each belongs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..registry.training.base import State
from ..storage.files import replacing


class Unstorable(TypeError):
    """A state holds something that only a pickle could."""


def write_state(file: Path, state: State) -> None:
    arrays: dict[str, Any] = {}

    def filed(kind: str, array: np.ndarray, *details: Any) -> list[Any]:
        arrays[name := str(len(arrays))] = array
        return [kind, name, *details]

    def outline(value: Any) -> Any:
        """Every container becomes [its kind, ...], so that no list can be taken for one."""
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            # As bytes, since NumPy lacks some of torch's types.
            raw = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
            strides = torch.empty_like(value, device="meta").stride()  # They decide how products round.
            return filed("tensor", raw, str(value.dtype).removeprefix("torch."), value.shape, strides)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return filed("array" if isinstance(value, np.ndarray) else "scalar", np.asarray(value))
        if type(value) is dict:
            return ["dict", *([outline(key), outline(each)] for key, each in value.items())]
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(outline, value)]
        if value is None or type(value) in (bool, int, float, str):
            return value
        raise Unstorable(f"it holds a {type(value).__name__}")

    text = json.dumps(outline(state)).encode()
    with replacing(file) as unfinished, unfinished.open("wb") as handle:
        np.savez(handle, outline=np.frombuffer(text, np.uint8), **arrays)


def read_state(file: Path) -> State:
    """Tensors come back on the CPU, as they do from a resume file."""
    with np.load(file) as arrays:

        def filled(node: Any) -> Any:
            match node:
                case ["tensor", name, dtype, shape, strides]:
                    tensor = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="cpu")
                    raw = torch.from_numpy(arrays[name])
                    return tensor.copy_(raw.view(tensor.dtype).view(shape)) if len(raw) else tensor
                case ["array", name]:
                    return arrays[name]
                case ["scalar", name]:
                    return arrays[name][()]
                case ["dict", *pairs]:
                    return {filled(key): filled(each) for key, each in pairs}
                case ["list", *items]:
                    return list(map(filled, items))
                case ["tuple", *items]:
                    return tuple(map(filled, items))
            return node

        return filled(json.loads(arrays["outline"].tobytes()))
