"""Putting many runs' results side by side. Ragged results align by label, and gaps hold NaN."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import psutil
import xarray as xr

from .files import StoreError
from .labels import column, coordinate
from .selection import Selection


class Piece(NamedTuple):
    """One run's share of a load."""

    state: str
    arrays: dict[str, Any]
    labels: dict[str, np.ndarray]  # Of its own dimensions.


def refuse_if_too_large(selection: Selection, cells: int, sizes: dict[str, int]) -> None:
    """Pieces and their merged copy are both in memory for a moment, so half of what is free is the limit."""
    values = sum(math.prod(sizes.get(dim, 1) for dim in selection.dims(name)) for name in selection.variables)
    needed, limit = cells * values * 8, psutil.virtual_memory().available // 2
    if needed > limit:
        raise StoreError(
            f"this load needs up to {needed / 1e9:.1f} GB, and {limit / 1e9:.1f} GB can be spared. Narrow it "
            "with variables=[...] or where={axis: labels}, or use layout='runs' if the sweep is irregular."
        )


def as_grid(selection: Selection, pieces: Sequence[Piece]) -> xr.Dataset:
    sizes = {axis.name: len(axis.labels) for axis in selection.axes}
    cells = [tuple([slice(None) if index is None else index for index in at]) for at in selection.keys]
    coords = {
        name: xr.Variable(axis.name, coordinate(labels), {"long_name": name})
        for axis in selection.axes
        for name, labels in axis.columns().items()
    }
    return _merge(selection, pieces, sizes, cells).assign_coords(coords).squeeze(selection.single)


def as_runs(selection: Selection, pieces: Sequence[Piece]) -> xr.Dataset:
    coords = {
        name: xr.Variable("run", column(labels), {"long_name": name})
        for name, labels in selection.run_labels().items()
    }
    cells = [(run,) for run in range(len(pieces))]
    return _merge(selection, pieces, {"run": len(pieces)}, cells).assign_coords(coords)


def _merge(
    selection: Selection, pieces: Sequence[Piece], outer: dict[str, int], cells: Sequence[tuple]
) -> xr.Dataset:
    shape = tuple(outer.values())
    dims = dict.fromkeys(dim for name in selection.variables for dim in selection.dims(name))
    labels = {dim: _union([piece.labels[dim] for piece in pieces if dim in piece.labels]) for dim in dims}
    refuse_if_too_large(selection, math.prod(shape), {dim: len(union) for dim, union in labels.items()})
    state = np.full(shape, "not in sweep")
    for cell, piece in zip(cells, pieces, strict=True):
        state[cell] = piece.state

    merged = {}
    for name in selection.variables:
        own = selection.dims(name)
        present = [(cell, piece) for cell, piece in zip(cells, pieces, strict=True) if name in piece.arrays]
        if not present and (state == "done").any():  # An optional result that no run made.
            continue
        dtype = np.result_type(
            *{np.asarray(piece.arrays[name]).dtype for _, piece in present} or {np.dtype(float)}
        )
        array = _blank((*shape, *(len(labels[dim]) for dim in own)), dtype)
        for cell, piece in present:
            places: Any = np.ix_(*(_places(piece.labels[dim], labels[dim]) for dim in own)) if own else ()
            block: Any = array[(*cell, ...)]
            block[(..., *places)] = piece.arrays[name]
        if dtype.kind in "iub" and not np.isnan(array).any():
            array = array.astype(dtype)
        merged[name] = xr.Variable((*outer, *own), array, selection.description(name))
    coords = {dim: xr.Variable(dim, union, selection.description(dim)) for dim, union in labels.items()}
    coords["state"] = xr.Variable(tuple(outer), state, {"long_name": "state of the stage"})
    dataset = xr.Dataset(merged, coords)
    single = [dim for dim, wanted in selection.inner.items() if not np.ndim(wanted) and len(labels[dim]) == 1]
    return dataset.squeeze(single)


def _blank(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    if dtype.kind in "UO":
        return np.full(shape, "", dtype)
    return np.full(shape, np.nan, dtype if dtype.kind == "f" else float)


def _union(labellings: list[np.ndarray]) -> np.ndarray:
    """Labels that all runs share keep their order, as does text; differing numbers are sorted."""
    if not labellings:
        return np.array([], int)
    if all(np.array_equal(labelling, labellings[0]) for labelling in labellings):
        return labellings[0]
    joined = np.concatenate(labellings)
    return np.array(list(dict.fromkeys(joined))) if joined.dtype.kind in "UO" else np.unique(joined)


def _places(own: np.ndarray, union: np.ndarray) -> np.ndarray:
    if np.array_equal(own, union):
        return np.arange(len(own))
    order = np.argsort(union)
    return order[np.searchsorted(union, own, sorter=order)]
