"""Submits search.yaml and toy.yaml to Ray Jobs. Only for a network namespace that has loopback alone."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from lab import COMMAND, wait_for

import modelsys as ms
from modelsys.engine.cluster import LOOPBACK, QUIET


def command(*words):
    outcome = subprocess.run([*COMMAND, *words, "--address", address], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr + outcome.stdout
    return outcome.stdout


def finish(job):
    wait_for(lambda: client.get_job_status(job).is_terminal())
    assert client.get_job_status(job) == "SUCCEEDED", client.get_job_logs(job)


assert [name for _, name in socket.if_nameindex() if not name.startswith(("sit", "tunl"))] == ["lo"]
with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
    # Jobs needs Ray's API server. With this file in the home folder, it does not ask which cloud it is on.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(QUIET | LOOPBACK, HOME=home, RAY_TMPDIR=home, RAY_AUTH_MODE="token")
    os.environ.update(
        RAY_AUTH_TOKEN=secrets.token_hex(16), PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    )
    import ray
    from ray.job_submission import JobSubmissionClient

    address = f"http://{ray.init(address='local', num_cpus=1, include_dashboard=True).dashboard_url}"
    try:
        client, findings = JobSubmissionClient(address), json.loads(command("doctor", "--json"))
        assert [each["verdict"] for each in findings if each["check"] == "readiness"] == ["ok", "ok"]
        finish(command("submit", "search.yaml").strip())
        job = command("submit", "toy.yaml").strip()
        assert "pending" in ms.open_store("results").load("toy", "score")["state"]
        for name in ("two.txt", "toy_parts.py"):  # The sweep has copies of its own.
            Path(name).unlink()
        finish(job)
        assert not list(Path("results/launches").iterdir())
    finally:
        ray.shutdown()
