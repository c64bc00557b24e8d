"""Nested values as one file of arrays, with a JSON outline that says where each belongs. No pickles."""

import json
import random
from collections import Counter, OrderedDict, defaultdict, deque
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set)}
MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict)}  # Of a defaultdict.


class Unstorable(TypeError):
    """A value holds something that only a pickle could."""


def outline(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Every container becomes [its kind, ...], so that no list can be taken for one. `arrays` gains the rest."""

    def filed(kind: str, array: np.ndarray, *details: Any) -> list[Any]:
        arrays[name := str(len(arrays))] = array
        return [kind, name, *details]

    if isinstance(value, torch.nn.Parameter):
        raise Unstorable("it holds a parameter, and a copy would no longer be that parameter")
    if isinstance(value, torch.Tensor) and value.layout == torch.strided:
        # As bytes, since NumPy lacks some of torch's types.
        raw = value.detach().cpu().resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy()
        strides = torch.empty_like(value, device="meta").stride()  # They decide how products round.
        dtype = str(value.dtype).removeprefix("torch.")
        return filed("tensor", raw, dtype, value.shape, strides, str(value.device) == "cpu")
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return filed("array" if isinstance(value, np.ndarray) else "scalar", np.asarray(value))
    if value is None or type(value) in (bool, int, float, str):
        return value
    kind = type(value)
    if kind in MAPPINGS.values():
        return [
            kind.__name__,
            *([outline(key, arrays), outline(each, arrays)] for key, each in value.items()),
        ]
    if kind in CONTAINERS.values():
        return [kind.__name__, *(outline(each, arrays) for each in value)]
    if kind is defaultdict and value.default_factory in FACTORIES.values():
        return ["defaultdict", value.default_factory.__name__, outline(dict(value), arrays)]
    if kind is deque:
        return ["deque", outline((list(value), value.maxlen), arrays)]
    if kind is np.random.Generator:
        return ["numpy generator", outline(value.bit_generator.state, arrays)]
    if kind is np.random.RandomState:
        return ["numpy state", outline(value.get_state(), arrays)]
    if kind is random.Random:
        return ["python generator", outline(value.getstate(), arrays)]
    if kind is torch.Generator:
        return ["torch generator", value.device.type, outline(value.get_state(), arrays)]
    raise Unstorable(f"it holds a {kind.__name__}")


def write_state(file: IO[bytes], state: Any) -> None:
    arrays: dict[str, Any] = {}
    text = json.dumps(outline(state, arrays)).encode()
    np.savez(file, outline=np.frombuffer(text, np.uint8), **arrays)


def read_state(file: Path | IO[bytes], device: torch.device | str = "cpu") -> Any:
    """Tensors that lay on an accelerator come back on `device`."""
    with np.load(file) as arrays:

        def filled(node: Any) -> Any:
            generator: Any
            match node:
                case ["tensor", name, dtype, shape, strides, was_on_cpu]:
                    tensor = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device="cpu")
                    if len(raw := torch.from_numpy(arrays[name])):
                        tensor.copy_(raw.view(tensor.dtype).view(shape))
                    return tensor if was_on_cpu else tensor.to(device)
                case ["array", name]:
                    return arrays[name]
                case ["scalar", name]:
                    return arrays[name][()]
                case [kind, *pairs] if kind in MAPPINGS:
                    return MAPPINGS[kind]({filled(key): filled(each) for key, each in pairs})
                case [kind, *items] if kind in CONTAINERS:
                    return CONTAINERS[kind](map(filled, items))
                case ["defaultdict", factory, items]:
                    return defaultdict(FACTORIES[factory], filled(items))
                case ["deque", arguments]:
                    return deque(*filled(arguments))
                case ["numpy generator", written]:
                    state = filled(written)
                    generator = np.random.Generator(getattr(np.random, state["bit_generator"])())
                    generator.bit_generator.state = state
                case ["numpy state", state]:
                    (generator := np.random.RandomState()).set_state(filled(state))
                case ["python generator", state]:
                    (generator := random.Random()).setstate(filled(state))
                case ["torch generator", kind, state]:
                    generator = torch.Generator(kind if torch.cuda.is_available() else "cpu")
                    if generator.device.type == kind:  # One kind cannot take up another's state.
                        generator.set_state(filled(state))
                case _:
                    return node
            return generator

        return filled(json.loads(arrays["outline"].tobytes()))
