"""Runs that fail, and stores that cannot be written."""

import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from spine.lab import COMMAND, counts

import modelsys as ms


def faulty_sweep(lab):
    Path("faulty").touch()
    cases = {"a": {}, "raises": {"task.fault": "raise"}, "b": {"seed": 1}, "diverges": {"task.fault": "nan"}}
    return {
        "task.scratch": str(lab.folder),
        "sweep": {"kind": {"cases": cases | {"c": {"seed": 2}, "d": {"seed": 3}}}},
    }


def test_two_of_six_runs_fail_and_only_those_run_again(lab, cli):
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
    assert counts(ms.run("toy.yaml", executor="local")) == (2, 2, 0)
    assert json.loads(cli("status", "--json").out)[0]["counts"]["done"] == 6


def test_fail_fast_stops_at_the_first_failure(lab):
    assert counts(lab.run(faulty_sweep(lab), fail_fast=True)) == (1, 1, 1)


def test_a_failed_analysis_keeps_the_model_and_its_siblings(lab):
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
