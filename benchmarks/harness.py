"""What benchmarks share. Each benchmark module has `comparisons()`, which yields `Comparison`s."""

import os
import platform
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import attrs
import torch
from threadpoolctl import threadpool_limits


@attrs.frozen(kw_only=True)
class Comparison:
    """Our cost beside a baseline's, both measured in one run."""

    name: str
    ours: float
    baseline: float
    unit: str
    against: str  # What the baseline is.
    target: float | None = None  # The least acceptable ratio.

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours

    def row(self) -> list[str]:
        goal = (
            ""
            if self.target is None
            else f"{self.target:g}{'' if self.ratio >= self.target else ' (missed)'}"
        )
        costs = [f"{cost:.3g} {self.unit}" for cost in (self.ours, self.baseline)]
        return [self.name, *costs, f"{self.ratio:.3g}", goal, self.against]


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several calls, on one thread."""
    torch.set_num_threads(1)
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return min(times)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{processor}, {torch.backends.cpu.get_cpu_capability()}, {os.cpu_count()} cores"


def show(comparisons: Iterable[Comparison]) -> None:
    for comparison in comparisons:
        print(" | ".join(comparison.row()), flush=True)
