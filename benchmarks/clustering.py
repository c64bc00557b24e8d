"""The Recursive CRP: a million points in flat memory, and 10,000 beside variational Bayes."""

import warnings
from collections.abc import Iterator
from time import process_time

import numpy as np
import psutil
from harness import Comparison, Growth, cpu_seconds, show
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.mixture import BayesianGaussianMixture

from modelsys.registry.models.clustering.filter import RecursiveCRP
from modelsys.registry.models.clustering.likelihoods import Gaussian
from modelsys.registry.tasks.clustering.mixtures import CRPStream, GaussianMixture
from modelsys.registry.tasks.clustering.points import PointStream


def new_filter(alpha: float) -> RecursiveCRP:
    return RecursiveCRP(alpha, Gaussian(variance=0.3, mean_variance=6), "predictive")


def million_points() -> Iterator[Growth]:
    crp, seconds, notes = new_filter(2), 0.0, []
    for points, _ in CRPStream(points=10**6, features=10).chunks():
        began = process_time()
        crp.partial_fit(points)
        seconds += process_time() - began
        notes.append((crp.n_seen_, seconds, psutil.Process().memory_info().rss / 1e6))
    seen, costs, memory = np.array(notes[2:]).T
    sizes = (int(seen[0]), int(seen[-1]))
    yield Growth(
        name=f"R-CRP over a stream of points ({crp.n_slots_} slots)",
        sizes=sizes,
        costs=(costs[0], costs[-1]),
        unit="s",
    )
    yield Growth(name="Its process's memory", sizes=sizes, costs=(memory[0], memory[-1]), unit="MB")


def against_variational_bayes(name: str, task: PointStream, alpha: float) -> Iterator[Comparison]:
    points, truth = task.whole()
    crp = new_filter(alpha)
    mixture = BayesianGaussianMixture(n_components=20, weight_concentration_prior=alpha, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ours, theirs = (cpu_seconds(lambda method=method: method.fit(points)) for method in (crp, mixture))
    scores = [adjusted_mutual_info_score(truth, labels) for labels in (crp.labels_, mixture.predict(points))]
    yield Comparison(
        name=f"R-CRP, 10,000 {name} (AMI {scores[0]:.2f})",
        ours=ours,
        baseline=theirs,
        unit="s",
        against=f"BayesianGaussianMixture: 20 components, {mixture.n_iter_} iterations, AMI {scores[1]:.2f}",
        target=3 if scores[0] >= scores[1] - 0.05 else np.inf,  # No speed makes up for worse clusters.
    )


def comparisons() -> Iterator[Comparison | Growth]:
    yield from against_variational_bayes("points of 3 Gaussians in 2-D", GaussianMixture(points=10_000), 0.5)
    yield from against_variational_bayes("points of a CRP in 10-D", CRPStream(points=10_000, features=10), 2)
    yield from million_points()


if __name__ == "__main__":
    show(comparisons())
