"""The store's file formats, on a local disk."""

import json
import os
import re
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..errors import ModelsysError

Arrays = dict[str, np.ndarray]
UNCOMPRESSED, INDEXED = 2**14, 2**18  # Bytes of the largest such array, and of the largest such file.
INDEX_END = b"\nmodelsys index\n"
_ONE_THREAD = threading.RLock()  # While xarray writes, it holds its own lock for only some of its calls.


class StoreError(ModelsysError):
    """The store cannot be read or written, or lacks what was asked for."""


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


@contextmanager
def _netcdf_lock() -> Iterator[None]:
    """The netCDF library is not safe for threads, and the user's xarray may be at work in another."""
    from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

    with _ONE_THREAD, NETCDF4_PYTHON_LOCK:
        yield


@contextmanager
def open_netcdf(file: Path) -> Iterator[xr.Dataset]:
    """Units are only words here: "steps since start" is no calendar."""
    options: dict[str, Any] = {"decode_times": False, "decode_timedelta": False, "lock": False}
    with _netcdf_lock(), xr.open_dataset(file, engine="netcdf4", **options) as dataset:
        yield dataset


def arrays_in(dataset: xr.Dataset, names: Sequence[str]) -> tuple[Arrays, Arrays]:
    """Those of the variables that it has, and the labels of its dimensions."""
    arrays = {name: dataset[name].values for name in names if name in dataset}
    return arrays, {str(dim): dataset[dim].values for dim in dataset.dims}


def read_numbers(file: Path, names: Sequence[str]) -> tuple[Arrays, Arrays] | None:
    """As `arrays_in` would, in a fraction of the time that xarray takes. None unless all are plain numbers."""
    if found := _read_by_index(file, names):
        return found
    import netCDF4

    with _netcdf_lock(), netCDF4.Dataset(file) as whole:
        whole.set_auto_maskandscale(False)
        own = [name for name in names if name in whole.variables]
        dims = list(dict.fromkeys(dim for name in own for dim in whole.variables[name].dimensions))
        for variable in map(whole.variables.get, [*own, *dims]):
            # Booleans are written as bytes, with an attribute that says so.
            if (
                variable is None
                or np.dtype(variable.dtype).kind not in "fiu"
                or "dtype" in variable.ncattrs()
            ):
                return None
        arrays, labels = (
            {name: np.asarray(whole.variables[name][...]) for name in each} for each in (own, dims)
        )
        return arrays, labels


def _add_index(file: Path, dataset: xr.Dataset) -> None:
    """netCDF takes a millisecond to open a file. So a small one ends with where its numbers lie, which it ignores."""
    if file.stat().st_size > INDEXED:
        return
    content, index = file.read_bytes(), dict.fromkeys(dataset.variables)
    for name, each in dataset.variables.items():
        is_plain = each.dtype.kind in "fiu" and each.dtype.isnative and each.nbytes <= UNCOMPRESSED
        if is_plain and (start := content.find(each.values.tobytes())) >= 0:
            index[name] = [each.dims, each.shape, each.dtype.str, start]
    with file.open("ab") as handle:
        handle.write(b"\n" + json.dumps(index).encode() + INDEX_END)


def _read_by_index(file: Path, names: Sequence[str]) -> tuple[Arrays, Arrays] | None:
    with file.open("rb") as handle:
        content = handle.read(2 * INDEXED)
    if not content.endswith(INDEX_END):
        return None
    index = json.loads(content.removesuffix(INDEX_END).rpartition(b"\n")[2])

    def array(name: str) -> np.ndarray:
        _, shape, dtype, start = index[name]
        return np.ndarray(shape, dtype, content, start).copy()

    own = [name for name in names if name in index]
    dims = list(dict.fromkeys(dim for name in own if index[name] for dim in index[name][0]))
    if not all(map(index.get, [*own, *dims])):
        return None
    return {name: array(name) for name in own}, {dim: array(dim) for dim in dims}


def refuse_url(path: str | os.PathLike[str]) -> None:
    """`Path` would take s3://bucket for a folder named `s3:`."""
    if scheme := re.match(r"([a-z][a-z0-9+]+):/", os.fspath(path), re.IGNORECASE):
        raise StoreError(f"{scheme[1]}:// addresses are not supported. Give a path on a mounted file system.")


def write_results(file: Path, dataset: xr.Dataset) -> None:
    """In a folder that is not yet published."""
    write_netcdf(file, dataset)
    _add_index(file, dataset)


def write_netcdf(file: Path, dataset: xr.Dataset) -> None:
    large = [name for name, array in dataset.data_vars.items() if array.nbytes > UNCOMPRESSED]
    encoding = {name: {"zlib": True, "complevel": 1} for name in large if dataset[name].dtype.kind in "fiub"}
    with _ONE_THREAD, replacing(file) as unfinished:
        try:
            dataset.to_netcdf(unfinished, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # How netCDF reports a full disk.
            raise OSError(f"cannot write {file} ({error}); is the disk full?") from error
