"""Modules from a plug-in, trained beside a bare torch loop, and analysed beside plain calculations on them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from own import zoo
from scipy import spatial, stats
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.nn.functional import cross_entropy

import modelsys as ms
from modelsys.analyses.general.neural_fit import held_out_predictions
from modelsys.parts import Dataset, Gradient, ModCog, TorchModule
from modelsys.registry.streams import stream

STEPS, BATCH, RATE = 3, 8, 0.02
DYNAMICS = {
    "slow": {"type": "slow_points", "starts": 2, "modes": 1},
    "fixed": {"type": "fixed_points", "starts": 2, "grid": 2, "iterations": 12},
}
LESIONS = {
    "lesions": {
        "type": "lesions",
        "by": "number",
        "variable": "n",
        "sets": {"one": {"below": 0.5}},
        "repeats": 1,
    }
}
NO_STATE = {"slow": "needs a network with a state", "fixed": "with a state", "lesions": "it has no state"}
# The module, its arguments, its default site, and the cause for which each analysis is refused.
ZOO = {
    "rnn": ("Packaged", {}, "rnn", {}),
    "gru": ("Packaged", {"cell": "GRU"}, "rnn", {}),
    "lstm": ("Packaged", {"cell": "LSTM"}, "rnn", {}),
    "continuous": ("Continuous", {}, "out.input", {"lesions": "no part of its state"}),
    "stateless": ("Stateless", {}, "out.input", NO_STATE),
    "low_rank": ("LowRank", {}, "out.input", {}),
    "dale": ("Dale", {}, "out.input", {}),
    "bidirectional": ("Bidirectional", {}, "rnn", NO_STATE),
    "complex": ("Rotating", {}, "out.input", {}),
    "noisy": ("Noisy", {}, "out.input", {"slow": "adds noise", "fixed": "adds noise"}),
    "batch_norm": ("Normed", {}, "rnn", {}),
    "frozen": ("Frozen", {}, "rnn", {}),
    "tutorial": ("Tutorial", {}, "rnn", {}),
    "own_train": ("Switching", {}, "rnn", {}),
}
NUMBER = """
import numpy as np
import modelsys as ms

@ms.register("number")
class Number(ms.Analysis):
    outputs = {"n": ms.Variable("number", "unit")}
    def measure(self, run):
        return {"n": np.arange(run.model.module.out.in_features)}
