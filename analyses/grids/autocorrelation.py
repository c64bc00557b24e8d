"""Spatial autocorrelograms, and their correlation with rotated copies of themselves."""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage, sparse

from ...registry.arrays import floats

RINGS = np.linspace(0.4, 1.0, 10)  # Outer radii, as shares of the map's shorter side.
INNER_RADIUS = 0.2
ROUNDING = 1e-13  # Of a sum taken by FFT, relative to the whole map's.


def lagged_sums(first: np.ndarray, second: np.ndarray | None = None) -> np.ndarray:
    """Σ first(x + lag)·second(x) for every lag, with lag 0 in the centre. Maps are the last two axes."""
    width, height = first.shape[-2:]
    padded = [fft.next_fast_len(2 * side - 1, real=True) for side in (width, height)]
    spectrum = fft.rfft2(first, padded)
    sums = fft.irfft2(spectrum * (spectrum if second is None else fft.rfft2(second, padded)).conj(), padded)
    return np.roll(sums, (width - 1, height - 1), (-2, -1))[..., : 2 * width - 1, : 2 * height - 1]


def autocorrelograms(maps: np.ndarray) -> np.ndarray:
    """At each lag, Pearson's r of a map with its shifted copy, over the bins visited in both.

    Maps (..., w, h) give (..., 2w − 1, 2h − 1), with 0 where r is undefined.
    """
    maps = floats(maps)
    is_visited = np.isfinite(maps)
    # Pearson's r ignores an offset, and without one the sums lose less to rounding.
    lowest = np.where(is_visited, maps, np.inf).min((-2, -1), keepdims=True)
    values = np.subtract(maps, lowest, out=np.zeros(maps.shape), where=is_visited)
    masks = is_visited.reshape(-1, *maps.shape[-2:])
    mask = (masks[0] if (masks == masks[0]).all() else is_visited).astype(float)  # Usually all share one.
    count = np.maximum(lagged_sums(mask).round(), 1)
    total, squares = lagged_sums(values, mask), lagged_sums(values**2, mask)
    covariance = lagged_sums(values) - total * total[..., ::-1, ::-1] / count
    variance = squares - total**2 / count
    variance[variance <= ROUNDING * np.square(values).sum((-2, -1), keepdims=True)] = np.inf
    return (covariance / np.sqrt(variance * variance[..., ::-1, ::-1])).clip(-1, 1)


def ring_correlations(correlograms: np.ndarray, angles: tuple[int, ...]) -> np.ndarray:
    """For correlograms (unit, ·, ·), each ring's correlation with its rotation: (angle, ring, unit).

    As in Banino et al. (2018), the mean and variance are those of the unrotated ring.
    """
    points, rings, rotate, prefilters = _ring_operators(correlograms.shape[1:], angles)
    own = correlograms.reshape(len(correlograms), -1).T[points]  # (point, unit)
    coefficients = (prefilters[0] @ correlograms @ prefilters[1].T).reshape(len(correlograms), -1)
    rotated = (rotate @ np.ascontiguousarray(coefficients.T)).reshape(len(angles), *own.shape)
    mean = rings @ own
    covariance = rings @ (rotated * own) - mean * (rings @ rotated)
    return covariance / (rings @ own**2 - mean**2 + 1e-5)


@lru_cache(maxsize=4)
def _ring_operators(
    shape: tuple[int, int], angles: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, sparse.csr_array, list[np.ndarray]]:
    """Cubic-spline rotation is linear: a prefilter along each axis, then 16 weights for each point."""
    centre = np.array(shape) // 2
    offsets = np.indices(shape).reshape(2, -1).T - centre
    side, radius = centre.min() + 1, np.hypot(*offsets.T)
    # A correlogram is symmetric about its centre, so half of each ring is enough.
    points = np.flatnonzero((radius > INNER_RADIUS * side) & (radius <= side))
    points = points[: len(points) // 2]
    members = radius[points] <= RINGS[:, None] * side
    turned = np.exp(1j * np.radians(angles))[:, None] * (offsets[points] @ [1, 1j]).conj()
    (rows, row_weights), (columns, column_weights) = (
        _spline_weights(along.ravel() + middle, length)
        for along, middle, length in zip((turned.real, -turned.imag), centre, shape, strict=True)
    )
    weights = (row_weights[:, :, None] * column_weights[:, None]).ravel()
    sources = (rows[:, :, None] * shape[1] + columns[:, None]).ravel()
    rotate = sparse.csr_array(
        (weights, sources, np.arange(0, len(weights) + 1, 16)), (len(rows), np.prod(shape))
    )
    prefilters = [ndimage.spline_filter1d(np.eye(length), axis=0, mode="mirror") for length in shape]
    return points, members / members.sum(1, keepdims=True).clip(1), rotate, prefilters


def _spline_weights(coordinates: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The four coefficients that a cubic B-spline uses at each coordinate. Outside the array it is 0."""
    knots = np.floor(coordinates).astype(int)[:, None] + np.arange(-1, 3)
    distance = np.abs(coordinates[:, None] - knots)
    weights = ((2 - distance) ** 3 - 4 * (1 - distance).clip(0) ** 3) / 6
    is_inside = (coordinates > -1e-9) & (coordinates < length - 1 + 1e-9)
    mirrored = length - 1 - np.abs(length - 1 - np.abs(knots))
    return mirrored.clip(0, length - 1), weights * is_inside[:, None]
