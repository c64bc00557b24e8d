"""Labels against the true clusters."""

import numpy as np
from sklearn import metrics

from ...registry.component import register
from ...registry.tasks.clustering.points import PointStream
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads

SCORES = {
    "ami": ("adjusted mutual information", metrics.adjusted_mutual_info_score),
    "nmi": ("normalised mutual information", metrics.normalized_mutual_info_score),
    "ari": ("adjusted Rand index", metrics.adjusted_rand_score),
    "rand": ("Rand index", metrics.rand_score),
}


@register("cluster_scores")
class ClusterScores(Analysis):
    """scikit-learn's scores, over the points whose true cluster is known. With none they are NaN."""

    needs_task = PointStream
    needs_model = None
    outputs = {
        **{name: Variable(long_name) for name, (long_name, _) in SCORES.items()},
        "shuffled_ami": Variable("adjusted mutual information with the labels shuffled"),
        "clusters": Variable("clusters found"),
        "true_clusters": Variable("true clusters"),
    }

    labels: str = reads("training", "The stage that labelled the points.", needs=("label",))

    def measure(self, run: Run[PointStream, None]) -> Results:
        found = run.results[self.labels]["label"].values
        truth = np.concatenate([chunk.labels for chunk in run.task.chunks()])
        results = dict.fromkeys(self.outputs, np.nan) | {"clusters": len(np.unique(found))}
        truth, found = truth[truth >= 0], found[truth >= 0]
        if truth.size:
            results |= {name: score(truth, found) for name, (_, score) in SCORES.items()}
            results["shuffled_ami"] = metrics.adjusted_mutual_info_score(truth, run.rng.permutation(found))
            results["true_clusters"] = len(np.unique(truth))
        return results
