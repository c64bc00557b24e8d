"""What is computed again, what is not, and that no old number is ever served."""

import json
import shutil
from pathlib import Path

import attrs
import numpy as np
import pytest
from spine.lab import counts

import modelsys as ms
from modelsys.specs.experiment import load_experiments
from modelsys.specs.keys import identity
from modelsys.storage.result import location_of

CHAIN = "analyses: {double: {type: toy_double}}\nsweep: {seed: [0, 1]}\n"


def stored_result(lab, stage, run=0):
    view = lab.store.view("toy")
    return view.resolver.result(view.submission.keys(run)[stage])


def test_a_grown_sweep_trains_only_its_new_points(lab, anywhere):
    assert counts(lab.run("sweep: {seed: [0, 1, 2]}")) == (3, 3, 0)
    before = lab.store.load("toy", "score")
    assert counts(lab.run("sweep: {seed: [4, 3, 2, 1, 0]}")) == (2, 2, 0)
    assert lab.store.load("toy", "score").sel(seed=[0, 1, 2]).identical(before)
    assert lab.store.load("toy", "score", submission=0).identical(before)
    assert counts(lab.run("sweep: {seed: [0, 1]}\nanalyses: {double: {type: toy_double}}")) == (0, 2, 0)


def test_results_do_not_depend_on_the_order_of_runs(lab):
    lab.run("sweep: {seed: [2, 1, 0]}", store="backward")
    assert lab.run("sweep: {seed: [0, 1, 2]}", store="backward").trained == 0
    lab.run("sweep: {seed: [0, 1, 2]}")
    lab.assert_same_results("results", "backward")


def test_names_spelling_and_resources_are_not_in_keys(lab):
    plain = lab.load("training: {optimizer: {lr: 1}}\nanalyses: {double: {type: toy_double}}")
    respelt = lab.load(
        """
name: other
resources: {cpus: 2}
analyses: {score: null, twice: {source: first, type: toy_double}, first: {type: toy_score, factor: 1}}
training: {accumulate: 1, optimizer: {lr: 1.0}}
"""
    )
    assert plain.stages.keys() == respelt.stages.keys()


def test_golden_keys():
    """If this fails, stored results would be orphaned. A new field needs `absent_at`."""
    keys = load_experiments("no-free-lunch/readouts", "quick")[0].submission.keys(0)
    assert {name: keys[name] for name in ("training", "maps", "grid")} == {
        "training": "b247f20a1dc026d537bf3074d3ce1bbc",
        "maps": "aae5d712fa822d25b714cfbc9c910e4d",
        "grid": "10177e977bdee06516a3be4ebd1a0cd4",
    }


def test_a_field_added_later_is_left_out_at_its_old_value():
    before = attrs.make_class("Block", {"size": ms.param(1, "")})
    after = attrs.make_class("Block", {"size": ms.param(1, ""), "leak": ms.param(0.5, "", absent_at=0.0)})
    assert identity(after(leak=0.0)) == identity(before()) != identity(after())


def test_input_files_count_by_content_and_are_relative_to_their_spec(lab):
    Path("data").mkdir()
    Path("data/two.txt").write_text("2")
    Path("data/parent.yaml").write_text("extends: ../base.yaml\ntask: {data: two.txt}")
    Path("child.yaml").write_text("extends: data/parent.yaml")
    assert ms.run("child.yaml").trained == 1
    shutil.copy("data/two.txt", "copy.txt")
    assert lab.run("task: {data: copy.txt}").trained == 0
    Path("copy.txt").write_text("3")
    assert lab.run("task: {data: copy.txt}").trained == 1


def test_a_changed_default_of_a_plug_in_is_another_run(lab):
    lab.run(CHAIN)
    lab.edit_plugin("gain: float = 1.0", "gain: float = 5.0")
    assert counts(lab.run(CHAIN)) == (2, 4, 0)
    assert (lab.store.load("toy", "score")["value"] == 5).all()


