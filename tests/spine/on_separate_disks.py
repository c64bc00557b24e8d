"""Runs toy.yaml into a bucket, on three nodes that cannot see the project or each other's files. Two are killed."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import psutil
from lab import COMMAND, finish, wait_for

from modelsys.engine.cluster import loopback_only
from modelsys.storage.backends.lease import LOOK_SECONDS

scratch = Path(os.environ["SCRATCH"])
OWN_DISKS = 'mount -t tmpfs none "$PROJECT" && mount -t tmpfs none /mnt && cd / && TMPDIR=/mnt exec "$@"'


def held():
    lines = (scratch / "steps").read_text().splitlines() if (scratch / "steps").exists() else []
    return [int(pid) for _, step, pid in map(str.split, lines) if step == "12"]


def kill_node_of(worker):
    raylet = psutil.Process(worker).parent()
    (node,) = [each for each in nodes if each.all_processes["raylet"][0].process.pid == raylet.pid]
    for process in [raylet, *raylet.children()]:
        process.kill()
    cluster.remove_node(node, allow_graceful=False)
    nodes.remove(node)


with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short, loopback_only():
    os.environ.update(RAY_TMPDIR=short, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(16))
    from ray._private import services
    from ray.cluster_utils import Cluster

    def start_apart(command, kind, **options):
        apart = ["unshare", "-m", "sh", "-c", OWN_DISKS, "sh"] if kind == "raylet" else []
        return start([*apart, *command], kind, **options)

    start = services.start_ray_process
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        with patch.object(services, "start_ray_process", start_apart):
            nodes = [cluster.add_node(num_cpus=1) for _ in range(3)]
        (scratch / "hold").touch()
        command = [
            *COMMAND,
            "run",
            "toy.yaml",
            "--address",
            cluster.address,
            "--store",
            sys.argv[1],
            "--json",
        ]
        driver = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        wait_for(lambda: len(held()) == 2, driver)
        assert not any(Path(f"/proc/{pid}/root{Path.cwd()}/toy.yaml").exists() for pid in held())
        time.sleep(3 * LOOK_SECONDS)
        kill_node_of(held()[0])
        (scratch / "stall").touch()
        (scratch / "hold").unlink()
        kill_node_of(int(wait_for(lambda: list(scratch.glob("stalled-*")), driver)[0].name.partition("-")[2]))
        assert finish(driver)["failed"] == 0
    finally:
        cluster.shutdown()
