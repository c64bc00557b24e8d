"""Loading, the table of runs, `modelsys query`, and stores that cannot be used."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from numpy.testing import assert_array_equal
from spine.lab import Lab

import modelsys as ms
from modelsys.storage.tabulate import join

RELEASED = Path(__file__).parents[1] / "fixtures" / "store-format-1"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    lab.run(
        "sweep: {size: {zip: {model.units: [2, 3], training.steps: [4, 6]}}, task.gain: [1, 3], seed: [0, 1]}"
    )
    lab.run(
        {"task.gain": 5, "sweep": {"task.tag": ["=SUM(A1)", "-1+2"]}, "scales": {"quick": {}}},
        "odd",
        scale="quick",
    )
    return lab.store


def test_ragged_results_align_by_label(store):
    weight, loss = store.load("toy", "score")["weight"], store.load("toy", "training")["loss"]
    assert weight.dims == ("size", "gain", "seed", "unit")
    assert weight.notnull().sum("unit").max(["gain", "seed"]).values.tolist() == [2, 3]
    assert loss.isel(gain=0, seed=0).notnull().values.tolist() == [[True, True, False], [True, True, True]]
    model = ms.load_run(store, "toy", size=0, gain=3, seed=1).model
    assert isinstance(model, torch.nn.Module)
    assert_array_equal(weight.sel(size=0, gain=3, seed=1)[:2], model.readout.weight[0].detach())


def test_a_selection_equals_the_same_cut_of_everything(store):
    everything = store.load("toy", "score")[["weight"]]
    part = store.load("toy", "score", "weight", where={"gain": [3, 1], "seed": np.int64(1), "unit": 2})
    xr.testing.assert_identical(part, everything.sel(gain=[3, 1], seed=1, unit=2))
    assert store.load("toy", "score", where={"gain": 0.1 * 30 + 1e-15})["gain"] == 3


def test_every_variable_is_named_and_files_open_in_plain_xarray(store):
    assert store.load("toy", "score")["value"].attrs == {"long_name": "gain times factor", "units": "m"}
    for file in store.root.rglob("results.nc"):
        assert all("long_name" in variable.attrs for variable in xr.load_dataset(file).variables.values())


def test_runs_pools_experiments_and_filters_on_parameters_and_results(store):
    runs = store.runs(where={"model.type": "rnn"})
    assert runs["experiment"].values.tolist() == ["odd"] * 2 + ["toy"] * 8
    assert runs["scale"].values.tolist() == ["quick"] * 2 + ["laptop"] * 8
    assert_array_equal(runs["score.value"], runs["task.gain"])
    assert store.runs({"model.units": [2, 4], "score.value": lambda value: value > 2}).sizes["run"] == 4
    assert store.runs({"model.units": 99}).sizes["run"] == 0


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda store: store.load("tyo", "score"), "Choose from: odd@quick, toy"),
        (lambda store: store.load("toy", "scores"), "Did you mean 'score'"),
        (lambda store: store.load("toy", "score", "valeu"), "Did you mean 'value'"),
        (lambda store: store.load("toy", "score", where={"gian": 1}), "Did you mean 'gain'"),
        (lambda store: store.load("toy", "score", where={"gain": 2}), "Choose from: 1, 3"),
        (lambda store: store.load("toy", "score", where={"unit": 7}), "Choose from: 0, 1, 2"),
        (lambda store: store.load("toy", "score", layout="run"), "Did you mean 'runs'"),
        (lambda store: store.runs({"model.untis": 2}), "Did you mean 'model.units'"),
        (lambda store: ms.load_run(store, "toy", seed=0), "choose one by size, gain"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(store, ask, message):
    with pytest.raises(ms.ModelsysError, match=message):
        ask(store)


def test_a_load_too_large_for_memory_is_refused_and_a_narrow_one_is_not(store, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=200))
    with pytest.raises(ms.ModelsysError, match=r"needs up to .* GB.*Narrow it"):
        store.load("toy", "score")
    assert store.load("toy", "score", "weight", where={"size": 0, "gain": 1})["weight"].shape == (2, 2)


def test_querying_imports_neither_torch_nor_ray(store):
    script = f"""
