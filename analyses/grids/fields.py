"""Firing fields, and the border score that is made from them (Solstad et al., 2008)."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...registry.arrays import floats
from ...registry.component import register
from ...registry.variables import Results, Variable
from ..base import Run
from .maps import MapAnalysis

FIELD_LEVEL = 0.3  # Of the peak.
FIELD_AREA = 0.02  # m²
WALL_DEPTH = 8  # Bins from a wall within which a visited one stands for it; at most a quarter of the map.


def firing_fields(rate_map: np.ndarray, bin_size: float) -> np.ndarray:
    """Masks (field, x, y) of the 4-connected regions above 0.3 of the peak that exceed 200 cm²."""
    rates = np.nan_to_num(floats(rate_map))
    labels, _ = ndimage.label(rates > FIELD_LEVEL * max(rates.max(), 0))
    # The margin keeps a field of exactly the limit out, however the bin's size was rounded.
    large = np.flatnonzero(np.bincount(labels.ravel()) * bin_size**2 > FIELD_AREA * (1 + 1e-9))
    return labels == large[large > 0, None, None]


def field_counts(maps: np.ndarray, bin_size: float) -> np.ndarray:
    return np.array([len(firing_fields(rate_map, bin_size)) for rate_map in maps])


class Border(NamedTuple):
    score: float  # (c − d) / (c + d)
    coverage: float  # c: the largest share of one wall that one field covers.
    distance: float  # d: the fields' mean rate-weighted distance to a wall, over half the shorter side.


def _coverage(fields: np.ndarray, is_visited: np.ndarray) -> float:
    """Of the first row's wall. Each place along it is judged by its nearest visited bin, if it has one."""
    near = is_visited[: min(WALL_DEPTH, max(len(is_visited) // 4, 1))]
    places = np.flatnonzero(near.any(0))
    return fields[:, near.argmax(0)[places], places].mean(1).max() if len(places) else 0.0


def border_score(rate_map: np.ndarray, bin_size: float) -> Border:
    """NaN for a map with no field. A bin at the edge counts as one bin from the wall."""
    rate_map = floats(rate_map)
    fields = firing_fields(rate_map, bin_size)
    if not len(fields):
        return Border(np.nan, np.nan, np.nan)
    coverage = max(
        _coverage(np.rot90(fields, turns, (1, 2)), np.rot90(np.isfinite(rate_map), turns))
        for turns in range(4)
    )
    to_wall = np.minimum.outer(
        *(np.minimum(np.arange(side) + 1, side - np.arange(side)) for side in rate_map.shape)
    )
    rates = fields * np.nan_to_num(rate_map)
    distance = ((rates * to_wall).sum((1, 2)) / rates.sum((1, 2))).mean() / (min(rate_map.shape) / 2)
    return Border((coverage - distance) / (coverage + distance), coverage, distance)


@register("border_scores")
class BorderScores(MapAnalysis):
    """How closely each unit's fields hug a wall, from −1 to 1."""

    version = 2
    outputs = {"score": Variable("border score", "unit"), "share": Variable("share of units above 0.5")}

    def measure(self, run: Run[None, None]) -> Results:
        maps, bin_size = self.rate_maps(run)
        scores = np.array([border_score(rate_map, bin_size).score for rate_map in maps])
        return {"score": scores, "share": np.mean(scores > 0.5)}
