"""Finished stages, found by content.

A stage's address is its key plus the ids of the results that it read. Recomputing a result gives it a
new id, so everything downstream moves to an empty address: nothing has to be invalidated.
"""

import json
import shutil
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr

from .files import StoreError, open_netcdf, read_json, write_json, write_netcdf

RECORD, META, RESULTS, ADOPTION = "record.json", "meta.json", "results.nc", "adopted.json"
STATE = "state.npz"


def address_of(key: str, read_ids: Sequence[str]) -> str:
    return f"{key}-{sha256(' '.join(read_ids).encode()).hexdigest()[:10]}" if read_ids else key


def variant_key(key: str, code: str) -> str:
    """The key of an analysis that depends on more of the user's code than the files that define it."""
    return f"{key}+{code}"


def bare_key(key: str) -> str:
    return key.partition("+")[0]


def weights_file(step: int | None) -> str:
    return "weights.npz" if step is None else f"weights-{step}.npz"


def sealed(record: Mapping[str, Any]) -> bytes:
    """A record as JSON that begins with the checksum of the rest."""
    rest = json.dumps(record).encode()[1:]
    return _seal(rest) + rest


def _seal(rest: bytes) -> bytes:
    return b'{"check": "%08x", ' % zlib.crc32(rest)


_SEAL_BYTES = len(_seal(b""))


@attrs.frozen
class Result:
    """A finished stage, as its small record describes it. The record alone answers queries for scalars."""

    location: str  # Not a Path: making one costs as much as reading the record.
    id: str
    scalars: dict[str, Any]  # NaN and infinities as text, which strict JSON needs.
    sizes: dict[str, int]
    files: dict[str, list[int]]  # Name -> [bytes, CRC-32]
    cpu_seconds: float
    code: dict[str, str] | None = None  # Fingerprints of the `own` and the `shipped` code that made it.
    setting: dict[str, str] | None = None  # The device, and the versions of modelsys and its libraries.
    plugins: str = ""  # What format 1 has in place of those two: a fingerprint of the listed plug-ins.
    launch: str | None = None  # The id of the `run` that computed it.
    state: list[int] | None = None  # [bytes, CRC-32] of a training's state. It is not missed if it has gone.

    @property
    def release(self) -> str:
        return self.setting["modelsys"] if self.setting else "0.1.0"

    def made_with(self) -> dict[str, str]:
        if self.setting is not None:
            return self.setting
        meta = self.meta()
        return {"device": meta["device"]} | {
            name: meta["versions"][name] for name in ("modelsys", "torch", "numpy", "scipy")
        }

    def adopted_by(self) -> str | None:
        """For a result of format 1: the user's whole code, as it was when a sweep first used the result."""
        try:
            return read_json(self.folder / ADOPTION)
        except FileNotFoundError:
            return None

    def adopt(self, code: str) -> None:
        write_json(self.folder / ADOPTION, code)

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
        with open_netcdf(self._verified(RESULTS)) as whole:
            chosen = whole if variables is None else whole[[name for name in variables if name in whole]]
            return chosen.load()

    def weights(self, step: int | None = None) -> dict[str, np.ndarray] | None:
        if weights_file(step) not in self.files:
            return None
        with np.load(self._verified(weights_file(step))) as arrays:
            return dict(arrays)

    def is_intact(self, name: str) -> bool:
        file = self.folder / name
        return file.exists() and checksum(file) == (self.state if name == STATE else self.files.get(name))

    def _verified(self, name: str) -> Path:
        file = self.folder / name
        if not self.is_intact(name):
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
        """The result at an address. One whose record is damaged counts as absent."""
        location = self.location(address)
        try:
            with open(f"{location}/{RECORD}", "rb", buffering=0) as handle:  # noqa: PTH123
                written = handle.read()
            record = json.loads(written)
            if record.pop("check", None) and not written.startswith(_seal(written[_SEAL_BYTES:])):
                return None
            return Result(location, **record)
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, AttributeError):
            return None

    def retire(self, address: str) -> None:
        """Take a result out of use. It stays on disk until `gc`."""
        retired = self.root / "retired"
        retired.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            Path(self.location(address)).rename(retired / f"{address}.{uuid.uuid4().hex[:8]}")

    def _refresh_file(self, experiment: str) -> Path:
        return self.root / "refreshing" / sha256(experiment.encode()).hexdigest()[:16]

    def refresh_of(self, experiment: str) -> str | None:
        """The refresh that an experiment's last sweep began and did not end."""
        with suppress(FileNotFoundError, StoreError):
            return read_json(self._refresh_file(experiment))
        return None

    def note_refresh(self, experiment: str, refresh: str | None) -> None:
        if refresh is None:
            self._refresh_file(experiment).unlink(missing_ok=True)
        else:
            write_json(self._refresh_file(experiment), refresh)

    def failure_folder(self, address: str) -> Path:
        return self.root / "failures" / address

    def failure(self, address: str) -> dict[str, Any] | None:
        """The `error` and `traceback` of the last attempt at an address, if that failed."""
        try:
            return read_json(self.failure_folder(address) / "error.json")
        except (FileNotFoundError, NotADirectoryError, StoreError):  # A damaged note only loses the reason.
            return None

    def partial(self, address: str) -> xr.Dataset | None:
        """The curves that a failed training had made."""
        try:
            with open_netcdf(self.failure_folder(address) / RESULTS) as curves:
                return curves.load()
        except FileNotFoundError:
            return None

    def note_failure(
        self,
        address: str,
        error: str,
        traceback: str,
        partial: xr.Dataset | None = None,
        diverged: str | None = None,
    ) -> None:
        """`diverged` is the fingerprint of the code, if the cause was a loss that is not finite."""
        note = {"error": error, "traceback": traceback, "diverged": diverged}
        write_json(self.failure_folder(address) / "error.json", note)
        if partial is not None:
            write_netcdf(self.failure_folder(address) / RESULTS, partial)

    def forget_failure(self, address: str) -> None:
        shutil.rmtree(self.failure_folder(address), ignore_errors=True)


