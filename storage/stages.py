"""Finished stages, found by content.

A stage's address is its key plus the ids of the results that it read. Recomputing a result gives it a
new id, so everything downstream moves to an empty address: nothing has to be invalidated.
"""

import uuid
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any

import attrs
import xarray as xr

from .backends.base import Backend
from .files import StoreError, open_netcdf, write_netcdf
from .result import RESULTS, Result, location_of


def address_of(key: str, read_ids: Sequence[str]) -> str:
    return f"{key}-{sha256(' '.join(read_ids).encode()).hexdigest()[:10]}" if read_ids else key


def variant_key(key: str, code: str) -> str:
    """The key of an analysis that depends on more of the user's code than the files that define it."""
    return f"{key}+{code}"


def bare_key(key: str) -> str:
    return key.partition("+")[0]


@attrs.frozen
class StageStore:
    """What became of the work at each address: a result, or a failure."""

    backend: Backend

    def at(self, address: str) -> Result | None:
        return Result.at(self.backend, address)

    def retire(self, address: str) -> None:
        """Take a result out of use. It stays in the store until `gc`."""
        self.backend.move(location_of(address), f"retired/{address}.{uuid.uuid4().hex[:8]}")

    def failed(self) -> list[str]:
        return self.backend.folders("failures")

    def failure(self, address: str) -> dict[str, Any] | None:
        """The `error` and `traceback` of the last attempt at an address, if that failed."""
        try:
            return self.backend.read_json(f"failures/{address}/error.json")
        except (FileNotFoundError, StoreError):  # A damaged note only loses the reason.
            return None

    def partial(self, address: str) -> xr.Dataset | None:
        """The curves that a failed training had made."""
        try:
            with self.backend.local(f"failures/{address}/{RESULTS}") as file, open_netcdf(file) as curves:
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
        observed: Mapping[str, Any] | None = None,
    ) -> None:
        """If the cause was a loss that is not finite, give the fingerprint of the code and what it had read."""
        note = {"error": error, "traceback": traceback, "diverged": diverged, "observed": observed or {}}
        self.backend.write_json(f"failures/{address}/error.json", note)
        if partial is not None:
            with self.backend.filling(f"failures/{address}") as folder:
                write_netcdf(folder / RESULTS, partial)

    def forget_failure(self, address: str) -> None:
        self.backend.delete(f"failures/{address}")
