"""The loss that preserves distances, on codes whose loss is known."""

import numpy as np
import pytest
import torch

from modelsys.registry.component import Invalid
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.navigation.path_integration import PathIntegration
from modelsys.registry.tasks.navigation.state_losses import DistancePreservation


def test_two_places_cost_what_the_formula_says():
    places, states = torch.tensor([[0.0, 0.0], [0.3, 0.4]]), torch.tensor([[3.0, 0.0], [0.0, 7.0]])
    loss = DistancePreservation(stretch=2, reach=0.5, activity=0.1).loss(states, places)
    # Of the four pairs, two are 0.5 m and √2 apart. Half of the normalised activities are 1.
    assert loss.item() == pytest.approx(np.exp(-0.5) * (1 - 2**0.5) ** 2 / 2 - 0.1 * 0.5, abs=1e-6)


def test_a_flat_torus_of_the_right_size_costs_least():
    places = torch.rand(300, 2, generator=torch.Generator().manual_seed(0))
    rule = DistancePreservation(stretch=4, reach=0.05, activity=0)

    def loss(stretch):  # Two circles of radius 1/√2.
        phases = 2**0.5 * stretch * places
        return rule.loss(torch.cat([phases.cos(), phases.sin()], 1), places)

    assert loss(4) < min(loss(3.5), loss(4.5)) / 50


def test_without_its_loss_the_readout_learns_nothing():
    task = PathIntegration(steps=3, distances=DistancePreservation(), readout_weight=0)
    network = RNN(units=8).create(task)
    task.loss(network, task.sample(16, np.random.default_rng(0)))["loss"].backward()
    moved = {name.partition(".")[0]: bool(weight.grad.any()) for name, weight in network.named_parameters()}
    assert not moved.pop("readout") and all(moved.values())
    with pytest.raises(Invalid, match="nothing to learn"):
        PathIntegration(readout_weight=0)
