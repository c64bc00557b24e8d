"""Fingerprints of classes from a script or notebook, taken from the live objects since no file holds them."""

import dis
import inspect
import io
import re
import threading
from collections.abc import Iterator, Mapping, MappingView
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from importlib import import_module
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import attrs
import torch

from ...registry.component import Component, is_shipped
from .modules import is_library, is_own, top_level

_SAME_AS: dict[str, str] = {}  # A fingerprint after a sweep -> the one before it.
_SWEEPS: list[dict[type, str]] = []
_OPAQUE: WeakKeyDictionary[type, set[str]] = WeakKeyDictionary()
_LOCKS = (type(threading.Lock()), type(threading.RLock()))


def live_fingerprint(cls: type) -> str:
    """Of a class's code and attributes, and of every global value and function that the code names."""
    taken = _SWEEPS[-1] if _SWEEPS else {}
    if cls not in taken:
        found = (hasher := _Hasher()).of(cls)
        taken[cls], _OPAQUE[cls] = _SAME_AS.get(found, found), hasher.opaque
    return taken[cls]


def opaque_values(cls: Any) -> set[str]:
    """The types of the values that a class uses and that its fingerprint could not take in."""
    return _OPAQUE.get(cls, set()) if isinstance(cls, type) else set()


@contextmanager
def ignoring_side_effects() -> Iterator[None]:
    """What components do to their own globals in this block, such as filling a cache, is not an edit."""
    _SWEEPS.append({})
    try:
        yield
    finally:
        for cls, before in _SWEEPS.pop().items():
            _SAME_AS[_Hasher().of(cls)] = before


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


class _Hasher:
    def __init__(self) -> None:
        self.done: dict[int, tuple[Any, str]] = {}  # The value is held, so that its id stays its own.
        self.opaque: set[str] = set()

    def of(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if isinstance(value, bytes):
            return sha256(value).hexdigest()
        if id(value) not in self.done:
            self.done[id(value)] = value, "itself"
            self.done[id(value)] = value, sha256(repr(self._parts(value)).encode()).hexdigest()
        return self.done[id(value)][1]

    def _parts(self, value: Any) -> list[str]:
        if isinstance(value, set | frozenset):
            return sorted(map(self.of, value))
        if (ingredients := _ingredients(value)) is None:
            self.opaque.add(type(value).__name__)
        return [type(value).__name__, *map(self.of, [type(value)] if ingredients is None else ingredients)]


def _ingredients(value: Any) -> list[Any] | None:
    """The values that decide how this one behaves. None if they cannot be had."""
    if type(value) in (tuple, list) or isinstance(value, MappingView):
        return list(value)
    if type(value) in (dict, MappingProxyType):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, ModuleType):
        is_read = is_own(value.__name__) and value.__name__ != "__main__"
        return _members(vars(value)) if is_read else [value.__name__]
    if isinstance(value, type):
        return _of_class(value)
    if isinstance(value, FunctionType) and is_own(value.__globals__.get("__name__")):
        return _of_function(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, torch.Tensor):
        values = value.detach().cpu().to_dense().contiguous().flatten().view(torch.uint8)
        return [str(value.dtype), tuple(value.shape), values.numpy().tobytes()]
    if isinstance(value, torch.jit.ScriptFunction):
        # With the functions that it calls, and without the comments that say where it was typed.
        return [re.sub(r" # .*", "", str(value.inlined_graph))]
    if (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]  # Static and class methods, and most decorators.
    if isinstance(value, FunctionType):  # A library's, which may hold one of the user's.
        return [value.__module__, value.__qualname__, [each for each in captured(value) if callable(each)]]
    try:
        reduced = value.__reduce_ex__(4)  # How Python itself would copy it.
    except Exception:
        is_output = isinstance(value, io.IOBase) and (value.closed or not value.readable())
        is_inert = is_output or isinstance(value, _LOCKS) or inspect.isdatadescriptor(value)
        return [type(value)] if is_inert else None
    if isinstance(reduced, str):
        return [reduced]
    return [type(value), *(list(each) if isinstance(each, Iterator) else each for each in reduced[1:])]


def _members(namespace: Mapping[str, Any]) -> list[Any]:
    """Less what Python, abc and attrs add by themselves."""

    def is_written(name: str, member: Any) -> bool:
        if name.startswith(("__", "_abc_")):
            return isinstance(member, FunctionType) and not member.__code__.co_filename.startswith("<attrs")
        return True

    return [(name, member) for name, member in sorted(namespace.items()) if is_written(name, member)]


def _of_class(cls: type) -> list[Any]:
    if not is_own(cls.__module__) and (is_shipped(cls) or not issubclass(cls, Component)):
        return [cls.__module__, cls.__qualname__]
    fields = attrs.fields(cls) if attrs.has(cls) else ()
    declared = [(field.name, field.default, field.converter) for field in fields if not field.inherited]
    return [cls.__bases__, declared, *_members(vars(cls))]


def _of_function(function: FunctionType) -> list[Any]:
    named = {}
    for instruction in _instructions(function.__code__):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
            named[name] = function.__globals__[name]
        elif instruction.opname == "IMPORT_NAME" and name and not is_library(top_level(name)):
            with suppress(ImportError):
                named[f"import {name}"] = import_module(name)
    parts = [function.__code__, function.__defaults__, function.__kwdefaults__, captured(function), named]
    return parts + _members(vars(function))


def captured(function: FunctionType) -> list[Any]:
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has no value yet.
            values.append(cell.cell_contents)
    return values
