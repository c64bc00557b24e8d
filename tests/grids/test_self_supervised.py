import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose
from scipy import ndimage

from modelsys.analyses.base import Run
from modelsys.analyses.grids.lattices import LatticeModules, Module, find_modules, phases
from modelsys.analyses.grids.maps import MAPS, square_maps
from modelsys.analyses.grids.population import nearest_places, ring_variation, rings
from modelsys.analyses.grids.splicing import splice_score
from modelsys.analyses.grids.synthetic import hexagonal_map
from modelsys.registry.component import Invalid
from modelsys.registry.models.continuing import ContinuingRNN
from modelsys.registry.models.transition import TransitionRNN
from modelsys.registry.tasks.base import Step
from modelsys.registry.tasks.navigation.permuted_walks import PermutedWalks
from modelsys.registry.tasks.navigation.state_losses import (
    isometry_loss,
    isotropy_loss,
    pair_terms,
    sampled_pair_means,
)
from modelsys.registry.tasks.navigation.walks import lattice, wander
from modelsys.registry.training.base import Fitting
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.soap import SOAP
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


def test_sampled_pair_terms_equal_the_full_ones_in_one_group():
    rng = np.random.default_rng(0)
    states, positions = (
        torch.tensor(rng.random((30, 5)), requires_grad=True),
        torch.tensor(rng.random((30, 2))),
    )
    sampled = sampled_pair_means(states, positions, torch.tensor(rng.permutation(30))[None], 0.3, 0.4)
    for ours, expected in zip(sampled, pair_terms(states, positions, 0.3, 0.4).means(), strict=True):
        torch.testing.assert_close(ours, expected)
        torch.testing.assert_close(
            *(torch.autograd.grad(t, states, retain_graph=True) for t in (ours, expected))
        )


def test_walkers_go_on_from_where_they_stopped():
    task, carry = PermutedWalks(steps=5, walkers=2, restart=0), {}
    network, lists = ContinuingRNN(units=8).create(task), []
    for index in range(3):
        task.training_loss(network, Step(index, 6, np.random.default_rng(index), carry))
        batch = task.sample(6, np.random.default_rng(index))
        lists.append(batch["moves"][batch["order"][:, ::3]])
    moves = torch.cat(lists)  # Each walker's first paths, end to end.
    torch.testing.assert_close(carry["positions"], moves.sum(0))
    torch.testing.assert_close(
        carry["states"], network(moves.flatten(0, 1), torch.arange(30).reshape(15, 2))[-1]
    )
    with pytest.raises(Invalid, match="gives continuations"):
        TransitionRNN().check(task)


def test_continuing_walks_and_soap_resume_exactly(tmp_path):
    task = PermutedWalks(steps=5, walkers=2, restart=0.1, group=8, final_capacity=0.2, capacity_steps=9)
    optimizer = SOAP(lr=0.01, weight_decay=0.2, decayed=("basis",), turn_every=3, sample_every=2)

    def trained(steps, **resuming):
        network = ContinuingRNN(units=8, learn_start=True).create(task)
        training = Gradient(steps=steps, batch_size=6, optimizer=optimizer, checkpoints=(5,))
        training.fit(Fitting(task=task, model=network, **resuming))
        return network.state_dict()

    trained(7, resume_file=tmp_path / "resume.pt")  # It saves at its checkpoint.
    assert (tmp_path / "resume.pt").exists()
    torch.testing.assert_close(trained(12, resume_file=tmp_path / "resume.pt"), trained(12), rtol=0, atol=0)


def test_isometry_is_zero_for_a_scaled_copy_of_space_and_with_no_short_step():
    moves = 0.03 * torch.rand(5, 3, 2, dtype=torch.float64)
    path = 7 * torch.cat([moves.new_zeros(1, 3, 2), moves.cumsum(0)])
    assert isometry_loss(path, moves, 0, 0.05) == pytest.approx(0, abs=1e-12)
    assert isometry_loss(path * torch.tensor([1, 3]), moves, 0, 0.05) > 1
    assert isometry_loss(path, moves + 1, 0, 0.05) == 0


