"""Functional clusters: groups of units that are engaged by the same tasks (Yang et al., 2019)."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.metrics import silhouette_score

from ...registry.component import param, register
from ...registry.models.recurrent import RNN, RecurrentNetwork
from ...registry.tasks.modcog.rendering import render
from ...registry.tasks.modcog.task import ModCog
from ...registry.variables import Results, Variable
from ..base import Analysis, Run

SILENT = 1e-6  # A unit with no more variance than this, summed over tasks, is left out.


@register("task_clusters")
class TaskClusters(Analysis):
    """Each unit's variance across the trials of each task, and Ward clusters of those profiles.

    The number of clusters is the one with the best mean silhouette. Silhouettes fall as tasks are added,
    so the score is also given for units with no clusters to find: each task's values shuffled across them.
    """

    needs_task = ModCog
    needs_model = RNN
    outputs = {
        "rule": Variable("task", "rule"),
        "variance": Variable("task variance", "rule unit"),
        "profile": Variable("task variance over the unit's largest, units in order of cluster", "rule rank"),
        "cluster": Variable("cluster, or -1 for a silent unit", "unit"),
        "k": Variable("number of clusters", "k"),
        "silhouette": Variable("mean silhouette", "k"),
        "best_k": Variable("number of clusters with the best silhouette"),
        "best_silhouette": Variable("best mean silhouette"),
        "shuffled_silhouette": Variable("best mean silhouette once each task's values are shuffled"),
    }

    trials: int = param(128, "Trials of each task.", at_least=2)
    most: int = param(19, "Largest number of clusters to try.", at_least=2)

    def measure(self, run: Run[ModCog, RecurrentNetwork]) -> Results:
        variance = np.stack([self._variance(run, index) for index in range(len(run.task.names))])
        found = cluster_units(variance, self.most)
        shuffled = run.rng.permuted(found["profile"][:, : np.sum(found["cluster"] >= 0)], axis=1)
        chance = cluster_units(shuffled, self.most)["best_silhouette"]
        return {"rule": run.task.names, "variance": variance, "shuffled_silhouette": chance, **found}

    def _variance(self, run: Run[ModCog, RecurrentNetwork], index: int) -> np.ndarray:
        task, which = run.task, np.full(self.trials, index)
        trials = task.draw(which, run.rng)
        trials.epochs[:] = trials.epochs.max(0)  # Steps are compared across trials, so they must line up.
        inputs = task.pack(render(trials, task.style, run.rng), which)["inputs"].to(run.model.device)
        return run.model(inputs.unflatten(0, (-1, self.trials))).hidden.double().var(1).mean(0).cpu().numpy()


def cluster_units(variance: np.ndarray, most: int = 19) -> dict[str, Any]:
    """Cluster the columns of `variance` (task, unit). With too few active units the scores are NaN."""
    active = variance.sum(0) > SILENT
    profiles = (variance[:, active] / variance[:, active].max(0)).T
    counts = np.arange(2, most + 1)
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
