"""The population's state on fresh walks: how far it generalises, and whether a module is a torus."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import binned_statistic
from sklearn.metrics import pairwise_distances_argmin

from ...registry.component import param, register
from ...registry.tasks.navigation.base import Navigation
from ...registry.variables import Results, Variable
from ..base import Run, reads
from .maps import SpatialAnalysis, edges_of, spatial_r2

PAIRS = 200_000
DISTANCE_BIN = 0.05  # m


@register("distance_curve")
class DistanceCurve(SpatialAnalysis):
    """Distance between states against distance in space, and how well the maps hold far from the origin."""

    outputs = {
        "distance": Variable("distance in space", "distance", "m"),
        "neural_distance": Variable("distance between states", "distance"),
        "plateau": Variable("mean distance between states over 0.5 m apart"),
        "far_r2": Variable("share of variance that position explains, far from the origin"),
    }

    maps: str = reads("maps", "The stage that made rate maps of the same box.", needs=("rate_map",))
    far: float = param(1.0, "Metres from the origin beyond which a sample is far.", at_least=0)

    def measure(self, run: Run[Navigation, Any]) -> Results:
        seen, maps = self.observe(run, run.rng), run.results[self.maps]["rate_map"]
        positions, activity = seen.latents["position"], seen.activity
        first, second = run.rng.integers(len(activity), size=(2, PAIRS))
        spatial, neural = (
            np.linalg.norm(each[first] - each[second], axis=1) for each in (positions, activity)
        )
        edges = np.arange(round(run.task.box / DISTANCE_BIN) + 1) * DISTANCE_BIN
        is_far = np.linalg.norm(positions, axis=1) > self.far
        return {
            **self.named(run),
            "distance": (edges[1:] - DISTANCE_BIN / 2).round(9),
            "neural_distance": binned_statistic(spatial, neural, bins=edges).statistic,
            "plateau": neural[spatial > 0.5].mean() if spatial.max() > 0.5 else np.nan,
            "far_r2": spatial_r2(maps.values, positions[is_far], activity[is_far], edges_of(maps)),
        }


def nearest_places(maps: xr.DataArray, activity: np.ndarray) -> np.ndarray:
    """For each state (sample, unit), the centre of the visited bin whose mean state is nearest."""
    bins = maps.stack(place=("x", "y")).dropna("place")
    nearest = pairwise_distances_argmin(
        activity, bins.transpose("place", "unit").values.astype(activity.dtype)
    )
    return np.column_stack([bins["x"], bins["y"]])[nearest]


@register("place_decoding")
class PlaceDecoding(SpatialAnalysis):
    """Whether a state tells its place from all others in the box. A code that repeats cannot."""

    outputs = {
        "located": Variable("share of states decoded to their own place"),
        "median_error": Variable("median distance to the decoded place", units="m"),
    }

    maps: str = reads("maps", "The stage that made rate maps of the same box.", needs=("rate_map",))
    far: float = param(0.0, "Only states further than this from the origin count, in metres.", at_least=0)
    tolerance: float = param(0.2, "A state is located if the error is under this many metres.", above=0)
    samples: int = param(2000, "Most states to decode.", at_least=1)

    def measure(self, run: Run[Navigation, Any]) -> Results:
        seen = self.observe(run, run.rng)
        positions = seen.latents["position"]
        chosen = run.rng.permutation(np.flatnonzero(np.linalg.norm(positions, axis=1) > self.far))[
            : self.samples
        ]
        maps = run.results[self.maps]["rate_map"]
        if not (chosen.size and np.isfinite(seen.activity).all() and maps.notnull().any()):
            return self.named(run) | dict.fromkeys(self.outputs, np.nan)
        decoded = nearest_places(maps, seen.activity[chosen])
        errors = np.linalg.norm(decoded - positions[chosen], axis=1)
        return self.named(run) | {
            "located": np.mean(errors < self.tolerance),
            "median_error": np.median(errors),
        }


def rings(activity: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Σ_u (g_u − mean g_u)·exp(iφ_u) for each sample and wave. On a torus, each wave's traces a ring."""
    return (activity - activity.mean(0)) @ np.exp(1j * phases)


def ring_variation(points: np.ndarray) -> float:
    """The coefficient of variation of the radius, for the less ring-like wave."""
    return float((np.abs(points).std(0) / np.abs(points).mean(0)).max())


@register("torus")
class Torus(SpatialAnalysis):
    """Whether the largest module's states trace a ring along each lattice direction. NaN with no module."""

    outputs = {
        "ring_cv": Variable("coefficient of variation of the ring's radius"),
        "shuffled_cv": Variable("the same with phases shuffled among units"),
        "phase_resultant": Variable("resultant of the phases, 0 if evenly spread"),
        "ring_cos": Variable("projection on the cosines of the phases", "wave sample"),
        "ring_sin": Variable("projection on the sines of the phases", "wave sample"),
    }

    modules: str = reads("modules", "The stage that found the modules.", needs=("membership", "phase"))

    def measure(self, run: Run[Navigation, Any]) -> Results:
        found = run.results[self.modules]
        is_member = found["membership"].values == 0
        if not is_member.any():
            return self.named(run) | dict.fromkeys(["ring_cv", "shuffled_cv", "phase_resultant"], np.nan)
        activity, phases = self.observe(run, run.rng).activity[:, is_member], found["phase"].values[is_member]
        points = rings(activity, phases)
        shown = run.rng.permutation(points)[:500].T
        return {
            **self.named(run),
            "ring_cv": ring_variation(points),
            "shuffled_cv": np.mean(
                [ring_variation(rings(activity, run.rng.permutation(phases))) for _ in range(10)]
            ),
            "phase_resultant": np.abs(np.exp(1j * phases).mean(0)).max(),
            "ring_cos": shown.real,
            "ring_sin": shown.imag,
        }
