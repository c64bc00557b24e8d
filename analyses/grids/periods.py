"""The spacing of hexagonal maps, and how many spacings a population has."""

from typing import Literal

import numpy as np
from scipy import ndimage, signal

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run, reads
from .autocorrelation import autocorrelograms, lagged_sums
from .maps import MapAnalysis

Method = Literal["correlogram", "published"]


def period(rate_map: np.ndarray, method: Method = "correlogram") -> float:
    """Mean distance, in bins, from the centre to the six nearest other peaks; NaN if there are fewer.

    `published` takes every maximum of the raw autocorrelation, whose fall-off draws them inward by 2 to 5%.
    """
    if method == "published":
        surface = lagged_sums(np.nan_to_num(rate_map.astype(float)))
        is_peak = (surface == ndimage.maximum_filter(surface, 3)) & (surface > 1e-9 * surface.max())
    else:
        surface = autocorrelograms(rate_map)
        is_peak = (surface == ndimage.maximum_filter(surface, 5)) & (surface > 0.1)
    distances = np.sort(np.linalg.norm(np.argwhere(is_peak) - np.array(rate_map.shape) + 1, axis=1))
    return float(distances[1:7].mean()) if len(distances) >= 7 else np.nan


def period_modes(periods: np.ndarray, bandwidth: float = 1.0, min_units: int = 3) -> np.ndarray:
    """Modes of the periods' Gaussian density that stand out by as much as `min_units` equal periods would."""
    periods = periods[np.isfinite(periods)]
    if not len(periods):
        return periods
    grid = np.arange(periods.min() - 4 * bandwidth, periods.max() + 4 * bandwidth, bandwidth / 20)
    density = np.exp(-0.5 * ((grid[:, None] - periods) / bandwidth) ** 2).sum(1)
    return grid[signal.find_peaks(density, prominence=min_units - 0.5)[0]]


@register("grid_periods")
class GridPeriods(MapAnalysis):
    """The period of each high-scoring unit, and the number of modules that those periods form."""

    outputs = {
        "period": Variable("grid period", "unit", "m"),
        "median_period": Variable("median grid period", units="m"),
        "modules": Variable("modes of the periods"),
    }

    scores: str | None = reads(
        "grid", "The stage of grid scores, or null to take every unit.", needs=("score60",)
    )
    threshold: float = param(0.8, "The score that a unit must exceed.")
    method: Method = param("correlogram", "Peaks of the autocorrelogram, or of the raw autocorrelation.")

    def measure(self, run: Run[None, None]) -> Results:
        maps, bin_size = self.rate_maps(run)
        chosen = run.results[self.scores]["score60"].values > self.threshold if self.scores else slice(None)
        periods = np.full(len(maps), np.nan)
        periods[chosen] = [period(rate_map, self.method) for rate_map in maps[chosen]]
        known = periods[np.isfinite(periods)]
        return {
            "period": periods * bin_size,
            "median_period": np.median(known) * bin_size if len(known) else np.nan,
            "modules": len(period_modes(periods)),
        }
