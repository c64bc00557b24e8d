"""What can be deleted from a store without changing any answer."""

import time
from contextlib import suppress

import attrs

from .attempts import attempts
from .backends.base import Backend
from .files import StoreError
from .launches import LAUNCHES, QUEUED, launch_folder
from .result import STATE, location_of
from .store import Store

QUEUE_SECONDS = 7 * 24 * 3600  # How long a queued launch may wait to be started.


@attrs.frozen
class Garbage:
    name: str
    reason: str

    def size(self, backend: Backend) -> int:
        return sum(backend.files(self.name).values()) or backend.size(self.name) or 0


def find_garbage(store: Store, superseded: bool = False, states: bool = False) -> list[Garbage]:
    """With `superseded`, results that only an experiment's earlier submissions use count as well.

    With `states`, so does what trainings keep in order that longer ones can go on from them.
    """
    backend, stages = store.backend, store.stages
    # Listed before submissions are read, and in the order of their making, so that a sweep loses nothing.
    uploads, begun, failed = backend.folders("files"), attempts(stages), stages.failed()
    stored = [each for head in backend.folders("stages") for each in backend.folders(f"stages/{head}")]
    wanted: set[str | None] = set()
    folders = set[str]()  # Of the wanted results' files.
    for name in store.experiments():
        for view in store.latest_by_file(name) if superseded else store.history(name):
            wanted.update(map(view.resolver.address, view.submission.reads))
            for result in filter(None, map(view.resolver.result, view.submission.reads)):
                wanted.add(result.address)
                folders.add(result.folder)

    def is_spent(address: str) -> bool:
        return address not in wanted or stages.at(address) is not None

    running = {each.address for each in begun if each.is_running}
    unused = [location_of(each) for each in stored if each not in wanted]
    unused += [
        f"files/{each}"
        for each in uploads
        if f"files/{each}" not in folders and each.split(".")[0] not in running
    ]
    found = {
        "replaced by a newer result": [f"retired/{each}" for each in backend.folders("retired")],
        "used by no experiment": unused,
        "an outdated failure": [f"failures/{each}" for each in failed if is_spent(each)],
        "an abandoned attempt": [
            each.folder for each in begun if not each.is_running and is_spent(each.address)
        ],
        "the state of a finished training": [
            f"{each}/{STATE}" for each in sorted(folders) if states and backend.size(f"{each}/{STATE}")
        ],
        "left by a sweep that was killed": [
            launch_folder(each)
            for each, is_held in backend.claims(LAUNCHES).items()
            if not is_held and not _is_queued(backend, each)
        ],
        "a cache, which queries make again": ["cache"] * bool(backend.files("cache")),
    }
    return [Garbage(name, reason) for reason, names in found.items() for name in names]


def _is_queued(backend: Backend, launch: str) -> bool:
    with suppress(FileNotFoundError, StoreError):
        return time.time() - backend.read_json(f"{launch_folder(launch)}/{QUEUED}") < QUEUE_SECONDS
    return False
