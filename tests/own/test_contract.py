"""A network from elsewhere does every task that gives signals, or is refused before it trains."""

import numpy as np
import pytest
import torch
from own.plain_torch import GRUNet, Looped
from torch import nn

import modelsys as ms
from modelsys.parts import (
    IBL,
    RNN,
    Activity,
    Dimensionality,
    Gradient,
    LinearDecoding,
    ModCog,
    PathIntegration,
    SlowPoints,
    TorchModule,
)
from modelsys.registry.component import catalogue, is_shipped, schema
from modelsys.registry.tasks.navigation.readouts import Cartesian


class Minimal(ms.SequenceNetwork):
    """All that the contract asks."""

    state_size = 5

    def __init__(self, signals):
        super().__init__()
        self.cell, self.out = nn.GRUCell(signals.inputs, 5), nn.Linear(5, signals.outputs)
        self.encoder = nn.Linear(signals.start, 5) if signals.start else None

    def forward(self, inputs, start=None, state=None):
        state, steps = state if start is None else self.encoder(start), []
        for now in inputs:
            steps.append(state := self.site("hidden", self.cell(now, state)))
        self.record("hidden", hidden := torch.stack(steps))
        return ms.Trace(self.out(hidden), hidden, state)


def model_of(network):
    @schema
    class Foreign(ms.NeuralModel):
        type_name, accepts = "foreign", (ms.Signals,)

        def sites(self):
            return ("hidden",)

        def build(self, task):
            return network(task.interface())

    return Foreign()


SMALL = {
    "context_features": {"side": 2, "test_trials": 8},
    "interval_production": {"intervals": (3, 4), "test_trials": 4},
    "dataset": {"name": lambda: [(torch.randn(4, 2), index % 2) for index in range(20)]},
    "ibl": {"window": 10, "test_streams": 2, "test_trials": 4},
    "mod_cog": {"tasks": ("go", "dlygo"), "test_trials": 2},
    "neurogym": {"env": "GoNogo-v0", "test_trials": 4},
    "path_integration": {"steps": 3, "readout": Cartesian()},
}


def test_no_task_that_gives_signals_is_left_out():
    for name, cls in catalogue()["task"].items():
        if is_shipped(cls) and name not in SMALL:
            assert cls.interface.__annotations__.get("return") is not ms.Signals, name


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    "model", [model_of(Minimal), TorchModule(name=GRUNet, args={"cell": "LSTM"})], ids=["own", "torch_module"]
)
def test_a_foreign_network_trains_and_is_analysed(name, model):
    if name == "neurogym":
        pytest.importorskip("neurogym")
    task = catalogue()["task"][name](**SMALL[name])
    network, curves = Gradient(steps=2, batch_size=4, evaluate_every=2).train(task, model)
    assert np.isfinite(curves["loss"]).all()
    start = model.create(task)
    unmoved = [x for x, weights in network.named_parameters() if weights.equal(start.get_parameter(x))]
    # A trial of one step gives the recurrent weights no gradient.
    assert not [x for x in unmoved if name != "context_features" or "weight_hh" not in x]
    run = ms.Run(task=task, model=network, architecture=model)
    for analysis in (
        Dimensionality(trials=4),
        Activity(trials=4),
        SlowPoints(trials=4, starts=2, iterations=2),
    ):
        analysis.check(task, model)
        assert analysis(run).data_vars


def test_the_defaults_equal_the_fast_paths():
    task = ModCog(tasks=("go", "dlygo", "dm1"))
    fast = RNN(units=6, activation="tanh").create(task)

    class Plain(ms.SequenceNetwork):
        state_size = 6

        def __init__(self):
            super().__init__()
            self.inner = fast

        def forward(self, inputs, start=None, state=None):
            trace = self.inner(inputs, start, state)
            self.record("hidden", trace.hidden)
            return trace

    batch, plain = task.sample(7, np.random.default_rng(0)), Plain()
    torch.testing.assert_close(task.loss(plain, batch), task.loss(fast, batch))
    for site in ("hidden", "state"):
        seen = [task.observe_batch(network, site, batch).activity for network in (plain, fast)]
        np.testing.assert_allclose(*seen, atol=1e-6)
    states, inputs = torch.randn(2, 3, 6), batch["inputs"][0]
    torch.testing.assert_close(plain.advance(states, inputs), fast.advance(states, inputs))


class Bare(ms.Network):
    def __init__(self, signals):
        super().__init__()
        self.out = nn.Linear(signals.inputs, signals.outputs)


class Stateless(Minimal):
    state_size = None


class Forgetful(Minimal):
    def forward(self, inputs, start=None, state=None):
        return super().forward(inputs)


class Untraced(Minimal):
    def forward(self, inputs, start=None, state=None):
        return super().forward(inputs).output


@pytest.mark.parametrize(
    ("model", "task", "message"),
    [
        (model_of(Bare), ModCog(), "subclasses modelsys.SequenceNetwork"),
        (model_of(Bare), IBL(), "subclasses modelsys.SequenceNetwork"),
        (model_of(Stateless), IBL(), "closed loop of the task 'ibl' needs a network with a state"),
        (model_of(Forgetful), IBL(), "going on from the Trace's state"),
        (model_of(Untraced), ModCog(), "must return a Trace"),
        (TorchModule(name=Looped), IBL(), "closed loop .* needs a network with a state"),
        (TorchModule(name=Looped), PathIntegration(), "starting cue .* needs a network with a state"),
    ],
)
def test_what_a_network_lacks_is_said_before_it_trains(model, task, message):
    with pytest.raises(ms.Invalid, match=message):
        model.check(task)


@schema
class Signs(ms.Task):
    """Its latents are by trial, by trial with two values, and by step."""

    type_name, latents = "signs", ("sign", "pair", "total")

    def interface(self):
        return ms.Signals(1, 1)

    def sample(self, size, rng):
        sign = torch.from_numpy(rng.choice([-1, 1], size))
        inputs = sign[:, None] + 0.1 * torch.from_numpy(rng.normal(size=(6, size, 1))).float()
        return {"inputs": inputs, "sign": sign, "pair": inputs[:2, :, 0].T, "total": inputs.cumsum(0)}

    def loss(self, network, batch):
        return {"loss": (network(batch["inputs"]).output - batch["total"]).square().mean()}


@pytest.mark.parametrize("trials", [6, 40])  # As many as there are steps, and more.
def test_latents_may_be_by_trial(trials):
    task, model = Signs(), RNN(units=4, activation="tanh")
    run = ms.Run(task=task, model=model.create(task), architecture=model)
    batch = task.sample(trials, np.random.default_rng(0))
    seen = task.observe_batch(run.model, "hidden", batch)
    assert task.trial_conditions == ("sign",) == tuple(seen.conditions)
    assert (seen.latents["pair"] == batch["pair"].numpy()[seen.trial]).all()
    assert (seen.latents["total"] == batch["total"].numpy()[seen.time, seen.trial]).all()
    assert Dimensionality(trials=trials)(run)["participation_ratio"] >= 1
    assert LinearDecoding(latents=("sign",))(run)["score"].item() == 1
