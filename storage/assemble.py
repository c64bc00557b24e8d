"""Putting many runs' results side by side. Ragged results align by label, and gaps hold NaN."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
import xarray as xr

from .files import StoreError
from .labels import column, common_type, coordinate
from .lazy import chunked
from .selection import Selection


class Piece(NamedTuple):
    """One run's share of a load."""

    state: str
    arrays: dict[str, Any]
    labels: dict[str, np.ndarray]  # Of its own dimensions.
    members: xr.Dataset | None = None  # For a group's results: coordinates that say whose each entry is.
    chosen: xr.DataArray | None = None  # Which entries were asked for, if that leaves gaps.

    def coordinate(self, name: str, dims: list[str]) -> np.ndarray:
        """A dimension's labels or a member coordinate, shaped to broadcast against an array with `dims`."""
        if name in dims:
            return self.labels[name].reshape([-1 if dim == name else 1 for dim in dims])
        assert self.members is not None
        return self.members[name].variable.set_dims(dims).values

    def mask(self, variable: str, dims: list[str]) -> np.ndarray:
        """`chosen`, for each value of an array in flattened order."""
        assert self.chosen is not None
        return np.broadcast_to(self.chosen.variable.set_dims(dims), self.arrays[variable].shape).ravel()


Reread = Callable[[int, str], Piece]  # Gives one variable of a piece that holds only its outline.


def refuse_if_too_large(selection: Selection, cells: int, sizes: dict[str, int]) -> None:
    """Pieces and their merged copy are both in memory for a moment, so half of what is free is the limit."""
    values = sum(math.prod(sizes.get(dim, 1) for dim in selection.dims(name)) for name in selection.variables)
    needed, limit = cells * values * 8, psutil.virtual_memory().available // 2
    if needed > limit:
        raise StoreError(
            f"this load needs up to {needed / 1e9:.1f} GB, and {limit / 1e9:.1f} GB can be spared. Narrow it "
            "with variables=[...] or where={axis: labels}, load it with lazy=True, or use layout='runs' if the "
            "sweep is irregular."
        )


def as_grid(selection: Selection, pieces: Sequence[Piece], reread: Reread | None = None) -> xr.Dataset:
    sizes = {axis.name: len(axis.labels) for axis in selection.axes}
    cells = [tuple([slice(None) if index is None else index for index in at]) for at in selection.keys]
    coords = {
        name: xr.Variable(axis.name, coordinate(labels), {"long_name": name})
        for axis in selection.axes
        for name, labels in axis.columns().items()
    }
    return _merge(selection, pieces, sizes, cells, reread).assign_coords(coords).squeeze(selection.single)


def as_runs(selection: Selection, pieces: Sequence[Piece], reread: Reread | None = None) -> xr.Dataset:
    coords = {
        name: xr.Variable("run", column(labels), {"long_name": name})
        for name, labels in selection.run_labels().items()
    }
    cells = [(run,) for run in range(len(pieces))]
    return _merge(selection, pieces, {"run": len(pieces)}, cells, reread).assign_coords(coords)


