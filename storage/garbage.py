"""What can be deleted from a store without changing any answer."""

from contextlib import suppress

import attrs

from .attempts import attempts
from .backends.base import Backend
from .code import CODE, INPUTS, data_behind
from .files import StoreError
from .launches import LAUNCHES, launch_folder, launch_of
from .result import STATE, location_of
from .store import Store
from .usage import Usage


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
    launched, data, code = (backend.folders(each) for each in (LAUNCHES, INPUTS, CODE))
    uploads, begun, failed = (
        [f"files/{each}" for each in backend.folders("files")],
        attempts(stages),
        stages.failed(),
    )
    stored = [each for head in backend.folders("stages") for each in backend.folders(f"stages/{head}")]
    usage = Usage.of(store, with_history=not superseded)

    def is_spent(address: str) -> bool:
        return address not in usage.addresses or stages.at(address) is not None

    def is_stray(upload: str) -> bool:
        """No lease or clock is trusted here: files that a wanted record may yet name always stay."""
        address = upload.removeprefix("files/").split(".")[0]
        if address not in usage.addresses:
            return address not in running
        return (result := stages.at(address)) is not None and result.folder != upload

    running = {each.address for each in begun if each.is_running}
    folders = {result.folder for result in usage.results.values()}
    unused = [location_of(each) for each in stored if each not in usage.addresses]
    unused += [each for each in uploads if each not in folders and is_stray(each)]
    idle = [result for address, result in usage.results.items() if address not in usage.at_work]
    state_files = sorted(f"{result.folder}/{STATE}" for result in idle) if states else []
    found = {
        "replaced by a newer result": [f"retired/{each}" for each in backend.folders("retired")],
        "used by no experiment": unused,
        "a copy of code or data that no experiment uses": _unused_copies(backend, usage, code, data),
        "an outdated failure": [f"failures/{each}" for each in failed if is_spent(each)],
        "an abandoned attempt": [
            each.folder for each in begun if not each.is_running and is_spent(each.address)
        ],
        "the state of a finished training": [file for file in state_files if backend.size(file)],
        "left by a sweep that was killed": [
            launch_folder(each) for each in launched if launch_of(each) not in usage.launches
        ],
        "a cache, which queries make again": ["cache"] if backend.files("cache") else [],
    }
    return [Garbage(name, reason) for reason, names in found.items() for name in names]


def _unused_copies(backend: Backend, usage: Usage, code: list[str], data: list[str]) -> list[str]:
    """A launch copies its code before it names it, so none counts as unused while one runs."""
    if usage.launches or (not data and usage.snapshots.issuperset(code)):
        return []
    snapshots, digests = set(usage.snapshots), set[str]()
    for result in usage.results.values():
        with suppress(StoreError):  # A damaged result will be computed again, with code that is copied again.
            stage = result.meta()["stage"]
            snapshots.update(stage.get("snapshots", ()))
            digests.update(stage["files"].values())
    digests.update(each for name in snapshots for each in data_behind(backend, name))
    return [
        *(f"{CODE}/{each}" for each in code if each not in snapshots),
        *(f"{INPUTS}/{each}" for each in data if each not in digests),
    ]
