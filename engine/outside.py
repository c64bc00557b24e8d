"""Refusing a network that keeps its state outside itself, where it is not stored and the next seed finds it."""

import copy
from collections.abc import Iterator
from types import FunctionType, SimpleNamespace
from typing import Any

from torch import nn

from ..errors import ModelsysError
from ..registry.models.attributes import Place, fingerprint, walk
from ..specs.code.modules import is_own
from ..specs.code.reach import globals_of


class Outside:
    """The class attributes of a network's modules, and the globals that their methods name, as they are now."""

    def __init__(self, model: Any) -> None:
        modules = model.modules() if isinstance(model, nn.Module) else ()
        bases = dict.fromkeys(base for module in modules for base in type(module).__mro__)
        self._classes = [base for base in bases if is_own(base.__module__)]
        self._first = {place: copy.deepcopy(value) for place, value in self._values()}

    def require_unchanged(self) -> None:
        for place, value in self._values():
            if place not in self._first or not _has_only_grown(self._first[place], value):
                raise ModelsysError(
                    f"training has changed {'.'.join(place)}, which is no part of the network. It would not be "
                    "stored, and the next run would start from it. Make it an attribute of `self` in `__init__`."
                )

    def _values(self) -> Iterator[tuple[Place, Any]]:
        found: dict[str, Any] = {}
        pending, seen = list[Any](), set()
        for cls in self._classes:
            found |= {f"the class attribute {cls.__name__}.{name}": each for name, each in vars(cls).items()}
            pending += vars(cls).values()
        while pending:
            function = pending.pop()
            if isinstance(function, FunctionType) and function not in seen and is_own(function.__module__):
                seen.add(function)
                named = globals_of(function)
                found |= {f"the global {name}": each for name, each in named.items()}
                pending += named.values()
        written = {name: each for name, each in found.items() if not name.endswith("__")}
        return (each for each in walk(SimpleNamespace(**written)) if fingerprint(each[1])[0])


def _has_only_grown(before: Any, now: Any) -> bool:
    """As a cache or a log does."""
    if isinstance(before, dict) and isinstance(now, dict):
        return all(key in now and _has_only_grown(each, now[key]) for key, each in before.items())
    if isinstance(before, set) and isinstance(now, set):
        return before <= now
    if isinstance(before, list) and isinstance(now, list):
        now = now[: len(before)]
    return before is None or fingerprint(before) == fingerprint(now)
