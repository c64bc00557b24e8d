"""How well a cluster explains a point. `theta` and `sums` have a row for each cluster; `x` is one point.

Logarithms are up to a term in x alone.
"""

from typing import ClassVar, Literal

import numpy as np
from scipy.special import digamma, gammaln, logit

from ...component import Component, Invalid, param, register
from ...unwritten import unwritten

Rule = Literal["paper", "predictive", "code", "frozen"]
LARGEST = 1e100  # Squares of larger values could overflow.


class Likelihood(Component, kind="likelihood"):
    """The rule `predictive` needs `log_predictive`. The others need `seed` and `log_density`, and then
    `learn` for `paper` and `gradient` for `code`."""

    rules: ClassVar[tuple[Rule, ...]] = ("paper", "predictive", "code", "frozen")
    problem: ClassVar[str] = f"is beyond ±{LARGEST:g}"  # What is wrong with a value that it `refuses`.

    def refuses(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values) > LARGEST

    def check_rule(self, rule: str) -> None:
        if rule not in self.rules:
            offered = ", ".join(self.rules)
            raise Invalid(
                f"the likelihood '{self.type_name}' has no rule '{rule}', only {offered}", "likelihood"
            )

    def log_predictive(self, sums: np.ndarray, sizes: np.ndarray, x: np.ndarray) -> np.ndarray:
        """With the parameters integrated out, given each cluster's sum of points and size (perhaps 0)."""
        raise unwritten(self, "log_predictive")

    def seed(self, x: np.ndarray) -> np.ndarray:
        """The parameters of a cluster founded by x."""
        raise unwritten(self, "seed")

    def log_density(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        raise unwritten(self, "log_density")

    def learn(self, theta: np.ndarray, x: np.ndarray, posterior: np.ndarray, share: np.ndarray) -> np.ndarray:
        """The change in theta. `share` is the posterior over the cluster's size; both are columns."""
        raise unwritten(self, "learn")

    def gradient(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        raise unwritten(self, "gradient")


@register("gaussian")
class Gaussian(Likelihood):
    """Spherical clusters of known variance."""

    variance: float = param(1.0, "Variance of points about their cluster's mean.", above=0)
    mean_variance: float = param(
        1.0, "Prior variance of a mean about 0, where means are integrated out.", above=0
    )

    def log_predictive(self, sums: np.ndarray, sizes: np.ndarray, x: np.ndarray) -> np.ndarray:
        weight = sizes + self.variance / self.mean_variance  # The prior counts as this many points at 0.
        offset, variance = sums / weight[:, None] - x, self.variance + self.variance / weight
        return -0.5 * (np.vecdot(offset, offset) / variance + len(x) * np.log(variance))

    def seed(self, x: np.ndarray) -> np.ndarray:
        return x

    def log_density(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        offset = theta - x
        return np.vecdot(offset, offset) / (-2 * self.variance)

    def learn(self, theta: np.ndarray, x: np.ndarray, posterior: np.ndarray, share: np.ndarray) -> np.ndarray:
        return share * (x - theta)

    def gradient(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        return (x - theta) / self.variance


@register("dirichlet_multinomial")
class DirichletMultinomial(Likelihood):
    """Vectors of counts, such as the words of a document."""

    problem = f"is not a count from 0 to {LARGEST:g}"

    pseudocount: float = param(10.0, "Added to every count of a new cluster.", above=0)

    def refuses(self, values: np.ndarray) -> np.ndarray:
        return (values < 0) | (values > LARGEST)

    def log_predictive(self, sums: np.ndarray, sizes: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.log_density(self.seed(sums), x)

    def seed(self, x: np.ndarray) -> np.ndarray:
        return x + self.pseudocount

    def log_density(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        total = theta.sum(1)
        return gammaln(total) - gammaln(total + x.sum()) + (gammaln(theta + x) - gammaln(theta)).sum(1)

    def learn(self, theta: np.ndarray, x: np.ndarray, posterior: np.ndarray, share: np.ndarray) -> np.ndarray:
        return posterior * x

    def gradient(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        total = theta.sum(1, keepdims=True)
        return digamma(total) - digamma(total + x.sum()) + digamma(theta + x) - digamma(theta)


@register("bernoulli")
class Bernoulli(Likelihood):
    """Binary features, with a Beta prior on each. `theta` counts the ones, and then the zeros."""

    rules = ("paper", "predictive", "frozen")
    problem = "is not 0 or 1"

    pseudocount: float = param(1.0, "Ones, and zeros, that a new cluster starts with.", above=0)

    def refuses(self, values: np.ndarray) -> np.ndarray:
        return (values != 0) & (values != 1)

    def log_predictive(self, sums: np.ndarray, sizes: np.ndarray, x: np.ndarray) -> np.ndarray:
        return self.log_density(np.hstack([sums, sizes[:, None] - sums]) + self.pseudocount, x)

    def seed(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([x, 1 - x]) + self.pseudocount

    def log_density(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        ones, zeros = theta[:, : len(x)], theta[:, len(x) :]
        return np.log(np.where(x, ones, zeros) / (ones + zeros)).sum(1)

    def learn(self, theta: np.ndarray, x: np.ndarray, posterior: np.ndarray, share: np.ndarray) -> np.ndarray:
        return posterior * np.hstack([x, 1 - x])


@register("continuous_bernoulli")
class ContinuousBernoulli(Likelihood):
    """Features from 0 to 1, such as pixels, as in the published code. `theta` holds logits."""

    rules = ("code", "frozen")
    problem = "is not between 0 and 1"

    def refuses(self, values: np.ndarray) -> np.ndarray:
        return (values < 0) | (values > 1)

    def seed(self, x: np.ndarray) -> np.ndarray:
        return logit(np.select([x == 0, x == 1], [0.01, 0.99], x))

    def log_density(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        theta = _off_zero(theta)
        return (x * theta - np.logaddexp(0, theta) + np.log(theta / np.tanh(theta / 2))).sum(1)

    def gradient(self, theta: np.ndarray, x: np.ndarray) -> np.ndarray:
        theta = _off_zero(theta)
        return x + 1 / np.expm1(-theta) + 1 / theta


def _off_zero(logits: np.ndarray) -> np.ndarray:
    """The formulas are 0 / 0 at a logit of 0, though smooth through it."""
    return np.where(np.abs(logits) < 1e-6, 1e-6, logits)
