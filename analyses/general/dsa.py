"""How alike the dynamics of different runs are: Dynamical Similarity Analysis (Ostrow et al., 2023)."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import linear_sum_assignment

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Task
from ..base import Run
from .observing import TIME, check_choice, steps_of
from .similarity import Similarity, pairwise

NEGLIGIBLE = 1e-10  # A share of the largest variance. Activity in single precision holds nothing below it.
STARTS, ITERATIONS = 16, 1000  # Of the search for a rotation.


def linear_dynamics(trajectories: Sequence[np.ndarray], delays: int, rank: int) -> np.ndarray:
    """The matrix that best advances trajectories (time, units) by a step, in whitened delay coordinates.

    A sample is the activity at `delays` steps in a row, and its coordinates are the `rank` leading singular
    vectors of all samples. Whitening turns any change of basis into a rotation or a reflection.
    """
    embedded = [
        sliding_window_view(each.astype(float), delays, 0).reshape(len(each) - delays + 1, -1)
        for each in trajectories
        if len(each) > delays
    ]
    if not embedded:
        raise Invalid(f"{delays} delays need trials of over {delays} steps in a row", "delays")
    samples = np.concatenate(embedded)
    if not (np.isfinite(samples).all() and np.ptp(samples, axis=0).any()):
        return np.full((1, 1), np.nan)
    variances, axes = (each[..., ::-1][..., :rank] for each in np.linalg.eigh(samples.T @ samples))
    is_real = variances > NEGLIGIBLE * variances[0]
    white = samples @ (axes[:, is_real] / np.sqrt(variances[is_real]))
    is_last = np.isin(np.arange(len(white)), np.cumsum([len(each) for each in embedded]) - 1)
    return np.linalg.lstsq(white[~is_last], white[1:][~is_last[:-1]])[0].T


def angle_between(first: np.ndarray, second: np.ndarray) -> float:
    """The least angle between A and C B Cᵀ over orthogonal C, in radians.

    Each iteration takes the orthogonal matrix nearest to a step up the gradient. The search can end at a local
    optimum, so it starts from several places, of which one matches the eigenvectors of the symmetric parts.
    """
    size = len(first)
    a, b = (each - np.trace(each) / size * np.eye(size) for each in (first, second))  # No C moves the trace.
    u, v = (np.linalg.eigh(each + each.T)[1] for each in (a, b))
    agreeing = (u.T @ a @ u) * (v.T @ b @ v)
    signs = np.where(
        np.linalg.eigh(agreeing + agreeing.T - 2 * np.diag(agreeing.diagonal()))[1][:, -1] < 0, -1, 1
    )
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(STARTS, size, size)))[0]
    turns[::2, 0] *= -1  # Half of them reflect.
    turns[0], turns[1] = u * signs @ v.T, np.eye(size)
    inertia, overlap = np.linalg.norm(a, 2) * np.linalg.norm(b, 2), np.full(STARTS, -np.inf)
    for _ in range(ITERATIONS):
        before, overlap = overlap, np.maximum(overlap, (a * (turns @ b @ turns.mT)).sum((1, 2)))
        if (overlap - before).max() <= 1e-10 * inertia:
            break
        left, _, right = np.linalg.svd(a @ turns @ b.T + a.T @ turns @ b + inertia * turns)
        turns = left @ right
    best = overlap.max() + np.trace(first) * np.trace(second) / size
    return float(np.arccos(np.clip(best / (np.linalg.norm(first) * np.linalg.norm(second) or np.nan), -1, 1)))


def eigenvalue_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The root mean square distance between their eigenvalues, when those are best paired."""
    squares = np.abs(np.linalg.eigvals(first)[:, None] - np.linalg.eigvals(second)) ** 2
    return float(np.sqrt(squares[linear_sum_assignment(squares)].mean()))


@register("dsa")
class DSA(Similarity):
    """Dynamical Similarity Analysis (Ostrow et al., 2023): do two runs move alike, in whatever basis?

    Each run's trajectories are fitted by a linear system in delay coordinates, and the systems are compared. It
    is a distance, which is 0 for the same dynamics. The runs need not share their trials, task or size. A system
    with fewer dimensions than `rank` gains modes that vanish at once.

    The search for the best rotation starts from 16 places, and can end a little above the least angle. The
    Wasserstein distance is the square root of the number that the package `dsa-metric` gives.
    """

    outputs = pairwise("dsa", "distance between dynamics")

    delays: int = param(4, "Steps of activity that make one sample.", at_least=1)
    rank: int = param(10, "The most dimensions of each linear system.", at_least=1, at_most=200)
    distance: Literal["angular", "wasserstein"] = param(
        "angular",
        "The angle between the systems after the best rotation, or the distance of their eigenvalues.",
    )

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        check_choice(self, (), task, model, in_time=True)

    def observed(self, run: Run[Any, Any], rng: np.random.Generator) -> np.ndarray:
        if self.by:
            means = self.condition_means(run, rng)
            activity, time = means.to_numpy(), means.index.get_level_values(TIME).to_numpy()
            trial = means.groupby(level=list(self.by), dropna=False).ngroup().to_numpy()
        else:
            activity, (trial, time) = (seen := self.chosen(run, rng)).activity, steps_of(seen)
        order = np.lexsort((time, trial))
        breaks = np.flatnonzero((np.diff(trial[order]) != 0) | (np.diff(time[order]) != 1)) + 1
        return linear_dynamics(np.split(activity[order], breaks), self.delays, self.rank)

    def summaries(self, observed: list[Any], rng: np.random.Generator) -> list[np.ndarray]:
        return observed

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        if np.isnan(first).any() or np.isnan(second).any():
            return np.nan
        size = max(len(first), len(second))
        systems = (np.pad(each, (0, size - len(each))) for each in (first, second))
        return (angle_between if self.distance == "angular" else eigenvalue_distance)(*systems)
