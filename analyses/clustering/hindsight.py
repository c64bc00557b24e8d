"""What the filter loses by labelling each point on arrival."""

import numpy as np

from ...registry.component import register
from ...registry.models.clustering.filter import RecursiveCRP
from ...registry.models.clustering.recursive import RecursiveCRPModel
from ...registry.tasks.clustering.points import PointStream
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("hindsight_labels")
class HindsightLabels(Analysis):
    """Label every point again, by the clusters that the filter ends with. `cluster_scores` can read these `labels`."""

    needs_task = PointStream
    needs_model = RecursiveCRPModel
    outputs = {"label": Variable("cluster", "point")}

    def measure(self, run: Run[PointStream, RecursiveCRP]) -> Results:
        return {"label": np.concatenate([run.model.predict(chunk.points) for chunk in run.task.chunks()])}
