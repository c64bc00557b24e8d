"""Interventions equal loops written by hand, and combine with any analysis, network, checkpoint and sweep."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from spine.lab import counts
from torch import nn

import modelsys as ms
from modelsys.parts import (
    RNN,
    ActivityNoise,
    PathIntegration,
    Push,
    Silence,
    TorchModule,
    WeightNoise,
)
from modelsys.registry.streams import stream

PAGE = (Path(__file__).parents[2] / "docs" / "interventions.md").read_text()
TASK = PathIntegration(steps=4)
DIRECTION = (1.0, -2.0, 0.5, 0.0)


class GRUNet(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.gru, self.out = nn.GRU(inputs, 4), nn.Linear(4, outputs)

    def forward(self, x, state=None):
        hidden, state = self.gru(x, state)
        return self.out(hidden), state


def by_hand(network, inputs, change):
    state, outputs = torch.zeros(inputs.shape[1], 4), []
    for now in inputs:
        if hasattr(network, "module"):
            state = change(network.module.gru(now[None], state[None])[0][0])
            outputs.append(network.module.out(state))
        else:
            state = change(torch.tanh(network.input(now) + network.recurrent(state)))
            outputs.append(network.readout(state))
    return torch.stack(outputs)


def run_of(architecture):
    return ms.Run(task=TASK, model=architecture.create(TASK), architecture=architecture)


@pytest.mark.parametrize("architecture", [RNN(units=4, activation="tanh"), TorchModule(name=GRUNet)])
@pytest.mark.parametrize("name", ["zero", "mean", "push", "noise", "two"])
@torch.no_grad()
def test_a_change_feeds_the_next_step_as_in_a_loop_written_by_hand(architecture, name):
    run, inputs, first_two = run_of(architecture), torch.randn(5, 3, 2), torch.arange(4) < 2
    mean = TASK.observe(run.model, architecture.site_named(None), 8, np.random.default_rng(0)).activity.mean(
        0
    )
    generator = torch.Generator().manual_seed(int(np.random.default_rng(0).integers(2**63)))
    interventions, change = {
        "zero": ([Silence(units=(0, 1))], lambda h: h * ~first_two),
        "mean": (
            [Silence(units=(0, 1), to="mean", trials=8)],
            lambda h: torch.tensor(mean).where(first_two, h),
        ),
        "push": ([Push(direction=DIRECTION, scale=0.5)], lambda h: h + torch.tensor(DIRECTION) / 2),
        "noise": ([ActivityNoise(sd=0.3)], lambda h: h + 0.3 * torch.randn(3, 4, generator=generator)),
        "two": (
            [Push(direction=DIRECTION), Silence(units=(0, 1))],
            lambda h: (h + torch.tensor(DIRECTION)) * ~first_two,
        ),
    }[name]
    expected = by_hand(run.model, inputs, change)
    assert not torch.allclose(expected, run.model(inputs).output, atol=1e-3)
    for each in interventions:
        each.check(TASK, architecture)
        each.apply(run)
    torch.testing.assert_close(run.model(inputs).output, expected)


def test_weight_noise_has_its_size_and_spares_the_other_parameters():
    run, before = run_of(RNN(units=100)), RNN(units=100).create(TASK)
    WeightNoise(sd=0.5, relative=True, parameters=("recurrent",)).apply(run)
    change = run.model.recurrent.weight - before.recurrent.weight
    assert change.std().item() == pytest.approx(0.5 * before.recurrent.weight.std().item(), rel=0.03)
    assert torch.equal(run.model.readout.weight, before.readout.weight)


def test_the_manuals_spec_and_its_own_intervention(lab):
    spec, code = (re.search(rf"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("yaml", "python"))
    Path("lesion.yaml").write_text(spec)
    assert counts(ms.run("lesion.yaml", executor="local")) == (1, 5, 0)
    ratios = lab.store.load("lesion", "noisy")["participation_ratio"]
    assert ratios[0] < ratios[2]
    Path("amplify.py").write_text(code)
    silenced = {"type": "performance", "under": [{"type": "amplify", "gain": 0, "units": [0, 1, 2]}]}
    settings = {
        "plugins": ["amplify.py"],
        "analyses.own": silenced,
        "analyses.empty": {"type": "performance", "under": []},
    }
    assert counts(ms.run("lesion.yaml", set=settings, executor="local")) == (0, 1, 0)
    xr.testing.assert_equal(*(lab.store.load("lesion", stage) for stage in ("own", "lesioned")))


UNDER = [
    {"type": "silence", "units": [0]},
    {"type": "silence", "units": [0], "to": "mean"},
    {"type": "push"},
    {"type": "activity_noise", "sd": 0.5},
    {"type": "weight_noise", "sd": 0.5},
]
IDLE = [{"type": "push", "scale": 0}, {"type": "activity_noise", "sd": 0}, {"type": "weight_noise", "sd": 0}]


@pytest.mark.parametrize(
    "model", [{"type": "rnn", "activation": "tanh"}, {"type": "torch_module", "name": "GRUNet"}]
)
@pytest.mark.parametrize(
    ("analysis", "result"),
    [
        ({"type": "performance"}, "error"),
        ({"type": "dimensionality"}, "participation_ratio"),
        ({"type": "cka", "over": ["seed"]}, "mean_cka"),
    ],
)
def test_every_intervention_acts_at_each_checkpoint_on_the_same_trials(project, model, analysis, result):
    plain = analysis | {"at": "checkpoints"}
    stages = {"plain": plain, "idle": plain | {"under": IDLE}}
    stages |= {f"under{number}": plain | {"under": [each]} for number, each in enumerate(UNDER)}
    spec = {
        "plugins": ["toy_parts.py", "plain_torch.py"],
        "model": model,
        "analyses": stages | {"score": None},
    }
    spec |= {"training": {"steps": 2, "checkpoints": [0, 2]}, "sweep": {"seed": [0, 1]}}
    assert not project.run(spec).failures
    found = {name: project.store.load("toy", name)[result].values for name in stages}
    np.testing.assert_allclose(found.pop("idle"), intact := found.pop("plain"), rtol=1e-4)
    for name, values in found.items():
        assert (abs(values - intact) > 1e-7).all(), name


def test_an_earlier_stage_picks_units_and_gives_a_direction(lab):
    picked = {"type": "silence", "units": {"of": "score.weight", "highest": 0.5}}
    pushed = {"type": "push", "direction": "score.weight", "scale": 2}
    stages = {
        name: {"type": "performance", "under": [each]}
        for name, each in [("picked", picked), ("pushed", pushed)]
    }
    assert not lab.run({"analyses": stages}).failures
    weights = lab.store.load("toy", "score")["weight"].values
    for name, same in [
        ("picked", Silence(units=tuple(weights.argsort()[2:].tolist()))),
        ("pushed", Push(direction=tuple((2 * weights).tolist()))),
    ]:
        same.apply(run := ms.load_run("results", "toy"))
        error = run.task.evaluate(run.model, stream(0, "analysis", "performance"))["error"]
        assert lab.store.load("toy", name)["error"] == pytest.approx(error)


def test_a_stage_picks_attention_heads(lab):
    spec = {"task": {"type": "repeated_sequences", "size": 200}, "training.steps": 2}
    spec["model"] = {"type": "transformer", "width": 8, "heads": 2, "layers": 2, "init_std": 0.5}
    sites = [f"block{layer}.head{head}" for layer in range(2) for head in range(2)]
    stages = {"score": None, "heads": {"type": "head_scores", "pick": {"highest": 1}}}
    stages["picked"] = {
        "type": "performance",
        "under": [{"type": "silence", "units": {"of": "heads.picked"}}],
    }
    stages["named"] = {"type": "performance", "under": [{"type": "silence", "site": sites[0]}]}
    assert not lab.run(
        spec
        | {
            "analyses": stages,
            "sweep": {"silenced": {"path": "analyses.named.under.0.site", "values": sites}},
        }
    ).failures
    losses = lab.store.load("toy", "named")["test_loss"].values
    assert len(set(losses)) == 4
    assert (
        lab.store.load("toy", "picked")["test_loss"]
        == losses[lab.store.load("toy", "heads")["induction"].values.argmax()]
    )


def test_a_closed_loop_is_changed_too(lab):
    stages = {"score": None, "intact": {"type": "performance"}}
    stages["pushed"] = {"type": "performance", "under": [{"type": "push", "scale": 1000}]}
    spec = {
        "task": {"type": "ibl", "test_trials": 100},
        "training": {"steps": 1, "batch_size": 2},
        "analyses": stages,
    }
    assert not lab.run(spec).failures
    pushed, intact = (lab.store.load("toy", name)["steps_per_trial"] for name in ("pushed", "intact"))
    assert pushed < intact / 2  # It answers at once.


REFUSED = {
    "under.0.site: the model has no site 'hiden'": {"type": "silence", "site": "hiden"},
    "under.0.units: the site 'hidden' has the units 0 to 3, and not 4": {"type": "silence", "units": [4]},
    "under.0.direction: the site 'hidden' has 4 units": {"type": "push", "direction": [1, 2]},
    "under.0.parameters: the model has no parameter 'recur'": {
        "type": "weight_noise",
        "sd": 1,
        "parameters": ["recur"],
    },
    "under: there is no stage 'clusters'": {"type": "silence", "units": {"of": "clusters.cluster"}},
    "under.0.units: score.total must have one value for each unit": {
        "type": "silence",
        "units": {"of": "score.total"},
    },
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_does_not_exist_is_refused_at_validation(lab, cli, message):
    outcome = cli(
        "validate", lab.write({"analyses": {"a": {"type": "performance", "under": [REFUSED[message]]}}})
    )
    assert outcome.status == 2 and message in outcome.err


def test_an_intervention_that_cannot_matter_is_an_error(lab, cli):
    under = [{"type": "silence"}]
    assert "`under` changed nothing" in lab.run({"analyses.score.under": under}).failures[0]
    said = cli("validate", lab.write({"analyses.double": {"type": "toy_double", "under": under}})).err
    assert "nothing to intervene in" in said
