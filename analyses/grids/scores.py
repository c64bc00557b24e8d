"""How hexagonal, and how square, a rate map is."""

from typing import Literal, NamedTuple

import numpy as np

from ...registry.arrays import floats
from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run
from .autocorrelation import autocorrelograms, ring_correlations
from .fields import field_counts
from .maps import MapAnalysis

ANGLES = (60, 120, 30, 90, 150, 45, 135)
CHUNK = 16  # Maps at a time; their correlograms then stay in the cache.


class Scores(NamedTuple):
    score60: np.ndarray
    score90: np.ndarray


def grid_scores(maps: np.ndarray, contrast: Literal["minmax", "mean"] = "minmax") -> Scores:
    """Scores of maps (..., x, y) with square bins, each the best of ten rings. NaN for a flat map.

    With C the ring correlations, `score60` is min(C60, C120) − max(C30, C90, C150), or the difference
    of the two means, and `score90` is C90 − (C45 + C135) / 2.
    """
    maps = floats(maps)
    flat = maps.reshape(-1, *maps.shape[-2:])
    scores = np.full((2, len(flat)), np.nan)
    known = np.ma.masked_invalid(flat.reshape(len(flat), maps.shape[-2] * maps.shape[-1]))
    varying = np.flatnonzero(np.ma.filled(known.ptp(1), 0) > 0)
    for first in range(0, len(varying), CHUNK):
        units = varying[first : first + CHUNK]
        correlations = ring_correlations(autocorrelograms(flat[units]), ANGLES)
        peaks, troughs = correlations[:2], correlations[2:5]
        hexagonal = peaks.min(0) - troughs.max(0) if contrast == "minmax" else peaks.mean(0) - troughs.mean(0)
        scores[:, units] = hexagonal.max(0), (correlations[3] - correlations[5:].mean(0)).max(0)
    return Scores(*scores.reshape(2, *maps.shape[:-2]))


@register("grid_scores")
class GridScores(MapAnalysis):
    """Grid scores, and the share of units that are grid-like: a high score, and enough fields.

    Noise alone passes the published criterion, that any one unit scores high, so judge by `share`.
    """

    outputs = {
        "score60": Variable("grid score", "unit"),
        "score90": Variable("square score", "unit"),
        "fields": Variable("firing fields", "unit"),
        "grid_like": Variable("whether the unit is grid-like", "unit"),
        "share": Variable("share of grid-like units"),
        "best": Variable("highest grid score"),
        "any_unit": Variable("whether any unit scores above the threshold"),
    }

    threshold: float = param(0.8, "The score that a grid-like unit exceeds.")
    min_fields: int = param(4, "The fields that it has at least.", at_least=0)
    contrast: Literal["minmax", "mean"] = param(
        "minmax", "How peaks and troughs are compared; `mean` is laxer."
    )
    unvisited: Literal["skip", "published"] = param("skip", "`published` counts unvisited bins as silence.")

    def measure(self, run: Run[None, None]) -> Results:
        maps, bin_size = self.rate_maps(run)
        scores = grid_scores(maps if self.unvisited == "skip" else np.nan_to_num(maps), self.contrast)
        fields = field_counts(maps, bin_size)
        is_high = scores.score60 > self.threshold
        grid_like = is_high & (fields >= self.min_fields)
        return {
            **scores._asdict(),
            "fields": fields,
            "grid_like": grid_like,
            "share": grid_like.mean(),
            "best": np.fmax.reduce(scores.score60),
            "any_unit": is_high.any(),
        }
