"""Turning what a user hands the filter into points, or saying where it is wrong."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from ...component import Invalid
from .likelihoods import Likelihood


def checked_points(estimator: BaseEstimator, rows: Any, likelihood: Likelihood, *, reset: bool) -> Any:
    """Rows as a dense or CSR matrix of floats, by scikit-learn's rules. Messages count from 0."""
    if np.ma.is_masked(rows):
        rows = rows.astype(float).filled(np.nan)
    try:
        points = validate_data(
            estimator, rows, reset=reset, accept_sparse="csr", dtype=float, order="C", ensure_all_finite=False
        )
    except ValueError as error:
        raise Invalid(str(error)) from error
    if sparse.issparse(points):
        points = sparse.csr_array(points, copy=True)
        points.sum_duplicates()
    values = points.data if sparse.issparse(points) else points.ravel()
    for wrong, problem in [
        (~np.isfinite(values), "is not finite; NaN and infinity cannot be clustered"),
        (likelihood.refuses(values), likelihood.problem),
    ]:
        if wrong.any():
            first = wrong.argmax()
            if sparse.issparse(points):
                row, column = points.tocoo().row[first], points.indices[first]
            else:
                row, column = divmod(first, points.shape[1])
            name = repr(rows.columns[column]) if hasattr(rows, "columns") else column
            raise Invalid(f"row {row}, column {name}: {values[first]:g} {problem}")
    return points


def each_row(points: Any) -> Iterator[np.ndarray]:
    """Sparse points are made dense one at a time."""
    if not sparse.issparse(points):
        return iter(points)
    return (points[row : row + 1].toarray()[0] for row in range(points.shape[0]))
