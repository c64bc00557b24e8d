"""How alike the representations of different runs are."""

from itertools import combinations_with_replacement
from typing import Any, Literal

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from ...registry.component import Invalid, param, register, schema
from ...registry.unwritten import unwritten
from ...registry.variables import Results, Variable, Variables
from ...storage.labels import text
from ..base import Group, GroupAnalysis, Run
from .observing import TrialAnalysis

Distance = Literal["correlation", "euclidean"]
Comparison = Literal["spearman", "pearson", "cosine"]


def linear_cka(first: np.ndarray, second: np.ndarray) -> float:
    """‖YᵀX‖² / (‖XᵀX‖ ‖YᵀY‖) for centred (samples, units) arrays (Kornblith et al., 2019)."""
    x, y = (each - each.mean(0, dtype=float) for each in (first, second))
    scale = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(y.T @ x) ** 2 / scale) if scale > 0 else np.nan


def procrustes_disparity(first: np.ndarray, second: np.ndarray) -> float:
    """1 - ‖YᵀX‖²_nuclear for centred (samples, units) arrays of unit norm. They may differ in width."""
    x, y = (each - each.mean(0, dtype=float) for each in (first, second))
    scale = np.linalg.norm(x) * np.linalg.norm(y)
    return max(0.0, float(1 - (np.linalg.norm(y.T @ x, "nuc") / scale) ** 2)) if scale > 0 else np.nan


def dissimilarities(patterns: np.ndarray, distance: Distance) -> np.ndarray:
    """Between every two rows: 1 - correlation, or the squared Euclidean distance per unit."""
    if distance == "correlation":
        return pdist(patterns, "correlation")
    return pdist(patterns, "sqeuclidean") / patterns.shape[1]


def agreement(first: np.ndarray, second: np.ndarray, comparison: Comparison) -> float:
    """Of two lists of dissimilarities."""
    x, y = (rankdata(each) if comparison == "spearman" else each for each in (first, second))
    if comparison != "cosine":
        x, y = x - x.mean(), y - y.mean()
    scale = np.linalg.norm(x) * np.linalg.norm(y)
    return float(x @ y / scale) if scale > 0 else np.nan


def pairwise(name: str, meaning: str) -> Variables:
    return {
        "first": Variable("run", "first"),
        "second": Variable("run", "second"),
        name: Variable(meaning, "first second"),
        f"mean_{name}": Variable(f"mean {meaning} between different runs"),
    }


@schema
class Similarity(GroupAnalysis, TrialAnalysis):
    """A measure between every two runs, whose result is named after the analysis. Write `between`."""

    run_dims = ("first", "second")

    by: tuple[str, ...] = param(
        (), "Compare the means of these conditions at each step, in place of single trials.", absent_at=()
    )

    @property
    def version(self) -> int:  # type: ignore[override]
        """Version 1 drew all the trials of the means at once."""
        return 2 if self.by and self.trials > self.at_once else 1

    def observed(self, run: Run[Any, Any], rng: np.random.Generator) -> Any:
        """What is kept of each run."""
        return self.condition_means(run, rng) if self.by else self.chosen(run, rng).activity

    def summaries(self, observed: list[Any], rng: np.random.Generator) -> list[np.ndarray]:
        """What `between` is given of each run: by default its activity (samples, units), paired with the others'."""
        if self.by:
            shared = [key for key in observed[0].index if all(key in each.index for each in observed)]
            if len(shared) < 3:
                raise Invalid("these runs share fewer than three conditions and steps; give them one `task`")
            observed = [each.loc[shared].to_numpy() for each in observed]
        if len(counts := {len(activity) for activity in observed}) > 1:
            raise Invalid(
                f"{self.type_name} pairs samples, and these runs give {sorted(counts)}. Give them one `task`, "
                "or compare the means of conditions with `by`"
            )
        # Activity that is not finite is as undefined as activity that never varies.
        return [each if np.isfinite(each).all() else np.zeros_like(each) for each in observed]

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        raise unwritten(self, "between")

    def compare(self, group: Group) -> Results:
        trials_seed, sites, observed = group.rng.integers(2**63), [], []
        for _, run in group:
            sites.append(self.site_in(run.architecture))
            observed.append(self.observed(run, np.random.default_rng(trials_seed)))
        summaries = self.summaries(observed, group.rng)
        matrix = np.empty((len(summaries), len(summaries)))
        for i, j in combinations_with_replacement(range(len(summaries)), 2):
            matrix[i, j] = matrix[j, i] = self.between(summaries[i], summaries[j])
        names = [
            ", ".join(text(label) for label in labels.values() if label is not None)
            for labels in group.labels
        ]
        pairs = matrix[np.triu_indices(len(matrix), 1)]
        _, _, name, mean_name = self.outputs
        return {
            "site_read": ", ".join(dict.fromkeys(sites)),
            "first": names,
            "second": names,
            name: matrix,
            mean_name: pairs.mean() if len(pairs) else np.nan,
        }


@register("cka")
class CKA(Similarity):
    """Linear centred kernel alignment between every two runs, on trials drawn from one random stream."""

    outputs = pairwise("cka", "linear CKA")

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        return linear_cka(first, second)


@register("procrustes")
class Procrustes(Similarity):
    """The share of one run's activity that no shift, scaling, rotation or reflection of another's matches.

    It is SciPy's disparity: 0 for the same shape, and at most 1. A narrower network gains silent units.
    """

    outputs = pairwise("procrustes", "Procrustes disparity")

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        return procrustes_disparity(first, second)


@register("rsa")
class RSA(Similarity):
    """Representational similarity (Kriegeskorte et al., 2008): do two runs find the same samples alike?"""

    outputs = pairwise("rsa", "agreement of dissimilarities")

    distance: Distance = param(
        "euclidean",
        "Between two samples. `euclidean` is squared. `correlation` is NaN where all units are equal.",
    )
    comparison: Comparison = param("spearman", "Between two runs' dissimilarities.")
    samples: int = param(
        500, "The most samples to use. If there are more, they are drawn at random.", at_least=3
    )

    def summaries(self, observed: list[Any], rng: np.random.Generator) -> list[np.ndarray]:
        activities = super().summaries(observed, rng)
        chosen = rng.permutation(len(activities[0]))[: self.samples]
        return [dissimilarities(activity[chosen], self.distance) for activity in activities]

    def between(self, first: np.ndarray, second: np.ndarray) -> float:
        return agreement(first, second, self.comparison)
