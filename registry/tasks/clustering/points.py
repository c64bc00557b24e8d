"""What a stream of points promises."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import attrs
import numpy as np

from ...component import Invalid, schema
from ...unwritten import unwritten
from ..base import Task

Refusal = Callable[[np.ndarray], np.ndarray]  # Values -> whether each is out of bounds.


@attrs.frozen
class Points:
    """The interface of a task that gives vectors one after another."""

    features: int


class Chunk(NamedTuple):
    points: np.ndarray  # (point, feature)
    labels: np.ndarray  # The true clusters, numbered from 0; -1 where one is not known.


@schema
class PointStream(Task):
    """Write `chunks`. The stream is fixed by the seed, so that every method meets the same data."""

    def chunks(self) -> Iterator[Chunk]:
        raise unwritten(self, "chunks")

    def whole(self) -> Chunk:
        return Chunk(*map(np.concatenate, zip(*self.chunks(), strict=True)))

    def interface(self) -> Points:
        return Points(next(self.chunks()).points.shape[1])

    def check_values(self, refuses: Refusal, problem: str) -> None:
        """Raise `Invalid` if the points are not of the kind that a model takes."""
        points = next(self.chunks()).points
        if (wrong := points[refuses(points)]).size:
            raise Invalid(f"the task '{self.type_name}' gives {wrong[0]:g}, which {problem}", "likelihood")
