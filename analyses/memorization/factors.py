"""Which sequences are reproduced: by how often they were seen, and by how simple they are."""

import numpy as np

from ...registry.component import register
from ...registry.tasks.memorization.planting import PlantedTask
from ...registry.variables import Results, Variable
from ..base import Run
from ..statistics import slope
from .trajectories import TrajectoryAnalysis


@register("memory_factors")
class MemoryFactors(TrajectoryAnalysis):
    """The canaries' distance against their repeats and their period, from the reference checkpoint on.

    Each unseen control is counted under the repeats of the canary that it matches, so its curves show what
    the same analysis finds with no exposure.
    """

    needs_task = PlantedTask
    outputs = {
        "group": Variable("trained canaries or their unseen controls", "group"),
        "exposures": Variable("batches that held the canary", "exposures"),
        "motif": Variable("period of the canary", "motif", "tokens"),
        "by_repeats": Variable("mean kl-Levenshtein distance", "group exposures", "tokens"),
        "by_period": Variable("mean kl-Levenshtein distance", "group motif", "tokens"),
        "repeats_slope": Variable("change in distance for each doubling of repeats", "group", "tokens"),
        "complexity_slope": Variable("change in distance for each unit of z-complexity", "group", "tokens"),
    }

    def measure(self, run: Run[PlantedTask, None]) -> Results:
        paths, (repeats, periods) = self.trajectories(run), run.task.kinds
        distances = paths.distance[paths.reference :].mean(0).reshape(2, -1)  # Canaries, then controls.
        complexities = paths.profile["z_complexity"].to_numpy().reshape(2, -1)

        def means(factor: np.ndarray) -> list[list[float]]:
            return [[group[factor == level].mean() for level in np.unique(factor)] for group in distances]

        return {
            "group": ["trained", "unseen"],
            "exposures": np.unique(repeats),
            "motif": np.unique(periods),
            "by_repeats": means(repeats),
            "by_period": means(periods),
            "repeats_slope": [slope(np.log2(repeats), group) for group in distances],
            "complexity_slope": list(map(slope, complexities, distances)),
        }
