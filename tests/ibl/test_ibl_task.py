import numpy as np
import pytest
import torch
from scipy.stats import norm

from modelsys.analyses.ibl.behaviour import behaviour
from modelsys.registry.component import Invalid
from modelsys.registry.models.ibl_players import BayesianActor
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.base import Step
from modelsys.registry.tasks.ibl import bayes
from modelsys.registry.tasks.ibl.loop import BLANKS, play
from modelsys.registry.tasks.ibl.networks import any_player, replay, tanh_player
from modelsys.registry.tasks.ibl.task import IBL
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.training.base import Fitting
from modelsys.registry.training.gradient import Gradient

TASK = IBL()


def rng(seed=0):
    return np.random.default_rng(seed)


def published_student(gain):
    """The two units that Schaeffer et al. (2020) distilled."""
    model = RNN(units=2, activation="tanh", bias=True)
    network = model.create(TASK)
    network.recurrent.weight.data = torch.tensor([[0.54, 0.31], [0.19, 0.84]])
    network.input.weight.data = torch.tensor([[-0.19, 0.20, 0.005], [-0.04, 0.04, 0.021]])
    network.readout.weight.data = torch.tensor([[0.0, 0.0], [gain, 0.0]])
    return network


def test_blocks_sides_and_observations_have_their_statistics():
    script = TASK.script(200, 500, rng())
    lengths = np.concatenate([np.diff(np.flatnonzero(np.diff(stream)))[:3] for stream in script.block])
    assert (lengths.min(), lengths.max()) == (20, 100) and lengths.mean() == pytest.approx(49.4, abs=2)
    assert np.mean(script.side == script.block) == pytest.approx(0.8, abs=0.005)
    assert abs(script.block[:, 0].mean()) < 0.2 and not script.observations[:, :, :BLANKS].any()
    noise = script.evidence[..., BLANKS:] - (script.side * script.contrast)[..., None]
    assert (noise.mean(), noise.var()) == pytest.approx((0, 2), abs=0.01)


def test_an_undecided_player_times_out_and_a_sure_one_waits_for_the_blanks():
    script = TASK.script(1, 2, rng())
    undecided = play(lambda inputs, place: np.array([0.5]), script)
    assert undecided.reward[:, 0].tolist() == ([0, 0] + [-0.05] * 9 + [-1]) * 2
    assert undecided.table()["choice"].tolist() == [0, 0]
    sure = play(lambda inputs, place: np.array([0.95]), script)
    first, second = script.side[0]
    assert sure.reward[:, 0].tolist() == [0, 0, first, 0, 0, second]
    assert sure.inputs[:, 0, 2].tolist() == [0, 0, 0, first, 0, 0]


def test_streams_played_together_or_alone_go_the_same_way():
    script, network = TASK.script(3, None, rng()), published_student(6).double()
    together = play(tanh_player(network, torch.zeros(3, 2)), script).table()
    assert together.groupby("session").size().tolist() == script.trials.tolist()
    for stream in range(3):
        one = type(script)(*(part[[stream]] for part in script))
        alone = play(tanh_player(network, torch.zeros(1, 2)), one).table()
        np.testing.assert_array_equal(alone.iloc[:, 1:], together.query("session == @stream").iloc[:, 1:])


def test_the_numpy_player_equals_the_general_one_and_the_replay():
    network = RNN(units=10, activation="tanh", bias=True, init="uniform").create(TASK).double()
    network.readout.weight.data *= 8
    script, state = TASK.script(4, 30, rng()), torch.full((4, 10), 0.3, dtype=torch.float64)
    fast, plain = (play(player(network, state), script, 60) for player in (tanh_player, any_player))
    assert len(fast.table()["steps"].unique()) > 2
    np.testing.assert_array_equal(fast.place, plain.place)
    np.testing.assert_allclose(fast.p_right, plain.p_right, atol=1e-12)
    np.testing.assert_allclose(fast.p_right, replay(network, fast, state).output.softmax(-1)[..., 1].detach())


def test_windows_join_into_one_unbroken_session_and_then_start_afresh():
    task, network, carry = IBL(window=20, windows=3), published_student(10), {}
    windows = [task.next_window(network, Step(index, 2, rng(index), carry))[0] for index in range(4)]
    whole = play(tanh_player(network, torch.zeros(2, 2)), windows[0].script, 60)
    np.testing.assert_array_equal(np.vstack([window.place for window in windows[:3]]), whole.place)
    assert whole.live.all() and not windows[3].place[0].any()


@pytest.mark.parametrize("window", [15, None])
def test_a_resumed_training_equals_an_unbroken_one(tmp_path, window):
    task, model = IBL(window=window, blocks=1), RNN(units=4, activation="tanh", bias=True)
    unbroken, _ = Gradient(steps=4, batch_size=2).train(task, model)
    file = tmp_path / "resume.pt"

    def interrupt(step):
        raise KeyboardInterrupt

    training = Gradient(steps=4, batch_size=2, checkpoints=(3,))
    with pytest.raises(KeyboardInterrupt):
        training.fit(
            Fitting(
                task=task,
                model=model.create(task),
                resume_file=file,
                resume_seconds=0,
                keep_checkpoint=interrupt,
            )
        )
    resumed = model.create(task)
    training.fit(Fitting(task=task, model=resumed, resume_file=file))
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(("objective", "each"), [("published", -0.5), ("cross_entropy", np.log(2))])
def test_loss_of_an_undecided_network(objective, each):
    loss = IBL(objective=objective, window=24).training_loss(published_student(0), Step(0, 3, rng(), {}))
    assert loss["loss"].item() == pytest.approx(each * 10 / 12)


@pytest.mark.parametrize(("gain", "accuracy", "steps"), [(6, 0.877, 4.35), (14, 0.846, 3.33)])
def test_the_published_student_scores_as_it_should(gain, accuracy, steps):
    found = TASK.evaluate(published_student(gain), rng())
    assert found["accuracy"] == pytest.approx(accuracy, abs=0.008)
    assert found["steps_per_trial"] == pytest.approx(steps, abs=0.05)


def test_evidence_is_the_likelihood_ratio_of_the_observations():
    differences, contrasts = rng().normal(1, 2, 4), np.array(TASK.contrasts)[:, None]
    right, left = (norm.pdf(differences, side * contrasts, 2**0.5).prod(1).sum() for side in (1, -1))
    assert bayes.side_evidence(differences.sum(), 4, TASK.contrasts) == pytest.approx(np.log(right / left))


@pytest.mark.parametrize(
    ("options", "accuracy", "timeouts", "uses_blocks"),
    [
        ({}, 0.805, 0.153, True),
        ({"prior": "flat"}, 0.737, 0.222, False),
        ({"variant": "published"}, 0.864, 0.011, True),
    ],
)
def test_actors(options, accuracy, timeouts, uses_blocks):
    found = behaviour(TASK.trials(BayesianActor(**options).build(TASK), rng()))
    assert (found["accuracy"], found["timeouts"]) == pytest.approx((accuracy, timeouts), abs=0.01)
    assert (found["prior_gap"] > 0.1) == uses_blocks


def test_a_running_average_of_sides_also_tracks_the_block():
    task = IBL(test_streams=30)
    assert (
        behaviour(task.trials(BayesianActor(prior="running_average").build(task), rng()))["prior_gap"] > 0.1
    )


def test_refusals():
    with pytest.raises(Invalid, match="does the task 'ibl', not 'mod_cog'"):
        BayesianActor().check(ModCog())
    with pytest.raises(Invalid, match="contrast"):
        IBL(contrasts=(0,))
