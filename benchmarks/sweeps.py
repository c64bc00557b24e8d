"""The engine on Ray: the cost of a run, and the gain from a second worker.

Each measurement has a process of its own, so that Ray starts afresh and peak memory means something.
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from harness import Comparison, Growth, show

import modelsys as ms

SIZES = (300, 3_000)


def trivial_spec(runs: int) -> dict:
    return {
        "plugins": [str(Path(__file__).with_name("trivial.py"))],
        "task": {"type": "trivial"},
        "training": {"type": "none"},
        "analyses": {"score": {"type": "trivial_score"}},
        "sweep": {"seed": {"range": [runs]}},
    }


def sweep(runs: int, store: str) -> None:
    assert ms.run(trivial_spec(runs), store=store, executor="ray", progress=False).analysed == runs


def plain_tune(runs: int, folder: str) -> None:
    from modelsys.engine.cluster import ray_session

    with ray_session(None):
        from ray import tune

        space = {"seed": tune.grid_search(list(range(runs)))}
        options = tune.RunConfig(storage_path=folder, verbose=0)
        tune.Tuner(lambda config: {"score": config["seed"]}, param_space=space, run_config=options).fit()


def real_sweep(workers: int, store: str) -> None:
    settings = {"sweep.seed": [0, 1]}
    assert (
        ms.run("no-free-lunch/readouts", scale="quick", set=settings, store=store, cpus=workers).trained == 6
    )


def measured(work, count: int, folder: Path) -> dict:
    """`wall` and `cpu` seconds of a fresh process and all its descendants, and the driver's peak `memory`."""
    used: dict[int, float] = {}
    sizes = []  # The kernel's own peak would count this process too, from before the fork.
    start = time.perf_counter()
    child = psutil.Popen(
        [sys.executable, __file__, work.__name__, str(count), str(folder)], stdout=subprocess.PIPE
    )
    is_done = threading.Event()

    def watch() -> None:  # Ray does not wait for its workers, so the kernel would not add their time to ours.
        while not is_done.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                sizes.append(child.memory_info().rss / 1e6)
                for process in [child, *child.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        used[process.pid] = sum(process.cpu_times()[:2])

    threading.Thread(target=watch).start()
    child.communicate()
    is_done.set()
    assert child.returncode == 0
    return {"wall": time.perf_counter() - start, "cpu": sum(used.values()), "memory": max(sizes)}


def trivial_sweeps(root: Path) -> Iterator[Comparison | Growth]:
    small, large = (measured(sweep, runs, root / str(runs)) for runs in SIZES)
    few, more = (measured(plain_tune, runs, root / f"tune{runs}")["cpu"] for runs in (4, 16))
    yield Comparison(
        name="One more trivial run, of two stages",
        ours=(large["cpu"] - small["cpu"]) / (SIZES[1] - SIZES[0]),
        baseline=(more - few) / 12,
        unit="s",
        against="one more empty trial with Tune's defaults; all of Ray's processes counted",
        target=40,
    )
    for name, cost, unit in [
        ("Trivial runs through Tune", "cpu", "s"),
        ("The driver's peak memory", "memory", "MB"),
    ]:
        yield Growth(name=name, sizes=SIZES, costs=(small[cost], large[cost]), unit=unit)


def two_workers(root: Path) -> Iterator[Comparison]:
    two, one = (measured(real_sweep, workers, root / f"workers{workers}")["wall"] for workers in (2, 1))
    name = "6 path-integration runs on two workers, wall time"
    yield Comparison(name=name, ours=two, baseline=one, unit="s", against="one worker", target=1.7)


def comparisons() -> Iterator[Comparison | Growth]:
    with tempfile.TemporaryDirectory() as root:
        yield from trivial_sweeps(Path(root))
        yield from two_workers(Path(root))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        show(comparisons())
    else:
        globals()[sys.argv[1]](int(sys.argv[2]), sys.argv[3])
