"""Running a snapshot of the user's code, and putting its modules and components in force."""

import importlib
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from weakref import WeakSet

import attrs
import torch

from ...registry.component import REGISTERED, Invalid, is_shipped
from ...registry.definitions import LISTED
from .modules import SnapshotFinder, is_library, locate, modules_within, top_level
from .observer import COMPILED_READERS, Observer, observing
from .snapshot import Plugin, Snapshot, blaming

IN_FORCE: list["Plugins"] = []  # Innermost last.
_OURS: WeakSet[Any] = WeakSet()  # Modules and components that came from a snapshot.


class _Loader(SourceFileLoader):
    """Runs the bytes that it is given. An ordinary import could serve a newer file, or stale bytecode."""

    def __init__(self, name: str, file: Path, source: bytes) -> None:
        super().__init__(name, str(file))
        self.source = source

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        _OURS.add(module)
        super().exec_module(module)


class Plugins(SnapshotFinder):
    """A spec's plug-ins, running. Two specs' may share names, since only one's are `in_force` at a time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.components: dict[tuple[str, str], type] = {}
        self.imported: dict[str, ModuleType] = {}
        self._folders: list[Path] = []  # While plug-ins are first run: where else an import may lead.
        self.dtype: torch.dtype | None = None  # The default that they set, if it is not float32.

    @classmethod
    def load(cls, references: Sequence[str], folder: Path) -> "Plugins":
        """Read files and modules, with all that they import, and then run what was read."""
        return cls(Snapshot.read((reference, folder) for reference in references)).run([folder])

    def run(self, folders: Sequence[Path] = ()) -> "Plugins":
        """With `folders`, the snapshot grows by any module of the user's that turns out to be imported."""
        self._folders = [*(Path(each.path).parent for each in self.snapshot.plugins if folders), *folders]
        imported = {top_level(name) for module in self.snapshot.modules.values() for name in module.imports}
        for name in filter(is_library, imported & COMPILED_READERS.keys()):
            importlib.import_module(name)  # Now, so that it is observed from the first use.
        observer = Observer(code=_Covered([self]))
        with (
            self.in_force(hide_others=True),
            _default_dtype(torch.float32),
            observing(observer, is_import=True),
        ):
            for plugin in self.snapshot.plugins:
                with blaming(plugin.module or Path(plugin.path).name):
                    self._run(plugin)
            self.dtype = None if torch.get_default_dtype() == torch.float32 else torch.get_default_dtype()
        self._folders = []
        return self

    def _run(self, plugin: Plugin) -> None:
        importlib.import_module(plugin.module or plugin.top_level)
        for (kind, name), cls in list(REGISTERED.items()):
            if not is_shipped(cls) and top_level(cls.__module__) in self.snapshot.modules:
                earlier = self.components.get((kind, name), cls)
                if earlier.__module__ != cls.__module__:
                    files = " and ".join(
                        str(sys.modules[each.__module__].__file__) for each in (earlier, cls)
                    )
                    raise Invalid(f"both {files} register the {kind} '{name}'; rename one, or list only one")
                self.components[kind, name] = cls
                _OURS.add(cls)

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        module = self.snapshot.modules.get(top_level(fullname))
        if module is None and "." not in fullname and IN_FORCE[-1:] == [self]:
            if self._folders:
                module = self.snapshot.add_import(fullname, self._folders)
            elif self._is_unread(fullname):
                raise ImportError(
                    f"'{fullname}' was not read with the plug-ins, so an edit to it would go unnoticed. "
                    "Name it in an import statement, or list it under `plugins:`."
                )
        if module is None:
            return None
        if fullname not in module.sources:  # A folder with no __init__.py, or compiled code.
            if fullname != module.name:
                return None
            namespace = ModuleSpec(fullname, None, is_package=True)
            namespace.submodule_search_locations = [str(module.path)]
            return namespace
        file = module.sources[fullname]
        loader = _Loader(fullname, module.path / file, module.files[file])
        return spec_from_file_location(fullname, loader.path, loader=loader)

    def data_files(self) -> dict[str, str]:
        """The digest of each data file in its packages. Unlike code, these are read from the disk at any time."""
        return {
            path: content
            for each in self.snapshot.modules.values()
            for path, content in each.data_files.items()
        }

    def _listed(self) -> list[ModuleType]:
        names = dict.fromkeys(plugin.module or plugin.top_level for plugin in self.snapshot.plugins)
        return [self.imported[name] for name in names if name in self.imported]

    def _is_unread(self, name: str) -> bool:
        if any(name in other.snapshot.modules for other in IN_FORCE) or is_library(name):
            return False
        return locate(name, []) is not None

    @contextmanager
    def in_force(self, hide_others: bool = False) -> Iterator[None]:
        """Let names mean this code for a block. Afterwards they still do, unless they meant the user's own."""
        owned = self.snapshot.modules
        modules = modules_within(owned)
        modules += [name for name, each in list(sys.modules.items()) if _is_ours(each)] if hide_others else []
        components = [
            key
            for key, cls in REGISTERED.items()
            if key in self.components
            or top_level(cls.__module__) in owned
            or (hide_others and not is_shipped(cls))
        ]
        with (
            _replaced(sys.modules, set(modules), self.imported),
            _replaced(REGISTERED, components, self.components),
            _default_dtype(self.dtype or torch.get_default_dtype()),
        ):
            sys.meta_path[:] = [self, *(each for each in sys.meta_path if each is not self)]
            IN_FORCE.append(self)
            LISTED.append(self._listed())
            try:
                yield
            finally:
                IN_FORCE.pop()
                LISTED.pop()
                self.imported = {name: sys.modules[name] for name in modules_within(owned)}
                # It stays last in line, for the imports inside functions of models that were handed out.
                ordinary = [each for each in sys.meta_path if not isinstance(each, Plugins)]
                sys.meta_path[:] = [*dict.fromkeys(reversed(IN_FORCE)), *ordinary, self]


@contextmanager
def in_force(plugins: Iterable[Plugins]) -> Iterator[None]:
    """Where two use one name, the later prevails."""
    with ExitStack() as stack:
        for each in plugins:
            stack.enter_context(each.in_force())
        yield


@attrs.frozen
class _Covered:
    """The files that count as these plug-ins' code, and the folders that hold them. A snapshot may yet grow."""

    plugins: Sequence[Plugins]

    def __contains__(self, path: object) -> bool:
        return any(path in module.paths for each in self.plugins for module in each.snapshot.modules.values())


@contextmanager
def observing_plugins(
    plugins: Sequence[Plugins],
    covered: Collection[str] = (),
    on_change: Callable[[str, str | None], None] = lambda name, value: None,
) -> Iterator[Observer]:
    """`covered` are further files and folders that are no inputs of the user's code."""
    with observing(Observer(covered, _Covered(plugins), on_change)) as observer:
        yield observer


@contextmanager
def _default_dtype(dtype: torch.dtype) -> Iterator[None]:
    outer = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(outer)


def _is_ours(entry: Any) -> bool:
    return isinstance(entry, ModuleType | type) and entry in _OURS


@contextmanager
def _replaced(
    table: MutableMapping[Any, Any], keys: Iterable[Any], entries: dict[Any, Any]
) -> Iterator[None]:
    displaced = {key: table.pop(key) for key in keys}
    table.update(entries)
    try:
        yield
    finally:
        table.update(
            {
                key: each
                for key, each in displaced.items()
                if IN_FORCE or key not in table or not _is_ours(each)
            }
        )
