"""Principal components, and how many of them matter."""

from typing import Any

import attrs
import numpy as np

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run
from .activity import ActivityAnalysis


@attrs.frozen
class PrincipalComponents:
    mean: np.ndarray  # (units,)
    axes: np.ndarray  # (component, units), largest variance first
    variances: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Of the total variance; NaN if nothing varies."""
        total = self.variances.sum()
        return self.variances / total if total > 0 else np.full_like(self.variances, np.nan)

    @property
    def participation_ratio(self) -> float:
        """(Σλ)² / Σλ²: n for n equal components, and near 1 if one dominates."""
        return float(1 / np.square(self.shares).sum())

    def project(self, activity: np.ndarray, count: int) -> np.ndarray:
        return (activity - self.mean) @ self.axes[:count].T


def principal_components(activity: np.ndarray) -> PrincipalComponents:
    """Of `activity`, shaped (samples, units). Each axis points so that its largest entry is positive."""
    mean = activity.mean(0, dtype=float)
    centred = activity - mean
    variances, vectors = np.linalg.eigh(centred.T @ centred / max(1, len(activity) - 1))
    axes = vectors.T[::-1]
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(1)[:, None], 1))
    return PrincipalComponents(mean, axes * signs, variances[::-1].clip(0))


@register("dimensionality")
class Dimensionality(ActivityAnalysis):
    """PCA of the activity at one site, over all steps of fresh trials, with its participation ratio."""

    outputs = {
        "component": Variable("principal component", "component"),
        "variance_share": Variable("share of variance", "component"),
        "cumulative_share": Variable("cumulative share of variance", "component"),
        "participation_ratio": Variable("participation ratio"),
        "components_90": Variable("components that hold 90% of the variance"),
        "projection": Variable("activity along the component", "sample leading"),
        "leading": Variable("principal component", "leading"),
    }

    projected: int = param(0, "Samples whose projection on the first three components is kept.", at_least=0)

    def measure(self, run: Run[Any, Any]) -> Results:
        activity = self.observe(run, run.rng).activity
        components = principal_components(activity)
        cumulative = components.shares.cumsum()
        results = {
            "component": np.arange(1, len(cumulative) + 1),
            "variance_share": components.shares,
            "cumulative_share": cumulative,
            "participation_ratio": components.participation_ratio,
            "components_90": np.searchsorted(cumulative, 0.9) + 1.0 if np.isfinite(cumulative[0]) else np.nan,
        }
        if self.projected:
            projection = components.project(activity[: self.projected], 3)
            results |= {"projection": projection, "leading": np.arange(1, projection.shape[1] + 1)}
        return results
