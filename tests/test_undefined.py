"""What is undefined is NaN: each pinned analysis on a NaN and a dead network, constant targets, empty selections."""

import numpy as np
import pytest
import torch
from pinning import cases
from test_pins import _among_the_inputs, inputs  # noqa: F401

import modelsys as ms
from modelsys.analyses.general.decoding import decoding_score
from modelsys.engine.compute import AnalysisComputation
from modelsys.parts import RNN, Dataset, ModCog, Performance
from modelsys.registry.component import schema

SUBJECTS = ("editing", "general", "ibl", "language", "memorization", "modcog", "navigation", "tokens")
# These read no trained weights, or only their number.
BLIND = {
    *("sequence_profile", "learning_speed", "distinct_tasks", "target_spectrum", "pattern_formation"),
    "power_law",
    *("lattice_maps", "lattice_modules"),  # The cases give them maps from a formula.
}
# Results that do not depend on the trained network: labels, controls, and what the task or the spec sets.
GIVEN = {
    "activity": {"a", "b", "target", "count", "period_onset"},
    "decoding_error": {"ideal_error", "staying_error"},
    "ibl_behaviour": {"observer_accuracy"},
    "head_scores": {"picked"},  # None is.
    "lesions": {"size"},
    "membership": {"members", "non_members", "is_member"},
    "loss_diagnostic": {"flagged"},
    "memory_classes": {"reference", "memorised_below", "membership"},
    "performance": {"count"},
    "path_diversity": {"true_paths"},
    "synapses": {"count", "density"},
    "torus": {"phase_resultant"},
}
# A dead network has outputs, and so has scores. These measures of how its activity varies are undefined.
OF_VARIATION = {
    *("participation_ratio", "components_90", "mean_cka", "mean_procrustes", "mean_rsa", "rsa", "spatial_r2"),
    *("far_r2", "ring_cv", "best_silhouette", "plane_share", "separation", "neighbour_score", "ring_score"),
}
REFUSALS = ("weights are not all finite", "do not span", "nothing to trace", "no plane")
CASES = [
    (subject, name)
    for subject in SUBJECTS
    for name, case in cases(subject).items()
    if case.get("analyses")
    and case.get("model", {}).get("type") not in (None, "bayesian_actor", "recorded_trials")
]


def spoil(monkeypatch, value):
    """Every analysis is given a network whose weights all have this value."""

    def filled(network):
        for weight in network.parameters() if network is not None else ():
            weight.data.fill_(value)
        return network

    def given(*arguments, load=AnalysisComputation._run):
        run = load(*arguments)
        filled(run.model)
        run.model_at = lambda step, at=run.model_at: filled(at(step))
        return run

    monkeypatch.setattr(AnalysisComputation, "_run", given)


@pytest.mark.system
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("value", [np.nan, 0.0], ids=["nan", "dead"])
@pytest.mark.parametrize(("subject", "name"), CASES)
def test_no_analysis_makes_a_number_of_nothing(subject, name, value, tmp_path, monkeypatch):
    spec = {key: each for key, each in cases(subject)[name].items() if key != "unpinned"}
    if spec["task"]["type"] == "neurogym":
        pytest.importorskip("neurogym", reason="needs the extra `neurogym`")
    if spec["training"].get("steps", 0) > 6 and "checkpoints" not in spec["training"]:
        spec["training"] = spec["training"] | {"steps": 2}
    spoil(monkeypatch, value)
    failures = ms.run(spec, store=tmp_path, executor="local", progress=False).failures
    assert all(any(cause in str(each) for cause in REFUSALS) for each in failures), failures
    for stage, analysis in spec["analyses"].items():
        if analysis["type"] in BLIND:
            continue
        results = ms.open_store(tmp_path).load("experiment", stage)
        numbers = {key for key, each in results.items() if each.dtype.kind in "biuf" and each.notnull().any()}
        if value == 0:
            assert not numbers & OF_VARIATION, stage
        else:
            own = {key for key in numbers if not key.endswith(("_untrained", "_ceiling"))}
            assert own <= GIVEN.get(analysis["type"], set()), stage


@schema
class Signs(ms.Task):
    type_name, metrics = "signs", {"accuracy": ms.Variable("accuracy")}

    def interface(self):
        return ms.Signals(1, 2)

    def evaluate(self, network, rng):
        return {"accuracy": (network(torch.ones(2, 3, 1)).output.argmax(2) == 0).float().mean()}


@pytest.mark.parametrize("task", [Signs(), ModCog(tasks=("go",), test_trials=2)], ids=["own", "shipped"])
def test_outputs_that_overflow_get_no_accuracy(task):
    network = RNN(units=3, activation="linear").create(task)
    for weight in network.parameters():
        weight.data.fill_(1e30)
    scores = Performance()(ms.Run(task=task, model=network))
    assert all(each.isnull().all() for each in scores.values())


def test_a_constant_target_is_neither_explained_nor_decoded():
    task = Dataset(name=lambda: [(np.random.rand(3, 2), np.full((3, 1), 0.1)) for _ in range(35)])
    assert np.isnan(task.evaluate(RNN(units=2).create(task), None)["r_squared"])
    activity = np.random.default_rng(0).normal(size=(20, 3))
    for latent in (np.ones(20), np.ones(20, int), np.full(20, "left")):
        assert np.isnan(decoding_score((activity, latent), (activity, latent)))
    one_varies = np.c_[np.ones(20), np.random.default_rng(1).normal(size=20)]
    alone = decoding_score((activity, one_varies[:, 1]), (activity, one_varies[:, 1]))
    assert decoding_score((activity, one_varies), (activity, one_varies)) == pytest.approx(alone)


def test_a_lesion_of_no_units_says_so_and_changes_nothing(tmp_path):
    spec = dict(cases("modcog")["local"])
    sets = {"none": {"above": 9}, "some": {"highest": 0.5}}
    lesions = {"type": "lesions", "by": "synapses", "variable": "self_weight", "sets": sets, "repeats": 1}
    ms.run(
        spec | {"analyses": spec["analyses"] | {"cut": lesions}},
        store=tmp_path,
        executor="local",
        progress=False,
    )
    found = ms.open_store(tmp_path).load("experiment", "cut")
    assert found["size"].values.tolist() == [0, 8]
    assert found["mean_last_step"].sel(lesion="none") == found["mean_last_step_intact"]


def test_a_noise_ceiling_that_cannot_be_estimated_is_nan(tmp_path):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(2, 4, (4, 1, 3, 10)), (4, 4, 3, 10))
    counts[0, 1:, 0] = 0  # In one half of the repeats, this pattern correlates with nothing.
    np.savez(tmp_path / "cells.npz", activity=counts, a=[0, 0, 1, 1], b=[0, 1, 0, 1])
    fit = {
        "type": "neural_fit",
        "file": str(tmp_path / "cells.npz"),
        "by": ["a", "b"],
        "distance": "correlation",
    }
    ms.run(
        cases("general")["dale"] | {"analyses": {"fit": fit}},
        store=tmp_path / "s",
        executor="local",
        progress=False,
    )
    assert np.isnan(ms.open_store(tmp_path / "s").load("experiment", "fit")["rsa_ceiling"])
