"""Train small models on controlled tasks, from a YAML spec to labelled results.

`__init__.pyi` lists the public names. Each is imported on first use, so that querying a store loads
neither torch nor Ray. The shipped components are in `modelsys.parts`.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_PUBLIC = {
    name: module for module, name in re.findall(r"^from \.([\w.]+) import (\w+) as", _STUB, re.MULTILINE)
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
