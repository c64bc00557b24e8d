import numpy as np
import pandas as pd
import pytest
import torch

from modelsys.analyses.base import Run
from modelsys.analyses.dynamics import FixedPoints, fixed_points
from modelsys.analyses.ibl.behaviour import Behaviour, behaviour
from modelsys.analyses.ibl.beliefs import Beliefs, belief_plane, coupling
from modelsys.analyses.ibl.carry_over import CarryOver
from modelsys.analyses.ibl.circuit import TwoPopulations
from modelsys.analyses.ibl.students import RADD, TWO_UNITS, TrainedStudent, fit_dynamics
from modelsys.registry.component import Invalid
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.ibl.networks import replay
from modelsys.registry.tasks.ibl.task import IBL
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import Adam

TASK = IBL(test_streams=30, window=50)


def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def teacher():
    model = RNN(units=20, activation="tanh", bias=True, init="uniform")
    return Gradient(steps=300, batch_size=32, optimizer=Adam(lr=4e-3)).train(TASK, model)[0]


def test_curves_of_a_player_who_always_backs_the_block():
    script = TASK.script(6, 300, rng())
    columns = {name: getattr(script, name).ravel() for name in ("block", "side", "contrast")}
    found = behaviour(
        pd.DataFrame({"session": np.arange(6).repeat(300), "choice": columns["block"], **columns})
    )
    assert found["prior_gap"] == 1 and found["contrast"] == pytest.approx(np.linspace(-1, 1, 11))
    assert found["chose_right"].tolist() == [[0] * 11, [1] * 11]
    assert found["psychometric"].tolist() == [[1] * 11, [0] * 11]
    assert np.isnan(found["chronometric"]).all()


def test_recovery_counts_only_blocks_that_follow_the_other_side():
    block = np.array([0, 0, 1, 1, -1, -1, -1, 1, 1, -1])
    wrong = np.array([1, 1, 1, 1, 1, 0, 0, 1, 1, 0])
    trials = {
        "session": [0] * 7 + [1] * 3,
        "block": block,
        "side": 1,
        "contrast": 1.0,
        "choice": 1 - 2 * wrong,
    }
    np.testing.assert_array_equal(behaviour(pd.DataFrame(trials))["recovery"][:4], [0.5, 1, 1, np.nan])


def recording():
    """Thirty neurons that hold a plane, in which each step's evidence moves two beliefs by 0.8 and 0.2."""
    random = rng()
    block = np.repeat([1, -1] * 10, 30)
    trials = pd.DataFrame(
        {"block": block, "side": random.choice([-1, 1], 600), "contrast": random.random(600)}
    )
    trials["choice"], trial = trials["side"], np.arange(600).repeat(3)
    moved = (trials["side"] * trials["contrast"]).to_numpy()[trial] * np.tile([1, 2, 3], 600)
    beliefs = np.column_stack([0.8 * moved, 0.2 * moved + 2 * block[trial]])
    axes = np.linalg.qr(random.normal(size=(30, 2)))[0].T
    return beliefs @ axes + 0.01 * random.normal(size=(1800, 30)), trials, trial, beliefs, axes


def test_plane_and_coupling_of_recorded_neurons():
    activity, trials, trial, beliefs, axes = recording()
    plane = belief_plane(activity, trials, trial)
    assert plane.variance_share > 0.99 and plane.plane_decoding == plane.full_decoding == 1
    assert np.diag(plane.axes @ axes.T).min() > 0.95
    assert plane.angle == pytest.approx(np.degrees(np.arccos(plane.axes[0] @ plane.axes[1])))
    assert coupling(beliefs, trials, trial) == pytest.approx([0.8, 0.2])
    assert belief_plane(activity[2::3], trials).plane_decoding == 1


def test_faults_in_a_recording_are_named():
    activity, trials, trial, *_ = recording()
    with pytest.raises(Invalid, match="600 samples by units"):
        belief_plane(activity, trials)
    with pytest.raises(Invalid, match="no column 'block'"):
        belief_plane(activity, trials.drop(columns="block"), trial)
    with pytest.raises(Invalid, match="both sides of 'block'"):
        belief_plane(activity, trials.assign(block=1), trial)
    with pytest.raises(Invalid, match="two or more samples"):
        coupling(activity[:600], trials, np.arange(600))
    activity[7, 3] = np.nan
    with pytest.raises(Invalid, match="sample 7"):
        belief_plane(activity, trials, trial)


def test_a_trained_network_uses_the_blocks_and_couples_its_beliefs(teacher):
    acts, believes = (analysis(Run(task=TASK, model=teacher)) for analysis in (Behaviour(), Beliefs()))
    assert acts["prior_gap"] > 0.2 and 0 < acts["shortfall"] < 0.04
    assert Behaviour(as_observer=True)(Run(task=TASK, model=teacher))["shortfall"] == 0
    assert believes["block_correlation"] > 0.7 and believes["stimulus_slope"] > believes["block_slope"] > 0
    assert believes["observer_block_slope"] == 0


