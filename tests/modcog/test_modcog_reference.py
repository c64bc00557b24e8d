import json

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from modelsys.analyses.modcog.clusters import cluster_units
from modelsys.registry.models.connectivity import Local
from modelsys.registry.models.recurrent import RNN, RecurrentNetwork
from modelsys.registry.tasks.base import Signals
from modelsys.registry.tasks.modcog.rendering import lead_of_a, render
from modelsys.registry.tasks.modcog.rules import BATTERIES, DECIDE, rule_table
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.tasks.modcog.trials import FIRST, DrawnTrials, Style

pytestmark = pytest.mark.reference


@pytest.fixture
def folder(reference):
    return reference / "mod-cog"


def test_batteries_list_the_published_names(folder):
    for size, names in json.loads((folder / "task_names.json").read_text()).items():
        assert list(BATTERIES[int(size)]) == names


@pytest.mark.parametrize(("file", "published"), [("trials_published", True), ("trials_neurogym", False)])
def test_rendering_reproduces_recorded_trials(folder, file, published):
    data = np.load(folder / f"{file}.npz")
    given = {name: data[name] for name in ("epochs", "ring", "a", "b", "strength")}
    rule = rule_table(data["task_names"].tolist())[data["task"]]
    trials = DrawnTrials(rule=rule, match=data["match"] == 1, coin=np.zeros(len(rule), bool), **given)
    steps = render(trials, Style(published=published))
    np.testing.assert_array_equal(np.bincount(steps.trial), np.diff(data["start"]))
    np.testing.assert_allclose(steps.inputs, data["inputs"], atol=1e-6, rtol=0)
    np.testing.assert_array_equal(steps.labels, data["labels"])


def test_drawn_trials_have_the_published_statistics(folder):
    stats, rng = json.loads((folder / "task_stats.json").read_text()), np.random.default_rng(0)
    for name, expected in stats["tasks"].items():
        task = ModCog(tasks=(name,), variant=stats["variant"])
        trials = task.draw(np.zeros(2 * stats["trials_per_task"], int), rng)
        steps = render(trials, task.style, rng)
        for drawn, allowed in zip(trials.epochs.T, expected["epoch_steps"].values(), strict=True):
            assert set(drawn) == set(allowed), name
        assert steps.labels.max() == expected["max_label"], name
        assert trials.epochs.sum(1).mean() == pytest.approx(expected["mean_length"], abs=1), name
        silent = np.bincount(steps.trial, steps.labels) == 0
        assert silent.mean() == pytest.approx(expected["p_all_fixation"], abs=0.07), name
        tied = (lead_of_a(trials) == 0) & (trials.rule["family"] == DECIDE)
        assert tied.mean() == pytest.approx(expected["p_tie"], abs=0.07), name
        noise = (steps.inputs - render(trials, task.style).inputs)[steps.epoch == FIRST]
        for part, key in [(noise[:, 0], "fixation"), (noise[:, 1:], "rings_rms")]:
            spread = part.std() if part.size else 0
            assert spread == pytest.approx(expected["noise_sd"][key], abs=0.01), name


def test_masked_network_matches_forward_and_gradient(folder):
    data = {name: torch.from_numpy(value) for name, value in np.load(folder / "rnn_forward.npz").items()}
    options = RNN(units=int(data["side"]) ** 2, bias=True, connectivity=Local(radius=float(data["d"])))
    network = RecurrentNetwork(options, Signals(data["W_in"].shape[1], len(data["W_out"]))).double()
    assert torch.equal(network.mask, data["mask"])
    names = {"input.weight": "W_in", "input.bias": "b", "recurrent.weight": "W", "mask": "mask"}
    names |= {"readout.weight": "W_out", "readout.bias": "b_out"}
    network.load_state_dict({ours: data[theirs] for ours, theirs in names.items()})
    trace = network(data["inputs"])
    loss = torch.nn.functional.cross_entropy(trace.output.flatten(0, 1), data["labels"].flatten())
    loss.backward()
    ours = {"hidden": trace.hidden, "logits": trace.output, "loss": loss}
    for name, value in (ours | {"grad_W": network.recurrent.weight.grad}).items():
        torch.testing.assert_close(value, data[name], atol=1e-9, rtol=0)


def test_clustering_matches(folder):
    data = np.load(folder / "clustering.npz")
    found = cluster_units(data["task_variance"], most=data["k"].max())
    np.testing.assert_array_equal(found["cluster"] >= 0, data["active"])
    np.testing.assert_array_equal(found["k"], data["k"])
    np.testing.assert_allclose(found["silhouette"], data["silhouette"], atol=1e-6)
    assert found["best_k"] == data["best_k"]
    assert adjusted_rand_score(found["cluster"][data["active"]], data["labels"]) == 1
