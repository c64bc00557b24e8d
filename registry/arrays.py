"""The one reader of users' arrays, whatever wrote them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import xarray as xr
from scipy import io

from ..errors import suggest
from .component import Invalid
from .tables import SUFFIXES, read_table

UNLABELLED = (".npy", ".npz", ".mat", *SUFFIXES)  # Any other file is taken for netCDF.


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
            return xr.DataArray(floats(_named(_matlab_variables(file), name, file)))
        return _from_netcdf(file, name).astype(float)


def read_as_saved(file: Path, name: str, field: str) -> xr.DataArray:
    """One array of a .npz, .mat or netCDF file. Integers, text and axes of length 1 stay as they are."""
    suffix = file.suffix.lower()
    with _reading(file, field, ".npz, .mat or netCDF file of numbers or text"):
        if suffix == ".npz":
            with np.load(file) as arrays:
                values = _named(arrays, name, file)
        elif suffix == ".mat":
            values = _named(_matlab_variables(file, squeeze=False), name, file)
            if values.dtype.kind == "O":  # A cell array, of words.
                values = np.array([cell.item() for cell in values.flat]).reshape(values.shape)
            # MATLAB has no vectors, and fills the rows of a character matrix out with spaces.
            values = values[0] if values.ndim == 2 and len(values) == 1 else values
            values = np.char.rstrip(values) if values.dtype.kind == "U" else values
        else:
            array = _from_netcdf(file, name)
            return array.astype(str) if array.dtype.kind in "OS" else array
        return xr.DataArray(values.astype(str) if values.dtype.kind == "S" else values, name=name)


def _from_netcdf(file: Path, name: str) -> xr.DataArray:
    with xr.open_dataset(file, engine="netcdf4", decode_times=False) as dataset:
        return _named(dataset, name, file).load()


@contextmanager
def _reading(file: Path, field: str, expected: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(str(error), error.field if error.field == "header" else field) from None
    except (OSError, ValueError, TypeError, EOFError, BadZipFile, io.matlab.MatReadError) as error:
        raise Invalid(f"{file} is not a {expected}: {error}", field) from error


def _named(arrays: Any, name: str, file: Path) -> Any:
    if name not in arrays:
        raise Invalid(f"{file} has no array '{name}'. {suggest(name, list(arrays))}")
    return arrays[name]


def _matlab_variables(file: Path, squeeze: bool = True) -> dict[str, Any]:
    if io.matlab.matfile_version(str(file))[0] == 2:
        raise Invalid(f"{file} is in MATLAB's format 7.3; write it with save(..., '-v7')")
    return {name: each for name, each in io.loadmat(str(file), squeeze_me=squeeze).items() if name[0] != "_"}


def _from_table(file: Path, header: bool | None) -> xr.DataArray:
    table = read_table(file, header, keep_gaps=True)
    names = table.data_columns()
    values = np.column_stack([table.numbers(name, may_be_blank=True) for name in names])
    return xr.DataArray(values, {"column": names}, ("row", "column"))
