"""Choosing units by the values that an earlier stage gave them."""

from typing import Any

import numpy as np

from ...registry.component import REQUIRED, Invalid, param, schema
from ...registry.variables import Variables
from ...storage.origins import warn
from ..base import Run, reads_result
from .slices import Slice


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
class Picked(Units, Slice):
    """The units, or the attention heads, whose value meets every condition given. With none, those marked true."""

    of: str = reads_result(REQUIRED, "A value for each unit or head, as stage.variable.")
    equal: float | None = param(None, "The value, such as a cluster's number.")
    best_of: str | None = reads_result(
        None, "A group for each unit, such as its cluster. Chooses the group with the highest mean value."
    )
    shuffled: bool = param(
        False, "In their place, as many chosen at random from all. It is the usual control."
    )

    def __attrs_post_init__(self) -> None:
        for field in ("of", "best_of"):
            if (name := getattr(self, field)) is not None and "." not in name:
                raise Invalid(
                    f"'{name}' names no result; write stage.variable, such as clusters.cluster", field
                )
        if self.best_of and (self._has_limits or self.equal is not None):
            raise Invalid("best_of chooses a whole group, so it takes no other condition", "best_of")

    @property
    def _has_limits(self) -> bool:
        return (self.above, self.below, self.highest, self.lowest) != (None,) * 4

    def check(self, variables: dict[str, Variables], site: str | None) -> None:
        stage, _, name = self.of.partition(".")
        dims, sites = self.dims_left(self.of, variables[stage][name].dims), variables[stage].get("site")
        is_of_sites = sites is not None and _without_step(sites.dims) == dims
        if is_of_sites and site is not None:
            raise Invalid(f"{self.of} picks whole sites, so no `site` can be named too", "site")
        if not is_of_sites and dims != ("unit",):
            raise Invalid(
                f"{self.of} must have one value for each unit or head, and has {list(dims)}. Give a label for each "
                "other dimension under `where`",
                "units",
            )
        if self.best_of:
            stage, _, name = self.best_of.partition(".")
            if _without_step(variables[stage][name].dims) != dims:
                raise Invalid(f"{self.best_of} must have the dimensions {list(dims)}", "units")

    def by_site(self, run: Run[Any, Any], site: str | None) -> dict[str, np.ndarray | None]:
        """For each site, a mask of its units, or None for all of them."""
        stage, _, name = self.of.partition(".")
        results = run.results[stage]
        values = self.sliced(results[name])
        if values.isnull().all() or (name == "picked" and results["picked_count"].isnull().all()):
            raise Invalid(f"the scores behind {self.of} are all undefined, so they can choose nothing")
        chosen = self._chosen(values.values.ravel().astype(float), run)
        if not chosen.any() and (share := self.highest or self.lowest) and not round(share * len(chosen)):
            raise Invalid(f"a share of {share:g} of {len(chosen)} units is no unit at all")
        if not chosen.any():  # That may be the finding, as in a control that has no grid cells.
            warn(f"in some runs no unit meets the conditions on {self.of}, so nothing is changed there")
        chosen = run.rng.permutation(chosen) if self.shuffled else chosen
        if values.dims != ("unit",):
            return dict.fromkeys(map(str, results["site"].values.ravel()[chosen]))
        read = str(results["site_read"].item()) if "site_read" in results else None
        return {site or read or run.architecture.site_named(None): chosen}

    def _chosen(self, numbers: np.ndarray, run: Run[Any, Any]) -> np.ndarray:
        chosen = self.among(numbers)
        if self.best_of:
            stage, _, name = self.best_of.partition(".")
            groups = run.results[stage][name].values.ravel()
            known = np.unique(groups[chosen & (groups >= 0)])  # A negative number marks a unit of no group.
            if not len(known):
                raise Invalid(f"{self.best_of} puts no unit in a group")
            return groups == max(known, key=lambda each: np.nanmean(numbers[groups == each]))
        if self.equal is not None:
            chosen &= numbers == self.equal
        elif not self._has_limits:
            if not np.isin(numbers[chosen], (0, 1)).all():
                raise Invalid(
                    f"{self.of} is not true or false, so give `equal`, `above`, `below`, `highest` or `lowest`"
                )
            chosen &= numbers == 1
        return chosen


def _without_step(dims: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dim for dim in dims if dim != "step")
