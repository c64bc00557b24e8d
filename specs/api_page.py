"""The reference of the Python API, from the docstrings and signatures of the public names."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ..registry.component import PACKAGE

EVERYDAY = (
    "run",
    "Summary",
    "check",
    "confirm",
    "Verdict",
    "Verdicts",
    "figure",
    "open_store",
    "Store",
    "load_run",
    "Run",
)


def api_page() -> str:
    package = import_module(PACKAGE)
    sections = {
        "Running, judging and loading": EVERYDAY,
        "Writing components": [name for name in package.__all__ if name not in EVERYDAY],
    }
    lines = [
        "# The Python API",
        "`make docs` writes this page. Each name is reached as `ms.NAME`, after `import modelsys as ms`.",
    ]
    for title, names in sections.items():
        lines.append(f"## {title}")
        for name in names:
            lines += _entry(name, getattr(package, name))
    return "\n\n".join(lines) + "\n"


def _entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `ms.{name}`"
    if not inspect.isclass(value):
        yield f"```python\nms.{name}{_parameters(value)}\n```"
    yield inspect.getdoc(value) or ""
    methods = [
        f"- `{key}{_parameters(each)}`: {' '.join(inspect.cleandoc(each.__doc__).split())}"
        for key, each in (vars(value) if inspect.isclass(value) else {}).items()
        if inspect.isfunction(each) and each.__doc__ and not key.startswith("_")
    ]
    if methods:
        yield "\n".join(methods)


def _parameters(function: Any) -> str:
    """With their defaults. An editor shows the types."""
    kept = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(kept))
