"""Measures of how a set of points lies on a ring, and of how far it has moved."""

import warnings

import numpy as np
import torch
from scipy.sparse import SparseEfficiencyWarning
from sklearn.manifold import Isomap
from torch import Tensor


def distances(points: Tensor) -> Tensor:
    """Euclidean distances (..., point, point) between points (..., point, units)."""
    return torch.cdist(points.double(), points.double())


def shattering(before: Tensor, after: Tensor, scale_free: bool = False) -> np.ndarray:
    """R = ‖after - before‖ / ‖before‖ for each distance matrix. `scale_free` first gives each a norm of 1."""
    norm = torch.linalg.matrix_norm
    if scale_free:
        before, after = (each / norm(each, keepdim=True) for each in (before, after))
    return (norm(after - before) / norm(before)).cpu().numpy()


def ring_gaps(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    """The shorter way round a ring of `size` places."""
    return np.minimum((first - second) % size, (second - first) % size)


def neighbour_score(distance: np.ndarray, places: np.ndarray, within: int = 2) -> float:
    """The share of each point's 2 nearest that lie `within` so many places. Chance is 2·within/(n - 1)."""
    if not distance.max() > 0:  # No point is nearer than another.
        return np.nan
    nearest = np.where(np.eye(len(places)), np.inf, distance).argpartition(2, axis=1)[:, :2]
    return (ring_gaps(places[nearest], places[:, None], len(places)) <= within).mean()


def isomap(distance: np.ndarray) -> np.ndarray:
    """Two coordinates for each point. It links 2 neighbours, since more cut across a ring."""
    with warnings.catch_warnings():
        # A broken ring falls into pieces, which Isomap joins at their closest points, with a warning.
        warnings.filterwarnings("ignore", "The number of connected components")
        warnings.simplefilter("ignore", SparseEfficiencyWarning)
        return Isomap(n_neighbors=2, metric="precomputed", eigen_solver="dense").fit_transform(distance)


def ring_score(embedding: np.ndarray, places: np.ndarray) -> float:
    """1 if the angle of the standardised embedding advances evenly with the place, either way round."""
    if not embedding.std(0).max() > 0:
        return np.nan
    x, y = (embedding / np.maximum(embedding.std(0), 1e-12)).T
    angle, wanted = np.arctan2(y, x), 2 * np.pi * places / len(places)
    return max(abs(np.exp(1j * (angle + way * wanted)).mean()) for way in (1, -1))
