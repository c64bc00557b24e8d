"""`submit --slurm`. The tests that need a real Slurm run under `make test-slurm`."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import psutil
import pytest
from spine.lab import wait_for
from spine.test_processes import assert_resumed, held_sweep, waiting

from modelsys.storage.attempts import attempts

real = pytest.mark.skipif(os.environ.get("IN_NAMESPACES") != "1", reason="`make test-slurm` runs this")

WHERE = """
import os, modelsys as ms

@ms.register("where")
class Where(ms.Analysis):
    needs_model = None
    outputs = {name: ms.Variable(name) for name in ("cpus", "gpus", "nodes", "token")}

    def measure(self, run):
        import ray
        has = ray.cluster_resources()
        token = os.environ["RAY_AUTH_TOKEN"][::-1]
        return {"cpus": has["CPU"], "gpus": has.get("GPU", 0), "nodes": len(ray.nodes()), "token": token}
"""


def about(job):
    return dict(
        re.findall(r"(\w+)=(\S*)", subprocess.check_output(["scontrol", "show", "job", job], text=True))
    )


def rays():
    return [
        each
        for each in psutil.process_iter(["name", "status"])
        if re.match("raylet|gcs_server", each.info["name"]) and each.info["status"] != "zombie"
    ]


def test_the_script_keeps_the_user_s_words_as_words_and_holds_no_key(lab, cli, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "very-secret")
    setting = "task.tag=it's $(touch ran) `touch ran`"
    printed = cli("submit", lab.write(), "--slurm", "--nodes=4 --gres=gpu:2", "--set", setting, "--print").out
    assert "\n#SBATCH --nodes=4 --gres=gpu:2\n" in printed
    assert f"--set={setting}" in shlex.split(printed.splitlines()[-1])
    assert "very-secret" not in printed
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["submit", "toy.yaml", "--slurm", "4 nodes"], "takes options of sbatch"),
        (["submit", "toy.yaml", "--slurm", "--comment='a\nrm x'"], "takes options of sbatch"),
        (["submit", "toy.yaml", "--print"], "goes with --slurm"),
        (["run", "toy.yaml", "--address", "slurm"], "only inside a batch job"),
    ],
)
def test_misuse_is_named(lab, cli, monkeypatch, arguments, cause):
    monkeypatch.delenv("SLURMD_NODENAME", raising=False)
    lab.write()
    outcome = cli(*arguments)
    assert (outcome.status, cause in outcome.err) == (2, True)


@real
def test_a_pre_empted_sweep_goes_on_and_stops_only_its_own_ray(lab, cli):
    held_sweep(lab)
    job = cli("submit", "toy.yaml", "--slurm", "--nodes=2").out.strip()
    wait_for(lambda: len(waiting(lab)) == 2)
    assert {psutil.Process(pid).environ()["SLURMD_NODENAME"] for pid in waiting(lab)} == {"one", "two"}

    # A second job on the same nodes has a Ray and a token of its own, and its end leaves the first alone.
    Path("where.py").write_text(WHERE)
    lab.write({"plugins": ["toy_parts.py", "where.py"], "analyses": {"where": {"type": "where"}}}, "other")
    assert (
        cli("submit", "other.yaml", "--slurm", "--nodes=2 --cpus-per-task=2 --gres=gpu:1 --wait").status == 0
    )
    where = lab.store.load("other", "where")
    assert [where[name].item() for name in ("cpus", "gpus", "nodes")] == [4, 2, 2]
    token = where["token"].item()[::-1]
    assert token != psutil.Process(waiting(lab)[0]).environ()["RAY_AUTH_TOKEN"]
    assert not any(token.encode() in file.read_bytes() for file in Path().rglob("*") if file.is_file())
    assert (about(job)["JobState"], len(waiting(lab))) == ("RUNNING", 2)

    subprocess.run(
        shlex.split("sbatch --wait --partition=urgent --nodes=2 --exclusive --wrap true"), check=True
    )
    assert about(job)["Restarts"] == "1"
    assert not any(each.is_running for each in attempts(lab.store.stages))
    Path("hold").unlink()
    subprocess.run(["scontrol", "update", f"job={job}", "StartTime=now"], check=True)
    wait_for(lambda: about(job)["JobState"] in ("COMPLETED", "FAILED"), seconds=900)
    assert about(job)["ExitCode"] == "0:0", Path(f"slurm-{job}.out").read_text()
    assert "external connectivity" not in Path(f"slurm-{job}.out").read_text()  # Ray looked for no way out.
    assert_resumed(lab)
    wait_for(lambda: not rays(), seconds=30)
    assert "nothing was submitted" in cli("submit", "toy.yaml", "--slurm", "--nodes=2").err


@real
def test_a_job_s_status_is_the_sweep_s(lab, cli):
    lab.write("analyses: {score: {fails: true}}")
    assert cli("submit", "toy.yaml", "--slurm", "--wait").status == 1
    assert "the score broke" in cli("status").out
    assert "did not take the job" in cli("submit", "toy.yaml", "--slurm", "--partition=absent").err
