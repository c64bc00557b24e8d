"""DP-means (Kulis and Jordan, 2012): k-means that opens a cluster for any point far from every centre."""

import numpy as np

from ...component import param, register, schema
from .base import Clusterer, State, add_point, open_cluster


@schema
class DPMeans(Clusterer):
    radius: float = param(2.0, "λ: the distance, not squared, beyond which a point opens a cluster.", above=0)

    def _nearest(self, centres: np.ndarray, x: np.ndarray) -> int:
        """The nearest centre within the radius, or else the next label."""
        offset = centres - x
        return int(np.append(np.vecdot(offset, offset), self.radius**2).argmin())


@register("online_dp_means")
class OnlineDPMeans(DPMeans):
    """One pass, in which each centre is the running mean of its points."""

    def assign(self, state: State, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        labels = np.empty(len(points), int)
        for index, x in enumerate(points):
            labels[index] = self._nearest(state["sums"] / state["sizes"][:, None], x)
            if labels[index] == self.slots(state):
                open_cluster(state)
            add_point(state, labels[index], x)
        return labels


@register("offline_dp_means")
class OfflineDPMeans(DPMeans):
    """Several passes, with the centres recomputed after each. One pass is the published "online" form."""

    is_online = False

    passes: int = param(8, "Passes over the data.", at_least=1)

    def assign(self, state: State, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        centres, labels = points[:0], np.empty(len(points), int)
        for _ in range(self.passes):
            for index, x in enumerate(points):
                labels[index] = self._nearest(centres, x)
                if labels[index] == len(centres):
                    centres = np.vstack([centres, x])
            _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
            state.update(sizes=sizes, sums=np.zeros((len(sizes), points.shape[1])))
            np.add.at(state["sums"], labels, points)
            centres = state["sums"] / sizes[:, None]
        return labels