"""


@pytest.fixture
def data(lab):
    """Trials of 4 or 6 steps, and neurons that were recorded in their four conditions."""
    rng = np.random.default_rng(0)
    kind = np.arange(48) % 4
    inputs = (np.stack([np.cos(kind), np.sin(kind)], 1)[:, None] + rng.normal(0, 0.3, (48, 6, 2))).astype("f")
    inputs[rng.random(48) < 0.4, 4:] = np.nan
    np.savez("trials.npz", inputs=inputs, targets=np.tile(kind[:, None] % 3, 6), kind=kind, level=kind * 0.5)
    np.savez("cells.npz", activity=rng.normal(size=(4, 3, 2)), kind=np.arange(4))
    shutil.copy(zoo.__file__, "zoo_plugin.py")
    Path("number.py").write_text(NUMBER)
    return [torch.from_numpy(each[~np.isnan(each[:, 0])])[:, None] for each in inputs], kind


def spec_of(name, args, analyses):
    return {
        "name": "zoo",
        "plugins": ["zoo_plugin.py", "number.py"],
        "task": {"type": "dataset", "file": "trials.npz", "conditions": ["kind", "level"], "held_out": 0.5},
        "model": {"type": "torch_module", "name": name, "args": args},
        "training": {
            "steps": STEPS,
            "batch_size": BATCH,
            "optimizer": {"type": "adam", "lr": RATE},
            "checkpoints": [0],
        },
        "analyses": {"number": {"type": "number"}, **analyses},
        "sweep": {"seed": [0, 1]},
    }


def outputs(module, x):
    return each[0] if isinstance(each := module(x), tuple) else each


def bare_loop(run, name, args):
    """From the same weights and batches, with the optimizer that torch gives by default."""
    module = getattr(zoo, name)(2, **({"output_size": 3} if name == "Tutorial" else {"outputs": 3}), **args)
    module.load_state_dict(run.model_at(0).module.state_dict())
    module.__dict__["gain"] = 0.5  # What `Switching.train` does.
    optimizer = torch.optim.Adam([each for each in module.parameters() if each.requires_grad], RATE)
    for step in range(STEPS):
        batch = run.task.sample(BATCH, stream(0, "batches", step))
        if name == "Bidirectional":
            alone = [outputs(module, batch["inputs"][:n, [i]]) for i, n in enumerate(batch["mask"].sum(0))]
            loss = cross_entropy(torch.cat(alone)[:, 0], batch["targets"].T[batch["mask"].T])
        else:
            loss = cross_entropy(outputs(module, batch["inputs"]).flatten(0, 1), batch["targets"].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return module


def leaves(state):
    return list(state) if isinstance(state, tuple) else [state]


def lesioned(module, x):
    """Unit 0 is silent for the readout, and at the next step."""

    def silenced(value):
        value = (torch.view_as_real(value).flatten(-2) if value.is_complex() else value).clone()
        value[..., 0] = 0
        return value

    first = getattr(module, "head", module.out)
    state, steps = None, []
    with first.register_forward_pre_hook(lambda _, given: silenced(given[0])):
        for now in x:
            output, state = module(now[None], state)
            units, *rest = leaves(state)
            units = (
                torch.view_as_complex(silenced(units).view(1, 3, 2))
                if units.is_complex()
                else silenced(units)
            )
            state = (units, *rest) if rest else units
            steps.append(output)
    return torch.cat(steps)


@pytest.mark.system
@pytest.mark.parametrize("case", ZOO)
@torch.no_grad()
def test_a_module_trains_and_is_analysed_as_plain_torch_would(case, data):
    (name, args, site, refused), (trials, kind) = ZOO[case], data
    analyses = {
        "score": {"type": "performance"},
        "units": {"type": "activity"},
        "size": {"type": "dimensionality"},
        "probe": {"type": "linear_decoding", "latents": ["level"]},
        "brain": {"type": "neural_fit", "file": "cells.npz", "by": ["kind"], "steps": [0, 2], "folds": 4},
        **{each: {"type": each, "over": ["seed"]} for each in ("cka", "procrustes", "rsa")},
        **DYNAMICS,
        **LESIONS,
    }
    for stage, cause in refused.items():
        with pytest.raises(ms.ModelsysError, match=cause):
            ms.run(spec_of(name, args, {stage: analyses.pop(stage)}), executor="local", progress=False)
    with torch.enable_grad():
        assert not ms.run(spec_of(name, args, analyses), executor="local", progress=False).failures
        run, other = (ms.load_run("results", "zoo", seed=seed) for seed in (0, 1))
        bare, module = bare_loop(run, name, args), run.model.module
    slack = 30 if case == "noisy" else 1

    results = {stage: ms.open_store("results").load("zoo", stage) for stage in analyses}

    def found(stage, variable):
        values = results[stage][variable]
        return (values.sel(seed=0) if "seed" in values.dims else values).values

    def assert_found(stage, variable, expected):
        np.testing.assert_allclose(found(stage, variable), expected, atol=3e-4 * slack, rtol=1e-3)

    if case != "noisy":  # Adam's first steps go by the sign of the gradient, which noise can turn.
        torch.testing.assert_close(module.state_dict(), bare.state_dict(), atol=1e-4, rtol=1e-4)
    held = run.task.split[1]
    wanted = torch.cat([torch.full((len(trials[each]),), kind[each] % 3) for each in held])
    logits = torch.cat([outputs(module, trials[each]) for each in held])[:, 0]
    assert_found("score", "test_loss", cross_entropy(logits, wanted))

    units, others = (
        [each.units(trials[i])[:, 0].numpy() for i in held] for each in (module, other.model.module)
    )
    padded = np.stack([np.pad(each, ((0, 6 - len(each)), (0, 0)), constant_values=np.nan) for each in units])
    assert_found("units", "activity", padded)
    assert {found(stage, "site_read").item() for stage in ("units", "size", "brain", "cka")} == {site}
    x, y = (np.concatenate(each) - np.concatenate(each).mean(0) for each in (units, others))
    variances = np.linalg.eigvalsh(np.cov(x.T))
    assert_found("size", "participation_ratio", variances.sum() ** 2 / np.square(variances).sum())
    first, second = x @ x.T, y @ y.T
    assert_found("cka", "mean_cka", (first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second))
    assert_found("procrustes", "mean_procrustes", spatial.procrustes(x, y)[2])
    assert_found("rsa", "mean_rsa", stats.spearmanr(*map(spatial.distance.pdist, (x, y))).statistic)

    halves = [
        (np.concatenate(units[part]), np.repeat(kind[held][part] * 0.5, list(map(len, units[part]))))
        for part in (slice(1, None, 2), slice(0, None, 2))
    ]
    assert_found(
        "probe", "score", [[make_pipeline(StandardScaler(), Ridge()).fit(*halves[0]).score(*halves[1])]]
    )
    if case != "noisy":  # A fit to three conditions magnifies the noise.
        means, cells = (
            np.stack([padded[kind[held] == k, :3].mean(0) for k in range(4)]),
            np.load("cells.npz")["activity"],
        )
        error = np.square(held_out_predictions(means.astype(float), cells, 4) - cells).mean((0, 1))
        assert_found("brain", "r_squared", 1 - error.sum() / cells.var((0, 1)).sum())

    if "lesions" not in refused:
        logits = torch.cat([lesioned(module, trials[each]) for each in held])[:, 0]
        assert_found("lesions", "test_loss", [cross_entropy(logits, wanted)])
    if "slow" not in refused:
        rest = [
            torch.view_as_real(x) if x.is_complex() else x for x in leaves(module(torch.zeros(300, 1, 2))[1])
        ]
        assert_found(
            "slow",
            "location",
            [[torch.cat([each.flatten() for each in rest]), [np.nan] * run.model.state_size]],
        )
        assert_found("fixed", "attractors", [1])
        assert_found("fixed", "slowest", found("slow", "modulus")[:, 0, 0])


def test_units_that_could_be_in_two_places_are_asked_for(data):
    spec = spec_of("TwoAreas", {}, {"size": {"type": "dimensionality"}})
    with pytest.raises(ms.ModelsysError, match=r"size\.site.*name a `site`.*sensory, motor"):
        ms.run(spec, executor="local", progress=False)
    spec["sweep"] = {"analyses.size.site": ["sensory", "motor"]}
    ms.run(spec, executor="local", progress=False)
    found = ms.open_store("results").load("zoo", "size")
    xr.testing.assert_equal(found["site_read"].astype(str), found["site"].astype(str))


@pytest.mark.parametrize("cell", ["GRU", "LSTM"])
def test_an_edit_of_the_state_is_that_of_its_units(cell):
    network = TorchModule(name=zoo.Packaged, args={"cell": cell}).create(ModCog(tasks=("go",)))
    x = torch.randn(4, 1, 34, generator=torch.Generator().manual_seed(0))
    with (
        torch.no_grad(),
        network.editing({"state": lambda state: state.index_fill(-1, torch.tensor([0]), 0)}),
    ):
        torch.testing.assert_close(network(x).output, lesioned(network.module, x))


def test_sizes_go_by_name_or_are_refused():
    def unnamed(a, b, c):
        return zoo.Tutorial(a, b, c)

    task = ModCog(tasks=("go",))
    for maker, args in ((zoo.Tutorial, {"hidden_size": 9}), (unnamed, {"b": 9})):
        module = TorchModule(name=maker, args=args).create(task).module
        assert (module.rnn.input_size, module.rnn.hidden_size, module.out.out_features) == (34, 9, 17)
    with pytest.raises(ms.Invalid, match="for another size"):
        TorchModule(name=unnamed, args={"c": 17}).check(task)


def test_only_modules_that_were_trained_wrongly_have_a_new_version():
    task = ModCog(tasks=("go",))
    names = ("Packaged", "Dale", "LowRank", "Bidirectional", "Frozen", "Tutorial")
    assert [TorchModule(name=getattr(zoo, each)).adapted(task).version for each in names] == [
        1,
        1,
        2,
        2,
        2,
        2,
    ]


def test_packed_trials_and_own_networks_meet_no_padding():
    class Own(ms.SequenceNetwork):
        def __init__(self):
            super().__init__()
            self.inner = zoo.Bidirectional(35, 17)

        def forward(self, inputs, start=None, state=None):
            return ms.Trace(self.inner(inputs), self.site("hidden", self.inner.units(inputs)))

    task, network = ModCog(tasks=("go", "dlygo")), Own()
    batch = task.sample(6, np.random.default_rng(0))
    seen = task.observe_batch(network, "hidden", batch)
    for trial in range(6):
        alone = network.inner.units(batch["inputs"][batch["trial"] == trial][:, None])[:, 0]
        np.testing.assert_allclose(seen.activity[seen.trial == trial], alone.detach(), atol=1e-6)


def test_statistics_of_a_batch_leave_out_padding_and_frozen_layers(data):
    def normed(inputs, outputs):
        return nn.Sequential(nn.BatchNorm1d(inputs, momentum=1), nn.Linear(inputs, outputs))

    task, model = Dataset(file=Path("trials.npz")), TorchModule(name=normed, each_step=True)
    batch = task.sample(BATCH, stream(0, "batches", 0))
    means = [
        Gradient(steps=1, batch_size=BATCH, freeze=freeze).train(task, model)[0].module[0].running_mean
        for freeze in ((), ("module.0",))
    ]
    torch.testing.assert_close(means, [batch["inputs"][batch["mask"]].mean(0), torch.zeros(2)])
