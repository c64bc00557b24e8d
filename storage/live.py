"""The curves of a training under way: a line of JSON for each report, in its attempt's folder."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import attrs
import xarray as xr

from .backends.base import Backend

REPORTS = "reports.jsonl"


class Line(NamedTuple):
    step: int
    steps: int  # Of the whole training.
    seconds: float | None  # On its worker's clock. None if it was measured before the training was resumed.
    points: dict[str, float]
    cpu_seconds: float = 0.0  # That the training has taken so far, before any interruption too.


@attrs.frozen
class Reports:
    lines: list[Line]

    @classmethod
    def read(cls, backend: Backend, folder: str) -> "Reports":
        lines = []
        # The attempt may have ended just now, and its last line may be half written.
        with suppress(FileNotFoundError, ValueError, TypeError):
            for line in backend.read(f"{folder}/{REPORTS}").splitlines():
                lines.append(Line(*json.loads(line)))
        return cls(lines)

    def latest(self, name: str) -> float | None:
        return next((line.points[name] for line in reversed(self.lines) if name in line.points), None)

    def seconds_left(self) -> float | None:
        timed = [(line.step, line.seconds) for line in self.lines if line.seconds is not None]
        if not timed or timed[0][0] == timed[-1][0]:
            return None
        (first, began), (last, latest) = timed[0], timed[-1]
        return (self.lines[-1].steps - last) * (latest - began) / (last - first)

    def curves(self, variables: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
        """Those of the stage's declared `variables` that have been reported."""
        curves = {}
        for name, declared in variables.items():
            points = {line.step: line.points[name] for line in self.lines if name in line.points}
            if points and len(declared["dims"]) == 1:
                curves[name] = xr.DataArray(list(points.values()), {declared["dims"][0]: list(points)})
        return xr.merge([curve.rename(name) for name, curve in curves.items()], join="outer")
