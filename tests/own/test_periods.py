"""`during`, `align`, `window` and `by`, against loops and means that are written by hand."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from own.delayed import STEPS, Delayed, Elman
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

import modelsys as ms
from modelsys.parts import (
    IBL,
    RADD,
    RNN,
    Activity,
    Behaviour,
    Beliefs,
    ContextFeatures,
    Dataset,
    Dimensionality,
    IntervalProduction,
    LinearDecoding,
    ModCog,
    Neurogym,
    PathIntegration,
    Performance,
    Push,
    RingAttractor,
    Silence,
    Synapses,
    TorchModule,
)

TASK, PLAIN = Delayed(), RNN(units=4, activation="tanh")
FIRST_TWO = torch.arange(4) < 2


def rng():
    return np.random.default_rng(0)


def run_of(task=TASK, architecture=PLAIN, *under):
    run = ms.Run(task=task.changed(), model=architecture.create(task), architecture=architecture)
    for each in under:
        each.check(run.task, architecture)
        each.apply(run)
    return run


@torch.no_grad()
def by_hand(network, inputs, when, change):
    """The states, with `change` made where `when` (time, batch) is true."""
    state, states = torch.zeros(inputs.shape[1], 4), []
    for now, is_meant in zip(inputs, torch.as_tensor(when), strict=True):
        if hasattr(network, "module"):
            state = network.module.rnn(now[None], state[None])[0][0]
        else:
            state = torch.tanh(network.input(now) + network.recurrent(state))
        states.append(state := torch.where(is_meant[:, None], change(state), state))
    return torch.stack(states)


def since(marks):
    return torch.arange(len(marks))[:, None] - marks.int().argmax(0)


@pytest.mark.parametrize("architecture", [PLAIN, TorchModule(name=Elman)])
@pytest.mark.parametrize(
    ("timing", "when"),
    [
        ({"during": "delay"}, lambda batch: batch["delay"]),
        ({"align": "answer", "window": (-1, 0)}, lambda batch: (since(batch["answer"]) + 0.5).abs() < 1),
        (
            {"during": "cue", "window": (1, 2)},
            lambda batch: batch["cue"] & ((torch.arange(STEPS) - 1.5).abs() < 1)[:, None],
        ),
    ],
)
@torch.no_grad()
def test_a_change_acts_at_its_steps_alone_in_whole_passes_and_in_single_steps(architecture, timing, when):
    run = run_of(TASK, architecture, Silence(units=(0, 1), **timing), Push(direction=(1, 0, 0, 2), **timing))
    batch = run.task.sample(6, rng())
    change = lambda h: h * ~FIRST_TWO + torch.tensor([1, 0, 0, 2])  # noqa: E731
    expected = by_hand(architecture.create(TASK), batch["inputs"], when(batch), change)
    torch.testing.assert_close(run.model(batch["inputs"]).hidden, expected)
    state = None
    for now, wanted in zip(batch["inputs"], expected, strict=True):
        torch.testing.assert_close(state := run.model.step(now, state)[1], wanted)
    with pytest.raises(ms.Invalid, match="must know the periods"):
        run.model(torch.zeros(3, 5, 2))


def test_a_mean_is_that_of_the_steps_that_are_silenced():
    batch, run = TASK.sample(8, rng()), run_of(TASK, PLAIN, Silence(to="mean", trials=8, during="cue"))
    mean = PLAIN.create(TASK)(batch["inputs"]).hidden[batch["cue"]].mean(0)
    batch = run.task.sample(3, rng())
    torch.testing.assert_close(run.model(batch["inputs"]).hidden[batch["cue"]], mean.expand(6, 4))


@pytest.mark.parametrize(
    ("task", "period"),
    [
        (ModCog(tasks=("go", "dlygo", "dm1"), in_a_row=2), "stimulus"),
        (IBL(test_trials=10), "blank"),
        (Neurogym(env="DelayComparison-v0"), "delay"),
        (IntervalProduction(), "timing"),
    ],
)
def test_shipped_tasks_are_silent_in_the_period_and_nowhere_else(task, period):
    run = run_of(task, RNN(units=4, activation="tanh", bias=True, init="uniform"), Silence(during=period))
    seen = run.task.observe(run.model, "hidden", 10, rng())
    assert 0 < seen.periods[period].mean() < 1
    np.testing.assert_array_equal(~seen.activity.any(1), seen.periods[period])
    assert Performance()(run).data_vars


def test_a_window_needs_no_periods():
    run = run_of(PathIntegration(steps=5), PLAIN, Silence(window=(2, 2)))
    seen = run.task.observe(run.model, "hidden", 3, rng())
    np.testing.assert_array_equal(~seen.activity.any(1), seen.time == 2)


def test_a_task_may_mean_something_else_by_periods():
    class Durations(Delayed):
        periods = {"cue": 2}

    assert "period_onset" not in Activity(trials=4)(run_of(Durations()))


@pytest.mark.parametrize("suffix", [".npz", ".csv"])
def test_a_dataset_has_periods_from_its_event_times(tmp_path, suffix):
    go, file = np.array([0.3, 0.1, np.nan, 0.29] * 5), tmp_path / f"trials{suffix}"
    inputs, labels = rng().normal(size=(20, 6, 1)), np.arange(20) % 2
    options = {"file": str(file), "events": ("go",), "dt": 0.1, "start_time": -0.1, "held_out": 0.5}
    if suffix == ".npz":
        np.savez(file, inputs=inputs, targets=labels, go=go)
    else:
        columns = {"trial": np.arange(20), "targets": labels, "go": go}
        pd.DataFrame({"x": inputs.ravel()} | {k: v.repeat(6) for k, v in columns.items()}).to_csv(
            file, index=False
        )
        options["trial_column"] = "trial"
    onsets = Activity()(run_of(task := Dataset(**options)))["period_onset"]
    np.testing.assert_array_equal(onsets[:, 0], np.array([4, 2, np.nan, 3] * 5)[task.split[1]])


def test_aligned_means_equal_those_made_by_hand_from_the_same_batches():
    run, generator, sums = run_of(), rng(), {}
    found = Activity(by=("sign", "strength"), align="delay", window=(-3, 9), trials=700)(run)
    for batch in (TASK.sample(size, generator) for size in (512, 188)):
        hidden, times = run.model(batch["inputs"]).hidden.detach().numpy(), since(batch["delay"])
        for (step, trial), time in np.ndenumerate(times):
            key = batch["sign"][trial].item(), batch["strength"][trial].item(), time
            sums.setdefault(key, []).append(hidden[step, trial])
    assert found["time"].values.tolist() == list(range(-3, 10))
    for (sign, strength, time), rows in sums.items():
        if time >= -3:
            cell = found.sel(sign=sign, strength=strength, time=time)
            np.testing.assert_allclose(cell["activity"], np.mean(rows, 0), atol=1e-5)
            assert cell["count"] == len(rows)
    assert found["activity"].sel(time=9).isnull().all() and not found["count"].sel(time=9).any()
    assert (found["period_onset"].sel(task_period=["cue", "delay"]) == [-2, 0]).all()
    moved = np.linalg.norm(found["activity"].sel(time=1) - found["activity"].sel(time=0), axis=-1)
    np.testing.assert_allclose(found["trajectory_speed"].sel(time=1), moved, rtol=1e-4)
    assert found["trajectory_speed"].sel(time=-2).isnull().all()  # Trials whose cue comes first join here.


def test_the_memory_of_means_does_not_grow_with_the_trials():
    def peak(trials):
        tracemalloc.start()
        Activity(by=("sign",), align="answer", trials=trials)(run_of(TASK, RNN(units=64)))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 1.2 * peak(1024)


def test_metrics_by_condition_come_from_that_condition_alone():
    class Echo(Delayed):
        def evaluate(self, network, rng):
            batch = self.sample(64, rng)
            return {"error": (batch["sign"] * batch["strength"]).mean()}

    found = Performance(by=("sign", "strength"))(run_of(Echo()))
    np.testing.assert_array_equal(found["error"], [[-0.5, -1, -2], [0.5, 1, 2]])
    assert (found["count"] == 64).all()


def test_a_psychometric_curve_counts_each_answer(tmp_path):
    level = np.arange(200) % 4 - 1.5
    inputs = level[:, None, None] + rng().normal(size=(200, 3, 1))
    np.savez(tmp_path / "a.npz", inputs=inputs, targets=np.where(level > 0, "right", "left"), level=level)
    run = run_of(task := Dataset(file=tmp_path / "a.npz", conditions=("level",), held_out=0.5))
    found, held = Performance(by=("level",))(run), task.split[1]
    is_right = run.model(torch.tensor(inputs[held]).float().transpose(0, 1)).output[-1].argmax(1).numpy()
    expected = pd.Series(is_right).groupby(level[held]).agg(["mean", "size"])
    np.testing.assert_allclose(found["chosen"].sel(choice="right"), expected["mean"])
    np.testing.assert_array_equal(found["count"], expected["size"])
    assert (found["accuracy"] * found["count"]).sum() / 100 == pytest.approx(
        Performance()(run)["accuracy"].item()
    )


def test_dimensionality_by_condition_and_step():
    found = Dimensionality(by=("sign",), in_time=True, align="cue", during="delay", directions=1)(
        run := run_of()
    )
    batch = TASK.sample(512, rng())
    chosen = (since(batch["cue"]) == 3) & (batch["sign"] == 1)
    variances, axes = np.linalg.eigh(np.cov(run.model(batch["inputs"]).hidden.detach()[chosen].T))
    cell = found.sel(sign=1, time=3)
    assert cell["participation_ratio"].item() == pytest.approx(
        variances.sum() ** 2 / (variances @ variances), 1e-4
    )
    assert abs(cell["direction"].values[0] @ axes[:, -1]) == pytest.approx(1)
    assert found["time"].values.tolist() == [2, 3, 4, 5]
    np.testing.assert_allclose(found["participation_ratio_of_means"], 1)  # Two means lie on a line.


def test_a_decoder_is_fitted_at_one_step_and_condition_and_tested_at_another():
    analysis = LinearDecoding(
        latents=("sign",), across=("strength", "time"), align="cue", window=(-1, 3), directions=True
    )
    found, halves = analysis(run := run_of()).squeeze(["latent", "site"]), []
    for seed, time, strength in zip(rng().integers(2**63, size=2), (1, 3), (2.0, 0.5), strict=True):
        batch = TASK.sample(512, np.random.default_rng(seed))
        chosen = (since(batch["cue"]) == time) & (batch["strength"] == strength)
        halves.append(
            (
                run.model(batch["inputs"]).hidden.detach()[chosen].double(),
                batch["sign"].expand(STEPS, -1)[chosen],
            )
        )
    scaler = StandardScaler().fit(halves[0][0])
    decoder = RidgeClassifier().fit(scaler.transform(halves[0][0]), halves[0][1])
    score = found["score"].sel(fitted_time=1, fitted_strength=2.0, time=3, strength=0.5)
    assert score.item() == pytest.approx(decoder.score(scaler.transform(halves[1][0]), halves[1][1]))
    slope = np.ravel(decoder.coef_) / scaler.scale_
    np.testing.assert_allclose(
        found["direction"].sel(time=1, strength=2.0), slope / np.linalg.norm(slope), atol=1e-5
    )
    same = found["score"].sel(fitted_strength=2.0, strength=2.0)
    assert same.sel(fitted_time=1, time=1) == 1 and same.sel(fitted_time=-1, time=-1) < 0.7


def test_the_shipped_tasks_score_a_perfect_network_as_perfect():
    task = IntervalProduction(noise=0)
    trials = task.test_set(rng())
    targets = torch.tensor(np.concatenate([each.targets for each in trials]))
    assert task.scores(targets, targets, trials) == {
        "test_loss": 0,
        "r_squared": 1,
        "responded": 1,
        "produced": 18,
        "timing_error": 0,
    }
    assert np.isnan(task.scores(0 * targets, targets, trials)["produced"])
    batch = ContextFeatures().sample(50, rng())
    row, column = np.divmod(batch["inputs"][0, :, :25].argmax(1).numpy(), 5)
    np.testing.assert_array_equal(batch["targets"].ravel(), np.where(batch["context"], row, column) / 2 - 1)


@pytest.fixture
def delayed(lab):
    shutil.copy(Path(__file__).with_name("delayed.py"), lab.folder / "my_parts.py")
    spec = {
        "plugins": ["my_parts.py"],
        "task": {"type": "delayed"},
        "model": {"type": "torch_module", "name": "Elman"},
    }
    return spec | {"training": {"steps": 2, "checkpoints": [0, 2]}, "analyses.score": None}


GENERAL = {
    "error": {"type": "performance", "by": ["sign"]},
    "activity": {"type": "activity", "by": ["sign"], "align": "answer", "window": [0, 1], "trials": 32},
    "participation_ratio": {
        "type": "dimensionality",
        "during": "answer",
        "in_time": True,
        "align": "answer",
        "window": [0, 1],
        "trials": 32,
    },
    "direction": {
        "type": "linear_decoding",
        "latents": ["strength"],
        "during": "answer",
        "trials": 32,
        "directions": True,
    },
    "error_intact": {
        "type": "lesions",
        "by": "axes",
        "variable": "population",
        "during": "cue",
        "repeats": 1,
    },
    "r_squared": {
        "type": "neural_fit",
        "file": "cells.npz",
        "by": ["sign", "strength"],
        "align": "answer",
        "window": [0, 1],
        "trials": 64,
    },
    **{
        f"mean_{name}": {"type": name, "over": ["step"], "during": "answer", "trials": 32}
        for name in ("cka", "procrustes", "rsa")
    },
    "mean_dsa": {"type": "dsa", "over": ["step"], "trials": 32, "delays": 1, "distance": "wasserstein"},
    "typical_speed": {"type": "slow_points", "starts": 2, "iterations": 2, "trials": 8},
    "flow": {"type": "fixed_points", "starts": 2, "iterations": 2, "trials": 8, "grid": 2},
}
UNDER = [
    {"type": "silence", "units": [0], "during": "delay"},
    {"type": "silence", "units": [0], "to": "mean"},
    {"type": "push", "align": "delay", "window": [1, 1]},
    {"type": "activity_noise", "sd": 0.5, "during": "delay"},
    {"type": "weight_noise", "sd": 0.5},
]


@pytest.mark.parametrize("result", GENERAL)
def test_every_general_analysis_runs_under_each_intervention_at_checkpoints(lab, delayed, result):
    sign, strength = np.reshape(np.meshgrid([-1, 1], [0.5, 1, 2]), (2, -1))
    np.savez("cells.npz", activity=rng().normal(size=(6, 2, 3)), sign=sign, strength=strength)
    plain = GENERAL[result] | {"at": "checkpoints"}
    usable = [UNDER[1], UNDER[4]] if "points" in plain["type"] else UNDER
    stages = {"plain": plain} | {
        f"under{number}": plain | {"under": [each]} for number, each in enumerate(usable)
    }
    assert not lab.run(
        delayed | {"analyses": {"score": None, "axes": {"type": "two_populations", "trials": 8}} | stages}
    ).failures
    intact, *changed = (lab.store.load("toy", name)[result].values for name in stages)
    assert np.isfinite(intact).all()
    for each, under in zip(changed, usable, strict=True):
        assert np.isfinite(each).all() and abs(each - intact).max() > 1e-6, under


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"type": "activity", "align": "dealy"}, "no period 'dealy'.*delay"),
        ({"type": "activity", "window": [-3, -1]}, "window is empty"),
        ({"type": "performance", "by": ["side"]}, "no condition 'side'"),
        ({"type": "linear_decoding", "across": ["times"]}, "no condition 'times'"),
        ({"type": "performance", "under": [{"type": "silence", "during": "go"}]}, "no period 'go'"),
        ({"type": "performance", "under": [{"type": "silence", "align": "end"}]}, "cannot count back"),
        ({"type": "slow_points", "under": [UNDER[0]]}, "one map from each state"),
        ({"type": "cka", "over": ["step"], "at": [1]}, r"list steps \[1\]"),
    ],
)
def test_what_does_not_exist_is_refused_at_validation(lab, delayed, stage, message):
    with pytest.raises(ms.ModelsysError, match=message):
        lab.load(delayed | {"analyses.bad": stage})


def test_a_window_that_no_trial_reaches_fails(lab, delayed):
    stage = {"type": "performance", "under": [{"type": "silence", "window": [50, 60]}]}
    assert (
        "no step of any trial met `window: [50, 60]`"
        in lab.run(delayed | {"analyses.late": stage}).failures[0]
    )


def test_means_give_a_direction_and_pick_a_group_and_are_drawn(lab, cli, delayed):
    contrast = {"where": {"sign": 1, "time": [0, 1]}, "minus": {"sign": -1}}
    pushed = {"type": "push", "direction": "means.activity", "normalise": True, **contrast}
    picked = {
        "type": "silence",
        "site": "rnn",
        "units": {"of": "means.activity", "best_of": "groups.population", **contrast},
    }
    stages = {
        "score": None,
        "means": {"type": "activity", "by": ["sign"], "align": "delay", "site": "state"},
        "groups": {"type": "two_populations", "trials": 8},
        "slow": {"type": "slow_points", "starts": 2},
        "pushed": {"type": "activity", "trials": 2, "window": [0, 0], "under": [pushed]},
        "picked": {"type": "activity", "trials": 2, "window": [0, 0], "under": [picked]},
        "plain": {"type": "activity", "trials": 2, "window": [0, 0]},
    }
    figures = {"paths": {"type": "trajectories", "of": "means", "slow_points": "slow"}}
    figures["trials"] = {"type": "trajectories", "of": "plain", "color": "strength"}
    assert not lab.run(delayed | {"analyses": stages, "figures": figures}).failures
    means, pushed, picked, plain = (
        lab.store.load("toy", x)["activity"] for x in ("means", "pushed", "picked", "plain")
    )
    contrast = (means.sel(sign=1) - means.sel(sign=-1)).sel(time=[0, 1]).mean("time")
    np.testing.assert_allclose((pushed - plain)[0, 0], contrast / np.linalg.norm(contrast), atol=1e-5)
    groups = lab.store.load("toy", "groups")["population"].values
    best = pd.Series(contrast).groupby(groups).mean().idxmax()
    np.testing.assert_array_equal(picked[0, 0] == 0, groups == best)
    cli("report", "--figures", "drawn")
    assert len(list(Path("drawn").rglob("*.png"))) == 2
    with pytest.raises(ms.ModelsysError, match="differ in `under`"):
        lab.load(delayed | {"analyses": stages, "figures": figures, "analyses.means.under": [UNDER[1]]})


def test_analyses_of_circuits_take_a_users_network():
    architecture = TorchModule(name=Elman)
    for task, analyses in [
        (IBL(test_trials=300), [Behaviour(), Beliefs(), RADD()]),
        (ModCog(tasks=("dlygo",)), [RingAttractor(rules=("dlygo",), positions=4, longest=12), Synapses()]),
    ]:
        for analysis in analyses:
            analysis.check(task, architecture)
            found = analysis(run := run_of(task, architecture))
            assert any(np.isfinite(each).all() for each in found.values())
    np.testing.assert_array_equal(found["self_weight"], run.model.module.rnn.weight_hh_l0.diagonal().detach())


def test_conditions_in_single_precision_are_labelled_as_they_were_written():
    class Single(Delayed):
        def sample(self, size, rng):
            return (batch := super().sample(size, rng)) | {"strength": (0.6 * batch["strength"]).float()}

    for analysis in (
        Performance(by=("strength",)),
        Activity(by=("strength",)),
        Activity(),
        Dimensionality(by=("strength",)),
    ):
        assert set(analysis(run_of(Single()))["strength"].values) == {0.3, 0.6, 1.2}


def test_the_shuffled_score_is_chance_even_where_one_axis_holds_the_latent():
    found = LinearDecoding(latents=("sign",), in_time=True, align="cue", window=(0, 4))(run_of())
    assert found["score"].max() == 1 and abs(found["shuffled"] - 0.5).max() < 0.08


class Voltage(torch.nn.Module):
    """It makes its first rate anew from its state."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.drive, self.rate, self.out = (
            torch.nn.Linear(inputs + 4, 4),
            torch.nn.Tanh(),
            torch.nn.Linear(4, outputs),
        )

    def forward(self, x, voltage=None):
        voltage = x.new_zeros(x.shape[1], 4) if voltage is None else voltage
        rates = [voltage.tanh()]
        for now in x:
            voltage = voltage.lerp(self.drive(torch.cat([now, rates[-1]], 1)), 0.4)
            rates.append(self.rate(voltage))
        return self.out(torch.stack(rates[1:])), voltage


def test_a_change_that_the_state_does_not_carry_is_never_stepped_over():
    run = run_of(TASK, TorchModule(name=Voltage), Silence(site="rate", units=(0, 1)))
    assert not Activity(site="rate", trials=4)(run)["activity"][..., :2].any()
    with pytest.raises(ms.Invalid, match="would be lost between steps"):
        Activity(site="state", trials=4)(run)
