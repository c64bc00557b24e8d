"""All the user's code behind one spec, read once."""

import importlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import attrs

from ...errors import in_a_line
from ...registry.component import Invalid
from ...storage.backends.base import UNTIL_EXIT, Backend
from ...storage.code import CODE, MANIFEST, input_name
from ...storage.files import StoreError, read_json
from ..inputs import digest
from .modules import UserModule, is_library, locate, top_level


@contextmanager
def blaming(reference: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, Invalid) else in_a_line(error)
        raise Invalid(f"cannot load the plug-in {reference}: {cause}") from error


@attrs.frozen
class Plugin:
    """One entry of `plugins:`."""

    path: str  # A file, or a package's folder.
    module: str | None  # The name that it is listed by; None for a file that is listed by its path.
    top_level: str


@attrs.define(eq=False, slots=False)
class Snapshot:
    plugins: list[Plugin] = attrs.Factory(list)
    modules: dict[str, UserModule] = attrs.Factory(dict)  # Theirs, and all the user's that they import.

    @classmethod
    def read(cls, listed: Iterable[tuple[str, Path]]) -> "Snapshot":
        """Each entry is a file, relative to its folder, or a module, which may lie in that folder too."""
        importlib.invalidate_caches()
        snapshot = cls()
        for reference, folder in dict.fromkeys(listed):
            with blaming(reference):
                snapshot._add_plugin(reference, folder)
        return snapshot

    def _add_plugin(self, reference: str, folder: Path) -> None:
        if reference.endswith(".py"):
            path = (folder / reference).resolve()
            module = next((each for each in self.modules.values() if each.path == path), None)
            module = module or self._named(UserModule.read(path.stem, path))
        else:
            if (found := locate(top_level(reference), [folder])) is None:
                raise ModuleNotFoundError(f"No module named '{top_level(reference)}'")
            module = self._known(top_level(reference), found) or UserModule.read(top_level(reference), found)
        self._add(module, folder)
        self.plugins.append(
            Plugin(str(module.path), None if reference.endswith(".py") else reference, module.name)
        )

    def _named(self, module: UserModule) -> UserModule:
        """A listed file goes by its own name, so that another file's import of it gives the same classes."""
        name = module.name
        if name.isidentifier() and name not in (*self.modules, "__main__") and not is_library(name):
            return module
        return attrs.evolve(module, name=f"modelsys_plugin_{module.digest[:12]}")

    def add_import(self, name: str, folders: Iterable[Path]) -> UserModule | None:
        """Read the top-level module that an import means, if that is one of the user's."""
        folders = list(folders)
        if not name.isidentifier() or is_library(name) or (path := locate(name, folders)) is None:
            return self.modules.get(name)
        return self._add(self._known(name, path) or UserModule.read(name, path), folders[-1])

    def _known(self, name: str, path: Path) -> UserModule | None:
        known = self.modules.get(name)
        if known is not None and known.path != path:
            raise Invalid(f"'{name}' means both {known.path} and {path}. Rename one of them.")
        return known

    def _add(self, module: UserModule, folder: Path) -> UserModule:
        if module.name not in self.modules:
            self.modules[module.name] = module
            for name in sorted(set(map(top_level, module.imports)) - {module.name}):
                self.add_import(name, [module.path.parent, folder])
        return module

    def reach(self, names: Iterable[str]) -> set[str]:
        """These top-level modules, and the user's others that they import, however indirectly."""
        reached, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) in self.modules and name not in reached:
                reached.add(name)
                pending += map(top_level, self.modules[name].imports)
        return reached

    def behind(self, name: str) -> list[UserModule]:
        """All that a module may depend on. One whose importer no statement shows counts for every module."""
        unexplained = self.modules.keys() - self.reach(plugin.top_level for plugin in self.plugins)
        return [self.modules[each] for each in sorted(self.reach([name, *unexplained]))]

    @cached_property
    def id(self) -> str:
        listed = [plugin.module or plugin.top_level for plugin in self.plugins]
        return digest([listed, {name: module.digest for name, module in self.modules.items()}])[:16]

    def keep(self, backend: Backend, data: Literal["apart", "within", "left out"] = "apart") -> None:
        """Copy it to a store. Data files that lie `apart` are held once, however often the code is edited."""
        manifest: dict[str, Any] = {"plugins": [[each.module, each.top_level] for each in self.plugins]}
        manifest |= {"modules": {}, "data": {}, "left_out": {}}
        for name, module in self.modules.items():
            place = name if module.is_package else f"{name}.py"
            within = list(module.files if data == "within" else module.sources.values())
            manifest["modules"][name] = [place, within]
            for file in within:
                _keep_file(backend, str(PurePosixPath(CODE, self.id, place, file)), module.files[file])
            outside = {file: module.files[file] for file in sorted(module.files.keys() - set(within))}
            if module.whole_digest or (outside and data == "left out"):
                manifest["left_out"][name] = [module.digest, module.source_digest]
                continue
            for file, content in outside.items():
                digested = manifest["data"].setdefault(name, {})[file] = module.data_files[
                    str(module.path / file)
                ]
                _keep_file(backend, input_name(digested, file), content)
        _keep_file(backend, f"{CODE}/{self.id}/{MANIFEST}", json.dumps(manifest).encode())

    @classmethod
    def stored(cls, backend: Backend, name: str) -> "Snapshot":
        """The copy that `keep` left, on this machine. Nothing is run."""
        folder, modules = backend.kept(f"{CODE}/{name}"), {}
        try:
            manifest = read_json(folder / MANIFEST)
            if apart := manifest.get("data", {}):
                scratch = UNTIL_EXIT.enter_context(tempfile.TemporaryDirectory(prefix="modelsys-"))
                folder = shutil.copytree(folder, Path(scratch, name))
            for top, (place, files) in manifest["modules"].items():
                for file, content in apart.get(top, {}).items():
                    (folder / place / file).parent.mkdir(parents=True, exist_ok=True)
                    (folder / place / file).write_bytes(backend.read(input_name(content, file)))
                contents = {
                    file: (folder / place / file).read_bytes() for file in [*files, *apart.get(top, ())]
                }
                whole, sources = manifest.get("left_out", {}).get(top, (None, None))
                module = UserModule(top, folder / place, contents)
                modules[top] = (
                    attrs.evolve(module, whole_digest=whole) if sources == module.source_digest else module
                )
            snapshot = cls(
                [Plugin(str(modules[top].path), each, top) for each, top in manifest["plugins"]], modules
            )
        except (FileNotFoundError, NotADirectoryError, KeyError):
            snapshot = cls()
        if snapshot.id != name:
            raise StoreError(
                f"the stored code in {backend.url}/{CODE}/{name} is damaged or missing. Running its spec restores it."
            )
        return snapshot

    def at_home(self, paths: Mapping[str, str]) -> "Snapshot":
        """With each module's own path, where this machine has it, so that `__file__` leads to its neighbours.

        A package with data stays where it is, since its data has to be that of the copy.
        """
        modules = {
            name: attrs.evolve(each, path=Path(paths[name]))
            if Path(paths[name]).exists() and not each.data_files
            else each
            for name, each in self.modules.items()
        }
        return Snapshot(self.plugins, modules)


def _keep_file(backend: Backend, name: str, content: bytes) -> None:
    if backend.size(name) != len(content) or backend.read(name) != content:
        backend.write(name, content)
