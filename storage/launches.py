"""Where a launch keeps the files that its driver and its workers share, and which launches are alive."""

import time
from contextlib import suppress

from .backends.base import Backend
from .files import StoreError

LAUNCHES = "launches"
MANIFEST = "manifest.json"  # In a launch's folder: its settings.
QUEUED = "queued"  # In a launch's folder: the time at which it was handed to a cluster.
QUEUE_SECONDS = 7 * 24 * 3600  # How long a queued launch may wait to be started.


def launch_folder(launch: str) -> str:
    return f"{LAUNCHES}/{launch}"


def driver_folder(launch: str) -> str:
    """The driver holds this one, whichever executor it uses."""
    return launch_folder(f"{launch}-driver")


def launch_of(folder: str) -> str:
    return folder.partition("-")[0]


def live_launches(backend: Backend) -> set[str]:
    """Those that are running or queued."""
    held = backend.locks(LAUNCHES)
    return {launch_of(name) for name, is_held in held.items() if is_held or _is_queued(backend, name)}


def _is_queued(backend: Backend, launch: str) -> bool:
    with suppress(FileNotFoundError, StoreError):
        return time.time() - backend.read_json(f"{launch_folder(launch)}/{QUEUED}") < QUEUE_SECONDS
    return False
