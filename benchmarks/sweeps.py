"""The engine and the store: the cost of a run, parallel speed-up, and sweeps of 10,000 runs.

Each measurement has a process of its own, so that Ray starts afresh and peak memory means something.
"""

import json
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from harness import Comparison, show

import modelsys as ms

SMALL, LARGE = 1_000, 10_000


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
    settings = {"sweep.seed": [0, 1, 2, 3]}
    assert (
        ms.run("no-free-lunch/readouts", scale="quick", set=settings, store=store, cpus=workers).trained == 12
    )


def plan(runs: int, store: str) -> dict:
    from modelsys.engine.plan import make_plan
    from modelsys.specs.experiment import load_experiments
    from modelsys.storage.store import locate_store

    load_experiments("no-free-lunch/widths")  # Imports are not part of the cost.
    start = time.process_time()
    experiments = load_experiments("no-free-lunch/widths", settings={"sweep.seed": list(range(runs // 5))})
    assert len(make_plan(experiments, locate_store(store).stages).jobs()) == runs
    return {"timed": time.process_time() - start}


def load_scalar(runs: int, store: str) -> dict:
    opened, start = ms.open_store(store), time.process_time()
    assert opened.load("experiment", "score", "score")["score"].count() == runs
    return {"timed": time.process_time() - start}


def open_each(runs: int, store: str) -> dict:
    import xarray as xr

    view = ms.open_store(store).view("experiment")
    files = [
        f"{store}/{view.resolver.result(key).folder}/results.nc"
        for key in view.submission.stages["score"].keys
    ]
    start = time.process_time()
    assert len([xr.load_dataset(file)["score"].item() for file in files]) == runs
    return {"timed": time.process_time() - start}


def measured(work, count: int, folder: Path) -> dict:
    """`wall` and `cpu` seconds of a fresh process and all its descendants, and the driver's peak `memory`."""
    used: dict[int, float] = {}
    start = time.perf_counter()
    child = psutil.Popen(
        [sys.executable, __file__, work.__name__, str(count), str(folder)], stdout=subprocess.PIPE
    )
    is_done = threading.Event()

    def watch() -> None:  # Ray does not wait for its workers, so the kernel would not add their time to ours.
        while not is_done.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                for process in [child, *child.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        used[process.pid] = sum(process.cpu_times()[:2])

    threading.Thread(target=watch).start()
    output, _ = child.communicate()
    is_done.set()
    assert child.returncode == 0
    return json.loads(output.splitlines()[-1]) | {
        "wall": time.perf_counter() - start,
        "cpu": sum(used.values()),
    }


def linear(name: str, small: float, large: float, unit: str) -> Comparison:
    against = f"ten times the figure for {SMALL:,} runs"
    return Comparison(
        name=name, ours=large, baseline=small * LARGE / SMALL, unit=unit, against=against, target=0.8
    )


def large_sweeps(root: Path) -> Iterator[Comparison]:
    small, large = (measured(plan, runs, root / "none")["timed"] for runs in (SMALL, LARGE))
    yield linear(f"Planning {LARGE:,} runs of 8 stages", small, large, "s")
    small, large = (measured(sweep, runs, root / str(runs)) for runs in (SMALL, LARGE))
    few, more = (measured(plain_tune, runs, root / f"tune{runs}")["cpu"] for runs in (4, 16))
    yield Comparison(
        name="One more trivial run, of two stages",
        ours=(large["cpu"] - small["cpu"]) / (LARGE - SMALL),
        baseline=(more - few) / 12,
        unit="s",
        against="one more empty trial with Tune's defaults; all of Ray's processes counted",
        target=20,
    )
    yield linear(f"{LARGE:,} trivial runs through Tune", small["cpu"], large["cpu"], "s")
    yield linear("The driver's peak memory in that sweep", small["memory"], large["memory"], "MB")
    small, large = (measured(load_scalar, runs, root / str(runs)) for runs in (SMALL, LARGE))
    yield Comparison(
        name=f"Loading one scalar of {LARGE:,} runs (in {large['memory']:.0f} MB)",
        ours=large["timed"],
        baseline=measured(open_each, LARGE, root / str(LARGE))["timed"],
        unit="s",
        against="`xarray.load_dataset` on each file",
        target=50,
    )
    yield linear("The same load", small["timed"], large["timed"], "s")


def two_workers(root: Path) -> Iterator[Comparison]:
    two, one = (measured(real_sweep, workers, root / f"workers{workers}")["wall"] for workers in (2, 1))
    name = "12 path-integration runs on two workers, wall time"
    yield Comparison(name=name, ours=two, baseline=one, unit="s", against="one worker", target=1.7)


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as root:
        yield from large_sweeps(Path(root))
        yield from two_workers(Path(root))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        show(comparisons())
    else:
        outcome = globals()[sys.argv[1]](int(sys.argv[2]), sys.argv[3]) or {}
        print(json.dumps(outcome | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}))
