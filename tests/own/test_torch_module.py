import shutil

import numpy as np
import pytest
import torch
from own.plain_torch import GRUNet, Looped, Normed, mlp
from spine.lab import counts
from torch import nn

import modelsys as ms
from modelsys.parts import Adam, Gradient, ModCog, TorchModule

TASK = ModCog(tasks=("go",))
INPUTS = torch.randn(4, 5, 34, generator=torch.Generator().manual_seed(0))
SPEC = """
plugins: [plain_torch.py]
task: {type: mod_cog, tasks: [go], test_trials: 4}
model: {type: torch_module, name: Normed, batch_first: true}
training: {steps: 4, batch_size: 4, checkpoints: [0]}
analyses: {score: {type: performance}}
"""


def built(name, **options):
    model = TorchModule(name=name, **options)
    model.check(TASK)
    return model, model.create(TASK)


def activity(network, site):
    with network.recording(site) as recorded:
        network(INPUTS)
    return recorded[site]


@pytest.mark.parametrize("cell", ["GRU", "LSTM"])
@pytest.mark.parametrize("batch_first", [False, True])
def test_it_computes_what_the_module_does_and_goes_on_from_its_state(cell, batch_first):
    args = {"cell": cell, "batch_first": batch_first, "layers": 2}
    model, network = built(GRUNet, args=args, batch_first=batch_first)
    swapped = (lambda x: x.transpose(0, 1)) if batch_first else (lambda x: x)
    trace = network(INPUTS)
    assert trace.output.equal(swapped(network.module(swapped(INPUTS))[0]))
    assert model.site_named(None) == "rnn"
    assert trace.hidden.equal(swapped(network.module.rnn(swapped(INPUTS))[0]))
    assert network.state_size == (32 if cell == "LSTM" else 16)
    torch.testing.assert_close(network.advance(network(INPUTS[:3]).state, INPUTS[3]), trace.state)
    torch.testing.assert_close(activity(network, "state")[-1], trace.state)


def test_every_layout_of_a_submodule_is_recorded_as_time_trial_unit():
    model, network = built(Looped)
    assert set(model.sites()) == {"core.feed", "core.loop", "core", "out", "output"}
    assert model.site_named(None) == "core" and network.state_size is None
    torch.testing.assert_close(activity(network, "core.feed"), network.module.core.feed(INPUTS))
    model, network = built(Normed, batch_first=True)
    mixed = nn.functional.linear(INPUTS, network.module.conv.weight[..., 0], network.module.conv.bias)
    torch.testing.assert_close(activity(network, "conv"), mixed)
    torch.testing.assert_close(activity(network, "norm"), mixed / (1 + 1e-5) ** 0.5)
    model, network = built(mlp, each_step=True)
    assert model.site_named(None) == "2"
    torch.testing.assert_close(activity(network, "0"), network.module[0](INPUTS))


@pytest.mark.parametrize(
    ("name", "site", "options"),
    [
        (GRUNet, "out", {}),
        (Looped, "core.feed", {}),
        (Normed, "conv", {"batch_first": True}),
        (Normed, "norm", {"batch_first": True}),
    ],
)
def test_an_edit_reaches_the_units_and_trials_that_it_names(name, site, options):
    _, network = built(name, **options)
    before, output = activity(network, site), network(INPUTS).output
    keep = torch.ones(5, before.shape[-1])
    keep[3, 1] = 0
    with network.editing({site: lambda value: value * keep + 9 * (1 - keep)}):
        assert activity(network, site).equal(before * keep + 9 * (1 - keep))
        assert (network(INPUTS).output != output).any(2).any(0).tolist() == [False] * 3 + [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": GRUNet, "args": {"batch_first": True}}, "Set batch_first: true"),
        ({"name": GRUNet, "batch_first": True}, "Set batch_first: false"),
        (
            {"name": GRUNet, "args": {"width": 3}},
            r"GRUNet\(inputs=34, outputs=17, width=3\) failed: TypeError",
        ),
        ({"name": mlp}, "failed on 11 steps of 2 trials.*each_step"),
        ({"name": lambda inputs, outputs: nn.Linear(inputs, 3)}, r"outputs \(11, 2, 17\), not \(11, 2, 3\)"),
        ({"name": lambda inputs, outputs: nn.ReLU()}, "that has parameters"),
    ],
)
def test_a_module_that_would_give_wrong_numbers_is_refused(options, message):
    with pytest.raises(ms.Invalid, match=message):
        TorchModule(**options).check(TASK)


