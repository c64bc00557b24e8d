"""Turning what a user hands the filter into points, or saying where it is wrong."""

from typing import Any

import numpy as np

from ...component import Invalid
from .likelihoods import Likelihood


def checked_points(rows: Any, features: int | None, likelihood: Likelihood) -> np.ndarray:
    """Rows (an array, a data frame or lists) as floats. Messages count rows and columns from 0."""
    try:
        points = np.ascontiguousarray(rows, float)
    except (ValueError, TypeError) as error:
        raise Invalid(
            _first_fault(rows, features) or f"the points are not a table of numbers: {error}"
        ) from None
    if points.ndim != 2 or not points.size:
        raise Invalid(f"the points must be one or more rows of features, not of shape {points.shape}")
    if features not in (None, points.shape[1]):
        raise Invalid(_first_fault(points, features) or "")
    for wrong, problem in [
        (~np.isfinite(points), "is not finite"),
        (likelihood.refuses(points), likelihood.problem),
    ]:
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise Invalid(f"{_place(rows, row, column)}: {points[row, column]:g} {problem}")
    return points


def _place(rows: Any, row: int, column: int) -> str:
    return (
        f"row {row}, column {rows.columns[column]!r}"
        if hasattr(rows, "columns")
        else f"row {row}, column {column}"
    )


def _first_fault(rows: Any, features: int | None) -> str | None:
    for row, cells in enumerate(np.atleast_1d(np.asarray(rows, object))):
        features = features or np.size(cells)
        if np.size(cells) != features:
            return f"row {row} has {np.size(cells)} features, but the stream so far has {features}"
        for column, cell in enumerate(np.asarray(cells, object).ravel()):
            try:
                float(cell)
            except (ValueError, TypeError):
                return f"{_place(rows, row, column)}: {cell!r} is not a number"
    return None
