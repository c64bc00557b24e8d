"""Training on other hardware. The tests marked `cuda` run under `make cuda`, on a machine that has a GPU."""

import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from second_device import DEVICE, SecondDevice
from spine.lab import counts

import modelsys as ms
from modelsys.engine.compute import Computation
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
CARRYING = """
import torch, modelsys as ms

@ms.register("carrying")
class Carrying(ms.Task):
    puts: bool = False

    def interface(self):
        return ms.Signals(1, 1)

    def sample(self, size, rng):
        return {"signal": torch.from_numpy(rng.normal(size=(3, size, 1))).float()}

    def loss(self, network, batch):
        return {"loss": network(batch["signal"]).output.square().mean()}

    def training_loss(self, network, step):
        assert not (torch.backends.cuda.matmul.allow_tf32 or torch.backends.cudnn.allow_tf32)
        assert self.puts or not torch.is_deterministic_algorithms_warn_only_enabled()
        signal = self.sample(step.batch_size, step.rng)["signal"].to(network.device)
        if self.puts:
            signal.put_(torch.tensor([0]).to(network.device), signal.new_ones(1))
        trace = network(signal, state=step.carry.get("state"))
        step.carry["state"] = trace.state.detach()
        return {"loss": (trace.output - signal).square().mean()}
"""
ON_A_GPU = """
plugins: [carrying.py]
task: {type: carrying}
model: {type: rnn, units: 4, noise: 0.1}
training: {steps: 2, batch_size: 2, log_every: 1}
resources: {gpus: 1}
"""
# Attention's usual backward pass adds up blocks of keys in any order, which shows only in long sequences.
ATTENTION = """
task: {type: repeated_sequences, length: 256, size: 40}
model: {type: transformer, layers: 1, width: 64, heads: 2, context: 1024}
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
    with pytest.warns(ModelsysWarning, match="use the CPU: torch .*CUDA"):
        assert counts(lab.run(text, cpus=1)) == (1, 1, 0)


def test_a_card_that_torch_cannot_use_is_named_once(lab, cli, monkeypatch):
    def too_old(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old\nPlease update it")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.cuda._lazy_init", too_old)
    outcome = cli("run", lab.write("resources: {gpus: 1}"))
    assert (outcome.status, "cannot use CUDA: The NVIDIA driver" in outcome.err) == (2, True)
    outcome = cli("run", lab.write("resources: {gpus: 1, or_less: true}"))
    assert (outcome.status, outcome.err.count("too old")) == (0, 1)


@pytest.fixture(params=["stand-in", pytest.param("cuda", marks=pytest.mark.cuda)])
def gpu(request, lab, monkeypatch):
    """Runs that ask for a GPU get a real one, or the stand-in. The lab's task is then one that minds devices."""
    Path("carrying.py").write_text(CARRYING)
    Path("base.yaml").write_text(ON_A_GPU)
    if request.param == "stand-in":
        monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
        monkeypatch.setattr("torch.cuda.init", lambda: None)
        monkeypatch.setattr("modelsys.engine.fitness.gpu_fault", lambda: None)
        monkeypatch.setattr(Computation, "device", str(DEVICE))
    with SecondDevice() if request.param == "stand-in" else nullcontext():
        yield request.param


@pytest.mark.parametrize("text", ["", ATTENTION], ids=["carried state", "attention"])
@pytest.mark.filterwarnings("error:.*deterministic")
def test_on_a_gpu_a_run_repeats_and_goes_on_to_the_same_bits(lab, gpu, text):
    for steps, store in [(6, "straight"), (3, "results"), (6, "results")]:
        assert not lab.run(text, store=store, set={"training.steps": steps}).failures
    lab.assert_same_results("results", "straight")
    ours, theirs = (ms.load_run(each, "toy").model.state_dict() for each in ("results", "straight"))
    assert all(torch.equal(ours[name], theirs[name]) and ours[name].is_cpu for name in ours)


def test_an_operation_with_no_deterministic_kernel_runs_with_a_warning(lab, gpu):
    with pytest.warns(UserWarning) as caught:
        assert counts(lab.run("task: {puts: true}")) == (1, 0, 0)
    assert any("put_ has no deterministic form" in str(each.message) for each in caught)
    assert not torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(
    "line",
    [
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.set_float32_matmul_precision('high')",
    ],
)
def test_tf32_is_off_in_a_run_however_it_was_turned_on(lab, gpu, line):
    try:
        exec(line)
        assert not lab.run().failures
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_job_hands_back_its_memory(lab, gpu, monkeypatch):
    emptied, empty = [], torch.cuda.empty_cache
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: emptied.append(empty()))
    assert not lab.run(ATTENTION + "sweep: {seed: [0, 1]}").failures
    assert len(emptied) == 2
    if gpu == "cuda":
        held = torch.cuda.memory_reserved()
        empty()
        assert torch.cuda.memory_reserved() == held < torch.cuda.max_memory_reserved()


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 5e-2)])
def test_cuda_trains_a_path_integrator_as_the_cpu_does(precision, tolerance):
    training = gradient.Gradient(steps=5, log_every=1, precision=precision)
    ours, theirs = (training.train(PathIntegration(), RNN(units=32), each)[1] for each in ("cuda", "cpu"))
    np.testing.assert_allclose(ours["loss"], theirs["loss"], rtol=tolerance)
    assert torch.cuda.max_memory_allocated() > 0
