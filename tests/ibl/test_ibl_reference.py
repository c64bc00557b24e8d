import attrs
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from modelsys.analyses.ibl.behaviour import behaviour
from modelsys.registry.models.ibl_players import BayesianActor
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.ibl import bayes
from modelsys.registry.tasks.ibl.loop import BLANKS, STEPS, Script, play
from modelsys.registry.tasks.ibl.networks import network_player, replay
from modelsys.registry.tasks.ibl.recordings import read_trials
from modelsys.registry.tasks.ibl.task import IBL

pytestmark = pytest.mark.reference
TASK = IBL()


@pytest.fixture
def folder(reference):
    return reference / "ibl-hierarchical-inference"


def script_of(data):
    side = data["side"][None].astype(int)
    return Script(0 * side, side, 0.0 * side, data["obs"][None], np.array([side.size]))


def assert_same_timing(rollout, data):
    np.testing.assert_array_equal(rollout.place[:, 0], STEPS * data["step_trial"] + data["step_index"])


def test_published_actor_plays_the_recorded_session(folder):
    data = np.load(folder / "bayes.npz")
    script = script_of(data)
    rollout = play(BayesianActor(variant="published").build(TASK).player(script), script)
    assert_same_timing(rollout, data)
    np.testing.assert_allclose(rollout.p_right[:, 0], data["actor_p_right"], atol=1e-9, rtol=0)
    np.testing.assert_allclose(rollout.reward[:, 0], data["actor_reward"], atol=1e-6, rtol=0)


def test_observer_matches(folder):
    data = np.load(folder / "bayes.npz")
    _, after = bayes.block_beliefs(pd.DataFrame({"session": 0, "side": data["side"]}), TASK.concordance)
    np.testing.assert_allclose(after[:-1], data["observer_block_posterior"][:-1], atol=1e-9, rtol=0)
    prior = bayes.side_prior(np.r_[0.5, after[:-1]], TASK.concordance)  # Published: with no switch step.
    np.testing.assert_allclose(prior, data["observer_stimulus_prior"], atol=1e-9, rtol=0)
    seen = data["step_index"] >= BLANKS
    trial, step = data["step_trial"][seen], data["step_index"][seen]
    total = script_of(data).evidence[0].cumsum(-1)[trial, step]
    p_right = expit(logit(prior[trial]) + bayes.side_evidence(total, step + 1 - BLANKS, TASK.contrasts))
    np.testing.assert_allclose(p_right, data["observer_p_right"][seen], atol=1e-9, rtol=0)


def test_network_rollout_loss_and_gradient(folder):
    data = np.load(folder / "rnn_rollout.npz")
    model = RNN(units=len(data["b"]), activation="tanh", bias=True)
    network = model.create(TASK).double()
    names = {"input.weight": "w_in", "input.bias": "b", "recurrent.weight": "w_rec"}
    names |= {"readout.weight": "w_out", "readout.bias": "b_out"}
    model.restore(network, {ours: data[theirs] for ours, theirs in names.items()})
    rollout = play(network_player(network, 1), script_of(data))
    assert_same_timing(rollout, data)
    trace, steps = replay(network, rollout), len(rollout.live)
    but_last = attrs.evolve(rollout, live=np.arange(steps)[:, None] < steps - 1)
    loss = TASK.loss_of(but_last, trace.output) * (steps - 1) / steps  # Published: it counts, but adds 0.
    loss.backward()
    ours = {"hidden": trace.hidden[:, 0].detach(), "p_right": rollout.p_right[:, 0], "loss": loss.item()}
    ours |= {"reward": rollout.reward[:, 0], "grad_w_rec": network.recurrent.weight.grad}
    for name, value in ours.items():
        np.testing.assert_allclose(value, data[name], atol=1e-6, rtol=0, err_msg=name)


def test_a_real_mouse_is_read_with_the_right_signs(folder):
    raw = pd.read_csv(folder / "mouse_trials.csv")
    found = behaviour(read_trials(folder / "mouse_trials.csv"))
    assert found["accuracy"] == pytest.approx((raw["feedbackType"] == 1).mean(), abs=1e-3)
    guesses = raw[(raw["contrastLeft"].fillna(raw["contrastRight"]) == 0) & (raw["choice"] != 0)]
    by_block = (guesses["choice"] == -1).groupby(guesses["probabilityLeft"]).mean()
    in_left, in_right = found["chose_right"][:, found["contrast"] == 0].ravel()
    assert [in_left, in_right] == pytest.approx([by_block[0.8], by_block[0.2]])
    assert np.nanmin(found["reaction_time"]) > 0
