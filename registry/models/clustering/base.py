"""What a clustering method promises to the stream training."""

from typing import Any, ClassVar

import numpy as np

from ...component import Invalid
from ...tasks.base import Task
from ...tasks.clustering.points import Points, PointStream
from ...unwritten import unwritten
from ..base import Model, Weights

State = dict[str, np.ndarray]


class Clusterer(Model):
    """A method that labels points. Most keep their state as a dict of arrays, which `build` starts."""

    accepts = (Points,)
    is_online: ClassVar[bool] = True  # If not, `assign` is called once, with the whole stream.

    def assign(self, state: Any, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Take in the next points, changing `state`, and return their labels."""
        raise unwritten(self, "assign")

    def slots(self, state: Any) -> int:
        """How many clusters the state holds."""
        return len(state["sizes"])

    def check(self, task: Task) -> None:
        super().check(task)
        if not isinstance(task, PointStream):
            raise Invalid(f"the task '{task.type_name}' must subclass PointStream", "type")
        if likelihood := getattr(self, "likelihood", None):
            task.check_values(likelihood.refuses, likelihood.problem)

    def build(self, task: PointStream) -> Any:
        """No clusters yet: each will have a size, and the sum of its points."""
        return {"sizes": np.zeros(0), "sums": np.zeros((0, task.interface().features))}

    def weights(self, built: Any) -> Weights:
        return built

    def restore(self, built: Any, weights: Weights) -> None:
        built.update(weights)


def open_cluster(state: State) -> None:
    state.update(sizes=np.append(state["sizes"], 0), sums=np.pad(state["sums"], [(0, 1), (0, 0)]))


def add_point(state: State, label: int, x: np.ndarray) -> None:
    state["sizes"][label] += 1
    state["sums"][label] += x
