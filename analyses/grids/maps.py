"""Rate maps: arrays shaped (unit, x, y), with NaN in unvisited bins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage, sparse

from ...registry.arrays import floats
from ...registry.component import param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RNN
from ...registry.tasks.navigation.base import Navigation
from ...registry.tasks.navigation.walks import bin_centres
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads
from ..general.observing import ActivityAnalysis

MAPS = {
    "x": Variable("x", "x", "m"),
    "y": Variable("y", "y", "m"),
    "rate_map": Variable("mean activity", "unit x y"),
}
Edges = tuple[np.ndarray, np.ndarray]


def bin_numbers(positions: np.ndarray, edges: Edges) -> np.ndarray:
    """Each position's bin in the flattened map, or −1 outside it. The far edges count as inside."""
    x, y = (
        np.where(along == edge[-1], len(edge) - 1, np.searchsorted(edge, along, "right")) - 1
        for along, edge in zip(positions.T, edges, strict=True)
    )
    width, height = (len(edge) - 1 for edge in edges)
    return np.where((x >= 0) & (x < width) & (y >= 0) & (y < height), x * height + y, -1)


def rate_maps(positions: np.ndarray, activity: np.ndarray, edges: Edges) -> np.ndarray:
    """Mean `activity` (samples, units) by `positions` (samples, 2). NaN samples are left out."""
    return _accumulate([(floats(positions), floats(activity))], edges)


def _accumulate(chunks: Iterable[tuple[np.ndarray, np.ndarray]], edges: Edges) -> np.ndarray:
    shape = [len(edge) - 1 for edge in edges]
    sums: Any = 0.0
    counts: Any = 0.0
    for positions, activity in chunks:
        bins = bin_numbers(positions, edges)
        inside = np.flatnonzero(bins >= 0)
        gather = sparse.csr_array((np.ones(len(inside)), (bins[inside], inside)), (np.prod(shape), len(bins)))
        is_known = np.isfinite(activity)
        sums, counts = sums + gather @ np.where(is_known, activity, 0), counts + gather @ is_known
    with np.errstate(invalid="ignore"):
        return (sums / counts).T.reshape(-1, *shape)


def square_edges(box: float, bins: int) -> Edges:
    edges = np.linspace(-box / 2, box / 2, bins + 1)
    return edges, edges


def edges_of(maps: xr.DataArray) -> Edges:
    x, y = maps["x"].values, maps["y"].values
    half = (x[1] - x[0]) / 2
    return np.append(x - half, x[-1] + half), np.append(y - half, y[-1] + half)


def square_maps(maps: np.ndarray, box: float) -> dict[str, Any]:
    """Maps of a box centred on 0, as the results that `MAPS` declares."""
    centres = bin_centres(box, maps.shape[-1])
    return {"x": centres, "y": centres, "rate_map": maps.astype(np.float32)}


def smooth(maps: np.ndarray, bins: float) -> np.ndarray:
    """A Gaussian average over visited bins. Unvisited ones stay NaN."""
    maps = floats(maps)
    is_visited = np.isfinite(maps)
    total, weight = (
        ndimage.gaussian_filter(each, bins, mode="constant", axes=(-2, -1))
        for each in (np.where(is_visited, maps, 0.0), is_visited.astype(float))
    )
    return np.divide(total, weight, out=np.full(maps.shape, np.nan), where=is_visited)


class SpatialAnalysis(ActivityAnalysis):
    """In a gated `rnn` these read the dense layer by default, where Schaeffer et al. (2022) look for grid cells."""

    needs_task = Navigation

    def site_in(self, model: NeuralModel) -> str:
        return self.site or ("hidden" if isinstance(model, RNN) else model.site_named(None))


@register("rate_maps")
class RateMaps(SpatialAnalysis):
    """Each unit's mean activity by position, unsmoothed. Samples outside the box are dropped.

    For a gated `rnn` the default site is `hidden`, the dense layer in which Schaeffer et al. (2022) look.
    """

    outputs = {**MAPS, "spatial_r2": Variable("share of held-out variance that position explains")}

    trials: int = param(8000, "Fresh walks.", at_least=2)
    bins: int = param(44, "Along each side.", at_least=4, at_most=512)

    def measure(self, run: Run[Navigation, Any]) -> Results:
        def chunk(trials: int) -> tuple[np.ndarray, np.ndarray]:
            seen = self.observe(run, run.rng, trials)
            return seen.latents["position"], seen.activity

        edges = square_edges(run.task.box, self.bins)
        maps = _accumulate((chunk(min(500, left)) for left in range(self.trials, 0, -500)), edges)
        return (
            square_maps(maps, run.task.box)
            | self.named(run)
            | {"spatial_r2": spatial_r2(maps, *chunk(500), edges)}
        )


def spatial_r2(maps: np.ndarray, positions: np.ndarray, activity: np.ndarray, edges: Edges) -> float:
    """1 − Σ|g − map(x)|² / Σ|g − mean g|², over samples in visited bins. 1 if the path never matters."""
    bins = bin_numbers(positions, edges)
    predicted = maps.reshape(len(maps), -1).T[bins]
    usable = (bins >= 0) & np.isfinite(predicted).all(1)
    activity, predicted = activity[usable], predicted[usable]
    total = np.square(activity - activity.mean(0)).sum() if len(activity) else 0
    return float(1 - np.square(activity - predicted).sum() / total) if total > 0 else np.nan


@schema
class MapAnalysis(Analysis):
    """An analysis of rate maps alone, whether a network, a recording or a formula gave them."""

    needs_task = None
    needs_model = None

    maps: str = reads("maps", "The stage that made the rate maps.", needs=("rate_map",))

    def rate_maps(self, run: Run[None, None]) -> tuple[np.ndarray, float]:
        """The maps, and the side of a bin in metres."""
        stored: xr.DataArray = run.results[self.maps]["rate_map"]
        return stored.values.astype(float), float(stored["x"][1] - stored["x"][0])

    def outcome(self, run: Run[Any, Any]) -> tuple[xr.Dataset, Any]:
        """Shares and counts of units are NaN, and not 0, if no map has a value."""
        results, made = super().outcome(run)
        if run.results[self.maps]["rate_map"].isnull().all():
            results = results.assign(
                {name: xr.full_like(each, np.nan, float) for name, each in results.items()}
            )
        return results, made
