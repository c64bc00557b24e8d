"""Wherever a network or an optimizer keeps its state, a longer training ends as an unbroken one does."""

import pytest
from spine.test_code import write
from spine.test_continuing import updates

KIT = """
import collections, numpy as np, torch, modelsys as ms
from torch import nn

HEAT, CACHE, LOG = [2.0], {{}}, []

class Net(ms.SequenceNetwork):
    heat = 2.0

    def __init__(self):
        super().__init__()
        self.first, self.norm, self.readout = nn.Linear(1, 3), nn.BatchNorm1d(3), nn.Linear(3, 1)
        self.count = 0
        {built}

    def forward(self, inputs, start=None, state=None):
        hidden = self.first(inputs)
        hidden = self.norm(hidden.flatten(0, 1)).view_as(hidden)
        if self.training:
            self.count += 1
            {each_update}
        hidden = hidden + {offset}
        return ms.Trace(self.readout(hidden), hidden, hidden[-1])

@ms.register("net")
class Model(ms.NeuralModel):
    accepts = (ms.Signals,)

    def build(self, task):
        return Net()

class Slowing(torch.optim.SGD):
    count = 0

    def step(self):
        self.count += 1
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                weight.grad /= self.count
        super().step()

@ms.register("slowing")
class Rule(ms.Optimizer):
    def build(self, network):
        return Slowing(network.parameters(), lr=0.1)
"""
# What `__init__` does, what each update does, what is added to the activity, and whether a training goes on.
CASES = {
    "an optimizer's count": ("", "", "0", True),
    "a shared list": ("self.a = self.first.a = [0.0]", "self.a[0] += 1", "self.first.a[0]", True),
    "shared memory": (
        "self.a = np.zeros(3, 'f'); self.b = torch.from_numpy(self.a)",
        "self.a += 1",
        "self.b",
        True,
    ),
    "a defaultdict": ("self.a = collections.defaultdict(float)", "self.a[0] += 1", "self.a.get(0, 0)", True),
    "a cache and a log": ("", "LOG.append(1)", "CACHE.setdefault(0, 1.0)", True),
    "thawing": ("self.first.requires_grad_(False)", "self.first.requires_grad_(self.count > 1)", "0", False),
    "a part set to eval": ("", "self.count == 2 and self.norm.eval()", "0", False),
    "a gradient hook": ("", "self.count == 2 and self.readout.bias.register_hook(torch.neg)", "0", False),
}


def spec_with(built, each_update, offset):
    write({"kit.py": KIT.format(built=built, each_update=each_update, offset=offset)})
    return {"plugins": ["toy_parts.py", "kit.py"], "model": {"type": "net"}}


@pytest.mark.parametrize(("built", "each_update", "offset", "goes_on"), CASES.values(), ids=CASES)
def test_a_longer_training_ends_as_an_unbroken_one(lab, built, each_update, offset, goes_on):
    spec = spec_with(built, each_update, offset)
    short, long = ({"steps": steps, "optimizer": {"type": "slowing"}} for steps in (3, 6))
    assert [updates(lab, each, spec=dict(spec)) for each in (short, long)] == [3, 3 if goes_on else 6]
    updates(lab, long, spec=dict(spec), store="straight")
    lab.assert_same_results("results", "straight")


@pytest.mark.parametrize(
    ("each_update", "named"),
    [("HEAT[0] *= 0.8", "the global HEAT"), ("Net.heat *= 0.8", "the class attribute Net.heat")],
)
def test_state_outside_the_network_is_refused_by_name_and_early(lab, each_update, named):
    spec = spec_with("", each_update, "HEAT[0] * self.heat")
    (failure,) = lab.run(spec | {"task.scratch": str(lab.folder), "training.steps": 50}).failures
    assert f"training has changed {named}" in str(failure)
    assert len(lab.steps()) == 2  # The first logged point.
