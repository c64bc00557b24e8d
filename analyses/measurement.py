"""A statistic over seeds, and the interval that their spread leaves for it."""

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
import scipy  # Its submodules load on first use, so validating a spec does not wait for `stats`.

CONFIDENCE = 0.95


class Interval(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.3g} to {self.high:.3g}"


def t_margin(sd: Any, seeds: Any) -> Any:
    """Half the width of Student's interval for a mean, for numbers or arrays."""
    return scipy.stats.t.ppf((1 + CONFIDENCE) / 2, seeds - 1) * sd / np.sqrt(seeds)


def _sd(by_seed: dict[Any, float]) -> float:
    values = np.array(list(by_seed.values()))
    # Measured from one of them, equal values give exactly 0, not the rounding error of their mean.
    with np.errstate(invalid="ignore"):
        return float(np.std(values - values[0], ddof=1))


@attrs.frozen
class Jackknife:
    """An estimate, and what it would be with each seed left out. For a mean this gives Student's interval."""

    estimate: float
    without: dict[Any, float]

    def combined(self, other: "Jackknife", how: np.ufunc) -> "Jackknife":
        """A seed that both have leaves both at once, which pairs them."""
        without = {
            seed: float(how(self.without.get(seed, self.estimate), other.without.get(seed, other.estimate)))
            for seed in self.without | other.without
        }
        return Jackknife(float(how(self.estimate, other.estimate)), without)

    @property
    def standard_error(self) -> float:
        count = len(self.without)
        return _sd(self.without) * (count - 1) / math.sqrt(count)


@attrs.frozen
class Count:
    """A share, or a number, of runs that each say yes or no."""

    yes: int
    runs: int
    whole: float  # The statistic if every run said yes.

    def interval(self, growth: float) -> Interval:
        """Clopper and Pearson's, for `growth` times as many runs."""
        test = scipy.stats.binomtest(round(self.yes * growth), round(self.runs * growth))
        return Interval(*(self.whole * float(end) for end in test.proportion_ci(CONFIDENCE)))


@attrs.frozen
class Measurement:
    value: float
    by_seed: dict[Any, float]  # The same statistic on each seed's runs alone.
    seed_count: int  # Of the term that has fewest.
    jackknife: Jackknife
    is_ranked: bool = False  # Whether it is a minimum, median or maximum in which seeds compete.
    count: Count | None = None  # Given where Student's interval would be too narrow.

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return _sd(self.by_seed) if len(self.by_seed) > 1 else None

    def interval(self, seeds: int = 0) -> Interval | None:
        """None with one seed. Given more `seeds` than it has, the interval that so many would leave."""
        if self.seed_count < 2:
            return None
        seeds = max(seeds, self.seed_count)
        if self.count:
            return self.count.interval(seeds / self.seed_count)
        margin = float(t_margin(self.jackknife.standard_error * math.sqrt(self.seed_count), seeds))
        low, high = self.jackknife.estimate - margin, self.jackknife.estimate + margin
        # A ranked value can lie outside the interval of the seeds' mean, which then stretches to it.
        return Interval(min(low, self.value), max(high, self.value)) if math.isfinite(high - low) else None

    def __str__(self) -> str:
        return f"{self.value:.3g}" + ("" if self.spread is None else f" ± {self.spread:.2g}")

    def seeds(self) -> str:
        return ", ".join(f"{value:.3g}" for value in self.by_seed.values())

    def combined(self, other: "Measurement", how: np.ufunc) -> "Measurement":
        with np.errstate(all="ignore"):
            return Measurement(
                float(how(self.value, other.value)),
                {s: float(how(v, other.by_seed[s])) for s, v in self.by_seed.items() if s in other.by_seed},
                min(self.seed_count, other.seed_count),
                self.jackknife.combined(other.jackknife, how),
                self.is_ranked or other.is_ranked,
            )
