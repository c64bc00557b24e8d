"""Maps and trajectories as NumPy, MATLAB, xarray and pandas save them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.io import savemat

from modelsys.analyses.base import Run
from modelsys.analyses.grids.recorded import RecordedMaps
from modelsys.registry.component import Invalid
from modelsys.registry.tasks.navigation.recording import SpatialRecording

MAPS = np.arange(60.0).reshape(3, 4, 5)
MAPS[0, 1] = MAPS[0, :, 2] = np.nan
POSITIONS = np.array([[0.01, 0.02], [np.nan, np.nan], [0.06, 0.02], [0.07, 0.12]])
ACTIVITY = np.array([[1.0, 2, 3], [9, 9, 9], [4, 5, 6], [7, 8, 9]])


def read(file, **options):
    return RecordedMaps()(Run(task=SpatialRecording(file=file, **options).pinned()))["rate_map"]


def labelled(units="cm", x=(11, 13, 15, 17)):
    about = {"units": units} if units else {}
    coordinates = {"x": ("x", list(x), about), "y": ("y", np.arange(1, 10, 2), about)}
    return xr.Dataset({"rate_map": (("unit", "x", "y"), MAPS)}, coordinates)


def test_netcdf_is_read_by_its_names_and_coordinates(tmp_path):
    labelled().transpose("y", "x", "unit").isel(y=slice(None, None, -1)).to_netcdf(tmp_path / "maps.nc")
    found = read(tmp_path / "maps.nc")
    assert_allclose(found, MAPS)
    assert_allclose(found["x"], [0.11, 0.13, 0.15, 0.17])


@pytest.mark.parametrize(
    ("maps", "options", "message"),
    [
        (labelled(), {"bin_size": 0.05}, "bins of 0.02 by 0.02 m, but bin_size is 0.05"),
        (labelled(None), {}, "give bin_size"),
        (labelled(x=(0, 1, 2, 3)), {}, "must be square"),
        (labelled(x=(0, 1, 2, 6)), {}, "not evenly spaced"),
    ],
)
def test_coordinates_are_never_ignored(tmp_path, maps, options, message):
    maps.to_netcdf(tmp_path / "maps.nc")
    with pytest.raises(Invalid, match=message):
        read(tmp_path / "maps.nc", **options)


def test_maps_from_matlab_and_from_text(tmp_path):
    savemat(tmp_path / "maps.mat", {"rate_map": MAPS[0], "stack": np.moveaxis(MAPS, 0, -1)})
    np.savetxt(tmp_path / "map.txt", MAPS[0])
    pd.DataFrame(MAPS[0]).to_csv(tmp_path / "map.csv", header=False, index=False)
    for name in ("maps.mat", "map.txt", "map.csv"):
        assert_allclose(read(tmp_path / name, bin_size=0.05), MAPS[:1])
        with pytest.raises(Invalid, match="give bin_size"):
            read(tmp_path / name)
    assert_allclose(read(tmp_path / "maps.mat", array="stack", unit_axis="last", bin_size=0.05), MAPS)
    with pytest.raises(Invalid, match="unit_axis"):
        read(tmp_path / "maps.mat", array="stack")


def test_every_form_of_a_trajectory_gives_the_same_maps(tmp_path):
    np.savez(tmp_path / "plain.npz", position=POSITIONS, activity=ACTIVITY)
    expected = read(tmp_path / "plain.npz", positions=tmp_path / "plain.npz")
    assert expected.sum() == 45
    savemat(tmp_path / "both.mat", {"position": POSITIONS.T, "activity": ACTIVITY.T})
    arrays = {
        "position": (("time", "axis"), 100 * POSITIONS, {"units": "cm"}),
        "activity": (("unit", "time"), ACTIVITY.T),
    }
    xr.Dataset(arrays).to_netcdf(tmp_path / "both.nc")
    pd.DataFrame(ACTIVITY, columns=list("abc")).to_csv(tmp_path / "cells.csv", index=False)
    path = pd.DataFrame(POSITIONS, columns=["x", "y"])
    path.to_csv(tmp_path / "gaps.csv", index=False)
    path[["y", "x"]].assign(note="ok").to_csv(tmp_path / "wide.csv")
    for pair in (("both.mat",) * 2, ("both.nc",) * 2, ("cells.csv", "gaps.csv"), ("plain.npz", "wide.csv")):
        xr.testing.assert_allclose(read(tmp_path / pair[0], positions=tmp_path / pair[1]), expected)
    (tmp_path / "bare.csv").write_text("0,1\n0.01,0.02\n  \n,\n0.06,0.02\n0.07,0.12\n")
    with pytest.raises(Invalid, match="`positions_header: true`"):
        read(tmp_path / "plain.npz", positions=tmp_path / "bare.csv")
    found = read(tmp_path / "cells.csv", positions=tmp_path / "bare.csv", positions_header=True)
    xr.testing.assert_allclose(found, expected)
    path.set_axis(["u", "v"], axis=1).assign(t=0).to_csv(tmp_path / "odd.csv", index=False)
    with pytest.raises(Invalid, match="position_columns"):
        read(tmp_path / "plain.npz", positions=tmp_path / "odd.csv")
    assert (
        read(tmp_path / "plain.npz", positions=tmp_path / "odd.csv", position_columns=("u", "v")).sum() == 45
    )


def test_deeplabcut_is_followed_in_metres_where_it_is_sure(tmp_path):
    np.savez(tmp_path / "plain.npz", position=POSITIONS, activity=ACTIVITY)
    levels = [["DLC_resnet50"], ["tail", "snout"], ["x", "y", "likelihood"]]
    columns = pd.MultiIndex.from_product(levels, names=["scorer", "bodyparts", "coords"])
    snout = np.c_[np.nan_to_num(1000 * POSITIONS, nan=400), [0.99, 0.02, 0.9, 1]]
    pd.DataFrame(np.c_[np.ones((4, 3)), snout], columns=columns).to_csv(file := tmp_path / "video.csv")
    found = read(tmp_path / "plain.npz", positions=file, body_part="snout", position_scale=0.001)
    xr.testing.assert_allclose(found, read(tmp_path / "plain.npz", positions=tmp_path / "plain.npz"))
    for options, message in (
        ({"position_scale": 0.001}, "body_part.*tail, snout"),
        ({"body_part": "snout"}, "pixels"),
    ):
        with pytest.raises(Invalid, match=message):
            read(tmp_path / "plain.npz", positions=file, **options)


@pytest.mark.parametrize("name", ["named.csv", "bare.csv", "track.npy"])
def test_a_clock_is_no_coordinate(tmp_path, name):
    track = np.c_[0.02 * np.arange(30), 0.5 + 0.4 * np.sin(np.arange(30))]
    np.savetxt(tmp_path / "named.csv", track, delimiter=",", header="Time (s),pos", comments="")
    np.savetxt(tmp_path / "bare.csv", track, delimiter=",")
    np.save(tmp_path / "track.npy", track)
    np.save(tmp_path / "cells.npy", np.ones((30, 3)))
    with pytest.raises(Invalid, match=r"counts? time"):
        read(tmp_path / "cells.npy", positions=tmp_path / name)
