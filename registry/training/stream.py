"""Online inference: one pass over a stream of points."""

import time
from collections.abc import Iterator

import numpy as np

from ..component import Invalid, register
from ..models.base import Model
from ..models.clustering.base import Clusterer
from ..streams import stream
from ..tasks.base import Task
from ..tasks.clustering.points import PointStream
from ..variables import Results, Variable, Variables
from .base import Fitting, Training

MARKS = np.unique(np.logspace(0, 12, 49).round().astype(int))  # Costs are noted four times a decade.


@register("stream")
class Stream(Training):
    """Hand a clustering method its points in order, and keep the label that it gives each on arrival.

    An offline method gets them all at once. Times count the method alone, and differ from run to run.
    """

    def check(self, task: Task, model: Model | None) -> None:
        if not isinstance(model, Clusterer):
            raise Invalid("the stream training needs a clustering model, such as recursive_crp", "type")

    def variables(self, task: Task) -> Variables:
        return {
            "label": Variable("cluster", "point"),
            "cpu_seconds": Variable("CPU time", units="s"),
            "slots": Variable("clusters held in memory"),
            "seen": Variable("points seen", "seen"),
            "seconds_so_far": Variable("CPU time", "seen", units="s"),
            "slots_so_far": Variable("clusters held in memory", "seen"),
        }

    def fit(self, fitting: Fitting) -> Results:
        method, task = fitting.architecture, fitting.task
        rng, labels, seen, seconds, costs = stream(task.seed, "inference"), [], 0, 0.0, {}
        for points in _cut_at_marks(task) if method.is_online else [task.whole().points]:
            began = time.process_time()
            labels.append(method.assign(fitting.model, points, rng).astype(np.int32))
            seconds += time.process_time() - began
            seen += len(points)
            costs[seen] = seconds, method.slots(fitting.model)
        marks = [mark for mark in costs if mark in MARKS or mark == seen]
        return {
            "label": np.concatenate(labels),
            "cpu_seconds": seconds,
            "slots": costs[seen][1],
            "seen": marks,
            "seconds_so_far": [costs[mark][0] for mark in marks],
            "slots_so_far": [costs[mark][1] for mark in marks],
        }


def _cut_at_marks(task: PointStream) -> Iterator[np.ndarray]:
    seen = 0
    for points, _ in task.chunks():
        cuts = MARKS - seen
        yield from np.split(points, cuts[(cuts > 0) & (cuts < len(points))])
        seen += len(points)
