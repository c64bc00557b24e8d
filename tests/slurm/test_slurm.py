"""`submit --slurm`. The tests that need a real Slurm run under `make test-slurm`."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from spine.lab import COMMAND, wait_for
from spine.test_processes import SEARCH, assert_resumed, held_sweep, waiting

from modelsys.engine import slurm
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


def pre_empt(job):
    subprocess.run(
        shlex.split("sbatch --wait --partition=urgent --nodes=2 --exclusive --wrap true"), check=True
    )
    assert about(job)["Restarts"] == "1"


def finish_again(job):
    Path("hold").unlink()
    subprocess.run(["scontrol", "update", f"job={job}", "StartTime=now"], check=True)
    wait_for(lambda: about(job)["JobState"] in ("COMPLETED", "FAILED"), seconds=900)
    assert about(job)["ExitCode"] == "0:0", Path(f"slurm-{job}.out").read_text()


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

    pre_empt(job)
    assert not any(each.is_running for each in attempts(lab.store.stages))
    finish_again(job)
    assert "external connectivity" not in Path(f"slurm-{job}.out").read_text()  # Ray looked for no way out.
    assert_resumed(lab)
    wait_for(lambda: not rays(), seconds=30)
    assert "nothing was submitted" in cli("submit", "toy.yaml", "--slurm", "--nodes=2").err


def test_each_node_s_gpus_are_read_whatever_their_types(monkeypatch):
    monkeypatch.setattr(slurm, "_ask", lambda *question: question[-1].replace(",", " "))
    job = """   JOB_GRES=gpu:7
     Nodes=a,b CPU_IDs=0-3,8 Mem=100 GRES=gpu:2(IDX:0-1)
     Nodes=c CPU_IDs=0 Mem=0 GRES=gpu:a100:2(IDX:0,3),shard:4(0/4),gpu:t4:1(IDX:1)
     Nodes=d CPU_IDs=0 Mem=0 GRES=
   MinCPUsNode=1"""
    assert slurm.gpus_by_node(job) == {"a": "gpu:2", "b": "gpu:2", "c": "gpu:a100:2,gpu:t4:1", "d": "none"}


ASKING = {
    "--nodes=2 --gpus=4": (2, 4),
    "--nodes=2 --gpus=3": (2, 3),
    "--gpus=4 --ntasks-per-gpu=1": (4, 4),
    "--ntasks=4 --gpus-per-task=1": (4, 4),
    "--nodes=2 --gpus-per-node=2": (2, 4),
    "--nodes=2 --gpus=4 --cpus-per-gpu=2": (8, 4),
    "--nodes=2 --ntasks-per-node=4 --cpus-per-task=1": (8, 0),
    "--nodes=2 --exclusive --cpus-per-task=2": (8, 4),
    "--ntasks=6": (6, 0),
    "--gres=gpu:1": (1, 1),
}


@real
@pytest.mark.parametrize("options", ASKING)
def test_ray_gets_all_that_was_asked_for(lab, options):
    """From 23.11, srun takes the job's cores for a task as its own. That variable makes earlier ones do so."""
    script = (
        'if [ "$SLURM_CPUS_PER_TASK" ]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi; '
        f"{sys.executable} -c 'from modelsys.engine.cluster import ray_session\nwith ray_session(\"slurm\"): pass'"
    )
    status = subprocess.run(
        ["sbatch", "--wait", "--output=out", *options.split(), "--wrap", script]
    ).returncode
    assert "The job has {} CPUs and {} GPUs.".format(*ASKING[options]) in Path("out").read_text()
    assert status == 0


@real
def test_what_is_typed_ranks_above_the_environment(lab, cli, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "urgent")
    monkeypatch.setenv("SBATCH_TIMELIMIT", "5")
    job = cli("submit", lab.write(), "--slurm", "--partition=usual --time=12:00:00 --hold").out.strip()
    found = about(job)
    subprocess.run(["scancel", job], check=True)
    assert (found["Partition"], found["TimeLimit"]) == ("usual", "12:00:00")


@real
def test_a_pre_empted_search_goes_on(lab, cli):
    spec = {"seed": 1, "task.scratch": str(lab.folder), "resources.resume_seconds": 0, "search": SEARCH}
    lab.run(spec, store="whole")
    updates = len(lab.steps())
    Path("steps").unlink()
    Path("hold").touch()
    job = cli("submit", "toy.yaml", "--slurm", "").out.strip()
    wait_for(lambda: waiting(lab))
    pre_empt(job)
    finish_again(job)
    assert len(lab.steps()) == updates + 1  # The update that was cut short.
    lab.assert_same_results("results", "whole")


@real
def test_the_doctor_examines_each_node_of_a_job(lab):
    command = shlex.join([*COMMAND, "doctor", "--address", "slurm", "--json"])
    options = ["--wait", "--output=out", "--error=errors", "--nodes=2", "--gpus-per-node=1"]
    status = subprocess.run(["sbatch", *options, "--wrap", command]).returncode
    faults = [each["details"] for each in json.loads(Path("out").read_text()) if each["verdict"] == "fails"]
    assert (status, sum("--num-gpus=0" in each for each in faults)) == (1, 2)  # The GPUs are only declared.


@real
def test_a_job_s_status_is_the_sweep_s(lab, cli):
    lab.write("analyses: {score: {fails: true}}")
    assert cli("submit", "toy.yaml", "--slurm", "--wait").status == 1
    assert "the score broke" in cli("status").out
    assert "did not take the job" in cli("submit", "toy.yaml", "--slurm", "--partition=absent").err
