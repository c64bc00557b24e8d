"""Declared results. A stage says what it returns before it runs, so specs are checked against it."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import xarray as xr

from ..errors import suggest

Results = Mapping[str, Any]  # Name -> number, NumPy array or CPU tensor.


def _names(dims: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dims.split()) if isinstance(dims, str) else dims


@attrs.frozen
class Variable:
    """One result: `Variable("firing rate", "unit x y", units="Hz")`.

    A variable named after its only dimension labels that dimension. Others are numbered from 0.
    """

    long_name: str
    dims: tuple[str, ...] = attrs.field(default=(), converter=_names)
    units: str | None = None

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


def labelled(results: Results, variables: Variables) -> xr.Dataset:
    """Attach the declared dimensions, names and units to bare arrays."""
    arrays = {}
    for name, value in results.items():
        if name not in variables:
            raise ValueError(f"the result '{name}' was not declared. {suggest(name, variables)}")
        variable, array = variables[name], np.asarray(value)
        if array.ndim != len(variable.dims):
            raise ValueError(f"'{name}' has shape {array.shape} but was declared with dims {variable.dims}")
        units = {"units": variable.units} if variable.units else {}
        arrays[name] = xr.Variable(variable.dims, array, {"long_name": variable.long_name, **units})
    dataset = xr.Dataset(arrays)
    unlabelled = {dim: size for dim, size in dataset.sizes.items() if dim not in dataset.coords}
    return dataset.assign_coords(
        {dim: (dim, np.arange(size), {"long_name": str(dim)}) for dim, size in unlabelled.items()}
    )
