"""Phases, `model.from`, and an analysis's `task`, `at`, `model` and `over`."""

import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from spine.lab import counts

import modelsys as ms
from modelsys.specs.problems import SpecError


def test_phases_change_the_task_and_the_optimizer(lab):
    lab.run(
        "training: {steps: 60, phases: [{steps: 40}, {steps: 20, task: {gain: 30}, optimizer: {lr: 0.5}}]}"
    )
    curves = lab.store.load("toy", "training")
    assert curves["learning_rate"].sel(step=[40, 42]).values.tolist() == [0.01, 0.5]
    assert curves["loss"].sel(step=42) > 100 * curves["loss"].sel(step=40)


def test_at_adds_a_step_dimension_that_readers_follow(lab):
    lab.run(
        """
training: {checkpoints: [0, 10]}
analyses:
  score: {at: checkpoints}
  double: {type: toy_double, at: [10]}
  last: {type: toy_score, at: [20]}
  final: {type: toy_score}
"""
    )
    tree, run = lab.store.tree("toy"), ms.load_run(lab.store, "toy")
    assert tree["score"]["weight"].dims == ("step", "unit")
    assert_array_equal(
        tree["score"]["weight"].sel(step=0), run.architecture.create(run.task).readout.weight[0].detach()
    )
    assert_array_equal(tree["score"]["weight"].sel(step=10), run.model_at(10).readout.weight[0].detach())
    assert tree["score"]["draw"][0] == tree["score"]["draw"][1]
    assert tree["double"]["doubled"].item() == 2 * tree["score"]["total"].sel(step=10)
    assert tree["last"]["total"].item() == tree["final"]["total"].item()


def test_a_reader_of_checkpoints_must_say_at_which(lab):
    with pytest.raises(SpecError, match="needs `at` too"):
        lab.load(
            "training: {checkpoints: [10]}\nanalyses: {score: {at: checkpoints}, double: {type: toy_double}}"
        )


def test_an_analysis_can_test_on_another_task_and_on_a_made_model(lab):
    lab.run(
        """
analyses:
  other: {type: toy_score, task: {gain: 7}}
  student: {type: toy_student}
  small: {type: toy_score, model: student}
"""
    )
    tree = lab.store.tree("toy")
    assert (tree["other"]["value"], tree["other"]["total"]) == (7, tree["score"]["total"])
    assert tree["small"]["weight"].values.tolist() == [3, 3]


def test_over_sees_all_runs_along_its_axes_and_reruns_when_they_grow(lab):
    text = "analyses: {sum: {type: toy_sum, over: [gain]}}\nsweep: {seed: [0, 1], task.gain: %s}"
    assert counts(lab.run(text % [1, 2])) == (4, 6, 0)
    assert counts(lab.run(text % [1, 2, 4])) == (2, 4, 0)
    summed = lab.store.load("toy", "sum")["summed"]
    assert (summed.dims, summed.values.tolist()) == (("seed",), [7, 7])


def test_over_cases_counts_each_run_once(lab):
    cases = "{one: {task.gain: 10}, many: {sweep: {task.gain: [1, 2]}}}"
    lab.run(f"analyses: {{sum: {{type: toy_sum, over: [kind]}}}}\nsweep: {{kind: {{cases: {cases}}}}}")
    assert lab.store.load("toy", "sum")["summed"] == 13


def test_model_from_trains_its_source_once_and_follows_the_seed(lab):
    lab.write("training: {checkpoints: [10]}\nsweep: {seed: [0, 1], task.gain: [1, 2]}", "source")
    text = """
model: {from: {spec: source.yaml, select: {gain: 2}, step: 10}}
training: {checkpoints: [0]}
sweep: {seed: [0, 1], training.batch_size: [2, 3]}
"""
    assert lab.run(text).trained == 6
    assert ms.run("source.yaml", executor="local").trained == 2
    for seed in (0, 1):
        start = ms.load_run("results", "toy", seed=seed, batch_size=3).model_at(0)
        source = ms.load_run("results", "source", seed=seed, gain=2).model_at(10)
        torch.testing.assert_close(start.state_dict(), source.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("{spec: source.yaml}", "2 runs of source.yaml match; `select` one by gain"),
        ("{spec: source.yaml, select: {gain: 3}}", "has no label 3"),
        ("{spec: source.yaml, select: {gain: 1}, step: 5}", "not 5"),
        ("{spec: toy.yaml}", "leads back to itself"),
    ],
)
def test_a_start_that_names_no_one_model_is_refused(lab, start, message):
    lab.write("sweep: {task.gain: [1, 2]}", "source")
    with pytest.raises(SpecError, match=message):
        lab.load(f"model: {{from: {start}}}")


def test_general_analyses_run_from_a_spec(lab):
    lab.run(
        """
model: {activation: tanh, noise: 0, readout_dropout: 0}
training: {steps: 300}
analyses:
  error: {type: performance}
  pca: {type: dimensionality, projected: 5}
  decoded: {type: linear_decoding}
  alike: {type: cka, over: [seed]}
  cut: {type: lesions, by: score, variable: weight, sets: {all: {highest: 1}, none: {above: 99}}}
sweep: {seed: [0, 1]}
"""
    )
    tree = lab.store.tree("toy")
    assert (tree["error"]["error"] < 0.1).all()
    assert_allclose(tree["pca"]["cumulative_share"].sel(component=4), 1)
    assert (tree["decoded"]["score"] > 0.9).all()
    assert (tree["decoded"]["shuffled"].sel(latent="signal") < 0.2).all()
    assert_allclose(tree["alike"]["cka"].values.diagonal(), 1)
    assert_allclose(
        tree["cut"]["error"].sel(lesion="all"), 1, atol=0.3
    )  # With no output, the signal's variance.
    assert_array_equal(tree["cut"]["error"].sel(lesion="none"), tree["cut"]["error_intact"])
