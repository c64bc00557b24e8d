"""The one reader of users' arrays, whatever wrote them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import netCDF4
import numpy as np
import xarray as xr
from scipy import io

from ..errors import suggest
from .component import Invalid
from .matlab import read_matlab
from .tables import SUFFIXES, read_table

UNLABELLED = (".npy", ".npz", ".mat", *SUFFIXES)  # Any other file is taken for netCDF.
CLOCKS = ("time", "times", "t", "timestamp", "timestamps", "frame", "frames")
_FAULTS = (OSError, ValueError, TypeError, EOFError, BadZipFile, io.matlab.MatReadError)


def floats(values: Any) -> np.ndarray:
    """An array of floats, with NaN wherever `values` is masked."""
    return np.ma.filled(np.ma.asarray(values, float), np.nan)


def read_array(file: Path, name: str, field: str, header: bool | None = None) -> xr.DataArray:
    """The array in a file, or the one called `name` if the format holds several, with NaN for gaps.

    netCDF keeps its dimensions, coordinates and units. A table has the dimensions `row` and `column`.
    """
    suffix = file.suffix.lower()
    with _reading(file, field, ".npy, .npz, .mat, netCDF or table file of numbers"):
        if suffix in SUFFIXES:
            return _from_table(file, header)
        if suffix == ".npy":
            return xr.DataArray(floats(np.load(file)))
        if suffix == ".npz":
            with np.load(file) as arrays:
                return xr.DataArray(floats(_named(arrays, name, file)))
        if suffix == ".mat":
            return xr.DataArray(floats(read_matlab(file, name).squeeze()))
        return _from_netcdf(file, name).astype(float)


def read_as_saved(file: Path, name: str, field: str, by_columns: bool = False) -> xr.DataArray:
    """One array of a .npz, .mat or netCDF file. Integers, text and axes of length 1 stay as they are.

    `by_columns` says that the elements of a MATLAB struct or cell array have their steps in columns.
    """
    suffix = file.suffix.lower()
    with _reading(file, field, ".npz, .mat or netCDF file of numbers or text"):
        if suffix == ".npz":
            with np.load(file) as arrays:
                values = _named(arrays, name, file)
        elif suffix == ".mat":
            values = read_matlab(file, name, by_columns)
        else:
            array = _from_netcdf(file, name)
            return array.astype(str) if array.dtype.kind in "OS" else array
        return xr.DataArray(values.astype(str) if values.dtype.kind == "S" else values, name=name)


def read_if_present(file: Path, names: Sequence[str]) -> np.ndarray | None:
    """The first of these that the file has as a list of numbers or words."""
    for name in names:
        with suppress(Invalid):
            if (values := read_as_saved(file, name, "file").values.squeeze()).ndim == 1:
                return values
    return None


def length_of(file: Path, names: Sequence[str]) -> int | None:
    return None if (values := read_if_present(file, names)) is None else len(values)


def saved_size(file: Path, name: str) -> tuple[tuple[int, ...], int] | None:
    """An array's shape and the bytes of each entry, from the file's header alone. None if that does not say."""
    with suppress(KeyError, NotImplementedError, *_FAULTS):
        if file.suffix.lower() == ".npz":
            with ZipFile(file) as archive, archive.open(f"{name}.npy") as entry:
                form = np.lib.format
                read = (
                    form.read_array_header_1_0
                    if form.read_magic(entry)[0] == 1
                    else form.read_array_header_2_0
                )
                shape, _, dtype = read(entry)
            return shape, dtype.itemsize
        if file.suffix.lower() == ".mat":
            shape, kind = {key: rest for key, *rest in io.whosmat(str(file))}[name]
            return shape, np.dtype(kind).itemsize
        with xr.open_dataset(file, engine="netcdf4", decode_times=False) as dataset:
            array = dataset[name].transpose("trial", "time", ..., missing_dims="ignore")
            return array.shape, array.dtype.itemsize
    return None


def _from_netcdf(file: Path, name: str) -> xr.DataArray:
    """netCDF's library writes gaps as a default number that xarray does not know. `attrs` then has "unwritten"."""
    with xr.open_dataset(file, engine="netcdf4", decode_cf=False) as dataset:
        _named(dataset, name, file)
        saved = dataset.variables[name].load()
        fill = netCDF4.default_fillvals.get(saved.dtype.str[1:]) if saved.dtype.itemsize > 1 else None
        if saved.dtype.kind in "iuf" and "_FillValue" not in saved.attrs and (saved.values == fill).any():
            saved.attrs |= {"_FillValue": saved.dtype.type(fill), "unwritten": 1}
        return xr.decode_cf(dataset, decode_times=False)[name].load()


@contextmanager
def _reading(file: Path, field: str, expected: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(str(error), error.field if error.field == "header" else field) from None
    except _FAULTS as error:
        raise Invalid(f"{file} is not a {expected}: {error}", field) from error


def _named(arrays: Any, name: str, file: Path) -> Any:
    if name not in arrays:
        raise Invalid(f"{file} has no array '{name}'. {suggest(name, list(arrays))}")
    return arrays[name]


def _from_table(file: Path, header: bool | None) -> xr.DataArray:
    table = read_table(file, header, keep_gaps=True)
    names = table.data_columns()
    values = np.column_stack([table.numbers(name, may_be_blank=True) for name in names])
    return xr.DataArray(values, {"column": names}, ("row", "column"))
