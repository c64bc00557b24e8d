"""The user's own modules: telling them from libraries, and reading them."""

import ast
import re
import sys
import sysconfig
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import sha256
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path

import attrs

from ...registry.component import PACKAGE, Invalid
from ...storage.store import MARKER
from ..inputs import digest, files_in
from .patches import patches_others

MAX_BYTES = 1024**3
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_NO_DATA = ("__pycache__", "report.html")
_SPEC = re.compile(rb"^(plugins|extends):", re.MULTILINE)


class SnapshotFinder(MetaPathFinder):
    """Marks the finders that serve modules from bytes read earlier, and so say nothing of the disk."""


@attrs.frozen(eq=False, slots=False)
class UserModule:
    """A top-level module or package, as it was read."""

    name: str
    path: Path  # A file, or a package's folder.
    files: dict[str, bytes]  # By path within the package; a lone file is ".".
    whole_digest: str | None = None  # For a package whose data files an export has left out.

    @classmethod
    def read(cls, name: str, path: Path) -> "UserModule":
        files = list(files_in(path, skip=is_no_input))
        if sum(file.stat().st_size for file in files) > MAX_BYTES:
            raise Invalid(
                f"the package {path} holds over 1 GiB. Move its data out, and name that in a Path field."
            )
        return cls(name, path, {file.relative_to(path).as_posix(): file.read_bytes() for file in files})

    @property
    def is_package(self) -> bool:
        return "." not in self.files

    @cached_property
    def sources(self) -> dict[str, str]:
        """The file of each module in it, by dotted name."""
        if not self.is_package:
            return {self.name: "."}
        files = sorted((file for file in self.files if file.endswith(".py")), key=len)  # A package wins.
        return {
            ".".join([self.name, *file.removesuffix(".py").split("/")]).removesuffix(".__init__"): file
            for file in files
        }

    @cached_property
    def paths(self) -> set[str]:
        """Of its files, and of the folders within it."""
        return {str(self.path / each) for file in self.files for each in (Path(file), *Path(file).parents)}

    @cached_property
    def data_files(self) -> dict[str, str]:
        data = self.files.keys() - self.sources.values()
        return {str(self.path / file): sha256(self.files[file]).hexdigest() for file in sorted(data)}

    @cached_property
    def digest(self) -> str:
        digests = {file: sha256(content).hexdigest() for file, content in self.files.items()}
        return self.whole_digest or (digest(digests) if self.is_package else digests["."])

    @cached_property
    def source_digest(self) -> str:
        """Of its Python files alone, which is the form that keys hold."""
        files = sorted(self.sources.values(), key=Path)
        return sha256(b"\0".join(self.files[file] for file in files)).hexdigest()

    @cached_property
    def _trees(self) -> list[ast.Module]:
        trees = []
        for file in self.sources.values():
            with suppress(SyntaxError):  # It is reported, with its line, if the file is ever run.
                trees.append(ast.parse(self.files[file]))
        return trees

    @cached_property
    def imports(self) -> set[str]:
        """The dotted names that it imports, at the top of a file or anywhere else."""
        return {name for tree in self._trees for name in imported_names(tree, self.name)}

    @cached_property
    def is_patching(self) -> bool:
        """Whether running it changes other modules, which may concern any stage."""
        return any(map(patches_others, self._trees))


def imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    """Every name that may be a module which this code imports. Relative ones start from `package`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= package.count(".") + 1:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if called in ("import_module", "__import__"):
                yield str(node.args[0].value)


def top_level(name: str) -> str:
    return name.partition(".")[0]


def modules_within(tops: Collection[str]) -> list[str]:
    """The names of the loaded modules in these top-level ones. It is asked often, of thousands."""
    starts = tuple(tops)
    return [name for name in list(sys.modules) if name.startswith(starts) and top_level(name) in tops]


def is_no_input(entry: Path) -> bool:
    """What collects in a package's folder as one works there: caches, stores, environments and specs."""
    if entry.name.startswith(".") or entry.name in _NO_DATA or entry.suffix == ".ipynb":
        return True
    if entry.is_dir():
        return (entry / MARKER).exists() or (entry / "pyvenv.cfg").exists()
    return entry.suffix in (".yaml", ".yml") and bool(_SPEC.search(entry.read_bytes()))


@lru_cache(maxsize=4096)
def is_installed(path: Path) -> bool:
    """Whether a file or folder belongs to Python or to a library that a package manager put there."""
    if {"site-packages", "dist-packages"} & set(path.parts) or path.is_relative_to(_STANDARD_LIBRARY):
        return True
    return _holds_libraries(path.parent)


@lru_cache(maxsize=4096)
def _holds_libraries(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))  # As after `pip install --target`.


def is_own(module_name: str | None) -> bool:
    """Whether a module that has been run is the user's."""
    top = top_level(module_name or "")
    if top == PACKAGE or top in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(top), "__file__", None)
    return top == "__main__" or not (is_installed(Path(file)) if file else top and is_library(top))


def is_library(name: str) -> bool:
    """Whether importing this top-level name gives code that is not the user's own."""
    if name == PACKAGE or name in sys.stdlib_module_names:
        return True
    path = on_import_path(name)
    if path is None:
        return False
    # Compiled code cannot be read and run again, so a library built in place is still a library.
    is_compiled = path.suffix == ".so" or (name in sys.modules and any(path.glob("*.so")))
    return is_compiled or is_installed(path)


def locate(name: str, folders: Iterable[Path]) -> Path | None:
    """The file or package of a top-level name: in one of `folders`, or else where Python would find it."""
    return _path_of(PathFinder.find_spec(name, list(map(str, folders)))) or on_import_path(name)


def on_import_path(name: str) -> Path | None:
    finders = (each for each in sys.meta_path if not isinstance(each, SnapshotFinder))
    return next(filter(None, (_path_of(finder.find_spec(name, None)) for finder in finders)), None)


def _path_of(spec: ModuleSpec | None) -> Path | None:
    if spec is None:
        return None
    if spec.submodule_search_locations:
        folder = Path(next(iter(spec.submodule_search_locations))).resolve()
        # Python takes any folder for a package, even one of data that only shares the name.
        return folder if spec.origin or any(folder.rglob("*.py")) else None
    return Path(spec.origin).resolve() if spec.origin and spec.has_location else None
