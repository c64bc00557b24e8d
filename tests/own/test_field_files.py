"""Files as the field saves them give what plain arrays give."""

import tracemalloc
import zipfile

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import io

import modelsys as ms
from modelsys.analyses.general.recordings import read_recording
from modelsys.parts import Dataset
from modelsys.registry.arrays import read_as_saved

RNG = np.random.default_rng(0)
X, KIND = RNG.normal(size=(12, 3)).round(3), np.arange(12) % 3
CELLS, REACH = RNG.poisson(4, (8, 5, 3)).astype(float), np.arange(8) % 4


def contents(task):
    return [(each.inputs.tolist(), each.targets.tolist()) for each in task._trials]


@pytest.mark.parametrize("codes", [KIND, KIND + 1, KIND - 1, np.array(["ash", "elm", "oak"])[KIND]], ids=str)
def test_arrays_tables_and_mappings_give_the_same_classes(tmp_path, codes):
    np.savez(tmp_path / "rows.npz", inputs=X, targets=codes)
    pd.DataFrame(X, columns=list("abc")).assign(kind=codes, site="north").to_csv(
        tmp_path / "rows.csv", index=False
    )
    for task in (
        Dataset(file=tmp_path / "rows.npz"),
        Dataset(file=tmp_path / "rows.csv", targets="kind", conditions=("site",)),
        Dataset(
            name=lambda: [{"x": x, "y": y} for x, y in zip(X, codes, strict=True)], inputs="x", targets="y"
        ),
    ):
        assert contents(task) == [([x], [y]) for x, y in zip(X.tolist(), KIND, strict=True)]
        assert task.interface() == ms.Signals(3, 3) and task._trials[1].conditions["target"] == codes[1]
        assert task.version == (1 if codes is KIND else 2)


def test_a_second_table_is_matched_to_the_first_by_name(tmp_path):
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=KIND + 1)
    table.to_csv(tmp_path / "first.csv", index=False)
    table[KIND > 0].iloc[:, ::-1].to_csv(tmp_path / "second.csv", index=False)
    first, second = (Dataset(file=tmp_path / f"{name}.csv", targets="kind") for name in ("first", "second"))
    assert contents(second.adapted(first, ())) == [each for each in contents(first) if each[1] != [0]]
    table.assign(id=range(12)).to_csv(tmp_path / "numbered.csv", index=False)
    with pytest.raises(ms.Invalid, match=r"'id' .* may be no input"):
        Dataset(file=tmp_path / "numbered.csv", targets="kind").interface()


def test_a_struct_array_holds_trials_of_unequal_length(tmp_path):
    steps = [RNG.normal(size=(2 + n % 3, 2)) for n in range(12)]
    sides = [("left", "right")[n % 2] for n in range(12)]
    fields = [(name, object) for name in ("inputs", "targets", "side")]
    io.savemat(
        tmp_path / "t.mat", {"trials": np.array(list(zip(steps, KIND + 1, sides, strict=True)), fields)}
    )
    task = Dataset(file=tmp_path / "t.mat", inputs="trials.inputs", conditions=("side",))
    assert [each[0] for each in contents(task)] == [each.tolist() for each in steps]
    assert [each.targets[-1] for each in task._trials] == KIND.tolist()
    assert [each.conditions["side"] for each in task._trials] == sides
    with pytest.raises(ms.Invalid, match=r"trials\.inputs, trials\.targets"):
        read_as_saved(tmp_path / "t.mat", "trials", "array")


@pytest.mark.parametrize("kind", ["f4", "i2"])
def test_the_default_fill_of_netcdf_is_a_gap(tmp_path, kind):
    with netCDF4.Dataset(tmp_path / "gaps.nc", "w") as file:
        file.createDimension("trial", 3)
        file.createVariable("rate", kind, ("trial",))[:2] = [4, 5]
    np.testing.assert_array_equal(read_as_saved(tmp_path / "gaps.nc", "rate", "array"), [4, 5, np.nan])


def test_a_recording_keeps_its_axes_and_its_neurons(tmp_path):
    names = ["m1", "m7", "m9"]
    np.savez(tmp_path / "plain.npz", activity=CELLS, reach=REACH)
    np.savez(tmp_path / "turned.npz", activity=CELLS.mT, reach=REACH, time=np.arange(5) / 20, neuron=names)
    np.savez(tmp_path / "reversed.npz", activity=CELLS.T, reach=REACH, neuron=names)
    arrays = {"activity": (("trial", "time", "neuron"), CELLS), "reach": ("trial", REACH)}
    xr.Dataset(arrays, {"neuron": names}).to_netcdf(tmp_path / "named.nc")
    plain = read_recording(tmp_path / "plain.npz", "activity", ["reach"])
    for file, axes in (("turned.npz", ()), ("reversed.npz", ("neuron", "time", "trial")), ("named.nc", ())):
        found = read_recording(tmp_path / file, "activity", ["reach"], axes)
        assert (found.repeats == plain.repeats).all() and found.neurons.tolist() == names
    with pytest.raises(ms.Invalid, match="Give their order"):
        read_recording(tmp_path / "reversed.npz", "activity", ["reach"])


def test_a_dataset_that_is_too_large_is_refused_before_it_is_read(tmp_path):
    class Many:
        def __len__(self):
            return 10**7

        def __getitem__(self, number):
            assert number < 100
            return np.zeros(2, "f"), number % 2

    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:  # Headers alone, which promise 80 GB.
        for name, shape in (("inputs", (10**6, 100, 100)), ("targets", (10**6,))):
            with archive.open(f"{name}.npy", "w") as entry:
                np.lib.format.write_array_header_1_0(
                    entry, {"descr": "<f8", "fortran_order": False, "shape": shape}
                )
    for task in (Dataset(name=Many), Dataset(file=tmp_path / "huge.npz")):
        with pytest.raises(ms.Invalid, match="at most 4 GiB"):
            task.interface()


def test_the_folds_of_a_file_share_one_copy_until_it_changes(tmp_path):
    np.savez(file := tmp_path / "rows.npz", inputs=np.ones((12, 100, 500)), targets=KIND)
    folds = [Dataset(file=file, split_seed=seed) for seed in range(5)]
    tracemalloc.start()
    assert len({each.interface() for each in folds}) == 1
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1.5 * file.stat().st_size
    np.savez(file, inputs=X, targets=KIND)
    assert Dataset(file=file).interface() == ms.Signals(3, 3)