@pytest.mark.parametrize(
    ("bearings", "expected"), [((0, 60, 120), 0), ((0, 90), 0), ((0, 60), 1 / 16), ((20,), 1 / 4)]
)
def test_isotropy_objects_to_shear_and_bands_but_not_to_squares(bearings, expected):
    rng = np.random.default_rng(0)
    starts, moves = (
        rng.uniform(0, 50, (20000, 2)),
        0.01 * np.exp(2j * np.pi * rng.random((20000, 1))).view(float),
    )
    waves = 10 * np.array([np.cos(np.radians(bearings)), np.sin(np.radians(bearings))])
    path = torch.tensor(np.cos(np.stack([starts, starts + moves]) @ waves).sum(2, keepdims=True))
    assert isotropy_loss(path, torch.tensor(moves)[None], 0) == pytest.approx(expected, abs=0.01)
    assert isotropy_loss(path, torch.tensor(moves)[None], 1) == 0


def hexagonal_module(period, orientation, count=16):
    centres = np.random.default_rng(0).uniform(0, 50, (count, 2))
    return [hexagonal_map(POINTS, period, orientation, centre) for centre in centres]


def square_module(waves, count=16):
    offsets = np.random.default_rng(1).uniform(0, 2 * np.pi, (count, 2))
    return [np.cos(2 * np.pi * POINTS @ np.array(waves).T + offset).sum(-1).clip(0) for offset in offsets]


def modules_of(maps, r2=1.0, **options):
    results = labelled(square_maps(np.array(maps), 3.0), MAPS).assign(spatial_r2=xr.DataArray(r2))
    return LatticeModules(**options)(Run(results={"maps": results}))


def test_a_lattice_with_two_unequal_fields_in_each_cell_is_found_if_allowed():
    """Fields 0.5 m apart, strong and weak like the squares of a chessboard, repeat along its diagonals."""
    places = np.pi * (POINTS - np.random.default_rng(0).uniform(0, 1, (16, 1, 1, 2))) / 0.5
    maps = np.cos(2 * places).sum(-1).clip(0) * (1 + 0.55 * np.cos(places).prod(-1))
    assert modules_of(maps)["periodic_share"] == 0
    found = modules_of(maps, most_fields=4)
    assert found["members"].values.tolist() == [16]
    assert_allclose([found["short_side"], found["long_side"]], 0.5 * np.sqrt(2), rtol=0.04)
    assert_allclose(found["angle"], 90, atol=3)


def test_coarser_lattices_are_tried_only_if_needed_and_find_nothing_in_noise():
    plain = hexagonal_module(0.5, 0.1)
    xr.testing.assert_equal(modules_of(plain, most_fields=4), modules_of(plain))
    noise = np.random.default_rng(0).normal(size=(16, 60, 60))
    ring = ndimage.gaussian_filter(noise, (0, 2, 2)) - ndimage.gaussian_filter(noise, (0, 3, 3))
    alike = (ring[0] + 0.1 * ring).clip(0)  # These cluster, as a module's maps do.
    assert find_modules(alike, 0.05) and modules_of(alike, most_fields=4)["periodic_share"] == 0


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


def sheared_module(angle, side=0.6):
    cell = side * np.array([[1, 0], [np.cos(np.radians(angle)), np.sin(np.radians(angle))]])
    return square_module(np.linalg.inv(cell).T)


def test_the_papers_own_lattices_are_hexagonal_and_square_ones_are_not():
    assert [modules_of(sheared_module(angle))["hexagonal"] for angle in (69, 71, 82, 90)] == [1, 1, 0, 0]


def test_lattices_of_one_period_count_apart_only_if_they_differ():
    found = modules_of(hexagonal_module(0.6, 0.1, 20) + hexagonal_module(0.64, 0.5))
    assert (found["lattices"], found["independent"]) == (2, 1)


