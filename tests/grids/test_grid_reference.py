"""The grid-cell studies against outputs of published code."""

import json

import attrs
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from modelsys.analyses.grids.autocorrelation import autocorrelograms
from modelsys.analyses.grids.fields import border_score, field_counts
from modelsys.analyses.grids.maps import rate_maps, square_edges
from modelsys.analyses.grids.periods import period
from modelsys.analyses.grids.scores import grid_scores
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.models.transition import TransitionRNN
from modelsys.registry.tasks.navigation import place_cells
from modelsys.registry.tasks.navigation.path_integration import PathIntegration, mean_distance
from modelsys.registry.tasks.navigation.permuted_walks import PermutedWalks
from modelsys.registry.tasks.navigation.readouts import AffineCode, PolarCode
from modelsys.registry.tasks.navigation.state_losses import pair_terms
from modelsys.registry.tasks.navigation.walks import follow, forage

pytestmark = pytest.mark.reference
BOX, DT = 2.2, 0.02  # The published task's, which the files take for granted.


@pytest.fixture
def folder(reference):
    return reference / "grid-no-free-lunch"


@pytest.fixture
def scorer(folder):
    return dict(np.load(folder / "scorer.npz"))


def tensors(file):
    return {name: torch.from_numpy(array) for name, array in np.load(file).items()}


def test_autocorrelograms(scorer):
    assert_allclose(autocorrelograms(np.nan_to_num(scorer["rate_map"])), scorer["sac"], atol=1e-4)


@pytest.mark.parametrize("contrast", ["minmax", "mean"])
def test_scores(scorer, contrast):
    scores = grid_scores(np.nan_to_num(scorer["rate_map"]), contrast)
    assert_allclose(scores.score60, scorer[f"score60_{contrast}"], atol=1e-3)
    assert_allclose(scores.score90, scorer["score90"], atol=1e-3)


def test_periods(scorer):
    is_hexagonal = scorer["kind"] == "hex"
    maps = scorer["rate_map"][is_hexagonal]
    assert_allclose(
        [period(each, "published") for each in maps], scorer["period_bins"][is_hexagonal], atol=0.1
    )
    metres = [period(each) * BOX / len(each) for each in maps]
    assert_allclose(metres, scorer["true_spacing_m"][is_hexagonal], rtol=0.05)


def test_fields_and_border_scores(scorer):
    maps, is_single = scorer["rate_map"], scorer["n_fields"] == 1
    bin_size = BOX / maps.shape[-1]
    assert_allclose(
        [border_score(each, bin_size) for each in maps[is_single]], scorer["border"][is_single], atol=1e-6
    )
    assert (field_counts(maps, bin_size)[is_single] == 1).all()


def test_binning(scorer):
    edges = square_edges(BOX, len(scorer["bin_map20"]))
    assert_allclose(
        rate_maps(scorer["bin_xy"], scorer["bin_activity"][:, None], edges)[0], scorer["bin_map20"], atol=1e-6
    )


def test_replayed_trajectories(folder):
    data = np.load(folder / "trajectory_replay.npz")
    positions = follow(
        float(data["box_m"]), data["start"], data["heading"], data["speed"].T * DT, data["turn_rate"].T * DT
    )
    assert_allclose(positions[0], data["init_pos"], atol=1e-9)
    assert_allclose(positions[1:].swapaxes(0, 1), data["target_pos"], atol=1e-9)


def test_trajectory_statistics(folder):
    expected = json.loads((folder / "trajectory_stats.json").read_text())
    box = expected["box_m"]
    positions = forage(box, expected["steps"], DT, expected["n_trajectories"], np.random.default_rng(0))
    moves = np.diff(positions, axis=0)
    lengths, travelled = np.linalg.norm(moves, axis=-1), np.linalg.norm(positions[1:] - positions[0], axis=-1)
    directions, to_wall = moves / lengths[..., None], box / 2 - np.abs(positions[1:]).max(-1)
    measured = {
        "step_mean_m": lengths.mean(),
        "step_std_m": lengths.std(),
        "step_quantiles_10_50_90": np.quantile(lengths, [0.1, 0.5, 0.9]),
        "mean_distance_from_start_m": travelled.mean(),
        "final_distance_mean_m": travelled[-1].mean(),
        "mean_cos_turn": (directions[1:] * directions[:-1]).sum(-1).mean(),
        "frac_within_10cm_of_wall": (to_wall < 0.1).mean(),
    }
    for name, value in measured.items():
        assert_allclose(value, expected[name], rtol=0.02, err_msg=name)
    assert_allclose((to_wall < 0).mean(), expected["frac_outside_box"], rtol=0.25)


