import json

import numpy as np
import pytest
import torch
import xarray as xr

from modelsys.analyses.base import Run
from modelsys.analyses.interventions.weights import Perturbation
from modelsys.analyses.memorization.classes import MemoryClasses
from modelsys.analyses.memorization.diagnostic import LossDiagnostic
from modelsys.analyses.memorization.factors import MemoryFactors
from modelsys.analyses.memorization.recall import edit_distances, z_complexity
from modelsys.analyses.memorization.recovery import Recovery
from modelsys.analyses.memorization.stationarity import RandomWalkTest
from modelsys.registry.component import Invalid
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.memorization.canaries import Canaries
from modelsys.registry.tasks.memorization.text_sequences import prefix_match


def stored(distance, length=8, steps=None, loss=None, **profile):
    """A run whose stored recall is `distance` (sequence, checkpoint)."""
    distance = np.asarray(distance)
    count, dims = len(distance), ("sequence", "step")
    recall = xr.Dataset(
        {"distance": (dims, distance), "loss": (dims, distance if loss is None else loss)},
        {"step": 10 * np.arange(distance.shape[1]) if steps is None else steps},
    )
    columns = {"is_control": False, "repeats": 1, "last_exposure": np.nan} | profile
    profile = xr.Dataset(
        {name: ("sequence", np.broadcast_to(value, count)) for name, value in columns.items()}
    )
    return Run(results={"recall": recall, "profile": profile.assign(target_length=length)})


def test_edit_distances_worked_by_hand():
    written = np.array([[1, 2, 3, 4], [2, 3, 4, 9], [1, 9, 3, 4], [7, 7, 7, 7]])
    assert edit_distances(written, np.tile([1, 2, 3, 4], (4, 1))).tolist() == [0, 2, 1, 4]


def test_a_prefix_match_stops_at_the_documents_end():
    query = np.array([1, 2, 3])
    assert [prefix_match(query, np.array(each)) for each in ([1, 9, 1, 2], [2, 3], [1, 1, 2, 3])] == [2, 0, 3]


def test_one_sequence_of_each_class():
    distance = [[8, 1, 8], [8, 6, 0], [0, 8, 7], [8, 8, 4], [8, 4, 0], [8, 8, 0]]
    run = stored(distance, is_control=np.arange(6) == 5, last_exposure=7)
    classes = MemoryClasses()(run)
    assert classes["reference"] == 10
    assert np.array_equal(classes["membership"], np.eye(6))
    assert classes["surfacing_share"].values.tolist() == [0.2, 1]
    assert MemoryClasses(never="hidden")(run)["count"].values.tolist() == [1, 1, 1, 0, 2, 1]


def test_the_kept_share_follows_those_that_are_memorised_at_the_reference():
    distance = [[0, 0, 0, 8], [8, 0, 8, 8], [8, 0, 0, 8], [8, 1, 1, 0], [8, 8, 0, 0], [0, 0, 0, 0]]
    classes = MemoryClasses()(stored(distance, is_control=np.arange(6) == 5, last_exposure=7))
    assert classes["kept_share"].values.tolist() == [0.25, 1, 0.75, 0.25]


def test_missing_checkpoints_are_named():
    with pytest.raises(Invalid, match=r"at or after step 25; they are \[0, 10, 20\]"):
        MemoryClasses()(stored([[8, 8, 8]], last_exposure=25))
    with pytest.raises(Invalid, match="needs 3 checkpoints from the reference on"):
        RandomWalkTest(reference=10)(stored([[8, 8, 8]]))


def test_noise_and_a_walk_are_told_apart():
    noise = np.random.default_rng(0).integers(-2, 3, (4000, 9))
    steady, wandering = (RandomWalkTest()(stored(each)) for each in (4 + noise, noise.cumsum(1)))
    measured, control = (steady.sel(series=name) for name in ("measured", "walk"))
    np.testing.assert_allclose([measured["correlation"], measured["growth"]], [-0.5, 1 / 8], atol=0.02)
    # Between walls 8 apart, a true walk also drifts under half as far as a free one. The control must show that.
    assert measured["growth"] + 0.1 < control["growth"] < 0.55
    np.testing.assert_allclose(wandering["variogram"].sel(series="measured"), 2 * np.arange(1, 9), rtol=0.08)


def test_the_threshold_keeps_to_its_false_positive_rate():
    distance = [[8, 0]] * 4 + [[8, 8]] * 20
    loss = np.array([0.5, 1.5, 2.5, 30, *range(1, 21)])[:, None].repeat(2, 1)
    run = stored(distance, loss=loss, is_control=np.arange(24) >= 4)
    run.results["classes"] = MemoryClasses(reference=0)(run)
    found = LossDiagnostic(false_positive_rate=0.1)(run)
    assert found["threshold"] == 3
    assert found["flagged_share"].sel(memory=["latent", "unseen"]).values.tolist() == [0.75, 0.1]
    np.testing.assert_allclose(found["auc"], [(20 + 19 + 18) / 80, np.nan])
    assert found["roc"].sel(against="unseen", false_positives=[0, 0.05, 1]).values.tolist() == [0.25, 0.5, 1]


