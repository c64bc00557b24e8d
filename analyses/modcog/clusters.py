"""Functional clusters: groups of units that are engaged by the same tasks (Yang et al., 2019)."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.metrics import silhouette_score

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.periods import Timing
from ...registry.tasks.modcog.rendering import render
from ...registry.tasks.modcog.task import ModCog
from ...registry.variables import Results, Variable
from ..base import Run
from ..general.sites import SiteAnalysis, check_site

UNTUNED = 1e-6  # A unit with no more variance than this, summed over tasks, is left out.


@register("task_clusters")
class TaskClusters(SiteAnalysis, Timing):
    """Each unit's variance across the trials of each task, and Ward clusters of those profiles.

    The number of clusters is the one with the best mean silhouette. Silhouettes fall as tasks are added,
    so the score is also given for units with no clusters to find: each task's values shuffled across them.
    A task that has none of the chosen steps has no variance in them.
    """

    version = 2
    needs_task = ModCog
    outputs = {
        "rule": Variable("task", "rule"),
        "variance": Variable("task variance", "rule unit"),
        "profile": Variable("task variance over the unit's largest, units in order of cluster", "rule rank"),
        "cluster": Variable(
            "cluster, or -1 for a unit whose activity is the same in every trial of a task", "unit"
        ),
        "peak": Variable("largest absolute activity", "unit"),
        "k": Variable("number of clusters", "k"),
        "silhouette": Variable("mean silhouette", "k"),
        "best_k": Variable("number of clusters with the best silhouette"),
        "best_silhouette": Variable("best mean silhouette"),
        "shuffled_silhouette": Variable("best mean silhouette once each task's values are shuffled"),
    }

    trials: int = param(128, "Trials of each task.", at_least=2)
    least: int = param(2, "Smallest number of clusters to try.", at_least=2, absent_at=2)
    most: int = param(19, "Largest number of clusters to try.", at_least=2)

    def __attrs_post_init__(self) -> None:
        if self.least > self.most:
            raise Invalid(f"least is {self.least}, which is more than most, {self.most}", "least")

    def check(self, task: ModCog, model: NeuralModel) -> None:
        check_site(task, model, self.site)
        self.check_timing(task.type_name, task.period_names)

    def measure(self, run: Run[ModCog, Any]) -> Results:
        variance, peaks = np.stack([self._spread(run, index) for index in range(len(run.task.names))], 1)
        found = cluster_units(variance, self.most, self.least)
        shuffled = run.rng.permuted(found["profile"][:, : np.sum(found["cluster"] >= 0)], axis=1)
        chance = cluster_units(shuffled, self.most, self.least)["best_silhouette"]
        if not np.isfinite(variance).all():
            found["cluster"] = np.where(np.isfinite(variance).all(0), found["cluster"], np.nan)
        measured = {
            "variance": variance,
            "peak": peaks.max(0),
            "site_read": self.site_in(run.architecture or run.model.options),
        }
        return {"rule": run.task.names, "shuffled_silhouette": chance, **measured, **found}

    def _spread(self, run: Run[ModCog, Any], index: int) -> np.ndarray:
        """Each unit's variance across the trials of a task, and its peak: (2, unit)."""
        task, which = run.task, np.full(self.trials, index)
        trials = task.draw(which, run.rng)
        trials.epochs[:] = trials.epochs.max(0)  # Steps are compared across trials, so they must line up.
        batch = task.pack(render(trials, task.style, run.rng), which)
        site = self.site_in(run.architecture or run.model.options)
        with run.model.recording(site) as recorded, task.timed(run.model, batch):
            run.model(batch["inputs"].to(run.model.device).unflatten(0, (-1, self.trials)))
        activity = recorded[site].double().cpu()[task.timeline(batch).meant(self)[:, 0]]
        if not len(activity):
            return np.zeros((2, activity.shape[-1]))
        return np.stack([activity.var(1).mean(0), activity.abs().amax((0, 1))])


def cluster_units(variance: np.ndarray, most: int = 19, least: int = 2) -> dict[str, Any]:
    """Cluster the columns of `variance` (task, unit). With too few active units the scores are NaN."""
    active = (variance.sum(0) > UNTUNED) & np.isfinite(variance).all(0)
    profiles = (variance[:, active] / variance[:, active].max(0)).T
    counts = np.arange(least, most + 1)
    silhouette, cluster = np.full(len(counts), np.nan), np.where(active, 0, -1)
    best_k = best_silhouette = np.nan
    if possible := [k for k in counts if k < len(profiles)]:
        cuts = cut_tree(ward(profiles), n_clusters=possible).T
        silhouette[: len(cuts)] = [silhouette_score(profiles, labels) for labels in cuts]
        best = np.nanargmax(silhouette)
        cluster[active], best_k, best_silhouette = cuts[best], counts[best], silhouette[best]
    ordered = np.full(variance.shape, np.nan)
    ordered[:, : len(profiles)] = profiles[np.lexsort((profiles.argmax(1), cluster[active]))].T
    scores = {"k": counts, "silhouette": silhouette, "best_k": best_k, "best_silhouette": best_silhouette}
    return {"profile": ordered, "cluster": cluster, **scores}
