"""Real drivers, real Ray and real signals."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
import xarray as xr
from spine.lab import COMMAND, finish, wait_for

import modelsys as ms

HERE = Path(__file__).parent
SEARCH = {
    "over": {"training.optimizer.lr": {"loguniform": [1e-3, 0.1]}},
    "minimize": "training.loss",
    "samples": 3,
    "sampler": "random",
    "stopping": {"first": 4, "factor": 2},
}


def held_sweep(lab):
    """Seed 0 runs through; the others wait at step 12 while `hold` exists. The unbroken sweep is in `whole`."""
    spec = {
        "task.scratch": str(lab.folder),
        "training": {"schedule": {"type": "plateau", "patience": 2}, "checkpoints": [4], "evaluate_every": 5},
        "analyses": {
            "early": {"type": "toy_score", "at": "checkpoints"},
            "sum": {"type": "toy_sum", "over": ["seed"]},
        },
        "resources": {"resume_seconds": 0},
        "sweep": {"seed": [0, 1, 2]},
    }
    lab.run(spec, store="whole")
    Path("steps").unlink()
    Path("hold").touch()


def waiting(lab):
    return [pid for seed, step, pid in lab.steps() if seed > 0 and step == 12]


def states(cli):
    return json.loads(cli("status", "--json").out)[0]["counts"]


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def assert_resumed(lab):
    """No step was done twice but the one that was cut short, and the results are those of an unbroken sweep."""
    done = [(seed, step) for seed, step, _ in lab.steps() if step != 12]
    assert len(done) == len(set(done)) == 3 * 19
    lab.assert_same_results("results", "whole")


@pytest.mark.parametrize(
    ("executor", "number"),
    [("ray", signal.SIGINT), ("ray", signal.SIGTERM), ("ray", signal.SIGKILL), ("local", signal.SIGTERM)],
)
@pytest.mark.system
def test_an_interrupted_sweep_resumes_to_the_same_arrays(lab, cli, executor, number):
    held_sweep(lab)
    driver = lab.start("run", "toy.yaml", "--executor", executor, "--cpus", "1")
    wait_for(lambda: waiting(lab), driver)
    assert states(cli)["running"] == 1
    assert lab.store.load("toy", "score")["state"].values.tolist() == ["done", "pending", "pending"]
    finished = {file: file.stat().st_mtime_ns for file in Path("results/stages").rglob("*.*")}
    family = psutil.Process(driver.pid).children(recursive=True)

    # A terminal sends Ctrl-C to the whole process group.
    (os.killpg if number == signal.SIGINT else os.kill)(driver.pid, number)
    if number == signal.SIGKILL:
        driver.wait()
        wait_for(lambda: not states(cli)["running"])
        for orphan in alive(family):
            orphan.kill()
        driver.communicate()
    else:
        finish(driver, 130)
        assert not alive(family)
    assert states(cli)["interrupted"] == 1

    Path("hold").unlink()
    assert ms.run("toy.yaml", executor="local").trained == 2
    assert all(file.stat().st_mtime_ns == time for file, time in finished.items())
    assert not [*Path("results").rglob("resume.pt"), *Path("results/attempts").iterdir()]
    assert_resumed(lab)


@pytest.mark.system
def test_a_killed_worker_is_retried_from_its_checkpoint_and_nothing_leaves_loopback(lab):
    held_sweep(lab)
    tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,bind,sendto", "-o", "trace"]
    command = [*(tracer if shutil.which("strace") else []), *COMMAND, "run", "toy.yaml", "--json"]
    driver = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    os.kill(wait_for(lambda: waiting(lab), driver)[0], signal.SIGKILL)
    Path("hold").unlink()
    assert finish(driver) == {"runs": 3, "trained": 3, "analysed": 7, "failed": 0}
    assert_resumed(lab)
    if not shutil.which("strace"):
        pytest.skip("the retry works, but checking the addresses needs strace")
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', Path("trace").read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


@pytest.mark.system
def test_on_ray_an_exception_is_not_retried_and_a_crash_ends_as_a_failure(lab, anywhere, cli):
    Path("faulty").touch()
    faults = {"seed": [0, 1, 2], "task.fault": [None, "raise", "die"]}
    lab.write({"task.scratch": str(lab.folder), "sweep": {"kind": {"zip": faults}}})
    store = f"{lab.location} with a long name{' and spaces' * 18}"
    assert finish(lab.start("run", "toy.yaml", "--json", "--store", store), 1)["failed"] == 2
    attempts = [seed for seed, step, _ in lab.steps() if step == 5]
    assert [attempts.count(seed) for seed in (0, 1, 2)] == [1, 1, 4]
    assert "its worker died 4 times" in cli("status", "--store", store).out


@pytest.mark.system
def test_fail_fast_on_ray_stops_the_runs_under_way(lab):
    Path("faulty").touch()
    Path("hold").touch()
    lab.write(
        {
            "task.scratch": str(lab.folder),
            "sweep": {"kind": {"zip": {"seed": [0, 1], "task.fault": ["raise", None]}}},
        }
    )
    summary = finish(lab.start("run", "toy.yaml", "--json", "--fail-fast"), 1)
    assert (summary["trained"], summary["failed"]) == (0, 1)


@pytest.mark.system
def test_a_stored_sweep_never_starts_ray(lab):
    lab.run("sweep: {seed: [0, 1]}")
    script = "import sys, modelsys; modelsys.run('toy.yaml', executor='ray'); assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_components_that_workers_cannot_import_are_refused(lab):
    lab.load()
    with pytest.raises(ms.ModelsysError, match="listed under `plugins:`"):
        lab.run("plugins: []", executor="ray")


@pytest.mark.system
def test_two_drivers_share_the_work_beside_a_reader(lab, anywhere):
    held_sweep(lab)
    first = lab.start("run", "toy.yaml", "--executor", "local", "--json")
    wait_for(lambda: waiting(lab), first)
    with xr.open_dataset(lab.store.backend.kept(lab.files("results.nc")[0])) as reader:
        second = lab.start(
            "run",
            "toy.yaml",
            "--executor",
            "local",
            "--json",
            "--set",
            "name=other",
            "--set",
            "sweep.seed=[1, 2, 3]",
        )
        wait_for(lambda: len(waiting(lab)) == 2, second)  # It has left seed 1 to the first, and taken seed 2.
        assert [seed for seed, step, _ in lab.steps() if step == 12] == [0, 1, 2]
        Path("hold").unlink()
        summaries = finish(first), finish(second)
        assert [(each["trained"], each["failed"]) for each in summaries] == [(2, 0), (2, 0)]
        assert len(lab.steps()) == 4 * 20
        assert reader.load().data_vars
    lab.assert_same_results("results", "whole")
    ours, theirs = (lab.store.load(name, "score", where={"seed": [1, 2]}) for name in ("toy", "other"))
    assert ours.equals(theirs)
    assert not lab.store.backend.folders("attempts")


@pytest.mark.system
def test_a_cluster_of_several_nodes_survives_the_loss_of_one(lab):
    held_sweep(lab)
    outcome = subprocess.run(
        [sys.executable, HERE / "on_cluster.py"], capture_output=True, text=True, timeout=900
    )
    assert outcome.returncode == 0, outcome.stderr
    assert_resumed(lab)


@pytest.mark.system
def test_submit_hands_a_sweep_and_a_search_to_ray_jobs_with_their_files(lab, cli):
    if subprocess.run(
        "unshare -rnpf --mount-proc ip link set lo up", shell=True, capture_output=True
    ).returncode:
        pytest.skip("this needs Linux namespaces, and `ip`")
    Path("two.txt").write_text("2")
    lab.run("task: {data: two.txt}\nsweep: {seed: [0, 1]}", store="whole")
    lab.run({"task": {"data": "two.txt"}, "search": SEARCH}, "search", store="whole")
    # Ray Jobs looks for its cluster among all the processes that it can see.
    isolated = ["unshare", "-rnpf", "--mount-proc", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    outcome = subprocess.run(
        [*isolated, sys.executable, HERE / "on_jobs.py"], capture_output=True, text=True, timeout=900
    )
    assert outcome.returncode == 0, outcome.stderr
    for name in ("toy", "search"):
        lab.assert_same_results("results", "whole", name)


@pytest.mark.system
def test_a_worker_that_met_a_cuda_error_gets_no_other_job(lab):
    Path("faulty").touch()
    lab.edit_plugin('KeyError("the toy broke")', 'RuntimeError("CUDA error: device-side assert triggered")')
    faults = {"seed": [0, 1], "task.fault": ["raise", None]}
    lab.write({"task.scratch": str(lab.folder), "sweep": {"kind": {"zip": faults}}})
    summary = finish(lab.start("run", "toy.yaml", "--json", "--cpus", "1"), 1)
    assert (summary["trained"], summary["failed"]) == (1, 1)
    order = list(dict.fromkeys((seed, pid) for seed, _, pid in lab.steps()))
    assert [seed for seed, _ in order] == [0, 1]
    assert order[0][1] != order[1][1]


def test_joining_from_a_machine_that_is_no_node_is_refused_at_once(lab, cli, monkeypatch):
    monkeypatch.setenv("RAY_TMPDIR", str(lab.folder))
    monkeypatch.setattr("psutil.process_iter", lambda _: [])
    assert "must be one of its nodes" in cli("run", lab.write(), "--address", "127.0.0.1:1").err


@pytest.mark.system
@pytest.mark.skipif(torch.cuda.is_available(), reason="this needs a torch that can use no GPU")
def test_a_card_that_ray_counts_and_torch_cannot_use_is_not_used(lab, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    lab.write("resources: {gpus: 1, or_less: true}")
    driver = lab.start("run", "toy.yaml", "--executor", "ray", "--cpus", "1")
    errors = driver.communicate()[1]
    assert (driver.returncode, errors.count("its runs use the CPU"), "CUDA" in errors) == (0, 1, True), errors