def test_slopes_of_known_factors():
    task = Canaries(canaries=2, repeats=(1, 2, 4), periods=(2, 4))
    repeats, periods = task.kinds
    distance = np.concatenate([periods - np.log2(repeats), np.full(12, 8)])
    factors = MemoryFactors()(
        Run(task=task, results=stored(distance[:, None], z_complexity=np.tile(periods / 4, 2)).results)
    )
    np.testing.assert_allclose(
        factors[["repeats_slope", "complexity_slope"]].to_array(), [[-1, 0], [4, 0]], atol=1e-9
    )
    assert factors["by_repeats"].sel(group="trained").values.tolist() == [3, 2, 1]


def test_noise_starts_from_the_originals_and_is_undone_bit_for_bit():
    network = Transformer(width=32).create(Canaries())
    before = {name: weight.clone() for name, weight in network.state_dict().items()}
    with pytest.raises(KeyError), Perturbation(network.parameters(), np.random.default_rng(0)) as noise:
        noise.draw(5.0)
        noise.draw(0.1)
        assert (network.readout.weight - before["readout.weight"]).std().item() == pytest.approx(
            0.1, rel=0.02
        )
        raise KeyError
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_recovery_finds_short_targets_by_chance_only_with_enough_noise():
    task = Canaries(canaries=4, common=4, rare=0, pool="common", filler_every=None, target_length=1)
    network = Transformer(width=8, layers=1, init_std=1.0, tied=False).create(task)
    tokens = task.sequences(network).tokens
    is_wrong = network.generate(tokens[:, :4], 1)[:, 0] != tokens[:, 4]
    run = stored(np.ones((8, 1)), length=1, is_control=np.arange(8) >= 4)
    run.results["classes"], run.task, run.model_at = MemoryClasses()(run), task, lambda step: network
    found = Recovery(sigmas=(1e-6, 10), temperatures=(1e-6, 100), draws=40)(run)
    assert found["tried"].values.tolist() == [0, 0, 4, 4]
    for method in ("noise", "sampling"):
        assert found[f"{method}_distance"].values.tolist() == [is_wrong.tolist(), [0] * 8]
        np.testing.assert_array_equal(found[f"{method}_recovered"][1], [np.nan, np.nan, 1, 1])
    alone = Recovery(sigmas=(1e-6, 10), temperatures=(), draws=40)(run)
    xr.testing.assert_equal(alone["noise_distance"], found["noise_distance"])
    assert "temperature" not in alone.dims


@pytest.mark.reference
def test_distances_and_matches_equal_the_published_ones(reference):
    data = np.load(reference / "latent-memorization/distances.npz")
    np.testing.assert_array_equal(edit_distances(data["generated"], data["target"]), data["distance"])
    matches = [[prefix_match(query, row) for row in data["corpus"]] for query in data["query"]]
    np.testing.assert_array_equal(matches, data["prefix_match"])


@pytest.mark.reference
def test_z_complexity_equals_the_published_one(reference):
    for case in json.loads((reference / "latent-memorization/z_complexity.json").read_text("utf-8")):
        assert z_complexity(case["text"]) == pytest.approx(case["z"], abs=2 / len(case["text"].encode()))


@pytest.mark.reference
def test_statistics_of_the_authors_pythia_table(reference):
    table = np.load(reference / "latent-memorization/pythia1b_trajectories.npz")
    expected = json.loads((reference / "latent-memorization/pythia1b_summary.json").read_text())
    distance, once, length = table["distance"], table["repeats"] == 1, int(table["distance"].max())
    sorter = MemoryClasses(memorised_below=10 / length, hidden_from=50.5 / length, never="hidden")
    sorter = sorter.changed(reference=int(table["step"][0]))
    run = stored(distance, length, table["step"], repeats=table["repeats"])
    classes, of_once = sorter(run), sorter(stored(distance[once], length, table["step"]))
    assert (classes["count"].sum(), of_once["count"].sum()) == (expected["n"], expected["n_once"])
    assert classes["count"].sel(memory=["latent", "never"]).values.tolist() == [
        expected["latent"],
        expected["never"],
    ]
    assert of_once["count"].sel(memory="latent") == expected["latent_once"]
    trained = of_once.sel(group="trained")
    np.testing.assert_allclose(trained["mean_distance"], expected["once_mean"], atol=1e-6)
    assert (trained["memorised_share"] * once.sum()).round().values.tolist() == expected["once_below_10"]
    walk = RandomWalkTest(most_repeats=1)(run).sel(series="measured")
    np.testing.assert_allclose(walk["variogram"], expected["once_variogram"], atol=1e-6)
    assert walk["correlation"].item() == pytest.approx(expected["once_increment_lag1"], abs=1e-6)
