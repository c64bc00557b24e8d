"""Runs toy.yaml on a head and two nodes on loopback, and kills the node that holds a run."""

import os
import secrets
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

import psutil
from lab import COMMAND, Lab, finish, wait_for

import modelsys as ms
from modelsys.engine.cluster import loopback_only, ray_session
from modelsys.engine.fitness import check_cluster


def refusal(action):
    try:
        action()
    except ms.ModelsysError as error:
        return str(error)
    return ""


lab = Lab(Path.cwd())
with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
    os.environ.update(RAY_TMPDIR=short, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(16))
    with loopback_only():
        from ray.cluster_utils import Cluster

        cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
        try:
            nodes = [cluster.add_node(num_cpus=1) for _ in range(2)]
            assert cluster.address.startswith("127.0.0.1:")
            command = [*COMMAND, "run", "toy.yaml", "--address", cluster.address, "--json"]
            driver = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            wait_for(lambda: sum(seed > 0 and step == 12 for seed, step, _ in lab.steps()) == 2, driver)
            workers = {pid for seed, _, pid in lab.steps() if seed > 0}
            raylets = {psutil.Process(pid).ppid() for pid in workers}
            assert raylets == {node.all_processes["raylet"][0].process.pid for node in nodes}
            doomed = psutil.Process(nodes[0].all_processes["raylet"][0].process.pid).children()
            cluster.remove_node(nodes[0], allow_graceful=False)
            wait_for(lambda: not any(each.is_running() and each.status() != "zombie" for each in doomed))
            Path("hold").unlink()
            assert finish(driver)["failed"] == 0

            with ray_session(cluster.address):
                with patch("modelsys.engine.fitness.__version__", "0.0"):
                    assert "not 0.0" in refusal(lambda: check_cluster([], lab.store.url, "absent"))
                assert "cannot see" in refusal(lambda: check_cluster([], lab.store.url, "absent"))
                greedy = {"seed": 9, "sweep.seed": None, "analyses.sum": None, "resources.gpus": 1}
                assert "0 GPUs" in refusal(lambda: ms.run("toy.yaml", address=cluster.address, set=greedy))
        finally:
            cluster.shutdown()
