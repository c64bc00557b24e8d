"""Questions about 10,000 runs, and about arrays that are large."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import xarray as xr
from harness import Comparison, Growth, cpu_seconds, last_release, show
from sweeps import trivial_spec

import modelsys as ms
from modelsys.cli import app
from modelsys.engine.plan import make_plan
from modelsys.specs.document import dump
from modelsys.specs.experiment import load_experiments
from modelsys.storage.backends import backend_at
from modelsys.storage.status import read_status
from modelsys.storage.store import create_store, locate_store

ROOT = Path(__file__).resolve().parents[1]
LARGE = int(os.environ.get("RUNS", 10_000))
SMALL = LARGE // 10
RERUN = """
import sys, time, modelsys as ms
times = []
for _ in range(4):  # The first fills the store.
    start = time.process_time()
    summary = ms.run("many.yaml", store=sys.argv[1], executor="local", progress=False)
    times.append(time.process_time() - start)
assert summary.trained == summary.analysed == summary.failed == 0
print(min(times[1:]))
"""
PEAK = """
import re, sys, dask.array, xarray, modelsys.cli, modelsys as ms
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
store, before = ms.open_store(sys.argv[1]), peak()
exec(sys.argv[2])
print(peak() - before)
"""


def last_number(folder: Path, script: str, *arguments: str, **environment: str) -> float:
    command = [sys.executable, "-c", script, *arguments]
    return float(subprocess.check_output(command, cwd=folder, env=os.environ | environment).split()[-1])


def rerun(folder: Path) -> Comparison:
    """This also fills the store that the others read."""
    figure = {"curves": {"type": "curves", "of": "score.curve", "x": "point"}}
    (folder / "many.yaml").write_text(dump(trivial_spec(LARGE) | {"figures": figure}))
    return Comparison(
        name=f"Running a sweep of {LARGE:,} runs that are all stored",
        ours=last_number(folder, RERUN, "results"),
        baseline=last_number(folder, RERUN, "older", **last_release(folder)),
        unit="s",
        against="release 0.2.0, which did not compare what code reads",
        target=0.8,
    )


def loads(folder: Path) -> Iterator[Comparison]:
    store = ms.open_store(folder / "results")
    view = store.view("many")
    files = [
        store.root / view.resolver.result(key).folder / "results.nc"
        for key in view.submission.stages["score"].keys
    ]
    each_file = cpu_seconds(lambda: [xr.load_dataset(file)["curve"] for file in files], 1)

    def report() -> None:
        with redirect_stdout(io.StringIO()):
            app(["report", "--store", store.url, "-o", str(folder / "report.html")], standalone_mode=False)

    def row(
        name: str, work: Callable[[], object], target: float | None, is_first: bool = False
    ) -> Comparison:
        if is_first:
            store.backend.delete("cache")
        ours, against = cpu_seconds(work, 1 if is_first else 3), "`xarray.load_dataset` on each file"
        return Comparison(name=name, ours=ours, baseline=each_file, unit="s", against=against, target=target)

    yield row(f"One scalar of {LARGE:,} runs", lambda: store.load("many", "score", "score"), 50)
    yield row("Their curves, the first time", lambda: store.load("many", "score", "curve"), 5, is_first=True)
    yield row("Their curves, loaded again", lambda: store.load("many", "score", "curve"), 50)
    yield row("The report on them, with no cache", report, 4, is_first=True)
    yield row("The report on them, again", report, 4)


def from_a_bucket(folder: Path) -> Iterator[Comparison]:
    if not (program := shutil.which("minio")):
        print("The row on buckets needs MinIO's server on the PATH.")
        return
    sys.path.append(str(ROOT / "tests" / "spine"))
    from minio import BUCKET, Minio

    def requests() -> float:
        with urllib.request.urlopen(
            f"{os.environ['AWS_ENDPOINT_URL']}/minio/metrics/v3/api/requests"
        ) as page:
            return sum(
                map(float, re.findall(r"^minio_api_requests_total\S* (\S+)", page.read().decode(), re.M))
            )

    server, local = Minio(program, folder / "minio"), ms.open_store(folder / "results")
    with patch.dict(os.environ, server.environment, MINIO_PROMETHEUS_AUTH_TYPE="public"):
        server.start()
        try:
            # File by file, as `aws s3 sync` would. A sweep that ran in the bucket leaves fewer objects to list.
            bucket, names = backend_at(url := f"s3://{BUCKET}/many"), local.backend.files("")
            wanted = [
                name for name in names if not name.endswith("meta.json") and not name.startswith("cache/")
            ]
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda name: bucket.write(name, local.backend.read(name)), wanted))
            counts = [requests()]
            for _ in range(2):
                assert (
                    ms.open_store(url)
                    .load("many", "score", "curve")
                    .equals(local.load("many", "score", "curve"))
                )
                time.sleep(1)
                counts.append(requests())
        finally:
            server.stop()
    first, again = counts[1] - counts[0], counts[2] - counts[1]
    name, against = "Those curves from a bucket, loaded again", "the first load; the target is 100 requests"
    yield Comparison(
        name=name, ours=again, baseline=first, unit="requests", against=against, target=round(first / 100)
    )


def memory(folder: Path) -> Iterator[Comparison]:
    def peak(store: str, runs: int, rows: int, work: str) -> float:
        spec = trivial_spec(runs) | {"analyses": {"wide": {"type": "trivial_array", "rows": rows}}}
        ms.run(spec, store=folder / store, executor="local", progress=False)
        return last_number(folder, PEAK, store, work)

    query = (
        "modelsys.cli.app('query experiment wide.array --by seed --store one'.split(), standalone_mode=False)"
    )
    ours, against = peak("one", 1, 5000, query), "the array's size; the target is three times that"
    yield Comparison(
        name="Memory of `query --by` on one array",
        ours=ours,
        baseline=200,
        unit="MB",
        against=against,
        target=0.333,
    )
    ours = peak("many", 50, 250, "store.load('experiment', 'wide', lazy=True).mean().compute()")
    yield Comparison(
        name="Memory of a mean with `lazy=True`",
        ours=ours,
        baseline=500,
        unit="MB",
        against="the size of its 50 runs",
    )


def growth(folder: Path) -> Iterator[Growth]:
    def planning(runs: int) -> Callable[[], object]:
        settings, empty = {"sweep.seed": list(range(runs // 5))}, locate_store(folder / "empty").stages
        return lambda: make_plan(load_experiments("no-free-lunch/widths", settings=settings), empty).jobs()

    def small_spec(runs: int, **more: object) -> dict:
        parts = {"task": {"type": "path_integration"}, "model": {"type": "rnn", "units": 2}}
        return parts | {"sweep": {"seed": {"range": [runs]}}} | more

    def status(runs: int) -> Callable[[], object]:
        (experiment,) = load_experiments(
            small_spec(runs, analyses={"alike": {"type": "cka", "over": ["seed"]}})
        )
        create_store(store := locate_store(folder / f"pending{runs}"))
        store.submit(experiment.submission)
        return lambda: read_status(store.view("experiment"))

    def validating(runs: int) -> Callable[[], object]:
        (parent := folder / f"parent{runs}.yaml").write_text(json.dumps(small_spec(runs)))
        return lambda: load_experiments(small_spec(runs, model={"from": {"spec": str(parent)}}))

    for name, prepare in {
        "Planning runs of 8 stages": planning,
        "`status` with a pending group analysis": status,
        "Validating `model.from`": validating,
    }.items():
        small, large = (cpu_seconds(prepare(runs), 2) for runs in (SMALL, LARGE))
        yield Growth(name=name, sizes=(SMALL, LARGE), costs=(small, large), unit="s")


def comparisons() -> Iterator[Comparison | Growth]:
    with tempfile.TemporaryDirectory() as scratch:
        yield rerun(folder := Path(scratch))
        for rows in (loads, from_a_bucket, memory, growth):
            yield from rows(folder)


if __name__ == "__main__":
    show(comparisons())
