"""What benchmarks share. Each benchmark module has `comparisons()`, which yields rows of these kinds."""

import math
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
        costs = [
            f"{cost:{',.0f' if cost >= 100 else '.3g'}} {self.unit}" for cost in (self.ours, self.baseline)
        ]
        return [self.name, *costs, f"{self.ratio:.3g}", goal, self.against]


@attrs.frozen(kw_only=True)
class Growth:
    """A cost at two sizes, and the power of the size by which it grows."""

    name: str
    sizes: tuple[int, int]
    costs: tuple[float, float]
    unit: str

    def row(self) -> list[str]:
        exponent = math.log(self.costs[1] / self.costs[0], self.sizes[1] / self.sizes[0])
        ends = [
            f"{cost:.3g} {self.unit} at {size:,}" for size, cost in zip(self.sizes, self.costs, strict=True)
        ]
        return [self.name, *ends, f"{exponent:.2f}"]


@attrs.frozen(kw_only=True)
class Share:
    """An update's time, beside what its matrix products would take at the machine's best `rate`."""

    name: str
    seconds: float
    operations: float
    rate: float
    target: float | None = None

    def row(self) -> list[str]:
        share = self.operations / self.rate / self.seconds
        goal = "" if self.target is None else f"{self.target:.0%}{' (missed)' * (share < self.target)}"
        return [
            self.name,
            f"{1e3 * self.seconds:.3g} ms",
            f"{self.rate / 1e9:.0f} GFLOP/s",
            f"{share:.0%}",
            goal,
        ]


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


def show(comparisons: Iterable[Comparison | Growth | Share]) -> None:
    for comparison in comparisons:
        print(" | ".join(comparison.row()), flush=True)
