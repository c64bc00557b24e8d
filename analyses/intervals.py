"""Intervals over seeds, for each form that a statistic can take. docs/claims.md gives the methods.

Each is made to miss at most about as often as it says, on normal, skewed and two-valued seeds.
"""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, NamedTuple

import attrs
import numpy as np
import scipy  # Its submodules load on first use, so validating a spec does not wait for `stats`.

MISS = 0.05  # The share of 95% intervals that miss.
SKEW_CAUTION = (
    4  # The skew that a few seeds show is far less than the true one, so it counts this many times.
)
AGREEING = 14  # So many equal seeds would have shown an outcome that one seed in five gives.


class Interval(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.3g} to {self.high:.3g}"

    def joined(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def within(self, bounds: "Interval") -> "Interval":
        return Interval(max(self.low, bounds.low), min(self.high, bounds.high))

    def combined(self, other: "Interval", how: np.ufunc) -> "Interval":
        """All that a difference or a ratio of a number from each could be."""
        if how is np.divide and other.low <= 0 <= other.high:
            return ANYWHERE
        with np.errstate(invalid="ignore"):
            corners = how.outer(self, other)
        return Interval(float(np.nanmin(corners)), float(np.nanmax(corners)))


ANYWHERE = Interval(-math.inf, math.inf)


@lru_cache(maxsize=1024)
def _student(miss: float, seeds: int) -> float:
    return float(scipy.special.stdtrit(seeds - 1, 1 - miss / 2))


def _binomial(yes: int, seeds: int, miss: float) -> Interval:
    """Clopper and Pearson's (1934)."""
    low = scipy.special.betaincinv(yes, seeds - yes + 1, miss / 2) if yes else 0
    high = scipy.special.betaincinv(yes + 1, seeds - yes, 1 - miss / 2) if yes < seeds else 1
    return Interval(float(low), float(high))


def _distinct(values: np.ndarray) -> np.ndarray:
    """In order. Values that differ by a rounding error are one."""
    ordered = np.sort(values)
    return ordered[np.diff(ordered, prepend=-np.inf) > 1e-12 * np.abs(ordered).max()]


def mean_interval(values: np.ndarray, bounds: Interval, miss: float, growth: float) -> Interval:
    """For `growth` times as many seeds as there are `values`, all of which are known to lie within `bounds`."""
    seeds, mean, levels = round(len(values) * growth), float(values.mean()), _distinct(values)
    unseen = 1 - (miss / 2) ** (1 / seeds)  # The largest share that an outcome could have and not have come.
    if len(levels) == 1:
        reach = max(1, abs(mean))
        others = Interval(mean - reach, mean + reach) if bounds == ANYWHERE and seeds >= AGREEING else bounds
        return Interval(*(mean + unseen * (end - mean) for end in others))
    # Student's, with Johnson's (1978) term for skew. The side of the longer tail is the one that falls short.
    t, count, centred = _student(miss, seeds), len(values), values - mean
    sd = math.sqrt(centred @ centred / (count - 1))
    skew = count / ((count - 1) * (count - 2)) * float(((centred / sd) ** 3).sum()) if count > 2 else 0
    term = (2 * t * t + 1) / (6 * math.sqrt(seeds))
    below, above = (t + term * (SKEW_CAUTION * max(side * skew, 0) + 1 / seeds) for side in (-1, 1))
    interval = Interval(mean - below * sd / math.sqrt(seeds), mean + above * sd / math.sqrt(seeds))
    if len(levels) == 2:
        yes = round(float((values > levels.mean()).mean()) * seeds)
        exact = Interval(
            *(float(levels[0] + share * np.ptp(levels)) for share in _binomial(yes, seeds, miss))
        )
        return exact if tuple(levels) == bounds else interval.joined(exact).within(bounds)
    return interval.within(bounds)


class Estimate(ABC):
    """What the seeds say of a statistic."""

    value: float

    @abstractmethod
    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        """With `growth`, the one that so many times as many seeds would leave, if they were like these."""

    @property
    @abstractmethod
    def seeds(self) -> frozenset[Any]: ...

    def combined(self, other: "Estimate", how: np.ufunc) -> "Estimate":
        """A difference or a ratio."""
        if isinstance(other, Best) and how is np.subtract and isinstance(self, Mean):
            return Best([self.combined(each, how) for each in other.rivals], not other.is_highest)
        return Combined(self, other, how)


@attrs.frozen
class Known(Estimate):
    """A value that no seed can affect, or one of which a single seed says nothing more."""

    value: float
    is_exact: bool
    seeds: frozenset[Any] = frozenset()

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        return Interval(self.value, self.value) if self.is_exact else ANYWHERE


@attrs.frozen
class _OfSeeds(Estimate):
    by_seed: dict[Any, float]
    bounds: Interval

    @property
    def seeds(self) -> frozenset[Any]:
        return frozenset(self.by_seed)

    @property
    def values(self) -> np.ndarray:
        return np.array(list(self.by_seed.values()))


@attrs.frozen
class Mean(_OfSeeds):
    @property
    def value(self) -> float:  # type: ignore[override]
        return float(self.values.mean())

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        return (
            mean_interval(self.values, self.bounds, miss, growth) if math.isfinite(self.value) else ANYWHERE
        )

    def combined(self, other: Estimate, how: np.ufunc) -> Estimate:
        if not (isinstance(other, Mean) and other.seeds == self.seeds):
            return super().combined(other, how)
        if how is np.divide:
            return Ratio(self, Mean({seed: other.by_seed[seed] for seed in self.by_seed}, other.bounds))
        differences = {seed: value - other.by_seed[seed] for seed, value in self.by_seed.items()}
        return Mean(differences, self.bounds.combined(other.bounds, how))


@attrs.frozen
class Rank(_OfSeeds):
    """A minimum, median or maximum. Its interval is for what as many fresh seeds would exceed half the time."""

    how: str
    value: float

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        if self.how == "max":
            low, high = _of_minimum(-self.values, Interval(-self.bounds.high, -self.bounds.low), miss, growth)
            interval = Interval(-high, -low)
        else:
            interval = (_of_minimum if self.how == "min" else _of_median)(
                self.values, self.bounds, miss, growth
            )
        return interval.joined(Interval(self.value, self.value)).within(self.bounds)


def _rank_above(share: float, seeds: int, miss: float) -> int:
    """From 0, the lowest place in order whose seed lies above that quantile with a chance of 1 - miss / 2."""
    return int(np.argmax(scipy.special.bdtrc(np.arange(seeds + 1), seeds, share) <= miss / 2))


def _of_median(values: np.ndarray, bounds: Interval, miss: float, growth: float) -> Interval:
    seeds = round(len(values) * growth)
    if (rank := _rank_above(0.5, seeds, miss)) >= seeds:  # Too few for their order to say enough.
        return mean_interval(values, bounds, miss, growth).joined(Interval(values.min(), values.max()))
    ordered, rank = np.sort(values), int(rank / growth)
    return Interval(float(ordered[-1 - rank]), float(ordered[rank]))


def _of_minimum(values: np.ndarray, bounds: Interval, miss: float, growth: float) -> Interval:
    """No order of the seeds can bound a tail from below, so that end lies a wide margin under the worst."""
    ordered, seeds = np.sort(values), round(len(values) * growth)
    rank = _rank_above(1 - 0.5 ** (1 / seeds), seeds, miss)
    high = (
        ordered[rank]
        if rank < len(ordered)
        else max(ordered[-1], mean_interval(values, bounds, miss, 1).high)
    )
    if len(_distinct(values)) == 1:
        return Interval(bounds.low, float(high))
    margin = (1 + _student(miss / 4, seeds)) * float(values.std(ddof=1))
    return Interval(float(ordered[0]) - margin, float(high))


@attrs.frozen
class Best(Estimate):
    """The highest or the lowest of several conditions. Among those that tie, the winner is merely the luckiest."""

    rivals: list[Estimate]
    is_highest: bool

    @property
    def value(self) -> float:  # type: ignore[override]
        return (max if self.is_highest else min)(each.value for each in self.rivals)

    @property
    def seeds(self) -> frozenset[Any]:
        return frozenset().union(*(each.seeds for each in self.rivals))

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        # Twice Bonferroni's correction, since an interval for skewed seeds falls shorter in its far tail.
        least = miss / (2 * len(self.rivals)) if len(self.rivals) > 1 else miss
        plain, shared = ([each.interval(at, growth) for each in self.rivals] for at in (miss, least))
        if self.is_highest:
            return Interval(max(each.low for each in shared), max(each.high for each in plain))
        return Interval(min(each.low for each in plain), min(each.high for each in shared))

    def combined(self, other: Estimate, how: np.ufunc) -> Estimate:
        if how is np.subtract:
            return Best([each.combined(other, how) for each in self.rivals], self.is_highest)
        return super().combined(other, how)


@attrs.frozen
class Either(Estimate):
    """Two ways to judge one value, neither of which is safe alone."""

    value: float
    ways: tuple[Estimate, Estimate]

    @property
    def seeds(self) -> frozenset[Any]:
        return self.ways[0].seeds

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        first, second = (each.interval(miss, growth) for each in self.ways)
        return first.joined(second).joined(Interval(self.value, self.value))


@attrs.frozen
class Combined(Estimate):
    """A difference or a ratio of terms that cannot be paired seed by seed."""

    first: Estimate
    second: Estimate
    how: np.ufunc

    @property
    def value(self) -> float:  # type: ignore[override]
        return float(self.how(self.first.value, self.second.value))

    @property
    def seeds(self) -> frozenset[Any]:
        return self.first.seeds | self.second.seeds

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        a, b = self.first.interval(miss, growth), self.second.interval(miss, growth)
        if self.how is np.divide or self.first.seeds & self.second.seeds:
            return a.combined(b, self.how)
        # Independent margins add in quadrature (Zou and Donner, 2008).
        x, y = self.first.value, self.second.value
        return Interval(x - y - math.hypot(x - a.low, b.high - y), x - y + math.hypot(a.high - x, y - b.low))


@attrs.frozen
class Ratio(Estimate):
    """Of two means over the same seeds: every r for which the mean of top - r · bottom could be 0 (Fieller, 1954)."""

    top: Mean
    bottom: Mean

    @property
    def value(self) -> float:  # type: ignore[override]
        return float(np.divide(self.top.value, self.bottom.value))

    @property
    def seeds(self) -> frozenset[Any]:
        return self.top.seeds

    def interval(self, miss: float = MISS, growth: float = 1) -> Interval:
        outer = Combined(self.top, self.bottom, np.divide).interval(miss, growth)
        top, bottom = self.top.values, self.bottom.values
        # Seeds that are in proportion show no spread, and two often are nearly so by chance.
        is_even = len(top) * growth < 3 or np.allclose(top, self.value * bottom, rtol=1e-9, atol=0)
        if is_even or not math.isfinite(outer.high - outer.low):
            return outer

        def end(outside: float) -> float:
            inside = self.value
            for _ in range(30):
                middle = (inside + outside) / 2
                low, high = mean_interval(top - middle * bottom, ANYWHERE, miss, growth)
                inside, outside = (middle, outside) if low <= 0 <= high else (inside, middle)
            return outside

        return Interval(end(outer.low), end(outer.high))
