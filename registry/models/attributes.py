"""What a built model holds beside its weights: counters, running means, generators and the like."""

import io
import json
import pickle
import sys
from collections import Counter, deque
from collections.abc import Collection, Iterator
from hashlib import sha256
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import nn

from ..component import Component, is_shipped
from ..states import Unstorable, outline, read_state, write_state
from .network import Network

Place = tuple[str, ...]  # The attribute names that lead from a model to a value.
_BOOKKEEPING = frozenset(vars(Network()))
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")


class Attributes:
    """A model's attributes as they are now, from which later changes can be told."""

    def __init__(self, model: Any) -> None:
        self._first = {place: (value, fingerprint(value)) for place, value in walk(model)}

    def _changed(self, model: Any) -> Iterator[tuple[Place, Any, bool]]:
        for place, value in walk(model):
            now = fingerprint(value)
            if place not in self._first or self._first[place][1] != now:
                # It counts as changed for good, since a model that is given the changes may not be a new one.
                self._first[place] = self._first.get(place, (None,))[0], (False, "changed")
                yield place, value, now[0]

    def notice(self, model: Any) -> None:
        """Take note of what has changed so far, even if it should change back."""
        list(self._changed(model))

    def unstorable(self, model: Any) -> list[str]:
        """The names of those that have changed, and that only a pickle could hold."""
        return [".".join(place) for place, _, is_storable in self._changed(model) if not is_storable]

    def packed(self, model: Any, stored: Collection[str] = ()) -> np.ndarray:
        """The other changes, as bytes; none if there are none. `stored` names what is kept elsewhere."""
        changes = [
            (place, value, place in self._first and self._first[place][0] is value)
            for place, value, is_storable in self._changed(model)
            if is_storable and ".".join(place) not in stored
        ]
        file = io.BytesIO()
        if changes:
            write_state(file, changes)
        return np.frombuffer(file.getbuffer(), np.uint8)


def unpack_into(model: Any, packed: np.ndarray) -> None:
    """Make the changes that `Attributes.packed` found."""
    if not len(packed):
        return
    holders = Counter(id(value) for _, value in walk(model))
    for (*path, name), value, was_in_place in read_state(
        io.BytesIO(packed.tobytes()), model.device if isinstance(model, Network) else "cpu"
    ):
        holder = model
        for step in path:
            holder = getattr(holder, step, None)
        if holder is None:  # It was added after the model was built, so no later pass can count on it.
            continue
        old = getattr(holder, name, None)
        if not (was_in_place and _overwrite(old, value, is_shared=holders[id(old)] > 1)):
            setattr(holder, name, value)


def _overwrite(old: Any, new: Any, is_shared: bool) -> bool:
    """Whether `old` could take the new contents, so that whatever shares it goes on sharing it."""
    if type(old) is not type(new):
        return False
    if isinstance(old, torch.Tensor | np.ndarray):
        if fits := (old.shape, old.dtype) == (new.shape, new.dtype):
            (old.detach() if isinstance(old, torch.Tensor) else old)[...] = new
        return fits
    if not (is_shared and isinstance(old, list | deque | dict | set)):
        return False
    old.clear()
    (old.extend if isinstance(old, list | deque) else old.update)(new)
    return True


def structure(model: nn.Module) -> dict[str, Any]:
    """By name, what no stored value can bring back: submodules, hooks, replaced methods and types of number."""
    found: dict[str, Any] = {}
    for name, module in model.named_modules():
        called = f"'{name}'" if name else "the network"
        found[f"the class of {called}"] = type(module).__name__
        found[f"a hook on {called}"] = sum(len(getattr(module, each)) for each in _HOOKS)
    for name, weight in model.named_parameters():
        found[f"the parameter '{name}'"] = weight.dtype, weight.shape
    return found


def walk(holder: Any, place: Place = (), above: tuple[int, ...] = ()) -> Iterator[tuple[Place, Any]]:
    members = dict(getattr(holder, "__dict__", {}))
    if isinstance(holder, nn.Module):
        members = {name: each for name, each in members.items() if name not in _BOOKKEEPING}
        members |= dict(holder._buffers.items()) | dict(holder._modules.items())
    for name, value in members.items():
        if not (isinstance(value, nn.Module) or _is_plain_object(value)):
            yield (*place, name), value
        elif id(value) not in (lineage := (*above, id(holder))):
            yield from walk(value, (*place, name), lineage)


def _is_plain_object(value: Any) -> bool:
    """One of the user's own classes, such as a tracker of a running mean."""
    kind = type(value)
    if kind is SimpleNamespace:
        return True
    top = kind.__module__.partition(".")[0]
    if (
        top in sys.stdlib_module_names
        or is_shipped(kind)
        or isinstance(value, Component | dict | list | type)
    ):
        return False
    return hasattr(value, "__dict__") and "-packages" not in str(
        getattr(sys.modules.get(top), "__file__", "")
    )


class _Pickler(pickle.Pickler):
    """Only ever hashed. What is trained, or is code, stands for itself."""

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, nn.Parameter | nn.Module | Component) or callable(value):
            return getattr(value, "__qualname__", type(value).__name__)
        return str(fingerprint(value)) if torch.is_tensor(value) and value.layout == torch.strided else None


def fingerprint(value: Any) -> tuple[bool, str]:
    """Whether it can be stored, and a text that changes when it does."""
    arrays: dict[str, np.ndarray] = {}
    try:
        written = json.dumps(outline(value, arrays))
    except Unstorable:
        try:
            _Pickler(file := io.BytesIO()).dump(value)
        except Exception:  # Any class may refuse in its own way.
            return False, type(value).__name__
        return False, sha256(file.getvalue()).hexdigest()
    return True, written + "".join(sha256(each.tobytes()).hexdigest() for each in arrays.values())
