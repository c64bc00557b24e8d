"""Ordinary classes and functions in a spec's plug-ins, which a component may name."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from types import ModuleType
from typing import Any

import attrs

from ..errors import ModelsysError, in_a_line, suggest
from .component import Component, Invalid, param, schema

LISTED: list[Sequence[ModuleType]] = []  # The plug-ins of each spec that is in force, innermost last.


@attrs.frozen
class Definition:
    name: Any
    value: Callable[..., Any]
    module: ModuleType | None  # The plug-in that has it. None if Python code passed the class itself.

    def __deepcopy__(self, memo: dict[int, Any]) -> "Definition":
        """A copy of a network shares its code, since a Python module cannot be copied."""
        return self

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Build it. The arguments are copied, since it may change them."""
        name = getattr(self.value, "__name__", self.name)
        try:
            return self.value(*args, **deepcopy(kwargs))
        except ModelsysError:
            raise
        except Exception as error:
            written = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
            raise Invalid(f"{name}({', '.join(written)}) failed: {in_a_line(error)}", "args") from error


def find_definition(name: Any, field: str) -> Definition:
    """Only listed plug-ins are searched, so that a spec can run no other code."""
    if callable(name):
        return Definition(name, name, None)
    for modules in reversed(LISTED):
        having = [module for module in modules if callable(vars(module).get(name))]
        if len({id(vars(module)[name]) for module in having}) > 1:
            files = " and ".join(str(module.__file__) for module in having)
            raise Invalid(f"both {files} define '{name}'; rename one, or list only one", field)
        if having:
            return Definition(name, vars(having[0])[name], having[0])
    known = [
        key
        for modules in LISTED
        for module in modules
        for key, each in vars(module).items()
        if inspect.isclass(each) or inspect.isfunction(each)
    ]
    advice = suggest(name, known) if known else "List the file that defines it under `plugins:`."
    raise Invalid(f"no plug-in defines '{name}'. {advice}", field)


@schema
class UsesPlugin(Component):
    """A component that runs a definition from a plug-in. That code then counts as the component's own."""

    definition: Definition | None = param(None, "What the name led to.", internal=True)

    def look_up(self, name: Any, field: str) -> None:
        """For `__attrs_post_init__`. A copy keeps the definition, since the plug-ins may be out of force."""
        if self.definition is None or self.definition.name != name:
            object.__setattr__(self, "definition", name and find_definition(name, field))
