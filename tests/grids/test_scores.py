"""Scores, periods and theory against exact answers, and users' own recordings."""

from pathlib import Path

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose
from scipy import ndimage

import modelsys as ms
from modelsys.analyses.grids.autocorrelation import RINGS, autocorrelograms, ring_correlations
from modelsys.analyses.grids.decoding import template_positions
from modelsys.analyses.grids.fields import border_score, field_counts
from modelsys.analyses.grids.maps import rate_maps, square_edges
from modelsys.analyses.grids.periods import period, period_modes
from modelsys.analyses.grids.scores import grid_scores
from modelsys.analyses.grids.synthetic import hexagonal_map
from modelsys.analyses.grids.theory import TargetSpectrum
from modelsys.registry.component import catalogue
from modelsys.registry.tasks.navigation.path_integration import PathIntegration, mean_distance
from modelsys.registry.tasks.navigation.place_cells import DifferenceOfSoftmaxes, Gaussian
from modelsys.registry.tasks.navigation.walks import lattice

POINTS = lattice(2.2, 44)
HEXAGONAL = hexagonal_map(POINTS, 0.6, 0.2, np.zeros(2))
SQUARE = np.cos(2 * np.pi * POINTS / 0.6).sum(-1).clip(0)


def test_autocorrelograms_are_pearson_over_bins_visited_in_both():
    rng = np.random.default_rng(0)
    maps = np.where(rng.random((2, 9, 12)) < 0.2, np.nan, 1000 + rng.random((2, 9, 12)))
    for rate_map, found in zip(maps, autocorrelograms(maps), strict=True):
        first, second = rate_map[2:, :-3], rate_map[:-2, 3:]
        both = np.isfinite(first + second)
        assert found[8 + 2, 11 - 3] == pytest.approx(np.corrcoef(first[both], second[both])[0, 1])


@pytest.mark.parametrize("shape", [(20, 20), (15, 24)])
def test_the_rotation_operator_equals_scipy(shape):
    correlogram = autocorrelograms(np.random.default_rng(0).random(shape))
    radius = np.hypot(*(np.indices(correlogram.shape).T - np.array(shape) + 1).T)
    rotated = ndimage.rotate(correlogram, 30, reshape=False)
    for outer, found in zip(RINGS, ring_correlations(correlogram[None], (30,))[0, :, 0], strict=True):
        ring = (radius > 0.2 * min(shape)) & (radius <= outer * min(shape))
        mean = correlogram[ring].mean()
        plain = ((correlogram[ring] - mean) * (rotated[ring] - mean)).mean() / (
            correlogram[ring].var() + 1e-5
        )
        assert found == pytest.approx(plain, abs=1e-9)


def test_scores_tell_hexagons_from_squares():
    (hexagonal, square), (not_square, is_square) = grid_scores(np.array([HEXAGONAL, SQUARE]))
    assert (hexagonal > 1.2, square < 0, not_square < 0.5, is_square > 1) == (True,) * 4


