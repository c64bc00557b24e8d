"""Activity, slow points, similarity and fits to neurons, against answers that are known."""

import numpy as np
import pytest
import torch
import xarray as xr
from scipy import io, spatial
from torch import nn

import modelsys as ms
from modelsys.analyses.general.neural_fit import held_out_predictions, onto_bins
from modelsys.analyses.general.similarity import agreement, dissimilarities, procrustes_disparity
from modelsys.analyses.general.slow_points import modes, slow_points
from modelsys.parts import (
    CKA,
    IBL,
    RNN,
    RSA,
    Activity,
    Adam,
    FixedPoints,
    Gradient,
    LearningSpeed,
    ModCog,
    NeuralFit,
    Procrustes,
    SlowPoints,
    TorchModule,
)
from modelsys.registry.component import schema

NOISE = np.random.default_rng(0).normal(size=(40, 9))


@schema
class Products(ms.Task):
    """Two steady inputs, whose product is the target."""

    type_name, latents = "products", ("a", "b")

    def interface(self):
        return ms.Signals(2, 1)

    def sample(self, size, rng):
        a, b = torch.from_numpy(rng.choice([-1, -0.3, 0.3, 1], (2, size))).float()
        return {"inputs": torch.stack([a, b], 1).expand(5, -1, -1), "a": a, "b": b}

    def loss(self, network, batch):
        return {"loss": (network(batch["inputs"]).output[..., 0] - batch["a"] * batch["b"]).square().mean()}


TASK = Products()


def run_of(model, task=TASK):
    model.check(task)
    return ms.Run(task=task, model=model.create(task), architecture=model)


