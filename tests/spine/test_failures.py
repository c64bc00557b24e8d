"""Runs that fail, and stores that cannot be written."""

import itertools
import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from spine.lab import COMMAND, counts

import modelsys as ms
from modelsys.registry.training.gradient import Gradient


def faulty_sweep(lab):
    Path("faulty").touch()
    cases = {"a": {}, "raises": {"task.fault": "raise"}, "b": {"seed": 1}, "diverges": {"task.fault": "nan"}}
    return {
        "task.scratch": str(lab.folder),
        "sweep": {"kind": {"cases": cases | {"c": {"seed": 2}, "d": {"seed": 3}}}},
    }


def test_two_of_six_runs_fail_and_only_those_run_again(lab, anywhere, cli):
    lab.write(faulty_sweep(lab))
    outcome = cli("run", "toy.yaml", "--executor", "local", "--json")
    assert (outcome.status, json.loads(outcome.out)) == (
        1,
        {"runs": 6, "trained": 4, "analysed": 4, "failed": 2},
    )
    assert "toy kind=raises: training: KeyError: 'the toy broke'" in outcome.err
    assert "toy kind=diverges: training: Diverged: the loss is nan at step 6" in outcome.err
    assert 'raise KeyError("the toy broke")' in cli("status").out

    curves = lab.store.load("toy", "training", where={"kind": "raises"})
    assert (curves["state"], curves["loss"].dropna("step")["step"].values.tolist()) == ("failed", [2, 4, 5])
    assert lab.store.load("toy", "score")["state"].values.tolist().count("failed") == 2
    assert np.isnan(lab.store.load("toy", "training")["final_loss"]).sum() == 2

    Path("faulty").unlink()
    assert counts(ms.run("toy.yaml", store=lab.location, executor="local")) == (2, 2, 0)
    assert json.loads(cli("status", "--json").out)[0]["counts"]["done"] == 6


def test_fail_fast_stops_at_the_first_failure(lab):
    assert counts(lab.run(faulty_sweep(lab), fail_fast=True)) == (1, 1, 1)


def test_a_failed_analysis_keeps_the_model_and_its_siblings(lab, anywhere):
    text = "analyses: {score: {fails: %s}, double: {type: toy_double}, other: {type: toy_score, factor: 2}}"
    summary = lab.run(text % "true")
    assert (counts(summary), summary.failures) == ((1, 1, 1), ["toy: score: ValueError: the score broke"])
    assert ms.load_run(lab.store, "toy").model.readout.weight.shape == (1, 4)
    assert counts(lab.run(text % "false")) == (0, 2, 0)


@pytest.mark.parametrize("executor", ["ray", "local"])
def test_resources_that_no_node_has_are_refused_before_ray_starts(lab, cli, monkeypatch, executor):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    lab.write("resources: {gpus: 0.5}")
    outcome = cli("run", "toy.yaml", "--executor", executor)
    assert (outcome.status, "0.5 GPUs" in outcome.err, Path("results").exists()) == (2, True, False)


def test_a_folder_with_other_files_is_not_made_a_store(lab, cli):
    lab.write()
    outcome = cli("run", "toy.yaml", "--store", ".")
    assert (outcome.status, "is not a modelsys store, and is not empty" in outcome.err) == (2, True)


def with_own_mounts(script):
    if subprocess.run("unshare -rm mount -t tmpfs none /mnt", shell=True, capture_output=True).returncode:
        pytest.skip("this needs Linux mount namespaces")
    return subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)


@pytest.mark.system
def test_a_full_disk_and_a_read_only_store_are_named_and_spoil_nothing(lab):
    lab.run("model: {units: 128}\nsweep: {seed: [0, 1, 2]}", store="whole")
    Path("small").mkdir()
    run = shlex.join([*COMMAND, "run", "toy.yaml", "--store", "small", "--executor", "local", "--json"])
    outcome = with_own_mounts(
        f"""
        mount -t tmpfs -o size=200k none small; {run}; echo $?
        mount -o remount,ro small; {run}; echo $?
        cp -r small results
        """
    )
    summary, full_status, read_only_status = outcome.stdout.splitlines()
    assert (json.loads(summary)["failed"] > 0, full_status, read_only_status) == (True, "1", "2")
    assert "No space left on device" in outcome.stderr or "is the disk full?" in outcome.stderr
    assert f"cannot write to the store at {lab.folder / 'small'}: Read-only file system" in outcome.stderr
    assert "Traceback" not in outcome.stderr
    assert ms.run("toy.yaml", executor="local").failed == 0
    lab.assert_same_results("results", "whole")


def interrupt_at(monkeypatch, update):
    """Raise Ctrl-C in place of one update, counted over all runs."""
    real, calls = Gradient._update, itertools.count()

    def update_or_interrupt(*arguments):
        if next(calls) == update:
            raise KeyboardInterrupt
        real(*arguments)

    monkeypatch.setattr(Gradient, "_update", update_or_interrupt)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda old: old[:500], lambda old: old.replace(b"\x3c", b"\x3d")]
)
def test_a_damaged_resume_file_restarts_its_run(lab, anywhere, monkeypatch, damage):
    text = "resources: {resume_seconds: 0}"
    lab.run(text, store="whole")
    interrupt_at(monkeypatch, 10)
    with pytest.raises(KeyboardInterrupt):
        lab.run(text)
    (file,) = lab.files("resume.pt")
    lab.damage(file, damage)
    assert counts(lab.run(text)) == (1, 1, 0)
    lab.assert_same_results("results", "whole")


def test_an_interrupted_refresh_goes_on_and_a_finished_one_starts_over(lab, anywhere, monkeypatch):
    text = "sweep: {seed: [0, 1, 2]}"
    lab.run(text)
    interrupt_at(monkeypatch, 50)
    with pytest.raises(KeyboardInterrupt):
        lab.run(text, refresh=True)
    assert [lab.run(text, refresh=True).trained for _ in range(2)] == [1, 3]


@pytest.mark.parametrize("marker", ["", "[]", None])
def test_a_store_outlives_its_marker_and_stray_files(lab, anywhere, cli, marker):
    lab.run()
    backend = lab.store.backend
    for folder in ("attempts", "failures", "launches", "retired", "stages/00", "experiments/toy"):
        for name in (".DS_Store", "._x.json", "Thumbs.db"):
            backend.write(f"{folder}/{name}", b"")
    file = "modelsys-store.json"
    backend.delete(file) if marker is None else backend.write(file, marker.encode())
    assert [cli(*command).status for command in (["status"], ["gc", "--delete"], ["report"])] == [0, 0, 0]
    assert counts(lab.run()) == (0, 0, 0)
    assert backend.read_json(file)["format"] > 1


def test_a_failure_is_printed_before_the_next_run_ends(lab, cli):
    said = cli("run", lab.write(faulty_sweep(lab)), "--executor", "local").err
    assert said.index("failed: toy kind=raises: training") < said.index("2/6 runs done")


def test_a_method_left_unwritten_is_named(lab):
    lab.edit_plugin(
        "    def measure(self, run):\n        if self.fails",
        "    def other(self, run):\n        if self.fails",
    )
    assert "(class ToyScore) has no method `measure`" in lab.run().failures[0]
