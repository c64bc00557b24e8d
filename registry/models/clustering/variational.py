"""Variational Bayes for Dirichlet process mixtures, cut off at a set number of components."""

import warnings

import numpy as np
from scipy.special import betaln, digamma, entr, gammaln, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture

from ...component import param, register, schema
from ...unwritten import unwritten
from .base import Clusterer, State
from .likelihoods import DirichletMultinomial


@schema
class Variational(Clusterer):
    is_online = False

    alpha: float = param(1.0, "Concentration of the stick-breaking prior.", above=0)
    components: int = param(20, "Most clusters; never more than there are points.", at_least=1)
    starts: int = param(1, "Random starts, of which the best bound is kept.", at_least=1)
    iterations: int = param(100, "Most iterations from each start.", at_least=1)

    def assign(self, state: State, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shares = self._responsibilities(points, min(self.components, len(points)), rng)
        state.update(sizes=shares.sum(0), sums=shares.T @ points)
        return shares.argmax(1)

    def _responsibilities(self, points: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
        raise unwritten(self, "_responsibilities")


@register("variational_gaussians")
class VariationalGaussians(Variational):
    """scikit-learn's `BayesianGaussianMixture`, which learns a full covariance for each cluster."""

    def _responsibilities(self, points: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
        mixture = BayesianGaussianMixture(
            n_components=components,
            weight_concentration_prior=self.alpha,
            n_init=self.starts,
            max_iter=self.iterations,
            random_state=rng.integers(2**32),
        )
        # `iterations` is a budget, so stopping short is no surprise.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.fit(points).predict_proba(points)


@register("variational_unigrams")
class VariationalUnigrams(Variational):
    """Mean-field coordinate ascent (Blei and Jordan, 2006) for a mixture of multinomials."""

    likelihood: DirichletMultinomial = param(DirichletMultinomial(), "The prior on a cluster's words.")

    def _responsibilities(self, points: np.ndarray, components: int, rng: np.random.Generator) -> np.ndarray:
        fits = (
            self._ascend(points, rng.dirichlet(np.ones(components), len(points))) for _ in range(self.starts)
        )
        return max(fits, key=lambda shares: self.bound(points, shares))

    def _ascend(self, points: np.ndarray, shares: np.ndarray) -> np.ndarray:
        for _ in range(self.iterations):
            taken, left, words = self._posteriors(points, shares)
            passed = digamma(left) - digamma(taken + left)
            log_weights = digamma(taken) - digamma(taken + left) + passed.cumsum() - passed
            log_words = digamma(words) - digamma(words.sum(1, keepdims=True))
            before, shares = shares, softmax(log_weights + points @ log_words.T, axis=1)
            if np.abs(shares - before).max() < 1e-4:
                break
        return shares

    def bound(self, points: np.ndarray, shares: np.ndarray) -> float:
        """The evidence lower bound, up to a constant, with sticks and topics at their best for `shares`."""
        taken, left, words = self._posteriors(points, shares)
        return (
            betaln(taken, left).sum()
            + gammaln(words).sum()
            - gammaln(words.sum(1)).sum()
            + entr(shares).sum()
        )

    def _posteriors(
        self, points: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The two Beta parameters of each stick, and the Dirichlet parameters of each topic."""
        sizes = shares.sum(0)
        later = sizes[::-1].cumsum()[::-1] - sizes
        return 1 + sizes, self.alpha + later, self.likelihood.seed(shares.T @ points)
