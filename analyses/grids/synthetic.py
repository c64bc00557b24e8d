"""Rate maps made by formula, as controls for the scores: noise, and lattices of known period."""

import numpy as np

from ...registry.component import param, register, schema
from ...registry.tasks.navigation.base import Navigation
from ...registry.tasks.navigation.walks import lattice
from ...registry.variables import Results
from ..base import Analysis, Run
from .maps import MAPS, smooth, square_maps


def hexagonal_map(points: np.ndarray, period: float, orientation: float, centre: np.ndarray) -> np.ndarray:
    """Three rectified plane waves, 60° apart, at `points` (..., 2)."""
    bearings = orientation + np.radians([0, 60, 120])
    waves = 4 * np.pi / (np.sqrt(3) * period) * np.array([np.cos(bearings), np.sin(bearings)])
    return np.cos((points - centre) @ waves).sum(-1).clip(0) / 3


@schema
class MadeMaps(Analysis):
    """Maps of the task's box that no network made."""

    needs_task = Navigation
    needs_model = None
    outputs = MAPS

    units: int = param(256, "Maps to make.", at_least=1)
    bins: int = param(44, "Along each side.", at_least=4, at_most=512)


@register("noise_maps")
class NoiseMaps(MadeMaps):
    """Smoothed, rectified noise: what the scores make of maps with no structure."""

    smoothing: float = param(3.0, "SD of the Gaussian, in bins.", above=0)

    def measure(self, run: Run[Navigation, None]) -> Results:
        noise = run.rng.uniform(-1, 1, (self.units, self.bins, self.bins))
        return square_maps(smooth(noise, self.smoothing).clip(0), run.task.box)


@register("lattice_maps")
class LatticeMaps(MadeMaps):
    """Ideal grid cells, shared evenly among modules. Each module has its own random orientation."""

    periods: tuple[float, ...] = param((0.6, 0.85), "Of the modules, in metres.", above=0)

    def measure(self, run: Run[Navigation, None]) -> Results:
        points, count = lattice(run.task.box, self.bins), len(self.periods)
        orientations = run.rng.uniform(0, np.pi / 3, count)
        centres = run.rng.uniform(0, 100, (self.units, 2))
        maps = [
            hexagonal_map(points, self.periods[unit % count], orientations[unit % count], centre)
            for unit, centre in enumerate(centres)
        ]
        return square_maps(np.array(maps), run.task.box)
