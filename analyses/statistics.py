"""Small statistics that give NaN, and no error, where the data leave them undefined."""

import numpy as np


def mean_or_nan(values: np.ndarray) -> float:
    return values.mean() if values.size else np.nan


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """By least squares. NaN unless `x` takes two values or more."""
    return np.cov(x, y)[0, 1] / x.var(ddof=1) if len(np.unique(x)) > 1 else np.nan


def exponent(x: np.ndarray, y: np.ndarray) -> float:
    """The p that best fits y ∝ x^p."""
    return slope(np.log(x), np.log(y))
