"""A finished stage: its record, and the files that the record vouches for."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr

from . import format1
from .backends.base import META, RECORD, RESULTS, STATE, WEIGHTS, Backend
from .files import Arrays, StoreError, arrays_in, open_netcdf, read_numbers


def location_of(address: str) -> str:
    return f"stages/{address[:2]}/{address}"


def weights_file(step: int | None) -> str:
    return WEIGHTS if step is None else f"weights-{step}.npz"


def sealed(record: Mapping[str, Any]) -> bytes:
    """A record as JSON that begins with the checksum of the rest."""
    rest = json.dumps(record).encode()[1:]
    return _seal(rest) + rest


def _seal(rest: bytes) -> bytes:
    return b'{"check": "%08x", ' % zlib.crc32(rest)


_SEAL_BYTES = len(_seal(b""))


@attrs.define  # Freezing would double the cost of making one.
class Result:
    """A finished stage, as its small record describes it. The record alone answers queries for scalars."""

    backend: Backend
    address: str
    id: str
    scalars: dict[str, Any]  # NaN and infinities as text, which strict JSON needs.
    sizes: dict[str, int]
    files: dict[str, list[int]]  # Name -> [bytes, CRC-32]
    cpu_seconds: float
    code: dict[str, str]  # Fingerprints of the code that made it: those that its release took.
    setting: dict[str, str]  # The device, any choice of path, and the versions of modelsys and its libraries.
    observed_digest: str = ""  # Of `observed()`, so that results which read the same are compared once.
    launch: str | None = None  # The id of the `run` that computed it.
    same_as: str | None = None  # The id of an equal result that this one was copied from.
    state: list[int] | None = None  # [bytes, CRC-32] of a training's state. It is not missed if it has gone.
    files_in: str | None = None  # The folder of its files, if they do not lie beside the record.

    @classmethod
    def at(cls, backend: Backend, address: str) -> "Result | None":
        """One whose record is damaged counts as absent."""
        try:
            record = json.loads(written := backend.read(f"{location_of(address)}/{RECORD}"))
            if record.pop("check", None) and not written.startswith(_seal(written[_SEAL_BYTES:])):
                return None
            return cls(backend, address, **format1.upgraded_record(record, backend, location_of(address)))
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            return None

    def record(self) -> dict[str, Any]:
        return attrs.asdict(
            self, recurse=False, filter=lambda field, _: field.name not in ("backend", "address")
        )

    @property
    def folder(self) -> str:
        return self.files_in or location_of(self.address)

    @property
    def release(self) -> str:
        return self.setting["modelsys"]

    def scalar(self, name: str) -> Any:
        value = self.scalars[name]
        return float(value) if isinstance(value, str) else value

    def is_whole(self) -> bool:
        return all(
            self.backend.size(f"{self.folder}/{name}") == size for name, (size, _) in self.files.items()
        )

    def meta(self) -> dict[str, Any]:
        with self.verified(META) as file:
            return format1.upgraded_meta(json.loads(file.read_bytes()))

    def observed(self) -> dict[str, Any]:
        """What the user's code read while it was computed."""
        return self.meta()["observed"] if self.observed_digest else {}

    def dataset(self, variables: Sequence[str] | None = None) -> xr.Dataset:
        with self.verified(RESULTS) as file, open_netcdf(file) as whole:
            chosen = whole if variables is None else whole[[name for name in variables if name in whole]]
            return chosen.load()

    def arrays(self, names: Sequence[str]) -> tuple[Arrays, Arrays]:
        """Those of the variables that it has, and the labels of their dimensions."""
        with self.verified(RESULTS) as file:
            return read_numbers(file, names) or arrays_in(self.dataset(names), names)

    def weights(self, step: int | None = None) -> dict[str, np.ndarray] | None:
        if weights_file(step) not in self.files:
            return None
        with self.verified(weights_file(step)) as file, np.load(file) as arrays:
            return dict(arrays)

    def is_intact(self, name: str) -> bool:
        try:
            with self.verified(name):
                return True
        except StoreError:
            return False

    @contextmanager
    def verified(self, name: str) -> Iterator[Path]:
        """One of its files, on this machine."""
        with self.backend.local(f"{self.folder}/{name}") as file:
            if not file.is_file() or checksum(file) != (
                self.state if name == STATE else self.files.get(name)
            ):
                raise StoreError(self._why_unreadable(name))
            yield file

    def _why_unreadable(self, name: str) -> str:
        if (now := Result.at(self.backend, self.address)) is None or now.id != self.id:
            return "a result has been computed again or deleted since it was looked up. Load it again."
        file = f"{self.backend.url}/{self.folder}/{name}"
        return f"{file} is damaged or missing. Delete its folder and run the spec again."


def checksum(file: Path) -> list[int]:
    size = crc = 0
    with file.open("rb") as handle:
        while block := handle.read(1 << 18):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return [size, crc]
