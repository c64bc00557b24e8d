"""Which code stands behind a component, and its fingerprints."""

import inspect
import sys
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256

import attrs

from ...registry.component import Invalid, is_shipped
from ...registry.definitions import Definition
from ..inputs import digest
from .live import live_fingerprint
from .modules import UserModule, top_level
from .plugins import IN_FORCE, Plugins
from .shipped import module_digest, shipped_behind


@attrs.frozen(cache_hash=True)
class Origin:
    """The code behind some classes."""

    defining: frozenset[str] = frozenset()  # Digests of the user's sources that define them.
    own: frozenset[str] = frozenset()  # Digests of all the user's code and data that they may depend on.
    shipped: frozenset[str] = frozenset()  # Names of modelsys's modules that they may depend on.
    unlisted: frozenset[str] = (
        frozenset()
    )  # Modules that define them but are no plug-ins, which workers lack.
    modules: frozenset[str] = frozenset()  # Names of the user's top-level modules that they may depend on.
    patches: frozenset[str] = frozenset()  # Digests of the plug-ins' modules that change others by being run.

    def __or__(self, other: "Origin") -> "Origin":
        return Origin(*(getattr(self, name) | getattr(other, name) for name in attrs.fields_dict(Origin)))


@attrs.frozen
class Fingerprints:
    """Each is empty if there is no such code."""

    defining: str = ""  # Part of an analysis's key.
    own: str = ""
    shipped: str = ""
    patches: str = ""
    modules: tuple[str, ...] = ()  # The user's, by name.

    @property
    def whole(self) -> str:
        """Work can be taken over only from code that agrees in this."""
        return self.own + self.shipped + self.patches

    @property
    def is_users(self) -> bool:
        return bool(self.own or self.patches)


@lru_cache(maxsize=256)
def fingerprints(*origins: Origin) -> Fingerprints:
    whole = Origin()
    for origin in origins:
        whole |= origin
    groups = whole.defining, whole.own, {module_digest(name) for name in whole.shipped}, whole.patches
    defining, own, shipped, patches = (digest(sorted(group))[:12] if group else "" for group in groups)
    return Fingerprints(defining, own, shipped, patches, tuple(sorted(whole.modules)))


def origin_of(classes: Iterable[type]) -> Origin:
    """Of classes with their bases, under the plug-ins that are in force."""
    origin = Origin()
    for cls in classes:
        origin |= _of_class(cls)
    for plugins in IN_FORCE:
        for name in _without_classes(plugins):
            origin |= _of_modules(plugins.snapshot.behind(name))
        for module in plugins.snapshot.modules.values():
            if module.is_patching:
                behind = _of_modules(plugins.snapshot.behind(module.name))
                origin |= Origin(patches=behind.own, modules=behind.modules)
        if plugins.dtype is not None:
            origin |= Origin(own=frozenset([str(plugins.dtype)]))
    return origin


def origin_of_definition(definition: Definition) -> Origin:
    """It counts as a class would that the same plug-in had registered."""
    module = definition.module
    holder = next((each for each in IN_FORCE if module in each.imported.values()), None)
    if module is None or holder is None:
        raise Invalid(f"a spec can only use '{definition.name}' from a file that it lists under `plugins:`")
    top = top_level(module.__name__)
    defining = Origin(defining=frozenset([holder.snapshot.modules[top].source_digest]))
    return defining | _of_modules(holder.snapshot.behind(top))


def _of_class(cls: type) -> Origin:
    origin, defining = Origin(shipped=shipped_behind(base.__module__ for base in cls.__mro__)), {}
    for base in cls.__mro__:
        top = top_level(base.__module__)
        if is_shipped(base) or top in sys.stdlib_module_names:
            continue
        holder = _holder_of(base)
        if holder is not None:
            origin |= _of_modules(holder.snapshot.behind(top))
        elif base is cls:  # Its bases are part of that fingerprint.
            origin |= Origin(own=frozenset([live_fingerprint(cls)]), unlisted=frozenset([top]))
        if holder is not None and any(plugin.top_level == top for plugin in holder.snapshot.plugins):
            defining[top] = holder.snapshot.modules[top].source_digest
        else:
            defining[top] = _digest_of_methods(base) + defining.get(top, "")
    return origin | Origin(defining=frozenset(defining.values()))


def _holder_of(cls: type) -> Plugins | None:
    holders = [each for each in reversed(IN_FORCE) if top_level(cls.__module__) in each.snapshot.modules]
    # A spec and the one that it starts from may each have a module of this name.
    exact = [each for each in holders if any(cls in known.__mro__ for known in each.components.values())]
    return next(iter(exact or holders), None)


def _of_modules(modules: list[UserModule]) -> Origin:
    imported = shipped_behind(name for module in modules for name in module.imports)
    digests, names = (frozenset(getattr(module, each) for module in modules) for each in ("digest", "name"))
    return Origin(own=digests, shipped=imported, modules=names)


def _without_classes(plugins: Plugins) -> list[str]:
    """Listed modules that are there only for what running them does, which may concern any stage."""
    defining = {
        top_level(member.__module__)
        for module in plugins.imported.values()
        for member in [*vars(module).values(), *plugins.components.values()]
        if isinstance(member, type)
    }
    return [plugin.top_level for plugin in plugins.snapshot.plugins if plugin.top_level not in defining]


def _digest_of_methods(cls: type) -> str:
    """For a class that no listed plug-in defines. Stored keys hold this form, so it must not change."""
    methods = [each for each in vars(cls).values() if inspect.isfunction(each)]
    lines = []
    for method in methods:
        try:
            lines.append("" if method.__name__.startswith("__") else inspect.getsource(method))
        except OSError:  # Typed at a bare prompt.
            code = method.__code__
            constants = tuple(
                getattr(each, "co_name", each) for each in code.co_consts
            )  # Not their addresses.
            lines.append(repr((code.co_code, code.co_names, constants)))
    return sha256("".join(lines).encode()).hexdigest()
