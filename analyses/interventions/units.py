"""Choosing units by the values that an earlier stage gave them."""

from typing import Any

import numpy as np

from ...registry.component import REQUIRED, Invalid, param, schema
from ...registry.variables import Variables
from ..base import Run, reads_result


@schema
class Units:
    """The units whose value meets every condition given. NaN meets none."""

    above: float | None = param(None, "Exclusive lower limit.")
    below: float | None = param(None, "Exclusive upper limit.")
    highest: float | None = param(None, "The share of all units with the highest values.", above=0, at_most=1)
    lowest: float | None = param(None, "The share with the lowest.", above=0, at_most=1)

    def among(self, values: np.ndarray) -> np.ndarray:
        chosen = ~np.isnan(values)
        if self.above is not None:
            chosen &= values > self.above
        if self.below is not None:
            chosen &= values < self.below
        for share, ranked in ((self.highest, -values), (self.lowest, values)):
            if share is not None:
                chosen &= ranked.argsort(kind="stable").argsort() < round(share * len(values))
        return chosen


@schema
class Picked(Units):
    """The units, or the attention heads, whose value meets every condition given. With none, those marked true."""

    of: str = reads_result(REQUIRED, "A value for each unit or head, as stage.variable.")
    equal: float | None = param(None, "The value, such as a cluster's number.")
    shuffled: bool = param(
        False, "In their place, as many chosen at random from all. It is the usual control."
    )

    def __attrs_post_init__(self) -> None:
        if "." not in self.of:
            raise Invalid(
                f"'{self.of}' names no result; write stage.variable, such as clusters.cluster", "of"
            )

    def check(self, variables: dict[str, Variables], site: str | None) -> None:
        stage, _, name = self.of.partition(".")
        dims, sites = _without_step(variables[stage][name].dims), variables[stage].get("site")
        is_of_sites = sites is not None and _without_step(sites.dims) == dims
        if is_of_sites and site is not None:
            raise Invalid(f"{self.of} picks whole sites, so no `site` can be named too", "site")
        if not is_of_sites and dims != ("unit",):
            raise Invalid(
                f"{self.of} must have one value for each unit or head, and has {list(dims)}", "units"
            )

    def by_site(self, run: Run[Any, Any], site: str | None) -> dict[str, np.ndarray | None]:
        """For each site, a mask of its units, or None for all of them."""
        stage, _, name = self.of.partition(".")
        results = run.results[stage]
        if results[name].isnull().all() or (name == "picked" and results["picked_count"].isnull().all()):
            raise Invalid(f"the scores behind {self.of} are all undefined, so they can choose nothing")
        chosen = self._chosen(results[name].values.ravel(), run.rng)
        if results[name].dims != ("unit",):
            return dict.fromkeys(map(str, results["site"].values.ravel()[chosen]))
        read = str(results["site_read"].item()) if "site_read" in results else None
        return {site or read or run.architecture.site_named(None): chosen}

    def _chosen(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        chosen = self.among(numbers := values.astype(float))
        if self.equal is not None:
            chosen &= numbers == self.equal
        elif (self.above, self.below, self.highest, self.lowest) == (None,) * 4:
            if not np.isin(numbers[chosen], (0, 1)).all():
                raise Invalid(
                    f"{self.of} is not true or false, so give `equal`, `above`, `below`, `highest` or `lowest`"
                )
            chosen &= numbers == 1
        return rng.permutation(chosen) if self.shuffled else chosen


def _without_step(dims: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dim for dim in dims if dim != "step")
