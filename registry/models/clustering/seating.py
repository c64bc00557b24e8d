"""Baselines that give each point one seat, by the CRP prior times the conjugate predictive."""

from typing import ClassVar

import numpy as np

from ...component import param, register, schema
from ...tasks.clustering.points import PointStream
from .base import Clusterer, State, add_point, open_cluster
from .likelihoods import Gaussian, Likelihood


@schema
class Seating(Clusterer):
    """The state always has an empty cluster, and the first such stands for a new one."""

    samples: ClassVar[bool] = True

    alpha: float = param(1.0, "Concentration: the readiness to open a cluster.", above=0)
    likelihood: Likelihood = param(Gaussian(), "The shape of a cluster.")

    def __attrs_post_init__(self) -> None:
        self.likelihood.check_rule("predictive")

    def build(self, task: PointStream) -> State:
        state = super().build(task)
        open_cluster(state)
        return state

    def slots(self, state: State) -> int:
        return int(np.count_nonzero(state["sizes"]))

    def assign(self, state: State, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.array([self._seat(state, x, rng) for x in points])

    def _seat(self, state: State, x: np.ndarray, rng: np.random.Generator) -> int:
        prior = state["sizes"].copy()
        prior[prior.argmin()] = self.alpha
        score = np.log(prior) + self.likelihood.log_predictive(state["sums"], state["sizes"], x)
        label = int((score + rng.gumbel(size=len(score)) if self.samples else score).argmax())
        add_point(state, label, x)
        if state["sizes"][label] == 1 and state["sizes"].all():
            open_cluster(state)
        return label


@register("sugs")
class SUGS(Seating):
    """Sequential updating and greedy search (Wang and Dunson, 2011): each point takes its likeliest seat."""

    samples = False


@register("online_crp")
class OnlineCRP(Seating):
    """Each point's seat is drawn once from its posterior (Liu et al., 2014)."""


@register("collapsed_gibbs")
class CollapsedGibbs(Seating):
    """MCMC: seat everyone, then redraw each point's seat given all the others. The last sample is kept."""

    is_online = False

    sweeps: int = param(20, "Passes over the data, the first seating included.", at_least=1)

    def assign(self, state: State, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        labels = super().assign(state, points, rng)
        with np.errstate(divide="ignore"):
            for _ in range(self.sweeps - 1):
                for index, x in enumerate(points):
                    state["sizes"][labels[index]] -= 1
                    state["sums"][labels[index]] -= x
                    labels[index] = self._seat(state, x, rng)
        return labels
