"""Arrays from MATLAB's files, which keep trials in struct arrays and cell arrays as often as in matrices."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import io

from ..errors import suggest
from .component import Invalid


def read_matlab(file: Path, name: str, by_columns: bool = False) -> np.ndarray:
    """A variable, or a field as `trials.rate`; `rate` will do if only one struct has it.

    The elements of a struct array or a cell array lie along a new first axis. They may differ in their
    number of rows, or with `by_columns` in that of their columns.
    """
    if io.matlab.matfile_version(str(file))[0] == 2:
        raise Invalid(f"{file} is in MATLAB's format 7.3; write it with save(..., '-v7')")
    kinds = {key: kind for key, _, kind in io.whosmat(str(file))}
    wanted = [name] if name in kinds else [key for key, kind in kinds.items() if kind == "struct"]
    saved = io.loadmat(str(file), variable_names=wanted) if wanted else {}
    arrays = dict(field for key in wanted for field in _fields(key, saved[key]))
    matches = [name] if name in arrays else [key for key in arrays if key.endswith(f".{name}")]
    if len(matches) > 1:
        raise Invalid(f"{file} has {' and '.join(matches)}; name one of them in full")
    if not matches:
        known = [*(key for key in kinds if key not in wanted), *arrays]
        raise Invalid(f"{file} has no array '{name}'. {suggest(name, known)}")
    values = arrays[matches[0]]
    return _stacked(values, matches[0], by_columns) if values.dtype.kind == "O" else _plain(values)


def _fields(name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if not values.dtype.names:
        yield name, values
    for field in values.dtype.names or ():
        elements = values[field].ravel(order="F")
        if len(elements) == 1:
            yield from _fields(f"{name}.{field}", elements[0])
        elif all(np.size(each) == 1 and each.dtype.names for each in elements):
            yield from _fields(f"{name}.{field}", np.concatenate([each.ravel() for each in elements]))
        else:
            yield f"{name}.{field}", elements


def _plain(values: np.ndarray) -> np.ndarray:
    """MATLAB has no vectors, and fills the rows of a character matrix out with spaces."""
    values = values[0] if values.ndim == 2 and len(values) == 1 else values
    return np.char.rstrip(values) if values.dtype.kind == "U" else values


def _stacked(cells: np.ndarray, name: str, by_columns: bool) -> np.ndarray:
    """Those with fewer rows than the longest are filled out with NaN."""
    parts = [np.asarray(each) for each in cells.ravel(order="F")]
    if all(each.size == 1 for each in parts):
        return np.array([each.item() for each in parts])
    if empty := [number for number, each in enumerate(parts, 1) if not each.size]:
        raise Invalid(f"element {empty[0]} of '{name}' is empty")
    if by_columns and all(each.ndim == 2 for each in parts):
        return _filled_out([each.T for each in parts], name).mT
    if len({each.shape for each in parts}) == 1:
        return np.stack([_plain(each) for each in parts])
    if all(len(each) == 1 for each in parts):  # Rows of unequal length can only run in time.
        parts = [each.T for each in parts]
    return _filled_out(parts, name)


def _filled_out(parts: list[np.ndarray], name: str) -> np.ndarray:
    if len({each.shape for each in parts}) == 1:
        return np.stack(parts)
    if len({each.shape[1:] for each in parts}) > 1:
        raise Invalid(
            f"the elements of '{name}' may differ only in their number of rows, which are the steps. If "
            "the steps of a `dataset` are their columns, say `axes: [trial, channel, time]`"
        )
    stacked = np.full((len(parts), max(map(len, parts)), *parts[0].shape[1:]), np.nan)
    for row, each in zip(stacked, parts, strict=True):
        row[: len(each)] = each
    return stacked
