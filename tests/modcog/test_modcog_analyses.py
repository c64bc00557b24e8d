import numpy as np
import pytest
import torch
import xarray as xr
from sklearn.metrics import adjusted_rand_score

from modelsys.analyses.base import Run
from modelsys.analyses.general.learning import LearningSpeed
from modelsys.analyses.modcog.battery import DistinctTasks
from modelsys.analyses.modcog.clusters import TaskClusters, cluster_units
from modelsys.analyses.modcog.ring import RingAttractor
from modelsys.analyses.modcog.synapses import Synapses
from modelsys.registry.component import Invalid
from modelsys.registry.models.connectivity import Autapses, Feedforward
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import Adam


@pytest.mark.parametrize(
    ("battery", "variant", "distinct"),
    [(20, "corrected", 20), (20, "published", 18), (126, "corrected", 126), (132, "corrected", 126)],
)
def test_distinct_tasks(battery, variant, distinct):
    found = DistinctTasks()(Run(task=ModCog(battery=battery, variant=variant)))
    assert (found["named"], found["distinct"]) == (battery, distinct)


def test_planted_clusters_are_found_and_silent_units_left_out():
    rng, truth = np.random.default_rng(0), np.arange(60) % 3
    variance = (np.eye(3)[truth].repeat(2, 1) + 0.1 * rng.random((60, 6))).T * rng.uniform(1, 50, 60)
    found = cluster_units(np.hstack([variance, np.zeros((6, 4))]))
    assert found["best_k"] == 3 and found["best_silhouette"] > 0.8
    assert adjusted_rand_score(found["cluster"][:60], truth) == 1 and (found["cluster"][60:] == -1).all()
    assert np.isnan(cluster_units(np.zeros((6, 10)))["best_silhouette"])


def test_task_variance_is_zero_where_a_rule_shuts_a_unit_off():
    task = ModCog(tasks=("go", "dms"))
    network = RNN(units=8, connectivity=Feedforward()).create(task)
    network.input.weight.data.abs_()
    network.input.weight.data[:4, -1] = network.input.weight.data[4:, -2] = -100
    found = TaskClusters(trials=16)(Run(task=task, model=network))
    assert (found["variance"] > 0).values.tolist() == [[True] * 4 + [False] * 4, [False] * 4 + [True] * 4]
    assert found["best_k"] == 2 and found["best_silhouette"] == 1


def test_learning_speed_interpolates_its_first_crossing():
    score = xr.DataArray([0.1, 0.3, 0.7, 0.4, 0.9], {"evaluation_step": [0, 100, 200, 300, 400]})
    run = Run(results={"training": xr.Dataset({"mean_last_step": score, "trials_per_update": 64})})
    found = LearningSpeed(threshold=0.5)(run)
    assert [found[name].item() for name in ("updates", "trials", "area")] == pytest.approx([150, 9600, 0.475])
    assert LearningSpeed(threshold=0.95)(run)["updates"].isnull()


def test_time_constants_of_autapses():
    network = RNN(units=4, connectivity=Autapses()).create(ModCog())
    network.recurrent.weight.data = torch.tensor([np.exp(-0.2), 1, -0.5, 0], dtype=torch.float32)
    found = Synapses()(Run(model=network))
    np.testing.assert_allclose(found["time_constant"], [5, np.nan, np.nan, np.nan], rtol=1e-5)
    assert (found["count"], found["density"]) == (4, 0.25)


def rotating_ring(task, turn):
    """Two linear units that hold a position as an angle, and turn it by `turn` positions a step."""
    network = RNN(units=2, activation="linear").create(task)
    angles, step = torch.arange(16) * torch.pi / 8, torch.tensor(turn * torch.pi / 8)
    circle = torch.stack([angles.cos(), angles.sin()])
    network.recurrent.weight.data = torch.tensor([[step.cos(), -step.sin()], [step.sin(), step.cos()]])
    network.input.weight.data.zero_()[:, 1:17] = circle
    network.readout.weight.data.zero_()[1:] = 0.3 * circle.T
    return network


