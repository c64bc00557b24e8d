"""The filter as a model that specs can name."""

import numpy as np

from ...component import param, register
from ...tasks.clustering.points import PointStream
from ..base import Weights
from .base import Clusterer
from .filter import RecursiveCRP
from .likelihoods import Gaussian, Likelihood, Rule

STATE = ("sizes_", "existing_", "theta_", "n_seen_", "n_features_in_")


@register("recursive_crp")
class RecursiveCRPModel(Clusterer):
    """The Recursive Chinese Restaurant Process (Schaeffer et al., 2021). It builds a `RecursiveCRP`.

    Rules for a cluster's parameters: `paper` seeds them from a point and keeps running averages or counts.
    `predictive` integrates them out. `code` takes the published code's damped gradient steps, and `frozen`
    leaves them at the seed.
    """

    alpha: float = param(1.0, "Concentration: the readiness to open a cluster.", above=0)
    likelihood: Likelihood = param(Gaussian(), "The shape of a cluster.")
    rule: Rule = param("paper", "How a cluster's parameters follow its points.")
    tolerance: float = param(
        1e-8, "Least posterior that opens a slot; 0 is the dense form.", at_least=0, below=1
    )

    def __attrs_post_init__(self) -> None:
        self.likelihood.check_rule(self.rule)

    def build(self, task: PointStream) -> RecursiveCRP:
        return RecursiveCRP(self.alpha, self.likelihood, self.rule, self.tolerance)

    def assign(self, state: RecursiveCRP, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return state.partial_fit(points).labels_

    def slots(self, state: RecursiveCRP) -> int:
        return state.n_slots_

    def weights(self, built: RecursiveCRP) -> Weights:
        return {name: np.asarray(getattr(built, name)) for name in STATE if hasattr(built, name)}

    def restore(self, built: RecursiveCRP, weights: Weights) -> None:
        for name, value in weights.items():
            setattr(built, name, value.copy() if value.ndim else value.item())