def test_after_a_plug_in_is_edited_the_user_decides_about_its_trainings(lab, anywhere, cli):
    text = CHAIN + "claims: {c: {says: x, value: {of: training.final_loss}, expect: {above: 0}}}"
    lab.run(text)
    old = lab.store.tree("toy")
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 3.0")
    with pytest.raises(ms.ModelsysError, match=r"--refresh.*--keep-stale"):
        lab.run(text)
    assert json.loads(cli("check", "toy.yaml", "--json").out)[0]["verdict"] == "untested"
    assert counts(lab.run(text, keep_stale=True)) == (0, 4, 0)
    assert cli("check", "toy.yaml", "--keep-stale").status == 0
    assert counts(lab.run(text, refresh=True)) == (2, 4, 0)
    new = lab.store.tree("toy")
    assert (new["score"]["total"] != old["score"]["total"]).all()
    assert (new["double"]["doubled"] == 2 * new["score"]["total"]).all()
    assert counts(lab.run(text)) == (0, 0, 0)


def test_a_refreshed_stage_makes_its_readers_missing_in_every_experiment(lab, anywhere):
    lab.run(CHAIN)
    assert counts(lab.run(CHAIN, refresh=["score"])) == (0, 4, 0)
    assert counts(lab.run("analyses: {score: null}\nsweep: {seed: [0]}", name="other", refresh=True)) == (
        1,
        0,
        0,
    )
    doubled = lab.store.load("toy", "double")["doubled"]
    assert (doubled["state"].values.tolist(), np.isnan(doubled).values.tolist()) == (
        ["pending", "done"],
        [True, False],
    )
    assert np.isnan(lab.store.runs({"experiment": "toy"})["score.total"][0])


@pytest.mark.parametrize("file", ["results.nc", "weights.npz", "record.json", "meta.json"])
def test_a_truncated_file_is_computed_again(lab, anywhere, file):
    lab.run(CHAIN)
    lab.run(CHAIN, store="whole")
    (damaged,) = [name for name in lab.files(file) if stored_result(lab, "training").address in name]
    lab.damage(damaged, lambda content: content[:40])
    assert counts(lab.run(CHAIN)) == (1, 2, 0)
    lab.assert_same_results("results", "whole")


def test_a_damaged_file_is_named_and_never_read(lab, anywhere):
    lab.run(CHAIN)
    file = f"{stored_result(lab, 'score').folder}/results.nc"
    lab.damage(file, lambda content: content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])
    with pytest.raises(ms.ModelsysError, match=f"{file} is damaged"):
        lab.store.load("toy", "score")


def test_a_folder_deleted_by_hand_is_pending_and_then_computed_again(lab, anywhere):
    lab.run(CHAIN)
    lab.store.backend.delete(location_of(stored_result(lab, "score", run=1).address))
    assert lab.store.load("toy", "double")["state"].values.tolist() == ["done", "pending"]
    assert counts(lab.run(CHAIN)) == (0, 2, 0)


def test_dry_run_counts_and_writes_nothing(lab, cli):
    lab.write(CHAIN)
    assert "2 runs: 2 trainings and 4 analyses to do" in cli("run", "toy.yaml", "--dry-run").out
    assert not Path("results").exists()
    lab.run(CHAIN)
    counted = json.loads(cli("run", "toy.yaml", "--set", "sweep.seed=[0, 1, 2]", "--dry-run", "--json").out)
    assert (counted["runs"], counted["cached"]) == (3, 2)


def test_gc_lists_first_and_keeps_what_any_submission_uses(lab, anywhere, cli):
    lab.run("sweep: {seed: [5]}")
    lab.run(CHAIN)
    lab.run(CHAIN, refresh=["score"])
    before = lab.store.tree("toy")
    each = 1 + lab.store.backend.keeps_files_apart
    assert f"{4 * each} folders" in cli("gc").out  # Two replaced scores, and the two stages that read them.
    assert f"{4 * each} folders" in cli("gc", "--delete").out
    assert "0 folders" in cli("gc").out
    assert lab.store.load("toy", "score", submission=0)["state"] == "done"
    assert f"{2 * each} folders" in cli("gc", "--superseded", "--delete").out
    assert lab.store.tree("toy").identical(before)
    assert len(lab.files("results.nc")) == 6


def test_odd_names_and_paths_stay_inside_the_store(lab):
    store = lab.folder / ("a long name with spaces " * 4) / ("é" * 100)
    for name in ("../../escape", "/etc/x", ".."):
        lab.run({"name": name, "sweep": {"task.tag": ["a/../b"]}}, store=store)
        assert ms.open_store(store).load(name, "score")["value"] == 1
    outside = {
        file.name for file in lab.folder.rglob("*") if file.is_file() and not file.is_relative_to(store)
    }
    assert outside == {"base.yaml", "toy.yaml", "toy_parts.py"}
