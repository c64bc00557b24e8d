"""Every form of axis, from the spec to the labelled result."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from spine.lab import counts

from modelsys.specs.experiment import load_experiments


def labels(lab, axis, **options):
    return lab.load(f"sweep: {{x: {axis}}}", **options).submission.axes[0]


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("values: [3, 1]", [3, 1]),
        ("range: [3]", [0, 1, 2]),
        ("range: [0.1, 0.4, 0.1]", [0.1, 0.2, 0.3]),
        ("linspace: [-0.1, 0.2, 4]", [-0.1, 0, 0.1, 0.2]),
        ("logspace: [1e-4, 1e-2, 3]", [1e-4, 1e-3, 1e-2]),
    ],
)
def test_ranges_give_the_numbers_that_one_would_write(lab, form, expected):
    assert labels(lab, f"{{path: task.gain, {form}}}").labels == expected


def test_new_values_replace_an_axis_and_keep_its_path(lab):
    for setting in ("sweep.x=[5]", "sweep.x.values=[5]"):
        assert labels(lab, "{path: task.gain, logspace: [1, 9, 3]}", settings=[setting]).labels == [5]


def test_more_samples_and_paths_keep_the_earlier_draws(lab):
    few = labels(lab, "{random: {task.gain: {loguniform: [0.1, 10]}}, samples: 5}").members["task.gain"]
    laws = (
        "model.units: {integers: [2, 4]}, task.method: {choice: [a, b]}, task.gain: {loguniform: [0.1, 10]}"
    )
    many = labels(lab, f"{{random: {{{laws}}}, samples: 200}}").members
    assert many["task.gain"][:5] == few
    assert (set(many["model.units"]), set(many["task.method"])) == ({2, 3, 4}, {"a", "b"})
    assert np.median(many["task.gain"]) == pytest.approx(1, abs=0.4)
    assert (
        labels(lab, "{random: {task.gain: {loguniform: [0.1, 10]}}, samples: 5, seed: 1}").members[
            "task.gain"
        ]
        != few
    )


def test_zip_is_one_dimension_with_a_coordinate_for_each_path(lab):
    lab.run("sweep: {pair: {zip: {task.gain: [2, 3], analyses.score.factor: [10, 100]}}}")
    value = lab.store.load("toy", "score")["value"]
    assert (value.dims, value.values.tolist(), value["task.gain"].values.tolist()) == (
        ("pair",),
        [20, 300],
        [2, 3],
    )
    assert lab.store.load("toy", "score", where={"task.gain": 3})["value"] == 300


def test_cases_share_a_dimension_and_a_case_without_it_is_one_run(lab):
    summary = lab.run(
        """
sweep:
  kind:
    cases:
      fixed: {task.gain: 9}
      low: {task.method: low, sweep: {task.gain: [1, 2]}}
      high: {task.method: high, sweep: {task.gain: [2, 3]}}
      removed: null
"""
    )
    assert (summary.runs, summary.trained) == (5, 5)
    value = lab.store.load("toy", "score")["value"]
    assert_array_equal(value, [[9, 9, 9], [1, 2, np.nan], [np.nan, 2, 3]])
    assert value["state"].sel(kind="low").values.tolist() == ["done", "done", "not in sweep"]
    assert lab.store.load("toy", "score", layout="runs")["value"].values.tolist() == [9, 1, 2, 2, 3]


def test_an_axis_reaches_into_a_block_that_a_later_case_replaces(lab):
    cases = "{adam: {}, sgd: {training.optimizer: {type: sgd}}}"
    submission = lab.load(
        f"sweep: {{training.optimizer.lr: [0.1, 0.2], rule: {{cases: {cases}}}}}"
    ).submission
    assert submission.varying["training.optimizer.lr"] == [0.1, 0.2, 0.1, 0.2]


def test_awkward_labels_and_names_store_and_select_correctly(lab):
    tags = [None, True, 1.5, "a/b", [1, 2]]
    lab.run(
        {
            "sweep": {"task.tag": tags, "task.method": ["x", "y"], "task.drop": [True, False]},
            "training.steps": 1,
        }
    )
    everything = lab.store.load("toy", "score", "value")
    assert everything["tag"].values.tolist() == ["null", "true", "1.5", "a/b", "[1, 2]"]
    for tag, text in zip(tags, everything["tag"].values, strict=True):
        one = lab.store.load("toy", "score", "value", where={"tag": tag, "method": "y", "drop": [False]})
        assert (one["tag"], one["method"], one["drop"].values.tolist()) == (text, "y", [False])
    assert lab.store.runs({"task.tag": None, "task.drop": True}).sizes["run"] == 2
    everything.to_netcdf(lab.folder / "copy.nc")


def test_a_stage_has_only_the_axes_that_affect_it_and_each_model_trains_once(lab):
    summary = lab.run(
        "sweep: {seed: [0], task.gain: [1, 2], analyses.score.factor: [1, 2, 3], resources.cpus: [1]}"
    )
    assert counts(summary) == (2, 6, 0)
    tree = lab.store.tree("toy")
    assert tree["training"]["loss"].dims == ("seed", "gain", "step")
    assert_array_equal(tree["score"]["value"][0], [[1, 2, 3], [2, 4, 6]])


def test_scales_merge_and_are_stored_under_their_own_name(lab):
    text = """
name: mine
sweep: {seed: [0, 1], task.gain: [1, 2]}
scales: {quick: {sweep: {task.gain: null}, analyses: {score: null}}}
"""
    assert counts(lab.run(text, scale="quick", set={"sweep.seed": [7]})) == (1, 0, 0)
    assert lab.store.experiments() == ["mine@quick"]
    (lab.folder / "child.yaml").write_text("extends: toy.yaml")
    assert load_experiments("child.yaml")[0].submission.name == "child"
