"""A filter, an input or a name applies, or is refused."""

import csv
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from spine.lab import counts

import modelsys as ms
from modelsys.engine.executors import local
from modelsys.engine.jobs import Outcome
from modelsys.errors import ModelsysWarning
from modelsys.specs.problems import SpecError
from modelsys.storage.summary import summarise

GIVEN = """
import time
from pathlib import Path
import numpy as np, torch
import modelsys as ms

@ms.register("given")
class Given(ms.Analysis):
    outputs = {outputs}
    file: Path | None = None

    def measure(self, run):
        seed = run.task.seed
        return {results}
"""
PAIRS = "analyses: {alike: {type: cka, over: [units, seed], trials: 16}}\nsweep: {model.units: [2, 6], seed: [0, 1]}\n"


def run_given(lab, dims, results, options="", **arguments):
    outputs = ", ".join(
        f"{name!r}: ms.Variable('', *{(own,) if isinstance(own, str) else own!r})"
        for name, own in dims.items()
    )
    Path("given.py").write_text(GIVEN.format(outputs=f"{{{outputs}}}", results=results))
    text = f"plugins: [toy_parts.py, given.py]\nanalyses: {{a: {{type: given, {options}}}}}\nsweep: {{seed: [0, 1]}}"
    return lab.run(text, **arguments)


