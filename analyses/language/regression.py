"""The least-squares slope, for data that may leave it undefined."""

import numpy as np


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """NaN unless `x` takes two values or more."""
    return np.cov(x, y)[0, 1] / x.var(ddof=1) if len(np.unique(x)) > 1 else np.nan