import sys, modelsys.cli
store = modelsys.open_store({str(store.root)!r})
store.tree("toy"), store.runs()
for command in (["query", "toy", "--mean"], ["status"]):
    modelsys.cli.app([*command, "--store", str(store.root)], standalone_mode=False)
assert not {{"torch", "ray"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_query_groups_with_mean_spread_and_count(store, cli):
    output = cli(
        "query",
        "toy",
        "score.value",
        "--where",
        "size=0",
        "--by",
        "seed",
        "--format",
        "json",
        "--store",
        store.root,
    )
    expected = {"score.value": 2, "score.value sd": 2**0.5, "score.value n": 2, "score.value missing": 0}
    assert json.loads(output.out) == [{"seed": seed, **expected} for seed in (0, 1)]
    assert "2 ± 1.2" in cli("query", "toy", "score", "--by", "seed", "--store", store.root).out


def test_query_joins_stages_and_writes_netcdf(store, cli, tmp_path):
    file = tmp_path / "table.nc"
    assert cli("query", "toy", "score.value", "training.loss", "-o", file, "--store", store.root).status == 0
    table = xr.load_dataset(file)
    assert table.sizes["row"] == 4 * (2 + 3)
    assert_array_equal(table["score.value"], table["gain"])


@pytest.mark.filterwarnings("error")
def test_over_a_hundred_results_join_without_a_warning():
    tables = [pd.DataFrame({"seed": [0, 1], f"result_{n}": [n, n + 0.5]}) for n in range(110)]
    assert join(tables, ["seed"]).iloc[1].tolist() == [1, *np.arange(110) + 0.5]


def test_labels_stay_text_in_csv(store, cli):
    output = cli("query", "odd", "score.total", "--format", "csv", "--store", store.root).out
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [row["tag"] for row in rows] == ["'=SUM(A1)", "'-1+2"]
    assert float(rows[0]["score.total"]) == store.load("odd@quick", "score")["total"][0]


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (None, "is not a modelsys store"),
        ('{"format": 1}', "is empty"),
        ('{"format": 99}', "Upgrade modelsys"),
    ],
)
@pytest.mark.parametrize("command", [["status"], ["report"], ["query", "toy"]])
def test_an_unusable_store_is_explained(lab, cli, marker, message, command):
    if marker:
        Path("modelsys-store.json").write_text(marker)
    outcome = cli(*command, "--store", ".")
    assert (outcome.status, message in outcome.err) == (2, True)


def test_a_store_of_format_1_opens_whole(lab, cli):
    """The fixture is never regenerated: every later version must read what that one wrote."""
    store = ms.open_store(RELEASED)
    assert store.experiments() == ["fixture"]
    tree = store.tree("fixture")
    assert set(tree.children) == {"training", "decoding", "maps", "grid"}
    assert all((stage["state"] == "done").all() for stage in tree.children.values())
    assert tree["maps"]["rate_map"].sizes == {"readout": 2, "seed": 1, "unit": 4, "x": 8, "y": 8}
    assert tree["decoding"]["error"].values.ravel() == pytest.approx([0.8231894, 0.9536441])
    assert store.runs()["model.units"].values.tolist() == [4, 4]
    run = ms.load_run(store, "fixture", readout="cartesian")
    assert run.model.readout.weight.sum().item() == pytest.approx(-0.6770588)
    assert run.model_at(0).readout.weight.shape == (2, 4)
    assert cli("report", "--store", RELEASED).status == 0
    assert 'class="verdict fails"' in Path("report.html").read_text()
    assert 'class="warning"' not in Path("report.html").read_text()
