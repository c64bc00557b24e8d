"""Environments of neurogym, torch datasets, and arrays in files."""

import numpy as np
import pytest
import torch
import xarray as xr
from own.plain_torch import GRUNet, Sums, mlp
from scipy import io
from spine.lab import counts

import modelsys as ms
from modelsys.parts import RNN, Adam, Dataset, Gradient, LinearDecoding, Neurogym, TorchModule


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture
def neurogym():
    return pytest.importorskip("neurogym", reason="needs the extra `neurogym`")


@pytest.mark.system
def test_every_supervised_environment_gives_seeded_trials(neurogym):
    names = [*neurogym.envs.registration.all_envs("supervised"), "yang19.dms-v0", "yang19.ctxdm1-v0"]
    assert len(names) > 20
    for name in names:
        args = {"session": {"v": 0.5, "a": 0.5}, "catch_prob": 0.2} if "Annubes" in name else {}
        task = Neurogym(env=name, args=args, test_trials=4)
        first, other, again = (task.sample(12, rng(seed)) for seed in (1, 2, 1))
        assert first["inputs"].equal(again["inputs"]) and not first["inputs"].equal(other["inputs"]), name
        network = RNN(units=3).create(task)
        assert task.loss(network, first)["loss"].isfinite(), name
        assert task.evaluate(network, rng()).keys() == task.metrics.keys()


def test_trials_are_neurogyms_own_and_conditions_are_their_latents(neurogym):
    timing = {"fixation": 200, "stimulus": ["choice", [300, 500]], "decision": 100}
    task = Neurogym(
        env="PerceptualDecisionMaking-v0", args={"sigma": 0, "timing": timing}, scored=("decision",)
    )
    batch, theirs = task.sample(20, rng()), neurogym.envs.native.perceptualdecisionmaking
    assert task.latents == ("ground_truth", "coh") and set(batch["mask"].sum(0).tolist()) == {6, 8}
    for place, steps in enumerate(batch["mask"].sum(0).tolist()):
        environment = theirs.PerceptualDecisionMaking(
            sigma=0, timing=timing | {"stimulus": 100 * steps - 300}
        )
        environment.new_trial(**{name: batch[name][place].item() for name in task.latents})
        assert (batch["inputs"][:steps, place].numpy() == environment.ob).all()
        assert batch["targets"][:steps, place].tolist() == [-100] * (steps - 1) + [environment.gt[-1]]


def test_a_network_learns_an_environment_whose_conditions_are_words(neurogym):
    task = Neurogym(env="GoNogo-v0", test_trials=64)
    model = TorchModule(name=GRUNet)
    _, curves = Gradient(steps=60, batch_size=8, evaluate_every=60, optimizer=Adam(lr=0.05)).train(
        task, model
    )
    assert curves["trial_accuracy"][0] < 0.7 and curves["trial_accuracy"][-1] == 1
    task = Neurogym(env="DelayMatchCategory-v0")
    seen = task.observe(model.create(task), "rnn", 9, rng())
    assert set(seen.conditions["ground_truth"]) == {"match", "non-match"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "GoNoGo-v0"}, "Did you mean 'GoNogo-v0'"),
        ({"env": "json:Anything-v0"}, "has no environment"),
        ({"env": "Bandit-v0"}, "reinforcement learning"),
        ({"env": "Reaching1D-v0"}, "not its actions"),
        ({"env": "GoNogo-v0", "args": {"speed": 2}}, "speed"),
        ({"env": "GoNogo-v0", "args": {"timing": {"dlay": 2}}}, "no period 'dlay'"),
        ({"env": "GoNogo-v0", "scored": ("choice",)}, "no period 'choice'"),
    ],
)
def test_an_environment_that_cannot_serve_is_refused(neurogym, options, message):
    with pytest.raises(ms.Invalid, match=message):
        Neurogym(**options).interface()


def test_an_environment_may_come_from_a_plug_in(neurogym, lab):
    code = "from neurogym.envs.native.gonogo import GoNogo\nclass Mine(GoNogo): ...\n"
    (lab.folder / "own_environment.py").write_text(code)
    spec = "plugins: [own_environment.py]\ntask: {type: neurogym, env: Mine}\nanalyses: {score: null}"
    assert counts(lab.run(spec)) == (1, 0, 0)
    (lab.folder / "own_environment.py").write_text(code + "EDITED = True\n")
    with pytest.raises(ms.ModelsysError, match="--refresh"):
        lab.run(spec)


