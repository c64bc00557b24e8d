"""Whether recall wanders off, or fluctuates about a level."""

from itertools import accumulate

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.variables import Results, Variable
from ..base import Run
from .trajectories import TrajectoryAnalysis


def variogram(series: np.ndarray) -> np.ndarray:
    """The mean squared change over 1, 2, … checkpoints, of `series` (checkpoint, sequence)."""
    return np.array([np.square(series[lag:] - series[:-lag]).mean() for lag in range(1, len(series))])


def change_correlation(series: np.ndarray) -> float:
    """The correlation of successive changes, pooled over sequences."""
    changes = np.diff(series, axis=0)
    earlier, later = changes[:-1].ravel(), changes[1:].ravel()
    return np.corrcoef(earlier, later)[0, 1] if earlier.std() and later.std() else np.nan


def bounded_walk(start: np.ndarray, changes: np.ndarray, longest: int) -> np.ndarray:
    """The sums of `changes` (checkpoint, sequence), held like any distance between 0 and `longest`."""
    return np.array(list(accumulate(changes, lambda at, step: (at + step).clip(0, longest), initial=start)))


@register("random_walk_test")
class RandomWalkTest(TrajectoryAnalysis):
    """Test the trained sequences' distances, from the reference checkpoint on, against a random walk.

    A walk's variogram grows in proportion to the lag and its changes are uncorrelated. Noise about a fixed
    level has a flat variogram and a correlation of -0.5. The control is a walk made by shuffling all the
    changes, within the range that a distance has. Those walls pull it back too, so with short targets the
    two may not be told apart. Checkpoints should be evenly spaced.
    """

    version = 2
    outputs = {
        "series": Variable("measured distances, or a bounded walk of their shuffled changes", "series"),
        "lag": Variable("checkpoints apart", "lag"),
        "variogram": Variable("mean squared change in distance", "series lag", "tokens²"),
        "correlation": Variable("correlation of successive changes", "series"),
        "growth": Variable(
            "variogram at the longest lag over that of a walk with the same first value", "series"
        ),
        "change": Variable("change in distance between checkpoints", "change", "tokens"),
        "frequency": Variable("share of the changes", "change"),
    }

    most_repeats: int | None = param(None, "Keep only sequences trained on at most so often.", at_least=1)

    def measure(self, run: Run[None, None]) -> Results:
        paths = self.trajectories(run)
        is_repeated = paths.profile["repeats"].to_numpy() > (self.most_repeats or np.inf)
        measured = paths.distance[paths.reference :, ~paths.is_control & ~is_repeated]
        if len(measured) < 3 or not measured.size:
            raise Invalid(
                f"the test needs 3 checkpoints from the reference on and 1 sequence, but has {len(measured)} "
                f"and {measured.shape[1]}",
                "reference",
            )
        if np.isnan(measured).any():  # The model's outputs were NaN.
            return {name: np.nan for name, each in self.outputs.items() if not each.dims}
        changes, longest = np.diff(measured, axis=0), int(paths.profile["target_length"])
        walk = bounded_walk(measured[0], run.rng.permuted(changes), longest)
        variograms = np.stack([variogram(measured), variogram(walk)])
        first = np.where(variograms[:, 0] > 0, variograms[:, 0], np.nan)
        return {
            "series": ["measured", "walk"],
            "lag": np.arange(1, len(measured)),
            "variogram": variograms,
            "correlation": [change_correlation(measured), change_correlation(walk)],
            "growth": variograms[:, -1] / (first * len(changes)),
            "change": np.arange(-longest, longest + 1),
            "frequency": np.bincount(changes.ravel().astype(int) + longest, None, 2 * longest + 1)
            / changes.size,
        }
