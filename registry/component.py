"""Components: frozen attrs classes that a spec names by `type`.

A class is its own schema and documentation. Subclassing `Component` with `kind=...` opens a new
kind; a field annotated with that subclass then takes any component registered under it.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import attrs

from ..errors import ModelsysError, suggest

REQUIRED: Any = attrs.NOTHING
PACKAGE = __name__.split(".")[0]


class Invalid(ModelsysError, ValueError):
    """A parameter, or a combination of parts, that cannot work. `field` says where to point."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Component:
    """Base of everything that a spec can name."""

    kind: ClassVar[str]
    type_name: ClassVar[str]
    version: ClassVar[int] = 1  # Raise it when results change, so that stored ones are recomputed.

    def __init_subclass__(cls, kind: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if kind is not None:
            cls.kind = kind

    def changed(self, **fields: Any) -> Self:
        """A copy with other values for some fields."""
        return attrs.evolve(self, **fields)  # type: ignore[misc]

    def pinned(self) -> Self:
        """This component with moving references (a hub branch, say) fixed, before its key is taken."""
        return self


C = TypeVar("C", bound=type)
REGISTERED: dict[tuple[str, str], Any] = {}  # Classes, by kind and name.
RELATIONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}


def param(
    default: Any,
    doc: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    absent_at: Any = attrs.NOTHING,
    **metadata: Any,
) -> Any:
    """A documented field. Bounds apply to a number, or to each number in a tuple.

    A field added after a release gives `absent_at`, the value that reproduces the old behaviour.
    At that value it is left out of keys, so stored results stay valid.
    """
    given = {"above": above, "at_least": at_least, "below": below, "at_most": at_most}
    bounds = {name: limit for name, limit in given.items() if limit is not None}

    def check(_: object, field: attrs.Attribute, value: Any) -> None:
        for number in value if isinstance(value, tuple | list) else [value]:
            for name, limit in bounds.items():
                if isinstance(number, int | float) and not RELATIONS[name](number, limit):
                    relation = name.replace("_", " ")
                    raise Invalid(f"{field.name} must be {relation} {limit}, not {number}", field.name)

    return attrs.field(
        default=default,
        validator=check if bounds else None,
        metadata={"doc": doc, "bounds": bounds, "absent_at": absent_at, **metadata},
    )


def _with_paths(_: type, fields: list[attrs.Attribute]) -> list[attrs.Attribute]:
    """From Python, as in a spec, a file may be named by a string."""
    return [
        each.evolve(converter=lambda value: Path(value) if isinstance(value, str) else value)
        if each.type in (Path, Path | None) and not each.converter
        else each
        for each in fields
    ]


@dataclass_transform(kw_only_default=True, frozen_default=True)
def schema(cls: C) -> C:
    """Make a class's annotations its fields without registering it: for bases and nested blocks."""
    return attrs.frozen(kw_only=True, slots=False, field_transformer=_with_paths)(cls)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def register(name: str) -> Callable[[C], C]:
    """Make a class's annotations its fields, and let specs name it with `type: <name>`."""

    def decorate(cls: Any) -> Any:
        if not hasattr(cls, "kind"):
            raise Invalid(f"{cls.__name__} must subclass Task, Model, Analysis or another kind of component")
        if not is_shipped(cls):
            _import_shipped(name)
        taken = REGISTERED.get((cls.kind, name))
        if taken is not None and is_shipped(taken):
            raise Invalid(f"the {cls.kind} name '{name}' belongs to a shipped component; choose another")
        cls = cls if "__attrs_attrs__" in vars(cls) else schema(cls)
        cls.type_name = name
        REGISTERED[cls.kind, name] = cls
        return cls

    return decorate


def require_distinct(values: Sequence[float], field: str) -> None:
    """For a parameter whose values will label a dimension."""
    if not values or len(set(values)) < len(values):
        raise Invalid(f"{field} must be one or more, all different, not {list(values)}", field)


def is_shipped(cls: type) -> bool:
    return cls.__module__.split(".")[0] == PACKAGE


def spec_fields(cls: type) -> list[attrs.Attribute]:
    """The fields that a spec may write."""
    fields = attrs.fields(attrs.resolve_types(cls))
    return [field for field in fields if field.init and not field.metadata.get("internal")]


def lookup(kind: str, name: str) -> type[Component]:
    if (kind, name) not in REGISTERED:
        _import_shipped(name)
    if (kind, name) not in REGISTERED:
        known = catalogue().get(kind, ())
        raise Invalid(f"there is no {kind} of type '{name}'. {suggest(name, known)}", "type")
    return REGISTERED[kind, name]


def catalogue() -> dict[str, dict[str, type[Component]]]:
    """Every component, by kind and name."""
    for name in _shipped_modules():
        _import_shipped(name)
    kinds: dict[str, dict[str, type[Component]]] = {}
    for kind, name in sorted(REGISTERED):
        kinds.setdefault(kind, {})[name] = REGISTERED[kind, name]
    return kinds


def _import_shipped(name: str) -> None:
    for module in _shipped_modules().get(name, ()):
        import_module(module)


def _read_shipped() -> dict[str, tuple[Path, str]]:
    root, sources = Path(__file__).parents[1], {}
    for file in sorted([*root.glob("registry/**/[!.]*.py"), *root.glob("analyses/**/[!.]*.py")]):
        name = ".".join([PACKAGE, *file.relative_to(root).with_suffix("").parts]).removesuffix(".__init__")
        sources[name] = file, file.read_text("utf-8")
    return sources


# The file and text of each module, read before any is imported, so that a later edit can be told.
SHIPPED_SOURCES = _read_shipped()


@cache
def _shipped_modules() -> dict[str, list[str]]:
    """Which modules register each name. Reading the source spares a spec the imports of every other study."""
    modules = defaultdict(list)
    for module, (_, source) in SHIPPED_SOURCES.items():
        for name in re.findall(r'^@register\("(\w+)"\)', source, re.MULTILINE):
            modules[name].append(module)
    return dict(modules)
