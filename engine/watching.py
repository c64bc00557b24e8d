"""Passing a training's reports on: to its attempt's folder, and to whoever else listens."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO

from ..registry.training.base import Report
from ..storage.live import REPORTS, Line


class Watch(ExitStack):
    def __init__(self, folder: Path, steps: int, listeners: Sequence[Report]) -> None:
        super().__init__()
        self._folder, self._steps, self._listeners = folder, steps, listeners

    @cached_property
    def _log(self) -> IO[str]:
        return self.enter_context((self._folder / REPORTS).open("w", buffering=1))

    def report(self, step: int, points: Mapping[str, float]) -> None:
        self._pass_on(step, points, time.monotonic())

    def recall(self, step: int, points: Mapping[str, float]) -> None:
        self._pass_on(step, points, None)

    def _pass_on(self, step: int, points: Mapping[str, float], seconds: float | None) -> None:
        plain = {name: float(value) for name, value in points.items()}
        self._log.write(json.dumps(Line(int(step), self._steps, seconds, plain)) + "\n")
        for listener in self._listeners:
            listener(int(step), plain)
