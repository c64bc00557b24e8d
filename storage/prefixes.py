"""An index of the finished trainings that longer ones can go on from.

A family is the trainings that begin alike. Its folder has an empty file for each, whose name says the
rest. An entry is only a hint: its result, or that result's state, may have gone.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .attempts import attempted
from .files import folders_in
from .shelf import STATE, Shelf


class Prefix(NamedTuple):
    step: int
    updates: str  # A digest of the updates up to that step.
    address: str


def _folder(shelf: Shelf, family: str) -> Path:
    return shelf.root / "prefixes" / family


def note_prefix(shelf: Shelf, family: str, prefix: Prefix) -> None:
    _folder(shelf, family).mkdir(parents=True, exist_ok=True)
    (_folder(shelf, family) / ".".join(map(str, prefix))).touch()


def prefixes(shelf: Shelf, family: str) -> list[Prefix]:
    """The longest first."""
    names = (file.name.split(".") for file in _folder(shelf, family).glob("[0-9]*.*.*"))
    return sorted((Prefix(int(n[0]), n[1], n[2]) for n in names if n[0].isdecimal()), reverse=True)


def prune_prefixes(shelf: Shelf) -> None:
    """Drop the entries whose state has gone."""
    under_way = attempted(shelf)
    for folder in folders_in(shelf.root / "prefixes"):
        for prefix in prefixes(shelf, folder.name):
            if prefix.address not in under_way and not Path(shelf.location(prefix.address), STATE).exists():
                (folder / ".".join(map(str, prefix))).unlink(missing_ok=True)
        with suppress(OSError):  # It still has entries.
            folder.rmdir()