def rows(cli, *arguments):
    outcome = cli("query", "toy", *arguments, "--format", "json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_a_groups_results_have_their_members_labels(lab, cli):
    claim = (
        "{says: x, value: {of: alike.cka, where: %s, minus: {of: alike.cka, where: %s}}, expect: {above: -9}}"
    )
    lab.run(
        PAIRS + "claims: {c: " + claim % ("{same_units: true, same_seed: false}", "{same_units: false}") + "}"
    )
    whole = lab.store.load("toy", "alike")["cka"]
    assert (whole["first_units"].values.tolist(), whole["second_seed"].values.tolist()) == (
        [2, 6, 2, 6],
        [0, 0, 1, 1],
    )
    assert_array_equal(lab.store.load("toy", "alike", "cka", where={"units": 6})["cka"], whole[1::2, 1::2])
    across = lab.store.load("toy", "alike", "cka", where={"same_units": False})["cka"]
    assert_array_equal(across, whole.where(~whole["same_units"]))
    within, between = (whole[0, 2] + whole[1, 3]).item() / 2, whole[::2, 1::2].mean().item()
    assert json.loads(cli("check", "toy.yaml", "--json").out)[0]["value"] == pytest.approx(within - between)
    grouped = rows(cli, "alike.cka", "--where", "same_seed=false", "--by", "same_units")
    assert (grouped[0]["alike.cka"], grouped[0]["alike.cka n"]) == (pytest.approx(within), 4)
    assert len(rows(cli, "alike.cka", "--where", "first_units=2", "--where", "second_units=6")) == 4


@pytest.mark.parametrize(
    ("stage", "variable", "where", "message"),
    [
        ("alike", "mean_cka", {"units": 2}, "as a whole"),
        ("alike", "mean_cka", {"same_seed": True}, "as a whole"),
        ("alike", "cka", {"first_units": 3}, "has no label 3"),
        ("score", "value", {"first_units": 2}, "no axis or dimension"),
    ],
)
def test_a_filter_that_cannot_apply_to_a_group_is_refused(lab, stage, variable, where, message):
    lab.run(PAIRS)
    with pytest.raises(ms.ModelsysError, match=message):
        lab.store.load("toy", stage, variable, where=where)


def test_a_training_has_every_axis_that_its_start_follows(lab):
    lab.write("sweep: {task.gain: [1, 9]}", "source")
    lab.run("model: {from: {spec: source.yaml}}\nsweep: {analyses.score.task.gain: [1, 9]}")
    loss = lab.store.load("toy", "training")["final_loss"]
    assert loss.dims == ("gain",)
    assert_array_equal(loss, lab.store.runs({"experiment": "toy"})["training.final_loss"])


def test_a_model_that_goes_on_from_another_sees_the_batches_that_come_next(lab):
    plain = "task: {type: path_integration, readout: {type: cartesian}}\nanalyses: {score: null}\n"
    plain += "training: {steps: %d, optimizer: {type: sgd, lr: 0.01}}\n"
    lab.write(plain % 4, "first")
    lab.write(plain % 2 + "model: {from: {spec: first.yaml}}", "second")
    lab.run(plain % 4 + "model: {from: {spec: second.yaml}}", "third")
    lab.run(plain % 10, "whole")
    last, whole = (lab.store.load(name, "training")["loss"] for name in ("third", "whole"))
    assert_array_equal(last, whole[-2:])


def test_two_files_of_one_name_keep_their_own_results(lab, cli):
    for folder, gain in (("a", 2), ("b", 3), ("c", 4)):
        Path(folder).mkdir()
        Path(folder, "x.yaml").write_text(f"extends: ../base.yaml\ntask: {{gain: {gain}}}")
    ms.run("a/x.yaml")
    with pytest.warns(ModelsysWarning, match="is named 'x' too"):
        ms.run("b/x.yaml")
    assert "0 folders" in cli("gc", "--superseded").out
    asked = [cli("query", f"{folder}/x.yaml", "score.value", "--format", "csv") for folder in "abc"]
    assert [(each.out.split()[1:], each.status) for each in asked] == [(["2.0"], 0), (["3.0"], 0), ([], 2)]
    Path("a/x.yaml").write_text("extends: ../base.yaml")
    assert "is not as it was" in cli("query", "a/x.yaml").err


def test_each_result_is_summarised_by_itself_and_a_failed_run_counts_as_missing(lab, cli):
    Path("faulty").touch()
    faults = {"seed": [0, 1, 2], "task.fault": [None, None, "nan"]}
    lab.run(
        {
            "task.scratch": str(lab.folder),
            "model.units": 4,
            "sweep": {"kind": {"zip": faults}, "task.gain": [1]},
        }
    )
    (alone,), (both,) = (
        rows(cli, "training.final_loss", *more, "--by", "gain") for more in ([], ["training.loss"])
    )
    assert alone.items() <= both.items()
    assert (alone["training.final_loss n"], alone["training.final_loss missing"]) == (2, 1)
    by_step = {row["step"]: row for row in rows(cli, "training.loss", "--by", "step")}
    assert [by_step[step]["training.loss missing"] for step in (4, 6, 20)] == [0, 1, 1]
    loss = lab.store.load("toy", "training")["loss"].sel(step=4)
    assert_allclose(
        [by_step[4]["training.loss"], by_step[4]["training.loss sd"]], [loss.mean(), loss.std(ddof=1)]
    )


def test_summaries_equal_numpys_and_take_little_more_memory_than_one_run(lab):
    run_given(lab, {"x": "row column"}, "{'x': 1e3 + run.rng.random((1000, 8000), np.float32)}")
    values = lab.store.load("toy", "a")["x"].values
    tracemalloc.start()
    table = summarise(lab.store.view("toy"), ["a.x"], {}, ["row"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * values[0].nbytes
    assert_allclose(table["a.x"], values.mean((0, 2), float), rtol=1e-12)
    assert_allclose(table["a.x sd"], values.std((0, 2), float, ddof=1), rtol=1e-9)


def test_huge_integers_and_repeated_labels_survive(lab, cli):
    results = "{'big': 2**53 + 1, 'x': [1, 1, 2 + seed], 'y': [10., 20., 30.], 'z': [2**60 + 1] * 3}"
    run_given(lab, {"big": "", "x": "x", "y": "x", "z": "x"}, results)
    loaded = lab.store.load("toy", "a")
    assert loaded["big"].values.tolist() == [2**53 + 1] * 2
    assert loaded["z"].values[0, 0] == 2**60 + 1
    assert_array_equal(loaded["y"], [[10, 20, 30, np.nan], [10, 20, np.nan, 30]])
    assert [(row["a.y"], row["a.z"]) for row in rows(cli, "a.y", "a.z", "--where", "seed=0")] == [
        (y, 2**60 + 1) for y in (10, 20, 30)
    ]


def test_what_netcdf_lacks_is_converted_and_units_are_only_words(lab):
    results = "{'half': np.float16([0.5]), 'brain': torch.ones(1, dtype=torch.bfloat16), "
    results += "'when': [3], 'gap': np.ma.array([1], mask=True)}"
    dims = {"half": "n", "brain": "n", "when": ("n", "steps since start"), "gap": "n"}
    assert not run_given(lab, dims, results).failures
    loaded = lab.store.load("toy", "a", where={"seed": 0, "n": 0})
    assert_array_equal([loaded[name] for name in dims], [0.5, 1, 3, np.nan])
    assert loaded["when"].attrs["units"] == "steps since start"


@pytest.mark.parametrize("value", ["1j", "None", "2**70", "[[1], [1, 2]]"])
def test_a_value_that_cannot_be_stored_is_refused_by_name(lab, value):
    assert "the result 'odd'" in run_given(lab, {"odd": ""}, f"{{'odd': {value}}}").failures[0]


@pytest.mark.parametrize("name", ["val/loss", "% right", "last "])
def test_a_name_that_cannot_be_stored_is_refused_before_training(lab, name):
    with pytest.raises(SpecError, match=f"cannot be named '{name}'"):
        run_given(lab, {name: ""}, "{}")


def test_a_folders_links_count_as_its_content(lab):
    for folder in ("real", "data"):
        Path(folder).mkdir()
    Path("data/linked").symlink_to("../real")
    Path("real/circle").symlink_to("../data")
    for value in (1, 2):
        Path("real/x").write_text(str(value))
        run_given(lab, {"x": ""}, "{'x': float((self.file / 'linked/x').read_text())}", "file: data")
        assert (lab.store.load("toy", "a")["x"] == value).all()


def test_an_input_that_is_written_to_during_a_stage_fails_it(lab):
    Path("x").write_text("1")
    undone = "{'x': [time.sleep(0.02), self.file.write_text('9'), self.file.write_text('1')][1]}"
    summary = run_given(lab, {"x": ""}, undone, "file: x")
    assert (summary.failed, "was written to while this stage ran" in summary.failures[0]) == (2, True)


def test_a_changed_digit_in_a_record_is_never_served(lab):
    lab.run()
    (record,) = (file for file in Path("results").rglob("record.json") if '"value"' in file.read_text())
    record.write_text(record.read_text().replace('"value": 1.0', '"value": 9.0'))
    assert lab.store.load("toy", "score", "value")["state"] == "pending"
    assert counts(lab.run()) == (0, 1, 0)


def test_a_stage_that_is_neither_done_nor_failed_is_no_success(lab, cli, monkeypatch):
    monkeypatch.setattr(local, "do_job", lambda *_: Outcome())
    outcome = cli("run", lab.write(), "--json")
    assert (outcome.status, "neither stored nor failed" in outcome.err) == (1, True)


def test_labels_with_line_breaks_stay_in_their_cell(lab, cli):
    lab.run({"sweep": {"task.tag": ["x\r=cmd()", "y\nz"]}})
    cli("query", "toy", "score.value", "-o", "out.csv")
    table = list(csv.reader(io.StringIO(Path("out.csv").read_bytes().decode(), newline="")))
    assert table[1:] == [["x\r=cmd()", "1.0"], ["y\nz", "1.0"]]


@pytest.mark.parametrize("address", ["gs://bucket/x", "https://example.org/x"])
def test_an_address_is_not_made_a_folder(lab, cli, address):
    lab.write()
    before = set(Path().iterdir())
    assert "addresses are not supported" in cli("run", "toy.yaml", "--store", address).err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("value", ["#group", "a #b", "&a"])
def test_a_setting_that_yaml_would_cut_short_is_refused(lab, cli, value):
    assert "put the value in quotes" in cli("validate", lab.write(), "--set", f"task.tag={value}").err
    assert cli("validate", "toy.yaml", "--set", f"task.tag='{value}'").status == 0


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_a_spec_may_be_saved_as_windows_saves_it(lab, encoding):
    Path("toy.yaml").write_text("extends: base.yaml\ntask: {tag: é}\n", encoding, newline="\r\n")
    ms.run("toy.yaml")
    assert lab.store.runs()["task.tag"].item() == "é"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"? task.{'a.' * 5000}b\n: 1", "nested more than 50"),
        (f"sweep: {{x: {{path: task.{'a.' * 5000}b, values: [1]}}}}", "50 levels"),
        ("sweep: {seed: {range: [1e308, -1e308]}}", "is empty"),
        ("sweep: {task.gain: {linspace: [1e308, -1e308, 3]}}", "too far apart"),
        ("task: {data: /dev/zero}", "a device or a pipe"),
    ],
    ids=range(5),
)
def test_input_past_a_limit_is_refused(lab, text, message):
    with pytest.raises(SpecError, match=message):
        lab.load(text)


def test_a_tasks_fault_is_placed_at_the_task_whoever_finds_it(lab):
    Path("counts.csv").write_text("a,b\n1,2\n-1,3\n")
    model = {"type": "recursive_crp", "likelihood": {"type": "dirichlet_multinomial"}}
    with pytest.raises(SpecError, match=r": task\.file: counts\.csv"):
        ms.run(
            {"task": {"type": "table", "file": "counts.csv"}, "model": model, "training": {"type": "stream"}}
        )
