"""The Recursive CRP filter, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.utils.validation import check_is_fitted

from ...component import Invalid
from .likelihoods import Gaussian, Likelihood, Rule
from .validation import checked_points, each_row

CODE_ROUNDS = 3
GAUSSIAN = Gaussian()


class RecursiveCRP(ClusterMixin, BaseEstimator):
    """Cluster a stream in one pass, with no history and no set number of clusters (Schaeffer et al., 2021).

    The filter holds `n_slots_` clusters and one candidate, which becomes a slot if its posterior reaches
    `tolerance`. At 0 every point adds a slot, as in the paper, and the time is quadratic. A point's label
    is fixed on arrival, so any chunking of a stream gives the same result. `RecursiveCRPModel` documents
    the parameters. With no `likelihood` it is `Gaussian()`.

    Attributes, each with a last entry for the candidate:
        sizes_: the soft count of each slot.
        existing_: the belief that exactly 0, 1, ... clusters exist.
        theta_: each slot's parameters; under the rule `predictive`, its weighted sum of points.

    `labels_` holds the labels of the latest chunk alone. Rows may be sparse. Two of scikit-learn's checks, for
    sparse arrays and matrices, cannot apply: they take whatever has `predict_proba` for a classifier.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        likelihood: Likelihood | None = None,
        rule: Rule = "paper",
        tolerance: float = 1e-8,
    ) -> None:
        self.alpha = alpha
        self.likelihood = likelihood
        self.rule = rule
        self.tolerance = tolerance

    @property
    def _likelihood(self) -> Likelihood:
        return self.likelihood or GAUSSIAN

    @property
    def n_slots_(self) -> int:
        return len(self.sizes_) - 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: None = None) -> Self:
        """Forget what was seen, and take in these rows."""
        clone(self)._checked(X, reset=True)  # On a copy first, so that bad rows leave this one as it was.
        points = self._checked(X, reset=True)
        first, self.n_seen_ = next(each_row(points)), 0
        width = len(first if self.rule == "predictive" else self._likelihood.seed(first))
        self.sizes_, self.existing_, self.theta_ = np.zeros(1), np.ones(1), np.zeros((1, width))
        return self._take(points)

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Take in the next rows, dense or sparse. If any is bad, the error names it and none is taken."""
        return self._take(self._checked(X)) if hasattr(self, "sizes_") else self.fit(X)

    def _take(self, points: Any) -> Self:
        with np.errstate(divide="ignore"):  # A slot's prior may be 0.
            self.labels_ = np.fromiter((self._absorb(x).argmax() for x in each_row(points)), int)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's posterior, were it the next point: (row, slot), and a last column for a new cluster."""
        check_is_fitted(self)
        points, theta = self._checked(X), self.theta_.copy()
        with np.errstate(divide="ignore"):
            return np.array([self._posterior(theta, x) for x in each_row(points)])

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest slot; `n_slots_` stands for a new cluster."""
        return self.predict_proba(X).argmax(1)

    def _checked(self, X: Any, reset: bool = False) -> Any:
        self._likelihood.check_rule(self.rule)
        if not 0 < self.alpha < np.inf:
            raise Invalid(f"alpha must be above 0, not {self.alpha}", "alpha")
        if not 0 <= self.tolerance < 1:
            raise Invalid(f"tolerance must be at least 0 and below 1, not {self.tolerance}", "tolerance")
        return checked_points(self, X, self._likelihood, reset=reset)

    def _posterior(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        """P(x is in each slot). Where the rule seeds, this writes the candidate's row of `theta`."""
        if self.rule == "predictive":
            score = self._likelihood.log_predictive(theta, self.sizes_, x)
        else:
            theta[-1] = self._likelihood.seed(x)
            score = self._likelihood.log_density(theta, x)
        score += np.log(self.sizes_ + self.alpha * self.existing_)
        posterior = np.exp(score - np.logaddexp.reduce(score))
        if 0 < posterior[-1] < self.tolerance:
            posterior /= 1 - posterior[-1]
            posterior[-1] = 0
        return posterior

    def _absorb(self, x: np.ndarray) -> np.ndarray:
        self.n_seen_ += 1
        for _ in range(CODE_ROUNDS if self.rule == "code" else 1):
            posterior = self._posterior(self.theta_, x)
            self._learn(x, posterior)
        self.sizes_ += posterior
        # The count of clusters rises from k if x is in a slot past the kth. Each side is summed from its
        # own end, since 1 - cumsum would leak rounding errors into unused slots.
        rises = self.existing_ * posterior[::-1].cumsum()[::-1]
        self.existing_[0] = 0
        self.existing_[1:] = self.existing_[1:] * posterior[:-1].cumsum() + rises[:-1]
        if posterior[-1] >= self.tolerance:
            self.sizes_, self.existing_ = np.append(self.sizes_, 0), np.append(self.existing_, rises[-1])
            self.theta_ = np.vstack([self.theta_, np.zeros_like(self.theta_[0])])
        return posterior

    def _learn(self, x: np.ndarray, posterior: np.ndarray) -> None:
        if self.rule == "predictive":
            self.theta_ += posterior[:, None] * x
        elif self.rule != "frozen":
            theta, held = self.theta_[:-1], posterior[:-1, None]  # The candidate stays at its seed.
            share = np.divide(held, self.sizes_[:-1, None] + held, out=np.zeros_like(held), where=held > 0)
            if self.rule == "paper":
                theta += self._likelihood.learn(theta, x, held, share)
            else:
                theta += share * self._likelihood.gradient(theta, x) / (CODE_ROUNDS * self.n_seen_)
