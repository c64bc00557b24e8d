"""Principal components, and how many of them matter."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Observation, Task
from ...registry.variables import Results, Variable, Variables
from ..base import Run
from .observing import TIME, Grid, Sums, TrialAnalysis, check_choice, columns_of, dimensions, require_room


def principal_components(activity: np.ndarray, count: int | None = None) -> PCA:
    """Of `activity`, shaped (samples, units). If nothing varies, the shares of variance are NaN."""
    mean = activity.mean(0, dtype=float)
    # The covariance is the fastest route for many samples, but loses small variances unless they come centred.
    solver = "covariance_eigh" if len(activity) >= activity.shape[1] else "full"
    with np.errstate(invalid="ignore"):
        pca = PCA(count, svd_solver=solver).fit(activity - mean)
    pca.mean_ += mean
    return pca


def participation_ratio(pca: PCA) -> float:
    """(Σλ)² / Σλ²: n for n equal components, and near 1 if one dominates."""
    return float(1 / np.square(pca.explained_variance_ratio_).sum())


@register("dimensionality")
class Dimensionality(TrialAnalysis):
    """PCA of the activity at one site, over the steps of fresh trials, with its participation ratio.

    With `by` or `in_time`, each condition or step has a PCA of its own. `participation_ratio_of_means` then
    describes the trajectories of the conditions' means, or with both options those means at each step.
    """

    outputs = {
        "component": Variable("principal component", "component"),
        "variance_share": Variable("share of variance", "component"),
        "cumulative_share": Variable("cumulative share of variance", "component"),
        "participation_ratio": Variable("participation ratio"),
        "components_90": Variable("components that hold 90% of the variance"),
        "projection": Variable("activity along the component", "sample leading"),
        "leading": Variable("principal component", "leading"),
    }

    by: tuple[str, ...] = param((), "The task's conditions to analyse apart.", absent_at=())
    in_time: bool = param(False, "Analyse each step apart, across trials.", absent_at=False)
    directions: int = param(
        0, "Leading components to keep as `direction`, for a `push`.", at_least=0, absent_at=0
    )
    projected: int = param(0, "Samples whose projection on the first three components is kept.", at_least=0)

    def __attrs_post_init__(self) -> None:
        if self.projected and self._dims:
            raise Invalid(
                "a projection needs one set of components, so it takes no `by` or `in_time`", "projected"
            )

    @property
    def _dims(self) -> tuple[str, ...]:
        return (*self.by, *[TIME] * self.in_time)

    @property
    def _dims_of_means(self) -> tuple[str, ...]:
        return (TIME,) if self.by and self.in_time else ()

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        check_choice(self, (), task, model, self.in_time)

    def variables(self, task: Any) -> Variables:
        declared = dict(super().variables(task))
        if self.directions:
            declared["direction"] = Variable("principal axis", "leading unit")
        if not self._dims:
            return declared
        del declared["projection"]
        shared = ("component", "leading", "site_read")
        return {
            **dimensions(self._dims, self.align),
            **{name: each if name in shared else each.along(*self._dims) for name, each in declared.items()},
            "participation_ratio_of_means": Variable("participation ratio of the means", self._dims_of_means),
        }

    def measure(self, run: Run[Any, Any]) -> Results:
        seen = self.chosen(run, run.rng)
        grid = Grid.of(table := columns_of(seen, self._dims), timing=self)
        cells, units = grid.cells(table), seen.activity.shape[1]
        count = min(units, max(len(seen.activity[rows]) for rows in cells.values()))
        leading = min(count, self.directions or 3)
        require_room([*grid.shape, count + units * self.directions])
        shares = np.full((*grid.shape, count), np.nan)
        axes = np.full((*grid.shape, leading, units if self.directions else 0), np.nan)
        for cell, rows in cells.items():
            pca = _of_finite(seen.activity[rows])
            if np.isfinite(found := pca.explained_variance_ratio_).all():
                shares[cell] = np.pad(found, (0, count - len(found)))
                axes[cell][: len(found)] = pca.components_[:leading, : axes.shape[-1]]
        cumulative = shares.cumsum(-1)
        results = {
            **self.named(run),
            **grid.labels,
            "component": np.arange(1, count + 1),
            "variance_share": shares,
            "cumulative_share": cumulative,
            "participation_ratio": 1 / np.square(shares).sum(-1),
            "components_90": np.where(np.isnan(shares[..., 0]), np.nan, (cumulative < 0.9).sum(-1) + 1.0),
        }
        if self.directions or self.projected:
            results |= {"leading": np.arange(1, leading + 1)} | (
                {"direction": axes} if self.directions else {}
            )
        if self.projected:
            projection = (seen.activity[: self.projected] - pca.mean_) @ pca.components_[:leading].T
            results["projection"] = projection * (cumulative[0] > 0 or np.nan)
        if self._dims:
            results["participation_ratio_of_means"] = self._of_means(seen, grid)
        return results

    def _of_means(self, seen: Observation, whole: Grid) -> np.ndarray:
        sums = Sums()
        sums.add(columns_of(seen, (*self.by, TIME)), seen.activity)
        grid = Grid({name: whole.labels[name] for name in self._dims_of_means})
        ratios = np.full(grid.shape, np.nan)
        for cell, rows in grid.cells(sums.keys).items():
            ratios[cell] = participation_ratio(_of_finite(sums.means[rows]))
        return ratios


def _of_finite(activity: np.ndarray) -> PCA:
    """One sample, or any that is not finite, gives NaN as activity does that never varies."""
    is_defined = len(activity) > 1 and np.isfinite(activity).all()
    return principal_components(activity if is_defined else np.zeros((2, activity.shape[1])))
