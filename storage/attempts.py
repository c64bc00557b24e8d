"""Stages in progress. An attempt works in a folder of its own, which one rename turns into a result."""

import errno
import math
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from .files import folders_in, is_locked, replacing, try_lock, write_json, write_netcdf
from .shelf import META, RECORD, RESULTS, STATE, Shelf, checksum, sealed, weights_file


class Busy(Exception):
    """A live process is at work on the stage."""


class Attempt:
    """Takes over the folder of a dead attempt at the same stage, with its progress, or opens a new one."""

    def __init__(self, shelf: Shelf, address: str, code: str) -> None:
        self.shelf, self.address = shelf, address
        # Progress made by other code must not be taken over, so that is part of the name.
        self.folder = shelf.root / "attempts" / f"{address}.{code}"
        if (lock := try_lock(self.folder)) is None:
            raise Busy
        self._lock = lock
        self.resume_file, self.state_file = self.folder / "resume.pt", self.folder / STATE
        self.state_file.unlink(missing_ok=True)
        self._is_committed = False
        shelf.forget_failure(address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        was_interrupted = kind is not None and issubclass(kind, KeyboardInterrupt)
        if not self._is_committed and not (kind and (was_interrupted or self.resume_file.exists())):
            shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.close()

    def save_weights(self, weights: Mapping[str, Any], step: int | None = None) -> None:
        with replacing(self.folder / weights_file(step)) as unfinished, unfinished.open("wb") as handle:
            np.savez(handle, allow_pickle=False, **weights)

    def commit(self, results: xr.Dataset, meta: Mapping[str, Any], about: Mapping[str, Any]) -> None:
        """Publish the stage, unless another attempt got there first. `about` joins its record."""
        write_netcdf(self.folder / RESULTS, results)
        write_json(self.folder / META, meta)
        kept = [RESULTS, META, *(file.name for file in self.folder.glob("weights*.npz"))]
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
            "files": {name: checksum(self.folder / name) for name in kept},
            "state": checksum(self.state_file) if self.state_file.exists() else None,
            **about,
        }
        (self.folder / RECORD).write_bytes(sealed(record))
        target = Path(self.shelf.location(self.address))
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and self.shelf.at(self.address) is None:  # Remains with no readable record.
            self.shelf.retire(self.address)
        try:
            self.folder.rename(target)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            return
        self._is_committed = True
        for file in target.iterdir():
            if file.name not in (*kept, RECORD, STATE):
                file.unlink(missing_ok=True)


def attempt_folders(shelf: Shelf) -> list[tuple[str, Path]]:
    """Each attempt's address and folder."""
    return [(folder.name.split(".")[0], folder) for folder in folders_in(shelf.root / "attempts")]


class Attempted(NamedTuple):
    folder: Path
    is_running: bool  # Otherwise it was interrupted.


def attempted(shelf: Shelf) -> dict[str, Attempted]:
    """The unfinished attempts, by address."""
    found: dict[str, Attempted] = {}
    for address, folder in attempt_folders(shelf):
        if address not in found or not found[address].is_running:
            found[address] = Attempted(folder, is_locked(folder))
    return found


def discard_progress(shelf: Shelf, keys: set[str]) -> None:
    """Make these stages start from the beginning, by deleting what dead attempts left."""
    for address, folder in attempt_folders(shelf):
        if address.split("-")[0] in keys and not is_locked(folder):
            shutil.rmtree(folder, ignore_errors=True)