def test_a_torch_dataset_is_learnt_and_tested_on_trials_that_training_never_saw():
    task, model = Dataset(name=Sums, conditions=("side",), seed=1), TorchModule(name=GRUNet)
    held = {trial.inputs[0, 0] for trial in task.test_set(rng())}
    assert len(held) == 40 and held == {each.inputs[0, 0] for each in task.changed(seed=2).test_set(rng())}
    assert not held & set(task.sample(2000, rng())["inputs"][0, :, 0].numpy())
    network, curves = Gradient(steps=40, evaluate_every=40, optimizer=Adam(lr=0.05)).train(task, model)
    assert curves["accuracy"][-1] > 0.9 and curves["test_loss"][0] > 0.5
    seen = task.observe(network, "rnn", 100, rng())
    assert set(seen.sources) == set(task.split[1]) and set(seen.conditions) == {"side", "target"}
    found = LinearDecoding(latents=("side",))(ms.Run(task=task, model=network, architecture=model))
    assert found["score"].item() > 0.7


def test_a_datasets_files_count_by_their_content(project):
    spec = {
        "plugins": ["plain_torch.py"],
        "task": {"type": "dataset", "name": "FromText", "files": {"path": "rows.txt"}},
        "model": {"type": "torch_module", "name": "mlp", "each_step": True},
        "analyses": {"score": {"type": "performance"}},
    }
    for seed, expected in ((0, 1), (0, 0), (1, 1)):
        points = rng(seed).normal(size=(50, 2))
        np.savetxt("rows.txt", np.c_[points, points[:, 0] > 0])
        assert counts(project.run(spec)) == (expected, expected, 0)


INPUTS = rng().normal(size=(10, 4, 3))
INPUTS[0, 2:] = np.nan
CLASSES, KINDS = np.arange(10) % 3, np.array(["go", "stop"] * 5)


def saved(folder, suffix, **arrays):
    file = folder / f"data{suffix}"
    if suffix == ".npz":
        np.savez(file, **arrays)
    elif suffix == ".mat":
        io.savemat(file, arrays)
    else:
        named = {
            name: (("trial", "time", f"{name}_channel")[: each.ndim], each) for name, each in arrays.items()
        }
        xr.Dataset(named).transpose("time", ..., "trial").to_netcdf(file)
    return file


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".nc"])
def test_every_format_gives_the_same_trials(tmp_path, suffix):
    task = Dataset(
        file=saved(tmp_path, suffix, inputs=INPUTS, targets=CLASSES, kind=KINDS), conditions=("kind",)
    )
    assert task.interface() == ms.Signals(3, 3)
    first, second = task._trials[:2]
    assert (first.inputs == INPUTS[0, :2]).all() and first.targets.tolist() == [-100, 0]
    assert second.targets.tolist() == [-100] * 3 + [1] and second.conditions == {"kind": "stop", "target": 1}


def test_metrics_are_those_of_the_held_out_steps(tmp_path):
    targets = rng(1).normal(size=(10, 4, 2))
    targets[:, 0] = np.nan
    task = Dataset(file=saved(tmp_path, ".npz", inputs=np.nan_to_num(INPUTS), targets=targets), held_out=0.5)
    network, held = TorchModule(name=mlp, each_step=True).create(task), task.split[1]
    with torch.no_grad():
        output = network(torch.tensor(np.nan_to_num(INPUTS[held])).float().transpose(0, 1)).output
        found = task.evaluate(network, rng())
    error = np.mean((output.transpose(0, 1).numpy() - targets[held])[:, 1:] ** 2)
    assert found["test_loss"] == pytest.approx(error, rel=1e-5)
    assert found["r_squared"] == pytest.approx(1 - error / targets[held, 1:].var((0, 1)).mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"targets": CLASSES * 1.0}, "objective: classes"),
        ({"targets": 200 + 7 * np.arange(10)}, "10 different ones from 200 to 263.*objective: regression"),
        ({"targets": CLASSES % 2 * 2.0 - 1}, "stored as floats"),
        ({"targets": np.arange(40).reshape(10, 4) % 3 - 1}, "-1 could be a class"),
        ({"targets": np.ones(10, int)}, "any network would be perfect"),
        ({"targets": 1 - np.eye(3, dtype=int)[CLASSES]}, "objective: regression"),
        ({"targets": INPUTS[..., 0]}, "could be one for each step"),
        ({"inputs": INPUTS.swapaxes(0, 1)}, "trials must lie on the first axis"),
        ({"inputs": INPUTS[:, ::-1]}, "trial 0: its inputs are not all finite"),
        ({"inputs": INPUTS[..., None]}, r"must be \(time, channels\)"),
        ({"inputs": KINDS[:, None]}, "must be numbers"),
    ],
)
def test_arrays_that_could_be_misread_are_refused(tmp_path, arrays, message):
    with pytest.raises(ms.Invalid, match=message):
        Dataset(file=saved(tmp_path, ".npz", **{"inputs": INPUTS, "targets": CLASSES} | arrays)).interface()
