"""Finished stages, found by content.

A stage's address is its key plus the ids of the results that it read. Recomputing a result gives it a
new id, so everything downstream moves to an empty address: nothing has to be invalidated.
"""

import json
import shutil
import uuid
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr

from .files import StoreError, read_json, write_json, write_netcdf

RECORD, META, RESULTS = "record.json", "meta.json", "results.nc"


def address_of(key: str, read_ids: Sequence[str]) -> str:
    return f"{key}-{sha256(' '.join(read_ids).encode()).hexdigest()[:10]}" if read_ids else key


def weights_file(step: int | None) -> str:
    return "weights.npz" if step is None else f"weights-{step}.npz"


@attrs.frozen
class Result:
    """A finished stage, as its small record describes it. The record alone answers queries for scalars."""

    location: str  # Not a Path: making one costs as much as reading the record.
    id: str
    scalars: dict[str, Any]  # NaN and infinities as text, which strict JSON needs.
    sizes: dict[str, int]
    files: dict[str, list[int]]  # Name -> [bytes, CRC-32]
    plugins: str  # Fingerprint of the user's code that made it, or "".
    cpu_seconds: float

    @property
    def folder(self) -> Path:
        return Path(self.location)

    def scalar(self, name: str) -> Any:
        value = self.scalars[name]
        return float(value) if isinstance(value, str) else value

    def is_whole(self) -> bool:
        try:
            return all((self.folder / name).stat().st_size == size for name, (size, _) in self.files.items())
        except FileNotFoundError:
            return False

    def meta(self) -> dict[str, Any]:
        return read_json(self._verified(META))

    def dataset(self, variables: Sequence[str] | None = None) -> xr.Dataset:
        with xr.open_dataset(self._verified(RESULTS), engine="netcdf4", decode_timedelta=False) as whole:
            chosen = whole if variables is None else whole[[name for name in variables if name in whole]]
            return chosen.load()

    def weights(self, step: int | None = None) -> dict[str, np.ndarray] | None:
        if weights_file(step) not in self.files:
            return None
        with np.load(self._verified(weights_file(step))) as arrays:
            return dict(arrays)

    def _verified(self, name: str) -> Path:
        file = self.folder / name
        if not file.exists() or checksum(file) != self.files[name]:
            raise StoreError(f"{file} is damaged or missing. Delete its folder and run the spec again.")
        return file


def checksum(file: Path) -> list[int]:
    size = crc = 0
    with file.open("rb") as handle:
        while block := handle.read(1 << 24):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return [size, crc]


@attrs.frozen
class Shelf:
    root: Path

    def location(self, address: str) -> str:
        return f"{self.root}/stages/{address[:2]}/{address}"

    def at(self, address: str) -> Result | None:
        """The result at an address. One whose record is unreadable counts as absent."""
        location = self.location(address)
        try:
            with open(f"{location}/{RECORD}", "rb", buffering=0) as handle:  # noqa: PTH123
                return Result(location, **json.loads(handle.read()))
        except (FileNotFoundError, ValueError):
            return None

    def retire(self, address: str) -> None:
        """Take a result out of use. It stays on disk until `gc`."""
        retired = self.root / "retired"
        retired.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            Path(self.location(address)).rename(retired / f"{address}.{uuid.uuid4().hex[:8]}")

    def failure_folder(self, address: str) -> Path:
        return self.root / "failures" / address

    def failure(self, address: str) -> dict[str, Any] | None:
        """The `error` and `traceback` of the last attempt at an address, if that failed."""
        try:
            return read_json(self.failure_folder(address) / "error.json")
        except FileNotFoundError:
            return None

    def partial(self, address: str) -> xr.Dataset | None:
        """The curves that a failed training had made."""
        try:
            return xr.load_dataset(self.failure_folder(address) / RESULTS, engine="netcdf4")
        except FileNotFoundError:
            return None

    def note_failure(
        self, address: str, error: str, traceback: str, partial: xr.Dataset | None = None
    ) -> None:
        write_json(self.failure_folder(address) / "error.json", {"error": error, "traceback": traceback})
        if partial is not None:
            write_netcdf(self.failure_folder(address) / RESULTS, partial)

    def forget_failure(self, address: str) -> None:
        shutil.rmtree(self.failure_folder(address), ignore_errors=True)


class Finder:
    """Follows a graph of keys to addresses and results, reading each record once."""

    def __init__(self, shelf: Shelf, reads: Mapping[str, Sequence[str]]) -> None:
        self.shelf, self.reads = shelf, reads
        self._found: dict[str, Result | None] = {}

    def address(self, key: str) -> str | None:
        """None while something that the stage reads is unfinished."""
        ids = []
        for read in self.reads.get(key, ()):
            if (result := self.result(read)) is None:
                return None
            ids.append(result.id)
        return address_of(key, ids)

    def result(self, key: str) -> Result | None:
        if key not in self._found:
            address = self.address(key)
            self._found[key] = self.shelf.at(address) if address else None
        return self._found[key]

    def disregard(self, key: str) -> None:
        """Treat a stage as unfinished. Call it before asking about anything that reads the stage."""
        self._found[key] = None

    def failure(self, key: str) -> dict[str, Any] | None:
        """Why an unfinished stage failed, or why something that it reads did."""
        if self.result(key) is not None:
            return None
        if address := self.address(key):
            return self.shelf.failure(address)
        return next(filter(None, map(self.failure, self.reads[key])), None)

    def state(self, key: str) -> str:
        return "done" if self.result(key) else "failed" if self.failure(key) else "pending"
