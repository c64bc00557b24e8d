"""A search's files on the head of a cluster, which reads its spec again but may not see the project.

Each file's copy lies at its own path below a temporary folder, the mirror. That folder's name is taken out of
all that the head writes, so workers and the store get the paths of the machine that submitted it.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

import attrs

from ..specs import document
from ..specs.code.modules import UserModule
from ..specs.code.snapshot import Snapshot
from ..specs.experiment import Experiment, load_experiment, load_experiments
from ..specs.inputs import content_digest
from ..specs.problems import Block
from ..specs.source import STUDIES, Source, sources
from ..storage.launches import MANIFEST
from ..storage.store import Store
from ..storage.submission import Submission
from .executors.folder import LaunchFolder
from .work import Work

PACKED = "search.json"


@attrs.frozen
class Command:
    """The arguments that say what to compute."""

    spec: str
    scale: str
    settings: list[str]
    refresh: bool | list[str]
    keep_stale: bool

    def experiments(self) -> list[Experiment]:
        return load_experiments(self.spec, self.scale, self.settings)

    def work(self, store: Store) -> Work:
        return Work(self.experiments(), store, self.refresh, self.keep_stale)


def pack(command: Command, inputs: Collection[str], folder: LaunchFolder) -> None:
    """The launch's folder has the plug-ins and the inputs already."""
    with document.noting_files() as files:
        (file,) = {each.source.file for each in command.experiments()}
    packed = {
        "command": attrs.asdict(attrs.evolve(command, spec=str(file or command.spec))),
        "specs": {str(each): each.read_bytes().hex() for each in files if not each.is_relative_to(STUDIES)},
        "inputs": {path: content_digest(Path(path)) for path in inputs},
    }
    folder.write(PACKED, packed)


@contextmanager
def unpacked(folder: LaunchFolder) -> Iterator[tuple[Work, LaunchFolder]]:
    """The search, and the folder through which to hand out its jobs."""
    packed, manifest = folder.read(PACKED), folder.read(MANIFEST)
    command, specs = Command(**packed["command"]), {p: bytes.fromhex(it) for p, it in packed["specs"].items()}
    modules = {
        path: Snapshot.stored(folder.store.backend, snapshot).modules[name]
        for snapshot, paths in manifest["modules"].items()
        for name, path in paths.items()
    }
    with tempfile.TemporaryDirectory(prefix="modelsys-") as scratch:
        # In the project itself, the user's code also finds the files that no spec names.
        is_here = Path(manifest["working"]).is_dir() and _is_here(specs, modules, packed["inputs"])
        mirror = "" if is_here else str(Path(scratch).resolve())
        if mirror:
            _fill(mirror, specs, modules, {path: folder.launch().copy_of(path) for path in packed["inputs"]})
            Path(mirror + manifest["working"]).mkdir(parents=True, exist_ok=True)
        sys.path += sorted({str(Path(mirror + path).parent) for path in modules})
        with chdir(mirror + manifest["working"]):
            found = sources(mirror * (command.spec in specs) + command.spec, command.scale, command.settings)
            experiments = [load_experiment(_mirrored(each, mirror, packed["inputs"])) for each in found]
            store = _Homeward(folder.store, mirror, manifest["git_commit"])
            work = Work(experiments, store, command.refresh, command.keep_stale, folder.id)
            yield work, attrs.evolve(folder, mirror=mirror)


def _is_here(specs: dict[str, bytes], modules: dict[str, UserModule], inputs: dict[str, str]) -> bool:
    return (
        all(Path(path).exists() for path in [*specs, *modules, *inputs])
        and all(Path(path).read_bytes() == content for path, content in specs.items())
        and all(
            UserModule.read(each.name, Path(path)).digest == each.digest for path, each in modules.items()
        )
        and all(content_digest(Path(path)) == content for path, content in inputs.items())
    )


def _fill(
    mirror: str, specs: dict[str, bytes], modules: dict[str, UserModule], copies: dict[str, str]
) -> None:
    code = {str(Path(path, file)): it for path, each in modules.items() for file, it in each.files.items()}
    for path in [*specs, *code, *copies]:
        Path(mirror + path).parent.mkdir(parents=True, exist_ok=True)
    for path, content in (specs | code).items():
        Path(mirror + path).write_bytes(content)
    for path, copy in copies.items():
        if copy == path:  # It is too large to copy, so the nodes must share it.
            Path(mirror + path).symlink_to(path)
        elif Path(copy).is_dir():
            shutil.copytree(copy, mirror + path, dirs_exist_ok=True)
        else:
            shutil.copyfile(copy, mirror + path)


def _mirrored(source: Source, mirror: str, inputs: Collection[str]) -> Source:
    """Relative paths lead into the mirror as they are. This makes absolute ones do so."""

    def moved(value: Any) -> Any:
        if isinstance(value, Block):
            return Block({key: moved(each) for key, each in value.items()}, value.places)
        if isinstance(value, list):
            return list(map(moved, value))
        is_copied = isinstance(value, str) and value.startswith("/") and Path(mirror + value).is_file()
        return mirror + value if is_copied or (isinstance(value, str) and value in inputs) else value

    settings = [(path, moved(value), place) for path, value, place in source.settings]
    return attrs.evolve(source, data=moved(source.data), settings=settings)


class _Homeward(Store):
    def __init__(self, store: Store, mirror: str, git_commit: str | None) -> None:
        super().__init__(store.backend)
        self._mirror, self._git_commit = mirror, git_commit

    def recorded(self, file: Path) -> str:
        return super().recorded(Path(str(file).removeprefix(self._mirror)))

    def submit(self, submission: Submission, in_place_of: str | None = None) -> str:
        written = json.loads(json.dumps(submission.to_json()).replace(self._mirror, ""))
        written["provenance"]["git_commit"] = self._git_commit
        return super().submit(Submission.from_json(written), in_place_of)