def test_a_perfect_ring_has_no_error_and_a_turning_one_its_drift():
    task = ModCog(tasks=("dlygo", "dlygointl"))
    probe = RingAttractor(rules=task.names, longest=20)
    still = probe(Run(task=task, model=rotating_ring(task, 0)))
    assert still["error"].sel(rule="dlygo").max() < 0.01
    np.testing.assert_allclose(
        still["error"].sel(rule="dlygointl", delay=[0, 3, 8, 14]), [0, 3, 8, 2], atol=0.01
    )
    np.testing.assert_allclose(still[["evenness", "plane_share"]].to_dataarray(), 1, atol=0.01)
    turning = probe(Run(task=task, model=rotating_ring(task, -1)))
    np.testing.assert_allclose(turning["drift"], [-1, -1], atol=0.01)
    np.testing.assert_allclose(turning["drift_error"], [1, 0], atol=0.01)


def test_the_published_reaches_turn_back_by_a_radian_a_step():
    task = ModCog(tasks=("dlygointr",), variant="published")
    network = rotating_ring(task, -8 / torch.pi)
    # Over the five steps of the stimulus, and the five of the answer, it turns by 2 + 5 radians more.
    angles = torch.arange(16) * torch.pi / 8 - 7
    circle = 0.3 * torch.stack([angles.cos(), angles.sin()], 1)
    network.readout.weight.data.zero_()[(1 + torch.arange(16)) % 16] = circle
    found = RingAttractor(rules=task.names, longest=20)(Run(task=task, model=network))
    assert found["drift"].item() == pytest.approx(-8 / np.pi, abs=0.01) and found["drift_error"] < 0.01
    assert found["error"].max() < 0.01


@pytest.mark.parametrize(("off_the_ring", "across"), [(0.5, 0), (1, 1)])
def test_a_push_along_a_ring_stays_and_one_off_it_goes_only_from_an_attractor(off_the_ring, across):
    task = ModCog(tasks=("dlygo",))
    network = RNN(units=400, activation="linear").create(task)
    network.recurrent.weight.data = torch.diag(torch.tensor([1, 1, *[off_the_ring] * 398]).float())
    network.input.weight.data.zero_()[:2] = rotating_ring(task, 0).input.weight.data
    found = RingAttractor(rules=task.names, longest=12)(Run(task=task, model=network))
    assert found["along_kept"].item() == pytest.approx(1, abs=0.01)
    assert found["across_kept"].item() == pytest.approx(across, abs=0.06)


def test_a_push_along_a_ring_of_discrete_attractors_goes():
    task = ModCog(tasks=("dlygo",))
    network = RNN(units=2, activation="tanh").create(task)
    network.recurrent.weight.data = 1.5 * torch.eye(2)  # Four stable corners.
    network.input.weight.data = 0.01 * rotating_ring(task, 0).input.weight.data
    found = RingAttractor(rules=task.names, longest=12)(Run(task=task, model=network))
    assert found["along_kept"] < 0.1 and found["evenness"].sel(delay=12) < 0.1


def test_a_network_with_no_memory_is_at_chance_on_the_ring():
    task = ModCog(tasks=("dlygo",))
    network = RNN(units=8, bias=True, connectivity=Feedforward()).create(task)
    found = RingAttractor(rules=task.names, longest=12)(Run(task=task, model=network)).sel(delay=5)
    assert found["error"].item() == pytest.approx(4, abs=0.1) and found["evenness"] == 0


def test_the_ring_probe_refuses_rules_that_the_network_never_met():
    with pytest.raises(Invalid, match="'dlygointr'"):
        RingAttractor().check(ModCog(battery=20), RNN())


def test_autapses_learn_to_bridge_a_delay_and_a_feedforward_network_does_not():
    task, training = ModCog(tasks=("dlygo",)), Gradient(steps=150, batch_size=32, optimizer=Adam(lr=0.03))

    def score(wiring):
        network, _ = training.train(task, RNN(units=48, bias=True, connectivity=wiring, self_init=(0.5, 1)))
        return task.evaluate(network, np.random.default_rng(0))["mean_last_step"]

    assert score(Autapses()) > 0.9 and score(Feedforward()) < 0.2