def system(rule):
    """A run whose network is h ← rule(h, u), in two dimensions."""

    class System(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.first = nn.Parameter(torch.zeros(2))

        def forward(self, inputs, state=None):
            state, states = self.first.expand(inputs.shape[1], 2) if state is None else state, []
            for now in inputs:
                states.append(state := rule(state, now))
            return torch.stack(states)[..., :1], state

    return run_of(TorchModule(name=System))


def test_activity_by_trial_and_by_condition_is_that_of_an_integrator():
    run = system(lambda h, u: h + u)
    trials = Activity(trials=9)(run)
    xr.testing.assert_allclose(trials["activity"].isel(unit=0, drop=True), trials["a"] * (trials["time"] + 1))
    means = Activity(by=("b", "a"), align="end")(run)
    assert means["site_read"] == "state"
    assert means["activity"].dims == ("b", "a", "time", "unit") and means["count"].sum() == 512 * 5
    assert means["activity"].sel(a=-1, time=-1, unit=0).values == pytest.approx(-5)


@pytest.mark.parametrize("task", [ModCog(tasks=("go", "dlygo")), IBL()], ids=["packed", "closed_loop"])
def test_trials_of_unequal_length_are_laid_out_in_time(task):
    run = run_of(RNN(units=3, activation="tanh", bias=True, init="uniform"), task)
    found = Activity(trials=8)(run)
    is_running = found["activity"].notnull().all("unit").values
    assert len(is_running) == 8 and (np.diff(is_running * 1) <= 0).all()
    if isinstance(task, ModCog):
        assert {*zip(found["rule"].values, is_running.sum(1), strict=True)} == {("go", 15), ("dlygo", 20)}
        batch = task.sample(8, np.random.default_rng(0))
        alone = run.model(batch["inputs"][batch["trial"] == 3][:, None]).hidden[:, 0].detach()
        assert found["activity"][3, : len(alone)].values == pytest.approx(alone.numpy(), abs=1e-6)


def test_a_bistable_unit_has_two_attractors_and_a_saddle():
    gains = torch.tensor([2.0, 0.5])
    run = system(lambda h, u: torch.tanh(gains * h + 0.1 * u))
    found = SlowPoints()(run).sel(input="zero").dropna("point", how="all")
    found = found.sortby(found["location"].sel(coordinate=0, drop=True))
    edge = 0.9575040240772687  # Solves x = tanh 2x.
    assert found["fixed"] == found["found"] == 3 and found["unstable"].values.tolist() == [0, 1, 0]
    assert found["location"].values == pytest.approx(np.array([[-edge, 0], [0, 0], [edge, 0]]), abs=1e-7)
    stable = [0.5, 2 * (1 - edge**2)]
    assert found["eigenvalue_real"].values == pytest.approx(np.array([stable, [2, 0.5], stable]), abs=1e-6)
    assert found["right_real"][1].values == pytest.approx(np.eye(2), abs=1e-6)
    assert found["output"].values[:, 0] == pytest.approx([-edge, 0, edge], abs=1e-7)
    assert FixedPoints()(run)["attractors"].item() == 2


def test_a_line_attractor_gives_a_line_its_direction_and_its_selection_vector():
    matrix = torch.tensor([[1.0, 1.0], [0.0, 0.5]])  # It keeps x + 2y, and decays onto the x axis.
    run = system(lambda h, u: h @ matrix.T.to(h) + u)
    found = SlowPoints(inputs={"rest": (0, 0), "pushed": (1, 0)})(run)
    rest = found.sel(input="rest").dropna("point", how="all")
    assert rest["fixed"] > 20 and rest["line_share"] == pytest.approx(1) == rest["line_alignment"]
    assert rest["modulus"].values == pytest.approx(np.tile([1, 0.5], (rest.sizes["point"], 1)))
    assert rest["left_real"][0, 0].values == pytest.approx(np.array([1, 2]) / 5**0.5)
    assert found["fixed"].sel(input="pushed") == 0


def test_the_ghost_of_a_fixed_point_is_slow_and_not_fixed():
    starts = torch.linspace(-2, 2, 6, dtype=torch.float64)[:, None]
    points, speeds = slow_points(lambda x: x + 0.1 * ((x - 0.5) ** 2 + 0.01), starts)
    assert points.numpy() == pytest.approx(0.5, abs=1e-4) and speeds.numpy() == pytest.approx(1e-3)
    assert SlowPoints()(system(lambda h, u: h + 1 + u))["found"].item() == 0


def test_a_spiral_has_complex_modes():
    jacobian = 0.9 * np.array([[np.cos(0.3), -2 * np.sin(0.3)], [np.sin(0.3) / 2, np.cos(0.3)]])
    values, right, left = modes(jacobian)
    assert values == pytest.approx(0.9 * np.exp([0.3j, -0.3j]))
    assert right @ jacobian.T == pytest.approx(values[:, None] * right)
    assert left @ jacobian == pytest.approx(values[:, None] * left)


def test_procrustes_equals_scipy():
    first, second = NOISE[:, :5], NOISE[:, 2:5] + NOISE[:, 6:]
    expected = spatial.procrustes(first, np.pad(second, [(0, 0), (0, 2)]))[2]
    assert procrustes_disparity(first, second) == pytest.approx(expected)
    assert procrustes_disparity(first, 3 * first[:, ::-1] + 1) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("distance", ["correlation", "euclidean"])
def test_rsa_equals_rsatoolbox(distance):
    toolbox = pytest.importorskip("rsatoolbox")
    patterns = NOISE[:, :5], NOISE[:, 2:]
    ours = [dissimilarities(each, distance) for each in patterns]
    theirs = [toolbox.rdm.calc_rdm(toolbox.data.Dataset(each), method=distance) for each in patterns]
    assert ours[0] == pytest.approx(theirs[0].dissimilarities[0])
    for comparison, method in {"spearman": "spearman", "pearson": "corr", "cosine": "cosine"}.items():
        assert agreement(*ours, comparison) == pytest.approx(toolbox.rdm.compare(*theirs, method).item())


@pytest.mark.parametrize("by", [(), ("a", "b")])
@pytest.mark.parametrize(("measure", "same"), [(CKA, 1), (Procrustes, 0), (RSA, 1)])
def test_a_group_finds_the_network_that_is_a_mirror_image(measure, same, by):
    runs = [system(rule) for rule in (lambda h, u: h + u, lambda h, u: h - 2 * u, lambda h, u: h + u.flip(1))]
    group = ms.Group(labels=[{"n": n} for n in range(3)], load=runs.__getitem__)
    matrix = measure(by=by, site="output").compare(group)[measure.type_name]
    assert matrix[0, 1] == pytest.approx(same, abs=1e-3) and abs(matrix[0, 2] - same) > 0.7


@pytest.fixture(scope="module")
def trained():
    """A run, and the true means (a, b, time, neuron) of neurons that mix its units."""
    model = RNN(units=4, activation="tanh", bias=True, init="glorot_normal")
    network, curves = Gradient(steps=300, optimizer=Adam(lr=0.03)).train(TASK, model)
    run = ms.Run(task=TASK, model=network, architecture=model, results={"training": curves})
    units = Activity(by=("a", "b"))(run)["activity"]
    mixing = xr.DataArray(
        np.linalg.qr(np.random.default_rng(1).normal(size=(30, 4)))[0], dims=("neuron", "unit")
    )
    return run, xr.dot(units, mixing)


def fit(run, folder, **options):
    (file,) = folder.iterdir()
    return NeuralFit(file=file, by=("a", "b"), **options)(run)


def rows_of(neurons):
    rows = neurons.stack(row=("a", "b")).transpose("row", ...)
    return {"activity": rows.values, "a": rows["a"].values.astype(float).round(2), "b": rows["b"].values}


def test_neurons_made_from_a_network_are_fitted_up_to_their_ceiling(trained, tmp_path):
    run, truth = trained
    noisy = truth.expand_dims(repeat=6) + np.random.default_rng(2).normal(0, 0.25, (6, *truth.shape))
    noisy.to_dataset(name="activity").to_netcdf(tmp_path / "cells.nc")
    found, means = fit(run, tmp_path), noisy.mean("repeat")
    best = 1 - ((means - truth) ** 2).mean() / means.var(("a", "b", "time")).mean()
    assert found["r_squared_ceiling"] == pytest.approx(best.item(), abs=0.02) and best < 0.9
    assert best - 0.1 < found["r_squared"] < best  # Weights fitted to noisy means cost a little.
    assert found["rsa"] == pytest.approx(found["rsa_ceiling"].item(), abs=0.03)
    assert found["r_squared_untrained"] < found["r_squared"] - 0.05
    assert found["rsa_untrained"] < found["rsa"] - 0.05


@pytest.mark.parametrize("form", ["npz", "mat", "repeats", "trials", "binned"])
def test_a_recording_reads_the_same_in_every_form(trained, tmp_path, form):
    run, truth = trained
    arrays, options = {name: each[::-1] for name, each in rows_of(truth).items()}, {}
    if form == "repeats":
        arrays["activity"] = np.stack([arrays["activity"]] * 2 + [np.nan * arrays["activity"]], 1)
    elif form == "trials":
        arrays = {name: np.concatenate([each, each]) for name, each in arrays.items()}
    elif form == "binned":
        arrays["activity"], options = (
            arrays["activity"][:, 1:].reshape(16, 2, 2, 30).mean(2),
            {"steps": (1, 4)},
        )
    io.savemat(tmp_path / "cells.mat", arrays) if form == "mat" else np.savez(
        tmp_path / "cells.npz", **arrays
    )
    found = fit(run, tmp_path, **options)
    assert found["r_squared"] > 0.999 and found["rsa"] > 0.999
    assert found["r_squared_ceiling"] == 1 if form in ("repeats", "trials") else found["rsa_ceiling"].isnull()


def test_noise_is_not_fitted_however_many_units_there_are():
    rng = np.random.default_rng(0)
    units, neurons = rng.normal(size=(12, 1, 200)).repeat(5, 1), rng.normal(size=(12, 1, 20)).repeat(5, 1)
    assert np.square(held_out_predictions(units, neurons, 5) - neurons).mean() > neurons.var((0, 1)).mean()
    assert onto_bins(np.arange(3.0)[None, :, None], 2).ravel() == pytest.approx([1 / 3, 5 / 3])


@pytest.mark.parametrize(
    ("change", "by", "message"),
    [
        (lambda x: x | {"a": 2 * x["a"]}, "ab", r"a=-2\.0, which the task never gives"),
        (lambda x: x | {"c": x["b"]}, "ac", "has no condition 'c'"),
        (lambda x: {"activity": x["activity"], "a": x["a"]}, "ab", "has no array 'b'"),
        (lambda x: x | {"activity": x["activity"][:, :3]}, "ab", "3 time bins, and trials have up to 5"),
        (lambda x: x | {"activity": x["activity"].T}, "ab", "'a' has 16 values"),
        (lambda x: x | {"activity": x["activity"] * ([np.nan] + [1] * 29)}, "ab", "neuron 0 has no value"),
    ],
)
def test_a_recording_that_does_not_match_is_refused_before_training(trained, tmp_path, change, by, message):
    np.savez(tmp_path / "cells.npz", **change(rows_of(trained[1])))
    with pytest.raises(ms.Invalid, match=message):
        NeuralFit(file=tmp_path / "cells.npz", by=tuple(by)).check(TASK, trained[0].architecture)


def test_learning_speed_reads_any_curve():
    curves = xr.Dataset({"loss": ("step", [4.0, 2, 1]), "trials_per_update": 8}, {"step": [10, 20, 30]})
    speed = LearningSpeed(metric="loss", threshold=1.5, falling=True)
    assert speed(ms.Run(results={"training": curves}))["trials"] == 25 * 8
    with pytest.raises(ms.Invalid, match=r"no curve 'mean_last_step'.*Choose from: loss"):
        LearningSpeed().check_readings({"training": Gradient().variables(TASK)})
