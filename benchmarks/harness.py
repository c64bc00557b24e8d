"""What benchmarks share. Each benchmark module has `comparisons()`, which yields rows of these kinds."""

import io
import json
import math
import os
import platform
import re
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import torch
from threadpoolctl import threadpool_limits

HERE = Path(__file__).resolve().parent
LAST_RELEASE = "12c2cb0"


@attrs.frozen(kw_only=True)
class Comparison:
    """Our cost beside a baseline's, both measured in one run."""

    name: str
    ours: float
    baseline: float
    unit: str
    against: str  # What the baseline is.
    target: float | None = None  # The least acceptable ratio.
    fault: str | None = None  # Why the two sides cannot be compared. It fails the benchmark.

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
        against = f"{self.against} ({self.fault})" if self.fault else self.against
        return [self.name, *costs, f"{self.ratio:.3g}", goal, against]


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

    def row(self) -> list[str]:
        share = self.operations / self.rate / self.seconds
        return [self.name, f"{1e3 * self.seconds:.3g} ms", f"{self.rate / 1e9:.0f} GFLOP/s", f"{share:.0%}"]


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


def last_release(folder: Path) -> dict[str, str]:
    """Unpack release 0.2.0 there. Returns the environment in which Python imports it."""
    archive = subprocess.check_output(["git", "archive", LAST_RELEASE], cwd=HERE.parent)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder / "release" / "modelsys", filter="data")
    return {"PYTHONPATH": str(folder / "release")}


@contextmanager
def another_python(**environment: str) -> Iterator[Callable[..., Any]]:
    """Yields `call(function, *arguments)`, for the functions of timed.py. Two such can take turns."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    with subprocess.Popen([sys.executable, HERE / "timed.py"], env=environment, **pipes) as process:

        def call(*request: Any) -> Any:
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield call


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = named[1] if named else platform.machine()
    return f"{processor}, {torch.backends.cpu.get_cpu_capability()}, {os.cpu_count()} cores"


def shown(comparisons: Iterable[Comparison | Growth | Share]) -> list[Comparison | Growth | Share]:
    """Print each row as it is measured."""
    rows = []
    for comparison in comparisons:
        rows.append(comparison)
        print(" | ".join(comparison.row()), flush=True)
    return rows


def require_no_fault(rows: Iterable[Comparison | Growth | Share]) -> None:
    if faults := [f"{x.name}: {x.fault}" for x in rows if isinstance(x, Comparison) and x.fault]:
        sys.exit("\n".join(faults))


def show(comparisons: Iterable[Comparison | Growth | Share]) -> None:
    require_no_fault(shown(comparisons))
