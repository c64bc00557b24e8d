"""What can be deleted from a store without changing any answer."""

import shutil
import time
from pathlib import Path

import attrs

from .attempts import attempt_folders
from .files import folders_in, is_locked
from .shelf import STATE
from .store import Store

QUEUE_SECONDS = 7 * 24 * 3600  # How long a submitted sweep may wait for a cluster to start it.


@attrs.frozen
class Garbage:
    path: Path
    reason: str

    def size(self) -> int:
        return sum(file.stat().st_size for file in [self.path, *self.path.rglob("*")] if file.is_file())

    def delete(self) -> None:
        shutil.rmtree(self.path) if self.path.is_dir() else self.path.unlink()


def find_garbage(store: Store, superseded: bool = False, states: bool = False) -> list[Garbage]:
    """With `superseded`, results that only an experiment's earlier submissions use count as well.

    With `states`, so does what trainings keep in order that longer ones can go on from them.
    """
    # Folders are listed before submissions are read, so that a sweep starting meanwhile loses nothing.
    results, failures = folders_in(store.root, "stages/*/*"), folders_in(store.root / "failures")
    attempts = attempt_folders(store.shelf)
    wanted: set[str | None] = set()
    for name in store.experiments():
        for view in store.latest_by_file(name) if superseded else store.history(name):
            wanted.update(map(view.finder.address, view.submission.reads))
            wanted.update(each.folder.name for each in map(view.finder.result, view.submission.reads) if each)

    def is_spent(address: str) -> bool:
        return address not in wanted or store.shelf.at(address) is not None

    garbage = [Garbage(folder, "replaced by a newer result") for folder in folders_in(store.root / "retired")]
    garbage += [Garbage(folder, "used by no experiment") for folder in results if folder.name not in wanted]
    garbage += [Garbage(folder, "an outdated failure") for folder in failures if is_spent(folder.name)]
    garbage += [
        Garbage(folder, "an abandoned attempt")
        for address, folder in attempts
        if is_spent(address) and not is_locked(folder)
    ]
    if states:
        files = (folder / STATE for folder in results if folder.name in wanted)
        garbage += [Garbage(file, "the state of a finished training") for file in files if file.exists()]
    for folder in folders_in(store.root / "launches"):
        is_queued = (folder / "queued").exists() and time.time() - folder.stat().st_mtime < QUEUE_SECONDS
        if not is_queued and not is_locked(folder):
            garbage.append(Garbage(folder, "left by a sweep that was killed"))
    return garbage