def stored_code(name, data):
    own = {key.partition("__")[2]: value for key, value in data.items() if key.startswith(f"{name}__")}
    own = {key: value.double() for key, value in own.items()}
    if "slopes" in own:
        affine = AffineCode(own["slopes"], own["intercepts"])
        return PolarCode(affine, own["angles"]) if "angles" in own else affine
    excitation, inhibition = own["alpha"].tolist() if "alpha" in own else (1.0, 1.0)
    readout = {
        "gaussian": place_cells.Gaussian(),
        "dos": place_cells.DifferenceOfSoftmaxes(),
        "dog": place_cells.DifferenceOfGaussians(excitation=excitation, inhibition=inhibition),
        "sod": place_cells.SoftmaxOfDifferences(),
    }[name.split("_")[0]]
    return place_cells.PlaceCode(
        own["centres"], own["sigma"], own["surround"], readout.tuning, name == "dog_unit"
    )


def test_readouts(folder):
    data = tensors(folder / "readouts.npz")
    names = [key.removesuffix("__code") for key in data if key.endswith("__code")]
    assert names
    for name in names:
        code, expected = stored_code(name, data), data[f"{name}__code"].double()
        assert_allclose(code.encode(data["pos"].double()), expected, rtol=1e-5, atol=1e-6, err_msg=name)
        # With few cells, the third most active is often tied with the far ones, and any of them is right.
        ranked = expected.sort(descending=name != "dog_unit").values
        is_decided = (ranked[:, 2] != ranked[:, 3]) | (f"{name}__slopes" in data)
        assert is_decided.any()
        decoded = code.decode(expected)[is_decided]
        assert_allclose(decoded, data[f"{name}__decoded"][is_decided], atol=1e-4, err_msg=name)


def test_rnn_step(folder):
    data = {name: value.float() for name, value in tensors(folder / "rnn_step.npz").items()}
    cells, units = data["W_out"].shape
    task = PathIntegration(readout=place_cells.Gaussian(cells=cells), velocity_gain=1)
    network = RNN(units=units, recurrent_penalty=1e-4).create(task)
    layers = {"encoder": "W_enc", "input": "W_in", "recurrent": "W_rec", "readout": "W_out"}
    network.load_state_dict({f"{layer}.weight": data[name] for layer, name in layers.items()})
    batch = {"start": data["init_code"], "displacement": data["velocity"], "target": data["target"]}
    loss = task.loss(network, batch)["loss"] + network.penalty()
    loss.backward()
    trace = task.integrate(network, batch)
    decoded = attrs.evolve(task.code, centres=data["centres"][:, None]).decode(trace.output)
    assert_allclose(trace.hidden.detach(), data["hidden"], atol=1e-5)
    assert_allclose(loss.item(), data["loss"], atol=1e-5)
    assert_allclose(network.recurrent.weight.grad, data["grad_W_rec"], atol=1e-5)
    assert_allclose(mean_distance(decoded, data["pos"]), data["decoding_error_m"], atol=1e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 1e-4)])
def test_self_supervised_states_and_losses(reference, dtype, tolerance):
    data = tensors(reference / "grid-self-supervised" / "sic_forward.npz")
    units, sigmas = len(data["g0"]), (data["sigma_x"].item(), data["sigma_g"].item())
    task = PermutedWalks(sigma_x=sigmas[0], sigma_g=sigmas[1], shortest=0)
    model = TransitionRNN(units=units, layers=(len(data["b1"]), len(data["b2"])), rescale=False)
    network = model.create(task).to(dtype).requires_grad_(False)
    weights = {
        "start": data["g0"],
        "basis": torch.cat([data["b3"][None], data["W3"].T]).reshape(-1, units, units),
    }
    for index, number in ((0, 1), (2, 2)):
        weights |= {
            f"features.{index}.weight": data[f"W{number}"],
            f"features.{index}.bias": data[f"b{number}"],
        }
    network.load_state_dict(weights)
    batch = {"moves": data["base_velocity"].to(dtype), "order": data["permutation"].T.long()}

    states = network(**batch)[1:].swapaxes(0, 1)
    assert_allclose(states, data["states"], atol=tolerance)
    losses = task.loss(network, batch)
    names = {
        "separation": "separation_mean",
        "invariance": "invariance_mean",
        "capacity": "capacity",
        "isometry": "conformal",
    }
    for ours, theirs in names.items():
        assert_allclose(losses[ours], data[theirs], rtol=tolerance, err_msg=ours)
    sums = pair_terms(states.flatten(0, 1), data["position"].flatten(0, 1), *sigmas)
    assert_allclose(sums[:2], [data["separation_sum"], data["invariance_sum"]], rtol=tolerance)
    assert (sums.far, sums.near) == (data["n_far"], data["n_near"])
