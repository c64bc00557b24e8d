"""The stored model is the trained model, and a training does what the user's own parts ask."""

from pathlib import Path

import numpy as np
import pytest
import torch
from spine.test_failures import interrupt_at

import modelsys as ms
from modelsys.registry.streams import stream

MODULE = """
import collections, random
import numpy as np, torch
from torch import nn
import modelsys as ms

class Tracker:
    mean = 0.0

class Net(ms.SequenceNetwork):
    def __init__(self):
        super().__init__()
        self.state_size, self.layer = 1, nn.Linear(1, 1)
        {begin}

    def forward(self, inputs, start=None, state=None):
        if self.training:
            {change}
        output = self.layer(inputs) + {value}
        return ms.Trace(output, output, output[-1])

@ms.register("net")
class Model(ms.NeuralModel):
    accepts = (ms.Signals,)

    def build(self, task):
        return Net()
"""
SPEC = {
    "plugins": ["toy_parts.py", "net.py"],
    "model": {"type": "net"},
    "analyses": {"score": None, "end": {"type": "performance"}},
    "training.evaluate_every": 4,
    "resources.resume_seconds": 0,
}
# How the state begins, how a training pass changes it, and how it shows in the output.
STATES = {
    "a counter": ("self.n = 0", "self.n += 1", "self.n / 9"),
    "a flag that comes back": ("self.on = False", "self.on = not self.on", "self.on"),
    "a buffer": ("self.register_buffer('m', torch.zeros(1), False)", "self.m += inputs.mean()", "self.m"),
    "a new tensor": ("", "self.m = inputs.mean()", "getattr(self, 'm', 0)"),
    "an array": ("self.m = np.zeros(2)", "self.m[0] += 0.1", "float(self.m[0])"),
    "a queue": ("self.q = collections.deque(maxlen=3)", "self.q.append(inputs.mean().item())", "sum(self.q)"),
    "an object": ("self.t = Tracker()", "self.t.mean += 0.1", "self.t.mean"),
    "in a submodule": ("self.layer.n = 0", "self.layer.n += 1", "self.layer.n / 9"),
    "global noise": ("", "inputs = inputs + np.random.randn() + random.random()", "0"),
    "generators": (
        "self.g, self.h = np.random.default_rng(0), torch.Generator().manual_seed(0)",
        "inputs = inputs + self.g.normal() + torch.randn((), generator=self.h)",
        "0",
    ),
}


def write_module(begin, change, value):
    Path("net.py").write_text(MODULE.format(begin=begin, change=change, value=value))


@pytest.mark.parametrize("state", STATES)
def test_what_a_model_keeps_beside_its_weights_is_stored_resumed_and_continued(lab, monkeypatch, state):
    write_module(*STATES[state])
    assert not lab.run(SPEC | {"training.steps": 12}, store="unbroken").failures
    lab.run(SPEC | {"training.steps": 5})
    interrupt_at(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        lab.run(SPEC | {"training.steps": 12})
    lab.run(SPEC | {"training.steps": 12})
    lab.assert_same_results("results", "unbroken")
    run = ms.load_run("results", "toy")
    measured = run.task.evaluate(run.model, stream(0, "evaluation"))["error"]
    assert measured == lab.store.load("toy", "training")["error"][-1]


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (("self.f = torch.tanh", "self.f = torch.sigmoid", "self.f(inputs)"), "the attribute 'f'"),
        (("", "self.layer.register_forward_hook(lambda _, __, out: out + 0.1)", "0"), "a hook on 'layer'"),
    ],
)
def test_a_model_that_would_not_come_back_fails_its_stage(lab, state, cause):
    write_module(*state)
    (failure,) = lab.run(SPEC).failures
    assert cause in failure and "`build`" in failure


def test_a_training_that_cannot_be_continued_exactly_is_not_continued(lab):
    write_module("self.rates = iter(range(99))", "inputs = inputs * next(self.rates)", "0")
    for steps, store in [(5, "results"), (12, "results"), (12, "unbroken")]:
        assert not lab.run(SPEC | {"training.steps": steps}, store=store).failures
    lab.assert_same_results("results", "unbroken")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("student.readout.register_forward_hook(lambda _, __, out: 0 * out)", "a hook on 'readout'"),
        ("student.readout = torch.nn.Linear(2, 1)", "its weights do not fit"),
        ("student.double()", "the parameter"),
    ],
)
def test_a_made_model_is_checked_too(lab, change, cause):
    lab.edit_plugin("student.readout.weight.fill_(3)", change)
    (failure,) = lab.run("analyses: {student: {type: toy_student}}").failures
    assert cause in failure


GROUPS = """
import torch
import modelsys as ms

@ms.register("grouped")
class Grouped(ms.Optimizer):
    def build(self, network):
        others = [weight for weight in network.parameters() if weight is not network.readout.weight]
        return {}
"""


@pytest.mark.parametrize(
    ("built", "shares"),
    [
        (
            "SGD([{'params': others}, {'params': [network.readout.weight], 'lr': self.lr / 4}], self.lr)",
            (1, 0.25),
        ),
        ("SGD(network.parameters())", (1, 1)),
    ],
)
def test_each_group_of_parameters_moves_at_its_own_rate(lab, built, shares):
    Path("groups.py").write_text(GROUPS.format(f"torch.optim.{built}"))
    moves = {}
    for kind in ("sgd", "grouped"):
        training = {"steps": 1, "checkpoints": [0], "optimizer": {"type": kind, "lr": 0.5}}
        lab.run(
            {"plugins": ["toy_parts.py", "groups.py"], "training": training | {"schedule": {"warmup": 2}}}
        )
        run = ms.load_run("results", "toy")
        moves[kind] = [
            getattr(run.model, n).weight - getattr(run.model_at(0), n).weight for n in ("input", "readout")
        ]
    for plain, own, share in zip(*moves.values(), shares, strict=True):
        torch.testing.assert_close(own, share * plain)


def test_a_plug_in_may_ask_for_float64(lab):
    Path("double.py").write_text("import torch\ntorch.set_default_dtype(torch.float64)")
    assert not lab.run(
        "plugins: [toy_parts.py, double.py]\nanalyses: {score: null}\ntask: {type: path_integration}"
    ).failures
    assert {each.dtype for each in ms.load_run("results", "toy").model.parameters()} == {torch.float64}
    assert torch.get_default_dtype() == torch.float32


def test_a_parent_of_other_sizes_is_refused_at_validation(lab, cli):
    lab.write(name="parent")
    said = cli("validate", lab.write("model: {from: {spec: parent.yaml}, units: 5}")).err
    assert "model.from" in said and "(4, 1)" in said and "(5, 1)" in said


def test_a_continued_training_costs_what_its_parts_did(lab, monkeypatch):
    monkeypatch.setattr("time.process_time", lambda: float(len(lab.steps())))  # A second for each update.
    lab.run({"task.scratch": ".", "sweep": {"training.steps": [10, 14]}, "analyses": {"score": None}})
    np.testing.assert_array_equal(lab.store.runs()["cpu_seconds"], [10, 14])