def test_only_listed_plug_ins_are_searched(project):
    with pytest.raises(ms.ModelsysError, match=r"model\.name.*Did you mean 'Normed'"):
        project.load(SPEC.replace("Normed", "Normd"))
    with pytest.raises(ms.ModelsysError, match=r"no plug-in defines 'torch\.nn\.Linear'"):
        project.load(SPEC.replace("Normed", "torch.nn.Linear"))
    project.load(SPEC)
    with pytest.raises(ms.ModelsysError, match="no plug-in defines 'Normed'"):
        project.load(SPEC.replace("plain_torch.py", "toy_parts.py"))
    shutil.copy("plain_torch.py", "twin.py")
    with pytest.raises(ms.ModelsysError, match=r"both .* define 'Normed'"):
        project.load(SPEC.replace("plain_torch.py", "plain_torch.py, twin.py"))


def test_buffers_are_stored_and_restored(project):
    project.run(SPEC)
    run = ms.load_run("results", "toy")
    assert run.model.module.norm.num_batches_tracked == 4
    assert run.model_at(0).module.norm.running_mean.abs().max() == 0
    training = Gradient(steps=4, batch_size=4, optimizer=Adam(lr=0.01))
    fresh, _ = training.train(run.task, run.architecture.changed())
    torch.testing.assert_close(run.model(INPUTS).output, fresh(INPUTS).output)


@pytest.mark.parametrize("edited", ["plain_torch.py", "listed.py"])
@pytest.mark.parametrize(
    "user",
    [
        SPEC,
        SPEC.replace("torch_module, name: Normed, batch_first: true", "rnn, units: 4").replace(
            "mod_cog, tasks: [go], test_trials: 4", "dataset, name: Sums"
        ),
    ],
    ids=["torch_module", "dataset"],
)
def test_the_code_behind_a_name_is_an_input(project, user, edited):
    (project.folder / "listed.py").write_text("from plain_torch import Normed, Sums\nclass Other: ...\n")
    spec, file = user.replace("plain_torch.py", "listed.py"), project.folder / edited
    assert counts(project.run(spec)) == (1, 1, 0)
    weights = next(ms.load_run("results", "toy").model.parameters())
    file.write_text(file.read_text() + "\nEDITED = True\n")
    with pytest.raises(ms.ModelsysError, match="--refresh"):
        project.run(spec)
    with pytest.raises(ms.ModelsysError, match="trust_code=True"):
        ms.load_run("results", "toy")
    file.unlink()
    assert next(ms.load_run("results", "toy", trust_code=True).model.parameters()).equal(weights)


def test_a_plug_in_that_no_stage_names_may_change(project):
    spec = SPEC.replace("plain_torch.py", "plain_torch.py, toy_parts.py")
    project.run(spec)
    project.edit_plugin("Makes a network", "Builds a network")
    assert counts(project.run(spec)) == (0, 0, 0)


@pytest.mark.system
def test_workers_run_the_module_from_the_snapshot(project):
    for store, executor in (("here", "local"), ("there", "ray")):
        assert counts(project.run(SPEC, store=store, executor=executor)) == (1, 1, 0)
    project.assert_same_results("here", "there")
    assert np.isfinite(ms.open_store("there").load("toy", "training")["loss"]).all()
