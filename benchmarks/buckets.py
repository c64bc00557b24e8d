"""A sweep of short runs on a distant bucket, beside the same sweep on a folder."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from harness import Comparison, show

import modelsys as ms

HERE = Path(__file__).resolve().parent
RUNS, DELAY = 200, 0.05


def wall_seconds(store: str, runs: int) -> float:
    spec = {
        "plugins": [str(HERE / "waiting.py")],
        "task": {"type": "waiting"},
        "model": {"type": "rnn", "units": 16},
        "training": {"steps": 20, "batch_size": 8, "log_every": 2},
        "analyses": {"score": {"type": "performance"}},
        "sweep": {"seed": {"range": [runs]}},
    }
    began = time.perf_counter()
    assert ms.run(spec, store=store, executor="ray", cpus=2, progress=False).analysed == runs
    return time.perf_counter() - began


def comparisons(runs: int = RUNS) -> Iterator[Comparison]:
    if not (program := shutil.which("minio")):
        print("The row on buckets needs MinIO's server on the PATH.")
        return
    sys.path.append(str(HERE.parent / "tests" / "spine"))
    from minio import BUCKET, Minio
    from proxy import Proxy

    with tempfile.TemporaryDirectory() as root:
        wall_seconds(f"{root}/warm", 2)  # So that neither pays for this process's imports.
        in_folder, server = wall_seconds(f"{root}/results", runs), Minio(program, f"{root}/minio").start()
        try:
            with (
                Proxy(server) as proxy,
                patch.dict(os.environ, server.environment, AWS_ENDPOINT_URL=proxy.address),
            ):
                proxy.delay = DELAY
                in_bucket = wall_seconds(f"s3://{BUCKET}/results", runs)
        finally:
            server.stop()
    yield Comparison(
        name=f"{runs} runs of 2 s on a bucket {1e3 * DELAY:g} ms away, wall time",
        ours=in_bucket,
        baseline=in_folder,
        unit="s",
        against=f"a folder; two workers, and {len(proxy.log) / runs:.0f} requests for each run and its analysis",
        target=round(1 / 1.5, 3),
    )


if __name__ == "__main__":
    show(comparisons(*map(int, sys.argv[1:])))
