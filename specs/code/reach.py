"""Which earlier reads a stage depends on.

Code that keeps what it has read, in a cache or a global, opens the file only for the first stage of its
process. So a read is remembered with the functions that made it, and counts for every stage that can reach one.
"""

import dis
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ...registry.component import PACKAGE
from .live import captured, opaque_values
from .modules import is_library, is_own, modules_within, top_level
from .observed import UNSEEN, Inputs, library_as_imported

LOG = "__reads__"  # In a module's globals, so that it lasts exactly as long as the module's caches.
AT_IMPORT = "<module>"
# Their versions can change a number. Every result records them, and queries warn of a mix.
COMPUTING = ("torch", "numpy", "scipy", "scikit-learn", "transformers", "neurogym")
_RECORDED = {PACKAGE, "sklearn", "attr", "attrs", "xarray", "ray", *COMPUTING}
MOST_ITEMS = 1000  # A larger container holds data, and is not searched for functions.


def remember(namespace: dict[str, Any], code: CodeType, name: str, fingerprint: str) -> None:
    """For the function that read it, and for each global in which the function may have left it."""
    holders = [each for each in _globals_named(code) if _can_hold(namespace, each)]
    for owner in [AT_IMPORT] if code.co_name == AT_IMPORT else [code, *holders]:
        namespace.setdefault(LOG, {}).setdefault(owner, {})[name] = fingerprint


def _can_hold(namespace: dict[str, Any], name: str) -> bool:
    value = namespace.get(name, "")
    return not (
        callable(value) or isinstance(value, ModuleType | str | tuple) or hasattr(value, "__fspath__")
    )


def inputs_behind(roots: Iterable[Any], modules: Iterable[str], imported: Iterable[str]) -> Inputs:
    """Of classes and functions, of the top-level `modules` that hold them, and of the names that those import."""
    inputs: Inputs = {}
    libraries, tops = set(map(top_level, imported)), set(modules)
    for name in modules_within(tops):
        inputs |= getattr(sys.modules[name], LOG, {}).get(AT_IMPORT, {})
    pending, seen, decorated = list(roots), dict[int, Any](), set[int]()
    for root in pending:
        inputs |= {f"{UNSEEN}:uses a global {kind}": UNSEEN for kind in opaque_values(root)}
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen[id(value)] = value
        if callable(value):
            decorated.add(id(getattr(value, "__wrapped__", None)))
        if isinstance(value, FunctionType) and is_own(value.__globals__.get("__name__")):
            codes, namespace = list(_codes(value.__code__)), value.__globals__
            names = sorted({name for code in codes for name in _globals_named(code)})
            members = {name for code in codes for name in code.co_names}
            for owner in [*codes, *names]:
                reads = namespace.get(LOG, {}).get(owner, {})
                # Another run's look for a flag file is its own affair, unless a global or a decorator kept it.
                may_be_kept = isinstance(owner, str) or id(value) in decorated
                inputs |= {n: was for n, was in reads.items() if may_be_kept or not n.startswith("presence:")}
            named = [namespace.get(name, sys.modules.get(name)) for name in names]
            libraries.update(top_level(_home(each)) for each in named)
            own = [each for each in named if isinstance(each, ModuleType) and is_own(each.__name__)]
            pending += [*named, *(vars(module).get(name) for module in own for name in members)]
        pending += _held(value)
    for name in sorted(libraries - _RECORDED - sys.stdlib_module_names - tops):
        if name.isidentifier() and name != "__main__" and is_library(name):
            inputs[f"library:{name}"] = library_as_imported(name)
    return inputs


def globals_of(function: FunctionType) -> dict[str, Any]:
    """The global values that it names."""
    names = (name for code in _codes(function.__code__) for name in _globals_named(code))
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


@lru_cache(maxsize=4096)
def _globals_named(code: CodeType) -> list[str]:
    """With the modules that it imports."""
    kinds = ("LOAD_GLOBAL", "STORE_GLOBAL", "LOAD_NAME", "IMPORT_NAME")
    return [each.argval for each in dis.get_instructions(code) if each.opname in kinds]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _home(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    return (value if isinstance(value, type | FunctionType) else type(value)).__module__ or ""


def _held(value: Any) -> list[Any]:
    """The values through which this one may lead to more of the user's code."""
    if value is None or isinstance(value, str | int | float | ModuleType):
        return []
    if isinstance(value, type):
        return [each for base in value.__mro__ if is_own(base.__module__) for each in vars(base).values()]
    if isinstance(value, dict | list | tuple):
        return list(value.values() if isinstance(value, dict) else value) if len(value) <= MOST_ITEMS else []
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property | partial):
        return [value.func]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        return [getattr(value, "__wrapped__", None), *captured(value)]
    is_wrapper = callable(value) or isinstance(value, classmethod)
    return [type(value), getattr(value, "__wrapped__", None) if is_wrapper else None]