class Finder:
    """Follows a graph of keys to addresses and results, reading each record once."""

    def __init__(
        self,
        shelf: Shelf,
        reads: Mapping[str, Sequence[str]],
        legs: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.shelf, self.reads = shelf, reads
        self.legs = legs or {}  # The shorter trainings by way of which a search comes to each.
        self._found: dict[str, Result | None] = {}
        self._addresses: dict[str, str | None] = {}
        self._failures: dict[str, dict[str, Any] | None] = {}
        self._states: dict[str, str] = {}

    def address(self, key: str) -> str | None:
        """None while something that the stage reads is unfinished."""
        if key not in self._addresses:
            read = [self.result(each) for each in self.reads.get(key, ())]
            ids = [result.id for result in read if result]
            self._addresses[key] = address_of(key, ids) if len(ids) == len(read) else None
        return self._addresses[key]

    def addresses(self, key: str) -> list[str]:
        """Where work on a stage may be under way, or have failed. The furthest comes first."""
        return list(filter(None, map(self.address, [key, *reversed(self.legs.get(key, ()))])))

    def result(self, key: str) -> Result | None:
        if key not in self._found:
            address = self.address(key)
            self._found[key] = (
                (self.shelf.at(address) or self._of_format_1(key, address)) if address else None
            )
        return self._found[key]

    def _of_format_1(self, key: str, address: str) -> Result | None:
        """Format 1 had no variants. Its result serves the first variant that asks."""
        bare, _, code = key.partition("+")
        result = self.shelf.at(address.replace(key, bare)) if code else None
        return result if result and result.code is None and result.adopted_by() in (None, code) else None

    def with_ancestors(self, keys: Iterable[str]) -> set[str]:
        reached, pending = set(), list(keys)
        while pending:
            if (key := pending.pop()) not in reached:
                reached.add(key)
                pending += self.reads.get(key, ())
        return reached

    def disregard(self, key: str, state: str = "pending") -> None:
        """Treat a stage as unfinished. Call it before asking about anything that reads the stage."""
        self._found[key], self._states[key] = None, state
        if state == "stopped":
            self._failures[key] = None

    def failure(self, key: str) -> dict[str, Any] | None:
        """Why an unfinished stage failed, or why something that it reads did."""
        if self.result(key) is not None:
            return None
        if key not in self._failures:
            if self.address(key):
                self._failures[key] = next(filter(None, map(self.shelf.failure, self.addresses(key))), None)
            else:
                self._failures[key] = next(filter(None, map(self.failure, self.reads[key])), None)
        return self._failures[key]

    def state(self, key: str) -> str:
        if self.result(key):
            return "done"
        return "failed" if self.failure(key) else self._states.get(key, "pending")
