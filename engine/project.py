"""Finding the plug-ins and input files that a stored run was made with, wherever the project lies now."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ..specs.code.modules import UserModule
from ..specs.code.plugins import Plugins
from ..specs.code.snapshot import Snapshot
from ..specs.inputs import content_digest
from ..storage.code import input_name
from ..storage.files import StoreError
from ..storage.store import MARKER, Store
from ..storage.submission import Submission

LEVELS = 3  # How far above its store a project's top folder is looked for.


def _places(recorded: Path, store: Store) -> Iterator[Path]:
    """Where a file may be: at the end of its old path, below a folder that holds the store, or where it was."""
    for base in [*store.backend.anchor.parents[:LEVELS], Path.cwd()]:
        for start in range(recorded.is_absolute(), len(recorded.parts)):
            if (place := base.joinpath(*recorded.parts[start:])) != recorded:
                yield place
    if recorded.is_absolute():  # An export's paths are not.
        yield recorded


def _find(recorded: str, store: Store, matches: Callable[[Path], bool], or_any: bool) -> Path | None:
    existing = [place for place in _places(Path(recorded), store) if place.exists()]
    unchanged = (place for place in existing if matches(place))
    return next(unchanged, existing[-1] if existing and or_any else None)


def home_of(submission: Submission, store: Store) -> Path:
    """The folder of its spec."""
    return store.in_project(submission.spec_file).parent if submission.spec_file else Path.cwd()


def inputs_in_place(files: Mapping[str, str], store: Store, even_edited: bool) -> dict[str, str]:
    """Each input's present path, by the one that was recorded."""
    moved = {}
    for path, content in files.items():
        exported = store.backend.kept(input_name(content, path))
        found = exported if exported.exists() and _has_content(content, exported) else None
        found = found or _find(path, store, partial(_has_content, content), even_edited)
        if found is None:
            raise StoreError(
                f"{path} has changed or gone since this run was trained. Put it back, or pass "
                "keep_stale=True to use it as it is now."
            )
        moved[path] = str(found)
    return moved


def plugins_in_place(submission: Submission, store: Store, even_edited: bool) -> list[Plugins]:
    """Run those of a submission's plug-ins that are unchanged, and lie in no store."""
    spec_folder = store.in_project(submission.spec_file).parent if submission.spec_file else None
    running = []
    # Plug-ins of which the store has no copy are run one by one.
    for _, entries in groupby(
        submission.provenance.get("plugins", ()), lambda each: each["snapshot"] or each
    ):
        listed = []
        for entry in entries:
            path = _find(entry["path"], store, partial(_is_unchanged, entry), even_edited)
            if path is not None:
                listed.append(
                    (entry["module"], path.parent)
                    if entry["module"]
                    else (str(path), spec_folder or path.parent)
                )
        snapshot = Snapshot.read(listed)
        if not any(_is_in_a_store(module.path, store) for module in snapshot.modules.values()):
            running.append(Plugins(snapshot).run([folder for _, folder in listed]))
    return running


def _has_content(content: str, place: Path) -> bool:
    return content_digest(place) == content


def _is_unchanged(entry: dict[str, Any], place: Path) -> bool:
    return UserModule.read(entry["top_level"], place).source_digest.startswith(entry["digest"])


def _is_in_a_store(path: Path, store: Store) -> bool:
    return any(str(folder) == store.url or (folder / MARKER).exists() for folder in [path, *path.parents])
