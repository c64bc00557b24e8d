"""Labels along an axis: any plain value in a spec, and the coordinate that stands for it."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import suggest
from .files import StoreError


def text(label: Any) -> str:
    return label if isinstance(label, str) else json.dumps(label, ensure_ascii=False)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _fits_a_double(number: float) -> bool:
    return isinstance(number, float) or abs(number) <= 2**53


def common_type(arrays: Sequence[np.ndarray], has_gaps: bool) -> np.dtype:
    """One that holds all these values exactly, and NaN if there are gaps. For huge integers that is `object`."""
    dtype = np.result_type(*{array.dtype for array in arrays} or {np.dtype(float)})
    if has_gaps and dtype.kind in "iub":
        dtype = np.dtype(float)
    wide = [array for array in arrays if array.dtype.kind in "iu" and array.itemsize == 8 and array.size]
    if dtype.kind == "f" and any(array.max() > 2**53 or array.min() < -(2**53) for array in wide):
        return np.dtype(object)
    return dtype


def coordinate(labels: Sequence[Any]) -> np.ndarray:
    """Numbers or booleans if all labels are; otherwise text, since netCDF has no mixed arrays."""
    if all(isinstance(label, bool) for label in labels) or all(map(_is_number, labels)):
        array = np.array(labels)
        if array.dtype.kind in "iub" or (array.dtype.kind == "f" and all(map(_fits_a_double, labels))):
            return array
    return np.array([text(label) for label in labels])


def column(values: Sequence[Any]) -> np.ndarray:
    """Like `coordinate`, for values of which some may be absent: None becomes NaN or empty text."""
    present = [value for value in values if value is not None]
    if len(present) == len(values):
        return coordinate(values)
    if all(map(_is_number, present)) and all(map(_fits_a_double, present)):
        return np.array([np.nan if value is None else value for value in values], float)
    return np.array(["" if value is None else text(value) for value in values])


def same(label: Any, wanted: Any) -> bool:
    """Whether `wanted` names a label: by value, by text, or to within rounding (0.1 + 0.2 finds 0.3)."""
    if _is_number(label) and _is_number(wanted):
        exact = isinstance(label, int) and isinstance(wanted, int)
        return label == wanted if exact else math.isclose(label, wanted, rel_tol=1e-9)
    if isinstance(label, list) and isinstance(wanted, list):
        return len(label) == len(wanted) and all(map(same, label, wanted))
    return text(label) == text(wanted)


def plain(wanted: Any) -> Any:
    """A selection as lists and Python scalars, whatever NumPy or xarray type it came as."""
    if isinstance(wanted, list | tuple | range):
        return [plain(each) for each in wanted]
    return np.asarray(wanted).tolist() if hasattr(wanted, "dtype") else wanted


def locate(name: str, labels: Sequence[Any], wanted: Any) -> tuple[list[int], bool]:
    """The positions of one label or of a list of them, and whether a single one was asked for."""
    wanted = plain(wanted)
    is_single = not isinstance(wanted, list) or any(same(label, wanted) for label in labels)
    positions = []
    for each in [wanted] if is_single else wanted:
        found = [index for index, label in enumerate(labels) if same(label, each)]
        if not found:
            raise StoreError(f"'{name}' has no label {text(each)}. {suggest(text(each), map(text, labels))}")
        positions += found
    return list(dict.fromkeys(positions)), is_single and len(positions) == 1


def shown(value: Any) -> str:
    """A label or a result as people read it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
