"""Is a method online, and how do its costs grow with the stream?"""

from typing import Any

import numpy as np
import pandas as pd

from ...registry.component import param, register
from ...registry.models.clustering.base import Clusterer
from ...registry.streams import stream
from ...registry.tasks.clustering.points import PointStream
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads
from ..statistics import exponent


@register("cost_growth")
class CostGrowth(Analysis):
    """Power laws fitted to CPU time and to slots held, over the end of a stream. Offline methods get NaN."""

    needs_task = None
    needs_model = None
    outputs = {
        "time_exponent": Variable("exponent of CPU time in the stream's length"),
        "space_exponent": Variable("exponent of slots held in the stream's length"),
        "slots_per_log": Variable("slots held over the logarithm of the stream's length"),
    }

    costs: str = reads("training", "The stream training.", needs=("seconds_so_far", "slots_so_far"))
    decades: float = param(2.0, "How much of the stream's end to fit.", above=0)

    def measure(self, run: Run[None, None]) -> Results:
        costs = run.results[self.costs]
        end = costs.sel(seen=slice(costs["seen"].values[-1] / 10**self.decades, None))
        seen, slots = end["seen"].values, end["slots_so_far"].values
        return {
            "time_exponent": exponent(seen, end["seconds_so_far"].values),
            "space_exponent": exponent(seen, slots),
            "slots_per_log": slots[-1] / np.log1p(seen[-1]),
        }


@register("label_revisions")
class LabelRevisions(Analysis):
    """Cluster the start of the stream alone. An online method labels it as it did in the whole."""

    needs_task = PointStream
    needs_model = Clusterer
    outputs = {"revised": Variable("share of early labels that depend on later points")}

    labels: str = reads("training", "The stage that labelled the whole stream.", needs=("label",))
    points: int = param(50, "Length of the start.", at_least=1)

    def measure(self, run: Run[PointStream, Any]) -> Results:
        method, start = run.architecture, run.task.whole().points[: self.points]
        alone = method.assign(method.build(run.task), start, stream(run.task.seed, "inference"))
        in_whole = run.results[self.labels]["label"].values[: self.points]
        # Numbering both by first appearance leaves only changes of the partition.
        return {"revised": np.mean(pd.factorize(alone)[0] != pd.factorize(in_whole)[0])}