def _merge(
    selection: Selection,
    pieces: Sequence[Piece],
    outer: dict[str, int],
    cells: Sequence[tuple],
    reread: Reread | None,
) -> xr.Dataset:
    shape = tuple(outer.values())
    dims = dict.fromkeys(dim for name in selection.variables for dim in selection.dims(name))
    labels = {dim: _union([piece.labels[dim] for piece in pieces if dim in piece.labels]) for dim in dims}
    sizes = {dim: len(union) for dim, union in labels.items()}
    refuse_if_too_large(selection, 1 if reread else math.prod(shape), sizes)
    owners = np.full(shape, len(pieces))  # Each cell's piece, or one past the last.
    for number, cell in enumerate(cells):
        owners[cell] = number
    state = np.array([*(piece.state for piece in pieces), "not in sweep"])[owners, ...]

    def merged(own: list[str], arrays: list[np.ndarray | None], lazy: str | None = None) -> xr.Variable:
        inner, present = tuple(sizes[dim] for dim in own), [each for each in arrays if each is not None]
        is_filled = np.array([*(each is not None and each.shape == inner for each in arrays), False])
        dtype = common_type(present, has_gaps=not is_filled[owners].all())
        is_text = any(values.dtype.kind in "UO" for values in present)
        gap = "" if is_text else 0 if dtype.kind in "iub" else np.nan

        def place(array: Any, cell: tuple, piece: Piece, values: np.ndarray) -> None:
            if all(piece.labels[dim] is labels[dim] for dim in own):
                array[(*cell, ...)] = values
            else:
                places = np.ix_(*(_places(piece.labels[dim], labels[dim]) for dim in own))
                array[(*cell, ...)][(..., *places)] = values

        def values_of(number: int) -> np.ndarray:
            assert reread and lazy
            array = np.full(inner, gap, dtype)
            if number < len(pieces) and arrays[number] is not None:
                values = _with_gaps(piece := reread(number, lazy), lazy, own)
                if dtype.kind == "f" and common_type([values], has_gaps=True).hasobject:
                    raise StoreError(
                        f"'{lazy}' has integers too large to stand beside gaps; load it without lazy"
                    )
                place(array, (), piece, values)
            return array

        if lazy and owners.size and all(inner):
            return xr.Variable((*outer, *own), chunked(owners, inner, dtype, values_of))
        array = np.full((*shape, *inner), gap, dtype)
        for cell, piece, values in zip(cells, pieces, arrays, strict=True):
            if values is not None:
                place(array, cell, piece, values)
        return xr.Variable((*outer, *own), array)

    variables = {}
    for name in selection.variables:
        own = selection.dims(name)
        arrays = [_with_gaps(piece, name, own) if name in piece.arrays else None for piece in pieces]
        if any(each is not None for each in arrays) or not (state == "done").any():  # It may be optional.
            variable = merged(own, arrays, name if reread and own else None)
            variables[name] = variable.chunk() if reread and not own else variable
            variables[name].attrs = selection.description(name)
    coords = {dim: xr.Variable(dim, union, selection.description(dim)) for dim, union in labels.items()}
    for name, own in selection.member_coordinates.items():
        arrays = [
            piece.members[name].variable.set_dims(own).values if piece.members is not None else None
            for piece in pieces
        ]
        coords[name] = _of_any_group(merged(own, arrays), list(outer), name)
    coords["state"] = xr.Variable(tuple(outer), state, {"long_name": "state of the stage"})
    dataset = xr.Dataset(variables, coords)
    single = [dim for dim, wanted in selection.inner.items() if not np.ndim(wanted) and len(labels[dim]) == 1]
    return dataset.squeeze(single)


def _with_gaps(piece: Piece, name: str, dims: list[str]) -> np.ndarray:
    values = np.asarray(piece.arrays[name])
    if piece.chosen is None:
        return values
    gap = "" if values.dtype.kind in "UO" else np.nan
    return np.where(
        piece.mask(name, dims).reshape(values.shape), values.astype(common_type([values], True)), gap
    )


def _of_any_group(coordinate: xr.Variable, outer: list[str], name: str) -> xr.Variable:
    """A member coordinate without the outer dimensions, if every group that has an entry agrees on it."""
    own = coordinate.dims[len(outer) :]
    by_group = coordinate.values.reshape(
        math.prod(coordinate.shape[: len(outer)]), *coordinate.shape[len(outer) :]
    )
    is_known = ~pd.isna(by_group) & (by_group != "")
    if len(by_group):
        shared = np.take_along_axis(by_group, is_known.argmax(0)[None], 0)[0]
        if ((by_group == shared) | ~is_known).all():
            coordinate = xr.Variable(own, shared)
    return xr.Variable(coordinate.dims, coordinate.values, {"long_name": name})


def _union(labellings: list[np.ndarray]) -> np.ndarray:
    """Labels that all runs share keep their order, as does text; differing numbers are sorted.

    A label stands as often as it does in the run that repeats it most.
    """
    if not labellings:
        return np.array([], int)
    if all(each is labellings[0] or np.array_equal(each, labellings[0]) for each in labellings):
        return labellings[0]
    joined = np.concatenate(labellings)
    is_first = ~pd.DataFrame(
        {"label": joined, "nth": np.concatenate(list(map(repeats, labellings)))}
    ).duplicated()
    return joined[is_first] if joined.dtype.kind in "UO" else np.sort(joined[is_first])


def repeats(labels: np.ndarray) -> np.ndarray:
    """How often each label has come before."""
    if len(np.unique(labels)) == len(labels):
        return np.zeros(len(labels), int)
    return pd.Series(labels).groupby(labels, dropna=False).cumcount().to_numpy()


def _places(own: np.ndarray, union: np.ndarray) -> np.ndarray:
    if np.array_equal(own, union):
        return np.arange(len(own))
    order = np.argsort(union, kind="stable")
    return order[np.searchsorted(union, own, sorter=order) + repeats(own)]
