"""Input files and folders, which count in keys by their content."""

import json
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any


def digest(data: Any) -> str:
    return sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def copy_input(path: Path, folder: Path) -> None:
    """To `folder/path.name`."""
    for file in files_in(path):
        copy = folder / path.name / file.relative_to(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def files_in(
    path: Path, skip: Callable[[Path], bool] = lambda _: False, _above: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """A file itself, or those below a folder. Links are followed, unless they lead in a circle."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in _above:
        for entry in sorted(path.iterdir()):
            if (entry.is_file() or entry.is_dir()) and not skip(entry):
                yield from files_in(entry, skip, (*_above, real))


def content_digest(path: Path) -> str:
    """A file's bytes, or the names and bytes of the files in a folder."""
    if path.is_dir():
        return digest({file.relative_to(path).as_posix(): content_digest(file) for file in files_in(path)})
    return _file_digest(path, _stamp(path))


def stamps(path: Path) -> dict[Path, tuple[int, ...]]:
    """What any write to an input changes, even one that is undone afterwards."""
    return {file: _stamp(file) for file in files_in(path)} if path.exists() else {}


def _stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _file_digest(file: Path, _unchanged: tuple[int, ...]) -> str:
    with file.open("rb") as handle:
        return file_digest(handle, "sha256").hexdigest()
