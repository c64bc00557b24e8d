import pytest
import torch

from modelsys.registry.component import Invalid
from modelsys.registry.models.connectivity import Autapses, Dense, Feedforward, Local, Random
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.training.gradient import Gradient

TASK = ModCog(tasks=("dlygo", "dm1"))


def inputs(*shape):
    return torch.randn(*shape, 35, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@pytest.mark.parametrize(
    ("radius", "fan_in"), [(0, 1), (1, 5), (1.5, 9), (2, 13), (3, 29), (4, 49), (6, 113)]
)
def test_local_masks_count_the_lattice_points_in_a_disc(radius, fan_in):
    assert Local(radius=radius).mask(196).sum(1).unique().tolist() == [fan_in]


def test_random_wiring_keeps_the_count_and_the_autapses_and_follows_the_seed():
    model, local = RNN(units=100, connectivity=Random(radius=2)), Local(radius=2).mask(100)
    mask, again, other = (model.create(ModCog(seed=seed)).mask for seed in (0, 0, 1))
    assert mask.sum() == local.sum() and mask.diagonal().all() and (mask & local).sum() < 0.3 * local.sum()
    assert torch.equal(mask, again) and not torch.equal(mask, other)


@pytest.mark.parametrize("cell", ["plain", "gru", "lstm"])
def test_a_vector_of_autapses_is_the_local_mask_of_radius_zero(cell):
    vector, matrix = (
        RNN(units=9, cell=cell, bias=True, connectivity=wiring, self_init=(0.2, 0.9)).create(TASK).double()
        for wiring in (Autapses(), Local(radius=0))
    )
    outputs = [network(inputs(6, 3)).output for network in (vector, matrix)]
    torch.testing.assert_close(*outputs)
    sum(output.square().sum() for output in outputs).backward()
    torch.testing.assert_close(vector.recurrent.weight.grad, matrix.recurrent.weight.grad.sum(1))
    assert vector.synapses() == matrix.synapses() == len(vector.recurrent.weight)
    assert 0.2 <= vector.recurrent.weight.min() < vector.recurrent.weight.max() <= 0.9


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "linear"])
@pytest.mark.parametrize("wiring", [Dense(), Local(radius=1), Autapses()])
def test_the_packed_backward_pass_equals_autograd(wiring, activation):
    network = RNN(units=16, bias=True, activation=activation, connectivity=wiring).create(TASK).double()

    def gradients():
        loss = network.forward_packed(inputs(13), [4, 4, 3, 1, 1]).square().sum()
        return torch.autograd.grad(loss, list(network.parameters()))

    fused = gradients()
    with network.editing({"hidden": lambda hidden: hidden}):  # An edit forces the plain loop.
        torch.testing.assert_close(fused, gradients())


@pytest.mark.parametrize("wiring", [Random(radius=1), Feedforward()])
def test_absent_synapses_stay_at_zero_through_training(wiring):
    network, _ = Gradient(steps=5, batch_size=4).train(TASK, RNN(units=16, connectivity=wiring))
    assert not network.recurrent.weight[~network.mask].any() and not network.mask.all()


def test_a_backward_range_of_self_weights_is_refused():
    with pytest.raises(Invalid, match="low to high"):
        RNN(self_init=(1, 0))
