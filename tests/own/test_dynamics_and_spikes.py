"""`dsa` against linear systems and its authors' package, and NWB files against a histogram."""

from datetime import UTC, datetime

import numpy as np
import pytest
import torch
from own.delayed import Delayed
from pynwb import NWBHDF5IO, NWBFile
from scipy.stats import ortho_group

import modelsys as ms
from modelsys.analyses.general.dsa import angle_between, eigenvalue_distance, linear_dynamics
from modelsys.parts import RNN, NeuralFit, read_nwb


def trajectories(system, rng, steps=20):
    states = [rng.normal(size=(30, len(system)))]
    for _ in range(steps):
        states.append(states[-1] @ system.T)
    return np.stack(states, 1)


def stable(size, rng):
    system = rng.normal(size=(size, size))
    return 0.95 * system / np.abs(np.linalg.eigvals(system)).max()


@pytest.mark.parametrize("size", [2, 3, 6, 10])
def test_linear_systems_that_differ_by_a_basis_are_at_distance_zero(size):
    rng = np.random.default_rng(size)
    first, other = (trajectories(stable(size, rng), rng) for _ in range(2))
    a, b, c = (linear_dynamics(x, 1, 10) for x in (first, first @ rng.normal(size=(size, size + 3)), other))
    assert angle_between(a, b) < 1e-4 and eigenvalue_distance(a, b) < 1e-6
    assert angle_between(a, c) > 0.1 and eigenvalue_distance(a, c) > 0.05


def test_rotations_are_matched_though_their_symmetric_parts_say_nothing():
    turns = np.zeros((6, 6))
    for block, angle in enumerate([0.2, 0.7, 1.3]):
        turns[2 * block : 2 * block + 2, 2 * block : 2 * block + 2] = [[1, angle], [-angle, 1]]
    basis = ortho_group.rvs(6, random_state=0)
    assert angle_between(turns, basis @ turns @ basis.T) < 1e-3


@pytest.mark.system
def test_it_equals_the_authors_package():
    from DSA.dmd import DMD
    from DSA.simdist import SimilarityTransformDist

    rng, ours, theirs = np.random.default_rng(0), [], []
    for _ in range(2):
        data = np.tanh(trajectories(stable(5, rng), rng))
        ours.append(linear_dynamics(data, 3, 4))
        (fitted := DMD(data, n_delays=3, rank=4)).fit()
        theirs.append(fitted.A_v.cpu().numpy())
        np.testing.assert_allclose(
            abs(ours[-1]), abs(theirs[-1]), atol=1e-3
        )  # A singular vector has no sign.
    torch.manual_seed(
        0
    )  # Its search starts at random, and can end at a local optimum. It scales what it is given.
    angle = min(
        SimilarityTransformDist(iters=800, lr=0.02).fit_score(*map(np.copy, theirs)) for _ in range(3)
    )
    assert angle_between(*ours) == pytest.approx(angle, abs=0.01)
    spectra = SimilarityTransformDist(score_method="wasserstein").fit_score(*theirs)
    assert eigenvalue_distance(*ours) ** 2 == pytest.approx(spectra, abs=1e-3)


SIGNS, STRENGTHS = np.tile(np.reshape(np.meshgrid([-1, 1], [0.5, 1, 2]), (2, -1)), 4)
GO = 10.0 * np.arange(24) + 3 + np.random.default_rng(1).random(24)
OBSERVED = [[(0.0, 100.0), (100.0, 240.0)], [(0.0, GO[12] + 0.15)], [(0.0, 20.0)]]


@pytest.fixture
def spikes(tmp_path):
    rng, session = np.random.default_rng(0), NWBFile("a session", "one", datetime(2020, 1, 1, tzinfo=UTC))
    for name in ("go_time", "side", "strength"):
        session.add_trial_column(name, name)
    for trial, (go, sign, strength) in enumerate(zip(GO, SIGNS, STRENGTHS, strict=True)):
        go = np.nan if trial == 23 else go
        session.add_trial(10.0 * trial, 10.0 * trial + 9, go_time=go, side=int(sign), strength=strength)
    session.add_invalid_time_interval(GO[13] - 0.15, GO[13] - 0.14)
    times = [rng.uniform(0, intervals[-1][1], 4000) for intervals in OBSERVED]
    for number, (own, intervals) in enumerate(zip(times, OBSERVED, strict=True)):
        session.add_unit(id=70 + number, spike_times=np.sort(own), obs_intervals=intervals)
    with NWBHDF5IO(tmp_path / "session.nwb", "w") as writer:
        writer.write(session)
    return tmp_path / "session.nwb", times


def test_rates_equal_a_histogram_and_unobserved_bins_are_gaps(spikes):
    file, times = spikes
    recording = read_nwb(
        file, {"sign": "side", "strength": "strength"}, "go_time", edges := np.arange(-2, 4) / 10
    )
    for trial in range(23):
        row = np.flatnonzero((recording.conditions == [SIGNS[trial], STRENGTHS[trial]]).all(axis=1))[0]
        for unit, own in enumerate(times):
            expected = np.histogram(own - GO[trial], edges)[0] / 0.1
            expected[GO[trial] + edges[1:] > OBSERVED[unit][-1][1]] = np.nan
            expected[0] = np.nan if trial == 13 else expected[0]
            np.testing.assert_allclose(recording.repeats[row, trial // 6, :, unit], expected)
    assert recording.counts[..., 0].sum() == 23 * 5 - 1


def fitted(**options):
    task, architecture = Delayed(), RNN(units=4)
    analysis = NeuralFit(by=("sign", "strength"), align="answer", window=(-2, 2), trials=200, **options)
    analysis.check(task, architecture)
    return analysis(ms.Run(task=task, model=architecture.create(task), architecture=architecture))


def test_a_fit_is_the_same_from_spikes_and_from_an_axis_for_each_condition(spikes, tmp_path):
    found = fitted(file=spikes[0], event="go_time", dt=0.1, columns={"sign": "side"})
    assert found["neuron"].values.tolist() == [70, 71, 72]
    assert np.isnan(found["neuron_r_squared"]).values.tolist() == [False, False, True]
    rates = read_nwb(
        spikes[0], {"sign": "side", "strength": "strength"}, "go_time", np.arange(-2, 4) / 10
    ).repeats
    demixed = rates[..., :2].reshape(2, 3, 4, 5, 2).transpose(4, 1, 0, 3, 2)
    np.savez(tmp_path / "rates.npz", activity=demixed, strength=[0.5, 1, 2])
    axes = ("neuron", "strength", "sign", "time", "trial")
    again = fitted(file=tmp_path / "rates.npz", axes=axes, levels={"sign": (-1, 1)})
    for name in ("r_squared", "rsa", "r_squared_ceiling"):
        assert again[name].item() == pytest.approx(found[name].item())
    with pytest.raises(ms.Invalid, match="axis 'sign' has 2 entries"):
        fitted(file=tmp_path / "rates.npz", axes=axes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": "go", "dt": 0.1, "columns": {"sign": "side"}}, "no column 'go'.*go_time"),
        ({"event": "go_time", "dt": 0.1}, "no column 'sign'"),
        ({"event": "go_time"}, "`dt`"),
        ({"event": "go_time", "dt": 100, "columns": {"sign": "side"}}, "Give `dt` in seconds"),
        ({"event": "strength", "dt": 0.1, "columns": {"sign": "side"}}, "far outside their trials"),
    ],
)
def test_what_an_nwb_file_lacks_is_named(spikes, options, message):
    with pytest.raises(ms.Invalid, match=message):
        fitted(file=spikes[0], **options)
