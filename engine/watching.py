"""Passing a training's reports on: to its attempt's folder, and to whoever else listens."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import IO

from ..registry.training.base import Report
from ..storage.attempts import Attempt
from ..storage.backends.folder import Folder
from ..storage.live import REPORTS, Line, Reports


class CpuClock:
    """The CPU time that a stage has taken, with that of any work which it goes on from."""

    def __init__(self, attempt: Attempt) -> None:
        lines = Reports.read(Folder(attempt.folder), ".").lines if attempt.resume_file.exists() else []
        self.earlier = lines[-1].cpu_seconds if lines else 0.0
        self._began = time.process_time()

    def seconds(self) -> float:
        return self.earlier + time.process_time() - self._began


class Watch(ExitStack):
    def __init__(self, attempt: Attempt, steps: int, clock: CpuClock, listeners: Sequence[Report]) -> None:
        super().__init__()
        self.clock = clock
        self._attempt, self._steps, self._listeners = attempt, steps, listeners

    @cached_property
    def _log(self) -> IO[str]:
        return self.enter_context((self._attempt.folder / REPORTS).open("w", buffering=1))

    def report(self, step: int, points: Mapping[str, float]) -> None:
        self._pass_on(step, points, time.monotonic())
        if step < self._steps:
            self._attempt.lock.check()

    def recall(self, step: int, points: Mapping[str, float]) -> None:
        self._pass_on(step, points, None)

    def _pass_on(self, step: int, points: Mapping[str, float], seconds: float | None) -> None:
        plain = {name: float(value) for name, value in points.items()}
        self._log.write(json.dumps(Line(int(step), self._steps, seconds, plain, self.clock.seconds())) + "\n")
        for listener in self._listeners:
            listener(int(step), plain)
