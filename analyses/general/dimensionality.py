"""Principal components, and how many of them matter."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run
from .activity import ActivityAnalysis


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
        if not np.isfinite(activity).all():  # Nothing that varies gives NaN in the same shapes.
            activity = np.zeros_like(activity)
        pca = principal_components(activity)
        cumulative = pca.explained_variance_ratio_.cumsum()
        results = {
            **self.named(run),
            "component": np.arange(1, len(cumulative) + 1),
            "variance_share": pca.explained_variance_ratio_,
            "cumulative_share": cumulative,
            "participation_ratio": participation_ratio(pca),
            "components_90": np.searchsorted(cumulative, 0.9) + 1.0 if np.isfinite(cumulative[0]) else np.nan,
        }
        if self.projected:
            projection = pca.transform(activity[: self.projected])[:, :3] * (cumulative[0] > 0 or np.nan)
            results |= {"projection": projection, "leading": np.arange(1, projection.shape[1] + 1)}
        return results
