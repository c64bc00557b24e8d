"""The user's own components: importing them, and fingerprinting their source."""

import inspect
import sys
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType

import attrs

from ..registry.component import Invalid, is_shipped

# By top-level module, as it was when imported: the file may change while old code is still running.
_FINGERPRINTS: dict[str, str] = {}


@attrs.frozen
class Plugin:
    path: str  # A file, or a package's folder.
    module: str | None  # The name that it is imported by; None for a file named by its path.
    top_level: str


def load_plugin(reference: str, folder: Path) -> Plugin:
    """Run a file, relative to `folder`, or import a module, which may lie in `folder` too."""
    try:
        return _run_file(folder / reference) if reference.endswith(".py") else _import(reference, folder)
    except Exception as error:
        raise Invalid(f"cannot load the plug-in {reference}: {type(error).__name__}: {error}") from error


def reload_plugin(plugin: Plugin) -> None:
    path = Path(plugin.path)
    load_plugin(plugin.module or path.name, path.parent)


def _run_file(file: Path) -> Plugin:
    file = file.resolve()
    source = file.read_bytes()
    fingerprint = sha256(source).hexdigest()
    module = ModuleType(f"modelsys_plugin_{fingerprint[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__], _FINGERPRINTS[module.__name__] = module, fingerprint
    # Compiled from the very bytes that were fingerprinted; an import could serve stale bytecode.
    exec(compile(source, file, "exec"), vars(module))
    return Plugin(str(file), None, module.__name__)


def _import(name: str, folder: Path) -> Plugin:
    sys.path.insert(0, str(folder))
    try:
        import_module(name)
    finally:
        sys.path.remove(str(folder))
    top = sys.modules[name.split(".")[0]]
    path = Path(next(iter(top.__path__)) if hasattr(top, "__path__") else str(top.__file__)).resolve()
    sources = b"\0".join(
        file.read_bytes() for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path])
    )
    _FINGERPRINTS.setdefault(top.__name__, sha256(sources).hexdigest())
    return Plugin(str(path), name, top.__name__)


def origins(cls: type) -> dict[str, str]:
    """The top-level modules of the user's that define a class or its bases, with their fingerprints."""
    found: dict[str, str] = {}
    for base in cls.__mro__:
        top = base.__module__.split(".")[0]
        if not is_shipped(base) and top not in sys.stdlib_module_names:
            found[top] = _FINGERPRINTS.get(top) or _class_fingerprint(base) + found.get(top, "")
    return found


def _class_fingerprint(cls: type) -> str:
    """For a class from a script or notebook, where only its methods' source can be had."""
    methods = [each for each in vars(cls).values() if inspect.isfunction(each)]
    lines = []
    for method in methods:
        try:
            lines.append("" if method.__name__.startswith("__") else inspect.getsource(method))
        except OSError:  # Typed at a bare prompt.
            lines.append(repr((method.__code__.co_code, method.__code__.co_names, method.__code__.co_consts)))
    return sha256("".join(lines).encode()).hexdigest()
