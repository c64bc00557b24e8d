"""How alike the representations of different runs are."""

from itertools import combinations_with_replacement

import numpy as np

from ...registry.component import Invalid, register
from ...registry.variables import Results, Variable
from ...storage.labels import text
from ..base import Group, GroupAnalysis
from .activity import ActivityAnalysis


def linear_cka(first: np.ndarray, second: np.ndarray) -> float:
    """‖YᵀX‖² / (‖XᵀX‖ ‖YᵀY‖) for centred (samples, units) arrays (Kornblith et al., 2019)."""
    x, y = (each - each.mean(0, dtype=float) for each in (first, second))
    scale = np.linalg.norm(x.T @ x) * np.linalg.norm(y.T @ y)
    return float(np.linalg.norm(y.T @ x) ** 2 / scale) if scale > 0 else np.nan


@register("cka")
class CKA(GroupAnalysis, ActivityAnalysis):
    """Linear centred kernel alignment between every two runs, on trials drawn from one random stream."""

    run_dims = ("first", "second")
    outputs = {
        "first": Variable("run", "first"),
        "second": Variable("run", "second"),
        "cka": Variable("linear CKA", "first second"),
        "mean_cka": Variable("mean linear CKA between different runs"),
    }

    def compare(self, group: Group) -> Results:
        trials_seed = group.rng.integers(2**63)
        activities = [self.observe(run, np.random.default_rng(trials_seed)).activity for _, run in group]
        if len(counts := {len(activity) for activity in activities}) > 1:
            raise Invalid(f"CKA pairs samples, and these runs give {sorted(counts)}; give them one `task`")
        matrix = np.empty((len(activities), len(activities)))
        for i, j in combinations_with_replacement(range(len(activities)), 2):
            matrix[i, j] = matrix[j, i] = linear_cka(activities[i], activities[j])
        names = [
            ", ".join(text(label) for label in labels.values() if label is not None)
            for labels in group.labels
        ]
        between = matrix[np.triu_indices(len(matrix), 1)]
        return {
            "first": names,
            "second": names,
            "cka": matrix,
            "mean_cka": between.mean() if len(between) else np.nan,
        }
