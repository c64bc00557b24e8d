"""Declared results. A stage says what it returns before it runs, so specs are checked against it."""

import re
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import xarray as xr

from ..errors import suggest
from .component import Invalid

Results = Mapping[str, Any]  # Name -> number, NumPy array or CPU tensor.


def _names(dims: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dims.split()) if isinstance(dims, str) else dims


@attrs.frozen
class Variable:
    """One result: `Variable("firing rate", "unit x y", units="Hz")`.

    A variable named after its only dimension labels that dimension. Others are numbered from 0.
    `is_fixed` says that no seed can affect it, as with a size, so that a claim on it needs no seeds.
    `is_arbitrary` says that the labels of its last dimension mean something else in each run, as the numbers
    of clusters do, so that figures and tables do not average them across runs.
    """

    long_name: str
    dims: tuple[str, ...] = attrs.field(default=(), converter=_names)
    units: str | None = None
    is_fixed: bool = False
    is_arbitrary: bool = False

    def along(self, *dims: str) -> "Variable":
        """The same quantity with further leading dimensions."""
        return attrs.evolve(self, dims=(*dims, *self.dims))


Variables = Mapping[str, Variable]


def stacked(variables: Variables, *dims: str) -> dict[str, Variable]:
    """`variables` as they are when measured repeatedly along `dims`; labels stay as they are."""
    return {
        name: variable if variable.dims == (name,) else variable.along(*dims)
        for name, variable in variables.items()
    }


def stack(rows: list[Results], variables: Variables) -> dict[str, Any]:
    """Repeated measurements of `variables` as arrays with one leading dimension, to match `stacked`."""
    names = dict.fromkeys(name for row in rows for name in row)
    merged = {}
    for name in names:
        first = next(row[name] for row in rows if name in row)
        if name in variables and variables[name].dims == (name,):
            merged[name] = first
        else:
            merged[name] = np.stack([row.get(name, np.full(np.shape(first), np.nan)) for row in rows])
    return merged


def require_storable_names(variables: Variables) -> None:
    """netCDF cannot hold every name."""
    for name in dict.fromkeys(word for key, variable in variables.items() for word in (key, *variable.dims)):
        if not re.fullmatch(r"\w[^/]*(?<!\s)", name) or not name.isprintable() or len(name.encode()) > 255:
            raise Invalid(
                f"a result cannot be named {name!r}: begin with a letter or a digit, and leave out '/'"
            )


def _storable(name: str, value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # A tensor. NumPy has no bfloat16, and float32 holds every such value.
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    if np.ma.is_masked(value):
        value = value.astype(float).filled(np.nan)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"the result '{name}' is not one array ({error})") from error
    if array.dtype.kind == "O":
        array = np.array(array.tolist()) if all(isinstance(each, str) for each in array.flat) else array
    if array.dtype.kind == "f":
        return array.astype(np.float32 if array.itemsize <= 4 else np.float64, copy=False)
    if array.dtype.kind not in "iubUS":
        raise ValueError(
            f"the result '{name}' holds {array.dtype} values, which cannot be stored. Give real numbers of up "
            "to 64 bits, booleans or text, with NaN for what is missing."
        )
    return array


def labelled(results: Results, variables: Variables) -> xr.Dataset:
    """Attach the declared dimensions, names and units to bare arrays."""
    arrays = {}
    for name, value in results.items():
        if name not in variables:
            raise ValueError(f"the result '{name}' was not declared. {suggest(name, variables)}")
        variable, array = variables[name], _storable(name, value)
        if array.ndim != len(variable.dims):
            raise ValueError(f"'{name}' has shape {array.shape} but was declared with dims {variable.dims}")
        units = {"units": variable.units} if variable.units else {}
        arrays[name] = xr.Variable(variable.dims, array, {"long_name": variable.long_name, **units})
    dataset = xr.Dataset(arrays)
    unlabelled = {dim: size for dim, size in dataset.sizes.items() if dim not in dataset.coords}
    return dataset.assign_coords(
        {dim: (dim, np.arange(size), {"long_name": str(dim)}) for dim, size in unlabelled.items()}
    )