def test_regression_recovers_the_weights_of_two_units():
    network = TWO_UNITS.create(TASK).double().requires_grad_(False)
    rollout = IBL(test_streams=3, test_trials=20).test(network, rng())
    weight, bias, r_squared = fit_dynamics(rollout.rows(replay(network, rollout).hidden.numpy()), rollout)
    np.testing.assert_allclose(
        weight, torch.hstack([network.recurrent.weight, network.input.weight]), atol=1e-8
    )
    np.testing.assert_allclose(bias, network.input.bias, atol=1e-8)
    assert r_squared == pytest.approx(1)


def test_radd_keeps_the_teachers_behaviour(teacher):
    run = Run(task=TASK, model=teacher)
    found, made = RADD().outcome(run)
    assert abs(found["accuracy_change"]) < 0.02 and abs(found["gap_change"]) < 0.1
    assert found["free_running"].min() > 0.9 and made.state_size == 2


@pytest.mark.parametrize("target", ["teacher", "task"])
def test_a_student_improves_with_training_and_leaves_the_teacher_alone(teacher, target):
    task, before = IBL(test_streams=10, test_trials=100, window=30), teacher.recurrent.weight.clone()
    short, long = (
        TrainedStudent(target=target, training=Gradient(steps=steps, optimizer=Adam(lr=0.05)))(
            Run(task=task, model=teacher)
        )
        for steps in (1, 100)
    )
    assert short["accuracy_change"] < -0.7 and long["accuracy_change"] > -0.1
    assert torch.equal(before, teacher.recurrent.weight)


def test_two_planted_populations_are_found():
    network, sign = RNN(units=8, activation="tanh").create(TASK), torch.tensor([1.0, -1.0] * 4)
    network.recurrent.weight.data = 0.1 * sign.outer(sign)
    network.input.weight.data = sign.outer(torch.tensor([-1.0, 1.0, 0.0])) + 0.1 * network.input.weight.data
    found = TwoPopulations(trials=50)(Run(task=TASK, model=network))
    assert found["population"].values.tolist() == [0, 1] * 4
    assert (found["within"].item(), found["across"].item()) == pytest.approx((0.1, -0.1))


def test_fixed_points_of_a_bistable_unit_beside_a_leaky_one():
    starts = torch.from_numpy(rng().uniform(-1, 1, (30, 2)))
    points, moduli = fixed_points(lambda h: torch.tanh(h * torch.tensor([2.0, 0.5])), starts)
    well = 0.957504  # Solves h = tanh 2h.
    assert points[0] == pytest.approx([0, 0]) and sorted(points[1:, 0]) == pytest.approx([-well, well])
    np.testing.assert_allclose(moduli, [[2, 0.5]] + [[0.5, 2 * (1 - well**2)]] * 2, atol=1e-5)


def test_a_line_attractor_gives_many_points_and_a_drift_gives_none():
    starts = torch.from_numpy(rng().normal(size=(10, 2)))
    points, moduli = fixed_points(lambda h: h * torch.tensor([1.0, 0.5]), starts)
    assert len(points) == 10 and moduli[:, 0] == pytest.approx(1)
    assert len(fixed_points(lambda h: h + 1, starts)[0]) == 0


def test_the_flow_of_a_leaky_network_points_at_its_fixed_point():
    network = RNN(units=2, activation="linear").create(TASK)
    network.recurrent.weight.data = 0.75 * torch.eye(2)
    found = FixedPoints(inputs={"held": (1, 2, 0)}, trials=20, starts=4)(Run(task=TASK, model=network))
    assert found["found"] == found["attractors"] == 1 and found["slowest"].item() == pytest.approx(0.75)
    assert abs(found["flow"] - 0.25 * (found["location"].isel(point=0) - found["grid"])).max() < 1e-6


def test_fixed_points_serve_a_gated_cell_on_another_task():
    task = ModCog(tasks=("go",))
    network = RNN(units=5, cell="lstm", activation="tanh").create(task)
    network.recurrent.weight.data.zero_()
    found = FixedPoints(trials=4, starts=3)(Run(task=task, model=network))
    assert found["slowest"].item() == pytest.approx(1 / (1 + np.exp(-1)))  # The forget gate at rest.
    with pytest.raises(Invalid, match="'cue' has 2 values, but the task has 34 inputs"):
        FixedPoints(inputs={"cue": (0, 1)}).check(task, RNN())


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_a_leaky_sum_carries_over_what_three_steps_leave_of_it(memory):
    network = RNN(units=1, activation="linear").create(TASK).eval().requires_grad_(False)
    network.input.weight.copy_(torch.tensor([[-1.0, 1.0, 0.0]]))
    network.recurrent.weight.fill_(memory)
    network.readout.weight.copy_(torch.tensor([[-1.0], [1.0]]))
    found = CarryOver().measure(Run(task=TASK, model=network, rng=rng()))
    assert found == pytest.approx({"at_once": 2, "next_trial": 2 * memory**3, "share": memory**3}, abs=1e-4)
