import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose

from modelsys.analyses.base import Run
from modelsys.analyses.grids.lattices import LatticeModules, phases
from modelsys.analyses.grids.maps import MAPS, square_maps
from modelsys.analyses.grids.population import ring_variation, rings
from modelsys.analyses.grids.synthetic import hexagonal_map
from modelsys.registry.models.transition import TransitionRNN
from modelsys.registry.tasks.navigation.permuted_walks import PermutedWalks
from modelsys.registry.tasks.navigation.state_losses import isometry_loss, pair_terms
from modelsys.registry.tasks.navigation.walks import lattice, wander
from modelsys.registry.variables import labelled

POINTS = lattice(3.0, 60)


def test_permuted_paths_share_their_end_and_others_do_not():
    for permute, spread in ((True, 0), (False, 1)):
        batch = PermutedWalks(permute=permute).sample(8, np.random.default_rng(0))
        ends = batch["moves"][batch["order"]].sum(0)
        assert (ends.std(0).max() > 1e-4) == spread


def test_wandering_starts_at_the_origin_and_fills_the_box():
    positions = wander(2.0, 60, 300, np.random.default_rng(0))
    assert not positions[0].any()
    assert 0.99 < np.abs(positions).max() <= 1
    assert np.linalg.norm(np.diff(positions, axis=0), axis=-1).max() <= 0.12


@pytest.mark.parametrize("permute", [True, False])
def test_the_hand_written_recurrence_equals_the_plain_one(permute):
    task = PermutedWalks(steps=6, permute=permute)
    network = TransitionRNN(units=10, init_sd=0.3, learn_start=True).create(task).double()
    batch = task.sample(4, np.random.default_rng(0))
    outcomes = []
    for is_training in (True, False):
        states = network.train(is_training)(batch["moves"].double(), batch["order"])
        gradients = torch.autograd.grad(states.sin().sum(), list(network.parameters()))
        outcomes.append([states, *gradients])
    torch.testing.assert_close(*outcomes)


@pytest.mark.parametrize("block_pairs", [1, 200, 10**6])
def test_blocked_pair_terms_equal_the_definition(block_pairs):
    rng = np.random.default_rng(0)
    states, positions = (
        torch.tensor(rng.random((30, 5)), requires_grad=True),
        torch.tensor(rng.random((30, 2))),
    )
    squared, apart = (states[:, None] - states).square().sum(-1), torch.cdist(positions, positions)
    near = (apart < 0.3) & ~torch.eye(30, dtype=torch.bool)
    plain = torch.exp(-squared / (2 * 0.4**2))[apart > 0.3].mean(), squared[near].mean()
    for ours, expected in zip(
        pair_terms(states, positions, 0.3, 0.4, block_pairs).means(), plain, strict=True
    ):
        torch.testing.assert_close(ours, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(t, states, retain_graph=True) for t in (ours, expected))
        )


def test_isometry_is_zero_for_a_scaled_copy_of_space_and_with_no_short_step():
    moves = 0.03 * torch.rand(5, 3, 2, dtype=torch.float64)
    path = 7 * torch.cat([moves.new_zeros(1, 3, 2), moves.cumsum(0)])
    assert isometry_loss(path, moves, 0, 0.05) == pytest.approx(0, abs=1e-12)
    assert isometry_loss(path * torch.tensor([1, 3]), moves, 0, 0.05) > 1
    assert isometry_loss(path, moves + 1, 0, 0.05) == 0


def hexagonal_module(period, orientation, count=16):
    centres = np.random.default_rng(0).uniform(0, 50, (count, 2))
    return [hexagonal_map(POINTS, period, orientation, centre) for centre in centres]


def square_module(waves, count=16):
    offsets = np.random.default_rng(1).uniform(0, 2 * np.pi, (count, 2))
    return [np.cos(2 * np.pi * POINTS @ np.array(waves).T + offset).sum(-1).clip(0) for offset in offsets]


def modules_of(maps, r2=1.0):
    results = labelled(square_maps(np.array(maps), 3.0), MAPS).assign(spatial_r2=xr.DataArray(r2))
    return LatticeModules()(Run(results={"maps": results}))


def test_independent_hexagonal_modules_are_found_with_their_lattices():
    found = modules_of(hexagonal_module(0.5, 0.1, 20) + hexagonal_module(0.73, 0.45))
    assert found["members"].values.tolist() == [20, 16]
    assert_allclose(found["short_side"], [0.5, 0.73], rtol=0.04)
    assert_allclose(found["angle"], 60, atol=3)
    assert (found["periods"], found["independent"], found["independent_hexagonal"]) == (2, 2, 2)


def test_harmonics_of_one_square_lattice_are_never_counted_as_modules():
    found = modules_of(
        square_module([[1.25, 0], [0, 1.25]], 20) + square_module([[1.25, 1.25], [1.25, -1.25]])
    )
    assert_allclose(found["angle"], 90, atol=3)
    assert (found["periods"], found["independent"], found["independent_hexagonal"]) == (2, 1, 0)
    assert found["repeat"] > 0.95


def test_stripes_silence_and_untuned_networks_have_no_module():
    assert modules_of(square_module([[2, 0], [2, 0]]))["periods"] == 0
    assert modules_of(np.zeros((8, 60, 60)))["periods"] == 0
    assert modules_of(hexagonal_module(0.5, 0.1), r2=0.3)["periods"] == 0


def test_a_module_traces_rings_only_with_its_own_phases():
    waves = np.array([[2.0, 0], [0, 2.0]])
    maps = np.array(square_module(waves, 200))
    activity, own = maps.reshape(200, -1).T, phases(maps, 0.05, waves)
    assert ring_variation(rings(activity, own)) < 0.15
    assert ring_variation(rings(activity, np.random.default_rng(0).permutation(own))) > 0.3
