"""All the user's code behind one spec, read once."""

import importlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import attrs

from ...errors import in_a_line
from ...registry.component import Invalid
from ...storage.files import StoreError, read_json
from ..inputs import digest
from .modules import UserModule, is_library, locate, top_level

MANIFEST = "modelsys-code.json"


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

    def save(self, folder: Path) -> None:
        """Keep a copy as `folder/id`, unless a whole one is there."""
        target = folder / self.id
        try:
            Snapshot.stored(target)
        except StoreError:
            shutil.rmtree(target, ignore_errors=True)
        else:
            return
        unfinished = folder / f".{uuid.uuid4().hex}.part"
        places = {name: name if each.is_package else f"{name}.py" for name, each in self.modules.items()}
        for name, module in self.modules.items():
            for file, content in module.files.items():
                (unfinished / places[name] / file).parent.mkdir(parents=True, exist_ok=True)
                (unfinished / places[name] / file).write_bytes(content)
        listed = [[plugin.module, plugin.top_level] for plugin in self.plugins]
        files = {name: [places[name], list(module.files)] for name, module in self.modules.items()}
        (unfinished / MANIFEST).write_text(json.dumps({"plugins": listed, "modules": files}))
        try:
            unfinished.rename(target)
        except OSError:
            shutil.rmtree(unfinished)
            if not target.exists():  # Otherwise another driver was quicker.
                raise

    @classmethod
    def stored(cls, folder: Path) -> "Snapshot":
        """The copy that `save` left. Nothing is run."""
        try:
            manifest = read_json(folder / MANIFEST)
            modules = {
                name: UserModule(
                    name, folder / at, {file: (folder / at / file).read_bytes() for file in files}
                )
                for name, (at, files) in manifest["modules"].items()
            }
            snapshot = cls(
                [Plugin(str(modules[top].path), name, top) for name, top in manifest["plugins"]], modules
            )
        except (FileNotFoundError, NotADirectoryError, KeyError):
            snapshot = cls()
        if snapshot.id != folder.name:
            raise StoreError(
                f"the stored code in {folder} is damaged or missing. Running its spec restores it."
            )
        return snapshot