def test_one_wide_lattice_is_not_taken_for_two_modules():
    """Both are harmonics of a lattice of 2 m, which shifts of half the map do not reach."""
    found = modules_of(square_module([[1.5, 0], [0, 1.5]], 20) + square_module([[2, 1], [-1, 2]]))
    assert (found["periods"], found["lattices"], found["independent"]) == (2, 1, 1)
    assert found["repeat_distance"] == pytest.approx(2, abs=0.05)


def test_a_patch_of_lattice_has_its_spectrum_but_is_no_module():
    patch = np.exp(-np.square(POINTS).sum(-1) / (2 * 0.25**2))
    maps = np.array([patch * each for each in hexagonal_module(0.5, 0.1)])
    assert find_modules(maps, 0.05)
    assert modules_of(maps)["periodic_share"] == 0


def test_smooth_maps_resemble_their_shifted_copies_but_are_no_module():
    """An untrained network has such maps: slopes, whose faint ripple sets the peaks of the spectrum."""
    maps = np.array([4 + POINTS[..., 0] + 0.3 * each / each.max() for each in hexagonal_module(0.4, 0.1)])
    (cluster,) = find_modules(maps, 0.05)
    assert cluster.is_hexagonal
    assert modules_of(maps)["periodic_share"] == 0


def test_only_a_code_that_does_not_repeat_tells_places_apart():
    def located(maps):
        stored = labelled(square_maps(np.array(maps), 3.0), MAPS)["rate_map"]
        states = stored.values.reshape(len(maps), -1).T
        noisy = states + np.random.default_rng(0).normal(0, 0.02, states.shape)
        return np.mean(np.linalg.norm(nearest_places(stored, noisy) - POINTS.reshape(-1, 2), axis=1) < 0.2)

    assert located(hexagonal_module(0.5, 0.1) + hexagonal_module(0.73, 0.45)) > 0.95
    assert located(square_module([[2, 0], [0, 2]])) < 0.1


@pytest.mark.parametrize(("groups", "low", "high"), [(2, 0.999, 1.001), (1, 0, 0.8)])
def test_splicing_tells_two_rings_from_two_halves_of_one(groups, low, high):
    rng, tuning = np.random.default_rng(0), np.exp(2j * np.pi * np.arange(16) * 3 / 8)
    turns = np.exp(1j * rng.uniform(0, 6, (200, 1, 1)))

    def walk(states):
        """Each group of units reads its own phase, turns it, and writes it back."""
        own = tuning.reshape(groups, -1)
        phase = np.exp(1j * np.angle((states.reshape(200, groups, -1) * own).sum(2, keepdims=True)))
        return (phase * turns * own.conj()).real.reshape(200, 16)

    first, second = (np.exp(1j * rng.uniform(0, 2 * np.pi, (2, 200, 1))) * tuning.conj()).real
    assert low < splice_score(walk, first, second, np.arange(16) < 8) < high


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


@pytest.mark.parametrize("bins", [[[-2, 2], [7, 21]], [[1, -1], [-24, -21]], [[-10, -15], [-25, -25]]])
def test_a_lattice_with_two_equally_short_second_sides_has_a_cell(bins):
    """Waves lie on the spectrum's bins, so exact ties happen, and most often in hexagonal lattices."""
    waves = np.fft.fftfreq(256, 0.05)[np.array(bins)]
    multiples = np.array([(i, j) for i in range(-40, 41) for j in range(-40, 41) if i or j])
    lengths = np.linalg.norm(multiples @ np.linalg.inv(waves).T, axis=1)
    module = Module(np.arange(5), waves, 1.0)
    assert module.sides[0] == pytest.approx(lengths.min())
    assert abs(np.linalg.det(module.cell @ waves.T)) == pytest.approx(1)
    assert abs(module.cell[0] @ module.cell[1]) == pytest.approx(module.sides[0] ** 2 / 2)
