"""A statistic over seeds, and the interval that their spread leaves for it."""

import math
from typing import Any

import attrs
import numpy as np
import scipy  # Its submodules load on first use, so validating a spec does not wait for `stats`.

from .intervals import MISS, Estimate, Interval


def t_margin(sd: Any, seeds: Any) -> Any:
    """Half the width of Student's interval for a mean, for numbers or arrays."""
    return scipy.stats.t.ppf(1 - MISS / 2, seeds - 1) * sd / np.sqrt(seeds)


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

    @property
    def standard_error(self) -> float:
        count = len(self.without)
        return _sd(self.without) * (count - 1) / math.sqrt(count)


@attrs.frozen
class Measurement:
    value: float
    by_seed: dict[Any, float]  # The same statistic on each seed's runs alone.
    seed_count: int  # Of the term that has fewest.
    estimate: Estimate
    is_ranked: bool = False  # Whether it is a minimum, median or maximum in which seeds compete.
    miss: float = MISS  # The share of its intervals that may miss.

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return _sd(self.by_seed) if len(self.by_seed) > 1 else None

    def interval(self, seeds: int = 0) -> Interval | None:
        """None if the seeds cannot bound it. Given more `seeds` than it has, the interval that so many would leave."""
        interval = self.estimate.interval(self.miss, max(1, seeds / self.seed_count))
        return (
            interval.joined(Interval(self.value, self.value))
            if math.isfinite(interval.high - interval.low)
            else None
        )

    def __str__(self) -> str:
        return f"{self.value:.3g}" + ("" if self.spread is None else f" ± {self.spread:.2g}")

    def combined(self, other: "Measurement", how: np.ufunc) -> "Measurement":
        with np.errstate(all="ignore"):
            return Measurement(
                float(how(self.value, other.value)),
                {s: float(how(v, other.by_seed[s])) for s, v in self.by_seed.items() if s in other.by_seed},
                min(self.seed_count, other.seed_count),
                self.estimate.combined(other.estimate, how),
                self.is_ranked or other.is_ranked,
                self.miss,
            )
