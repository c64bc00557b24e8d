"""The cache of small arrays, and lazy loads."""

import pickle
import tracemalloc
from pathlib import Path

import cloudpickle
import dask
import numpy as np
import pytest
import xarray as xr

import modelsys as ms
from modelsys.storage import cache
from modelsys.storage.backends import bucket as buckets
from modelsys.storage.files import arrays_in, open_netcdf, read_numbers, write_netcdf, write_results
from modelsys.storage.result import Result

RAGGED = "sweep: {size: {zip: {model.units: [2, 3], training.steps: [4, 6]}}, seed: [0, 1]}"


@pytest.fixture
def opened(monkeypatch):
    """The results whose files are read. Caches are kept however few the runs."""
    results, real = [], Result.arrays
    monkeypatch.setattr(Result, "arrays", lambda self, names: results.append(self) or real(self, names))
    for module, name in [(cache, "WORTH_IT"), (buckets, "CACHE_FROM"), (buckets, "SURVEY_FROM")]:
        monkeypatch.setattr(module, name, 1)
    return results


def test_a_second_load_opens_no_file_and_is_never_stale(lab, anywhere, opened, cli):
    lab.run(RAGGED)
    first = lab.store.load("toy", "training")
    assert len(opened) == 4
    assert lab.store.load("toy", "training").identical(first)
    assert lab.store.load("toy", "training", where={"seed": 1, "step": 4}).identical(
        first.sel(seed=1, step=4)
    )
    assert len(opened) == 4

    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 3.0")
    lab.run(RAGGED, refresh=True)
    second = lab.store.load("toy", "training")
    assert not (second["loss"] == first["loss"]).any()
    for spoil in (lambda old: old[:-30], lambda old: old[:400] + bytes(50) + old[450:], lambda _: b""):
        for name in lab.files("", "cache"):
            lab.damage(name, spoil)
        assert lab.store.load("toy", "training").identical(second)
    assert "a cache" in cli("gc", "--delete").out
    assert not lab.files("", "cache")
    assert lab.store.load("toy", "training").identical(second)


@pytest.mark.parametrize("write", [write_netcdf, write_results])
def test_plain_numbers_are_read_as_xarray_reads_them(tmp_path, write, monkeypatch):
    numbers = {
        "single": ("step", np.array([np.nan, np.inf, 9.96921e36], np.float32)),
        "whole": (("unit", "step"), np.array([[-(2**63) + 2, 0, 1]])),
        "small": ((), np.uint8(255)),
        "turned": (("step", "pair"), np.arange(6.0).reshape(2, 3).T),
    }
    others = {"flag": ("step", [True, False, True]), "word": ("step", [*"abc"]), "by_name": ("name", [1.0])}
    write(
        file := tmp_path / "a.nc",
        xr.Dataset(numbers | others, {"step": [1, 2, 4], "unit": [0], "pair": [0.5, 1.5], "name": ["x"]}),
    )
    with open_netcdf(file) as dataset:
        expected = arrays_in(dataset[list(numbers)], list(numbers))
    assert [read_numbers(file, [name]) for name in others] == [None] * 3
    if write is write_results:
        monkeypatch.delattr("netCDF4.Dataset")  # Its index is enough.
    for ours, theirs in zip(read_numbers(file, [*numbers, "absent"]), expected, strict=True):
        assert ours.keys() == theirs.keys()
        for name in ours:
            np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


@pytest.mark.parametrize("options", [{}, {"layout": "runs"}, {"where": {"seed": 1, "step": [6, 2]}}])
def test_a_lazy_load_equals_an_eager_one(lab, opened, options):
    Path("faulty").touch()
    cases = {"a": {"training.steps": 4}, "b": {}, "c": {"task.fault": "raise"}}
    lab.run({"task.scratch": ".", "sweep": {"kind": {"cases": cases}, "seed": [0, 1]}})
    lazy = lab.store.load("toy", "training", lazy=True, **options)
    assert not opened
    assert all(each.chunks for each in lazy.data_vars.values())
    xr.testing.assert_identical(lazy.compute(), lab.store.load("toy", "training", **options))


LARGE = """
import modelsys as ms, numpy as np

@ms.register("large")
class Large(ms.Analysis):
    needs_model = None
    outputs = {"values": ms.Variable("the seed", "row")}

    def measure(self, run):
        return {"values": np.full(200_000, float(run.task.seed))}
"""


def test_a_lazy_mean_needs_the_memory_of_a_few_runs(lab):
    Path("large.py").write_text(LARGE)
    spec = {
        "plugins": ["toy_parts.py", "large.py"],
        "training": {"type": "none"},
        "sweep": {"seed": [*range(25)]},
    }
    assert lab.run(spec | {"analyses": {"score": None, "large": {"type": "large"}}}).failed == 0
    assert lab.store.load("toy", "large", lazy=True, where={"seed": 3})["values"].mean().compute() == 3
    tracemalloc.start()
    try:
        values = lab.store.load("toy", "large", lazy=True)["values"]
        assert values.mean().compute(num_workers=1) == 12
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 2
    finally:
        tracemalloc.stop()


def test_a_lazy_array_is_saved_by_threads_sent_to_processes_and_knows_of_a_refresh(lab):
    lab.run("sweep: {seed: [0, 1, 2, 3]}")
    lazy, eager = (lab.store.load("toy", "score", "weight", lazy=each) for each in (True, False))
    with dask.config.set(num_workers=4):
        for _ in range(5):
            lazy.to_netcdf("all.nc")
    xr.testing.assert_equal(xr.load_dataset("all.nc"), eager)
    xr.testing.assert_equal(pickle.loads(cloudpickle.dumps(lazy)).compute(), eager)
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 1.0")
    curves = lab.store.load("toy", "training", "loss", lazy=True)
    lab.run("sweep: {seed: [0, 1, 2, 3]}", refresh=True)
    with pytest.raises(ms.ModelsysError, match="Load it again"):
        curves.compute()
