"""The store's file formats, and the two primitives that keep it safe: atomic writes and locks."""

import fcntl
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xarray as xr

from ..errors import ModelsysError


class StoreError(ModelsysError):
    """The store cannot be read or written, or lacks what was asked for."""


@contextmanager
def writing(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot write to the store at {root}: {error.strerror or error}") from error


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write to, which then takes `file`'s place in one step."""
    unfinished = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield unfinished
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)


def write_json(file: Path, data: Any) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as unfinished:
        unfinished.write_text(json.dumps(data), "utf-8")


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise StoreError(f"{file} is damaged ({error}). Delete it and run its spec again.") from error


def open_netcdf(file: Path) -> xr.Dataset:
    """Units are only words here: "steps since start" is no calendar."""
    return xr.open_dataset(file, engine="netcdf4", decode_times=False, decode_timedelta=False)


def refuse_url(path: str | os.PathLike[str]) -> None:
    """`Path` would take s3://bucket for a folder named `s3:`."""
    if scheme := re.match(r"([a-z][a-z0-9+]+):/", os.fspath(path), re.IGNORECASE):
        raise StoreError(f"{scheme[1]}:// addresses are not supported. Give a path on a mounted file system.")


def write_netcdf(file: Path, dataset: xr.Dataset) -> None:
    large = [name for name, array in dataset.data_vars.items() if array.nbytes > 4096]
    encoding = {name: {"zlib": True, "complevel": 1} for name in large if dataset[name].dtype.kind in "fiub"}
    with replacing(file) as unfinished:
        try:
            dataset.to_netcdf(unfinished, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # How netCDF reports a full disk.
            raise OSError(f"cannot write {file} ({error}); is the disk full?") from error


def folders_in(parent: Path, pattern: str = "*") -> list[Path]:
    """Less the stray files that file managers leave."""
    return sorted(entry for entry in parent.glob(pattern) if entry.is_dir())


def try_lock(folder: Path) -> IO[bytes] | None:
    """Claim a folder until the handle is closed or the process dies. None if someone else has it."""
    lock = folder / "lock"
    while True:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            handle = lock.open("ab")
        except FileNotFoundError:  # Its last holder has just moved the folder away.
            continue
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(handle.fileno()), lock.stat()):
                return handle
        except BlockingIOError:
            handle.close()
            return None
        except FileNotFoundError:
            pass
        handle.close()


def is_locked(folder: Path) -> bool:
    """Whether a live process holds the folder. Writes nothing."""
    try:
        with (folder / "lock").open("rb") as handle:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False
