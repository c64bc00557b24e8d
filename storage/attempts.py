"""Stages in progress. An attempt works in a folder of its own, which one rename turns into a result."""

import json
import math
import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from .backends.base import ENTRY, FINAL, RECORD, RESUME, Lock
from .files import replacing, write_json, write_results
from .result import META, RESULTS, STATE, checksum, location_of, sealed, weights_file
from .stages import StageStore


class Busy(Exception):
    """A live process is at work on the stage."""


class Attempt:
    """Takes over the folder of a dead attempt at the same stage, with its progress, or opens a new one."""

    def __init__(self, stages: StageStore, address: str, code: str, launch: str = "") -> None:
        self.stages, self.address = stages, address
        # Progress made by other code must not be taken over, so that is part of the name.
        if (lock := stages.backend.lock(f"attempts/{address}.{code}", launch)) is None:
            raise Busy
        self.lock: Lock = lock
        self.folder = lock.folder
        self.resume_file, self.state_file = self.folder / RESUME, self.folder / STATE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        has_work = self.resume_file.exists() or (self.folder / RECORD).exists()
        self.lock.release(kind is not None and (issubclass(kind, KeyboardInterrupt) or has_work))

    def unpublished(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The record and meta of a whole result that an earlier attempt had no chance to publish."""
        with suppress(FileNotFoundError, ValueError):
            record = json.loads((self.folder / RECORD).read_bytes())
            sums = record["files"] | ({STATE: record["state"]} if record["state"] else {})
            if all(checksum(self.folder / name) == each for name, each in sums.items()):
                del record["check"]
                return record, json.loads((self.folder / META).read_bytes())
        return None

    def clear(self) -> None:
        """Of an earlier attempt's files, keep only its progress."""
        for name in FINAL:
            (self.folder / name).unlink(missing_ok=True)

    def index_as(self, entry: str) -> None:
        """An empty file of this name is published with the result."""
        (self.folder / ENTRY).write_text(entry)

    def save_weights(self, weights: Mapping[str, Any], step: int | None = None) -> None:
        with replacing(self.folder / weights_file(step)) as unfinished, unfinished.open("wb") as handle:
            np.savez(handle, allow_pickle=False, **weights)

    def commit(self, results: xr.Dataset, meta: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        """Publish the stage, unless another attempt got there first. `about` joins its record."""
        write_results(self.folder / RESULTS, results)
        scalars = {
            name: array.item()
            for name, array in results.data_vars.items()
            if array.ndim == 0 and array.dtype.kind in "fiub"
        }
        record = {
            "id": uuid.uuid4().hex[:16],
            "scalars": {
                name: value if math.isfinite(value) else str(value) for name, value in scalars.items()
            },
            "sizes": dict(results.sizes),
        }
        self.publish(record | dict(about), meta)

    def publish(self, record: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
        """With the results, weights and state that the folder holds."""
        write_json(self.folder / META, meta)
        files = [RESULTS, META, *(file.name for file in self.folder.glob("weights*.npz"))]
        state = checksum(self.state_file) if self.state_file.exists() else None
        apart = f"files/{self.address}.{record['id']}" if self.stages.backend.keeps_files_apart else None
        sums = {name: checksum(self.folder / name) for name in files}
        (self.folder / RECORD).write_bytes(
            sealed({**record, "files": sums, "state": state, "files_in": apart})
        )
        entry = (self.folder / ENTRY).read_text() if (self.folder / ENTRY).exists() else None
        published = (location_of(self.address), files + [STATE] * bool(state), apart, entry)
        if not self.lock.publish(*published) and self.stages.at(self.address) is None:
            self.stages.retire(self.address)  # Remains with no readable record.
            self.lock.publish(*published)


class Attempted(NamedTuple):
    address: str
    folder: str
    is_running: bool  # Otherwise it was interrupted.


def attempts(stages: StageStore) -> list[Attempted]:
    return [
        Attempted(name.split(".")[0], f"attempts/{name}", is_held)
        for name, is_held in stages.backend.locks("attempts").items()
    ]


def attempted(stages: StageStore) -> dict[str, Attempted]:
    """One for each address: the one that is running, if any is."""
    return {each.address: each for each in sorted(attempts(stages), key=lambda each: each.is_running)}


def discard_progress(stages: StageStore, keys: set[str]) -> None:
    """Make these stages start from the beginning, by deleting what dead attempts left."""
    for attempt in attempts(stages) if keys else ():
        if attempt.address.split("-")[0] in keys and not attempt.is_running:
            stages.backend.delete(attempt.folder)
