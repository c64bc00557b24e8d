"""Training on other hardware. The tests marked `cuda` run under `make cuda`, on a machine that has a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray as xr
from spine.lab import counts

import modelsys as ms
from modelsys.errors import ModelsysWarning
from modelsys.parts import RNN, PathIntegration
from modelsys.registry.training import gradient
from modelsys.registry.training.progress import Progress
from modelsys.registry.training.schedules import Constant, Plateau

LSTM = """
import modelsys as ms
spec = {"task": {"type": "compositions", "length": 3}, "model": {"type": "lstm_lm"}}
spec["training"] = {"steps": 2, "batch_size": 2, "precision": "bfloat16"}
assert ms.run(spec).failed == 0
"""


@pytest.mark.parametrize(("schedule", "waits"), [(Constant(), 3), (Plateau(patience=2), 12)])
def test_a_device_is_waited_for_only_when_a_loss_is_needed(monkeypatch, schedule, waits):
    training = gradient.Gradient(steps=12, batch_size=2, accumulate=2, log_every=5, schedule=schedule)
    expected = training.train(PathIntegration(steps=2), RNN(units=4))[1]
    reads, real = [], Progress.read_losses
    monkeypatch.setattr(gradient, "runs_ahead", lambda _: True)
    monkeypatch.setattr(Progress, "read_losses", lambda self: reads.append(bool(self.unread)) or real(self))
    xr.testing.assert_identical(training.train(PathIntegration(steps=2), RNN(units=4))[1], expected)
    assert sum(reads) == waits


def test_a_divergence_that_is_read_late_is_placed_at_its_step(lab, monkeypatch):
    monkeypatch.setattr(gradient, "runs_ahead", lambda _: True)
    (lab.folder / "faulty").touch()
    summary = lab.run("task: {fault: nan, scratch: .}\ntraining: {log_every: 4}")
    assert "the loss is nan at step 6" in summary.failures[0]
    assert lab.store.load("toy", "training")["step"].values.tolist() == [4, 5]


@pytest.mark.system
def test_bfloat16_without_the_hardware_warns_and_trains(tmp_path):
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    outcome = subprocess.run(
        [sys.executable, "-c", LSTM], env=older, cwd=tmp_path, capture_output=True, text=True
    )
    assert outcome.returncode == 0, outcome.stderr
    assert "no bfloat16 hardware" in outcome.stderr


def test_a_run_that_can_do_with_less_says_so_and_takes_what_there_is(lab, cli, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    text = "resources: {cpus: 4000, gpus: 1, or_less: true}"
    assert "4000 CPU, 1 GPU or less" in cli("run", lab.write(text), "--dry-run").out
    with pytest.warns(ModelsysWarning, match="use the CPU"):
        assert counts(lab.run(text, cpus=1)) == (1, 1, 0)


@pytest.mark.cuda
def test_on_cuda_a_run_repeats_and_goes_on_to_the_same_bits(lab):
    text = "resources: {gpus: 1}\ntraining: {steps: %d}"
    lab.run(text % 20, store="straight")
    for steps in (10, 20):
        assert lab.run(text % steps).failed == 0
    lab.assert_same_results("results", "straight")
    assert ms.load_run(lab.store, "toy").model.readout.weight.device.type == "cpu"


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 5e-2)])
def test_cuda_trains_a_path_integrator_as_the_cpu_does(precision, tolerance):
    training = gradient.Gradient(steps=5, log_every=1, precision=precision)
    ours, theirs = (training.train(PathIntegration(), RNN(units=32), each)[1] for each in ("cuda", "cpu"))
    np.testing.assert_allclose(ours["loss"], theirs["loss"], rtol=tolerance)
    assert torch.cuda.max_memory_allocated() > 0