def test_holes_and_oblong_maps_keep_their_score_and_period():
    holed = np.where(np.random.default_rng(0).random((44, 44)) < 0.3, np.nan, HEXAGONAL)
    for rate_map in (HEXAGONAL, holed, HEXAGONAL[:, :28]):
        assert grid_scores(rate_map).score60 == pytest.approx(grid_scores(HEXAGONAL).score60, abs=0.1)
        assert period(rate_map) * 0.05 == pytest.approx(0.6, abs=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_silent_and_unvisited_maps_give_nan(fill):
    rate_map = np.full((10, 14), fill)
    assert np.isnan([*grid_scores(rate_map), period(rate_map), border_score(rate_map, 0.05).score]).all()


def test_border_coverage_counts_every_field():
    rate_map = np.zeros((20, 20))
    rate_map[5:9, 5:9] = rate_map[-1] = 1
    distance = (1 + np.minimum.outer([6, 7, 8, 9], [6, 7, 8, 9]).mean()) / 2 / 10
    assert border_score(rate_map, 0.05) == pytest.approx(((1 - distance) / (1 + distance), 1, distance))
    assert field_counts(rate_map[None], 0.05) == 2


def test_unvisited_bins_at_a_wall_do_not_count_against_a_border_cell():
    rate_map = np.zeros((20, 24))
    rate_map[:, -3:] = 1
    rate_map[2:, -1] = rate_map[5:9, -2] = np.nan
    assert border_score(rate_map, 0.05).coverage == 1


def test_a_masked_bin_is_an_unvisited_one():
    is_unvisited = np.random.default_rng(0).random(HEXAGONAL.shape) < 0.3
    plain, masked = (
        np.where(is_unvisited, np.nan, HEXAGONAL),
        np.ma.array(HEXAGONAL + 9 * is_unvisited, mask=is_unvisited),
    )
    for score in (grid_scores, autocorrelograms, period, lambda each: border_score(each, 0.05)):
        assert_allclose(score(masked), score(plain))
    assert_allclose(grid_scores([masked]), grid_scores([plain]))


def test_rate_maps_average_by_bin_and_drop_what_is_outside_or_unknown():
    positions = np.array([[-0.5, 0.5], [-0.5, 0.6], [1, -1], [1.1, 0], [np.nan, 0], [0.5, 0.5]])
    found = rate_maps(positions, np.array([[1, 3, 5, 9, 9, np.nan]]).T, square_edges(2, 2))
    assert_allclose(found[0], [[np.nan, 2], [5, np.nan]])


def test_modules_are_modes_with_enough_units():
    assert period_modes(np.array([14, 14.3, 13.8, 20, 20.2, 19.9, 27, np.nan])) == pytest.approx(
        [14, 20], abs=0.1
    )


@pytest.mark.parametrize("readout", catalogue()["readout"].values())
def test_every_readout_can_be_decoded(readout):
    task = PathIntegration(readout=readout(), steps=2)
    batch = task.sample(50, np.random.default_rng(0))
    output = batch["target"].clamp(min=1e-30).log() if hasattr(task.readout, "sigma") else batch["target"]
    # A unit difference of Gaussians is lowest on a ring of radius 0.23 m, so three cells place it loosely.
    assert mean_distance(task.code.decode(output), batch["position"]) < (
        0.15 if hasattr(task.readout, "inhibition") else 0.1
    )
    assert mean_distance(template_positions(task, output), batch["position"]) < 0.02
    assert task.code.loss(output, batch["target"]) < task.code.loss(output.flip(1), batch["target"])


def test_cells_with_several_fields_answer_at_each():
    code = Gaussian(cells=20, extra_fields=2, sigma=(0.05, 0.1)).draw(2.2, np.random.default_rng(0))
    cells, fields = torch.where(code.centres[..., 0].isfinite())
    assert len(cells) > 40
    assert torch.equal(code.encode(code.centres[cells, fields]).argmax(1), cells)


def test_the_spectrum_peaks_where_the_formula_says():
    def spectrum(readout):
        return TargetSpectrum()(ms.Run(task=PathIntegration(readout=readout)))

    assert spectrum(DifferenceOfSoftmaxes(cells=1024))["predicted_period"] == pytest.approx(
        7.55 * 0.12, rel=0.08
    )
    assert spectrum(Gaussian(cells=1024))["ring_contrast"] == 1


def score_recording(**task):
    stages = {
        "maps": "recorded_maps",
        "grid": "grid_scores",
        "periods": "grid_periods",
        "border": "border_scores",
    }
    stages |= {"size": "map_dimensionality", "modules": "lattice_modules"}
    spec = {"task": {"type": "spatial_recording", **task}, "training": {"type": "none"}}
    assert not ms.run(spec | {"analyses": {name: {"type": each} for name, each in stages.items()}}).failures
    return ms.open_store("results").tree("experiment")


@pytest.mark.parametrize("file", ["cells.npy", "cells.npz", "cells.nc"])
def test_recorded_maps_are_scored_from_a_spec(lab, file):
    maps = np.array([HEXAGONAL, 0 * HEXAGONAL, np.nan * HEXAGONAL])[:, :, :30]
    np.save("cells.npy", maps)
    np.savez("cells.npz", rate_map=maps)
    xr.Dataset({"rate_map": (("cell", "a", "b"), maps)}).to_netcdf("cells.nc")
    tree = score_recording(file=file, bin_size=0.05)
    assert_allclose(tree["grid"]["score60"], [grid_scores(maps[0]).score60, np.nan, np.nan])
    assert (tree["grid"]["share"], tree["periods"]["median_period"]) == pytest.approx((1 / 3, 0.6), abs=0.02)


def test_recorded_positions_and_activity_are_binned(lab):
    positions = np.random.default_rng(0).uniform([3, -1], [5, 0.5], (5000, 2))
    activity = hexagonal_map(positions, 0.5, 0, np.zeros(2))
    positions[::50] = np.nan
    np.savez("session.npz", position=positions, activity=activity)
    tree = score_recording(file="session.npz", positions="session.npz")
    assert tree["maps"]["rate_map"].shape == (1, 40, 30)
    assert tree["periods"]["median_period"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"file": "session.npz"}, "has no array 'rate_map'.*activity"),
        ({"file": "session.npz", "array": "activity"}, "give `positions` too"),
        ({"file": "session.npz", "positions": "session.npz"}, "Are they in metres"),
        ({"file": "session.npz", "positions": "session.npz", "array": "short"}, r"not \(900, 2\) and \(5,\)"),
        ({"file": "notes.doc"}, "not a .npy, .npz, .mat, netCDF or table file"),
    ],
)
def test_a_recording_that_cannot_be_used_is_explained(lab, task, message):
    np.savez(
        "session.npz", position=np.arange(1800).reshape(900, 2), activity=np.ones((900, 3)), short=np.ones(5)
    )
    Path("notes.doc").write_text("1, 2")
    with pytest.raises(ms.ModelsysError, match=message):
        score_recording(**task)
