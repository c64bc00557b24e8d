import pytest
import torch

from modelsys.registry.component import Invalid
from modelsys.registry.models.connectivity import Autapses, Local
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.navigation.path_integration import PathIntegration
from modelsys.registry.tasks.navigation.readouts import Cartesian
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import Adam

TASK = PathIntegration(steps=4, readout=Cartesian())
INPUTS = torch.randn(5, 3, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


def build(**options):
    return RNN(**{"units": 9} | options).create(TASK).double()


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "linear"])
def test_the_hand_written_backward_pass_equals_autograd(activation):
    network, outcomes = build(activation=activation, bias=True, init="uniform"), []
    for edits in ({}, {"hidden": lambda state: state}):  # An edit forces the plain loop.
        with network.editing(edits):
            output = network(INPUTS, INPUTS[0]).output
        outcomes.append([output, *torch.autograd.grad(output.sin().sum(), list(network.parameters()))])
    torch.testing.assert_close(*outcomes)


@pytest.mark.parametrize(("cell", "twin"), [("gru", torch.nn.GRU), ("lstm", torch.nn.LSTM)])
def test_gated_cells_equal_torch(cell, twin):
    network, twin = build(cell=cell, activation="tanh"), twin(2, 9).double()
    bias = torch.zeros_like(twin.bias_ih_l0)
    bias[9:18] = cell == "lstm"  # Our forget gate starts open.
    weights = {"weight_ih_l0": network.input.weight, "weight_hh_l0": network.recurrent.weight}
    twin.load_state_dict(weights | {"bias_ih_l0": bias, "bias_hh_l0": 0 * bias})
    torch.testing.assert_close(network(INPUTS).hidden, network.dense(twin(INPUTS)[0]).tanh())


def test_the_ugrnn_mixes_its_state_with_a_candidate():
    network, state = build(cell="ugrnn", activation="tanh"), torch.ones(3, 9, dtype=torch.float64)
    p, q = (network.input(INPUTS[0]) + network.recurrent(state)).chunk(2, -1)
    gate = torch.sigmoid(p + 1)
    torch.testing.assert_close(network.advance(state, INPUTS[0]), gate * state + (1 - gate) * q.tanh())


@pytest.mark.parametrize("cell", ["plain", "lstm", "gru", "ugrnn"])
def test_each_dropout_acts_where_its_name_says_and_only_in_training(cell):
    clean = build(cell=cell, activation="tanh")(INPUTS)
    readout = build(cell=cell, activation="tanh", readout_dropout=0.5).train()(INPUTS)
    assert torch.equal(readout.hidden, clean.hidden)
    assert not torch.equal(readout.output, clean.output)
    network = build(cell=cell, activation="tanh", recurrent_dropout=0.5)
    torch.testing.assert_close(network(INPUTS).output, clean.output)
    hidden = network.train()(INPUTS).hidden
    torch.testing.assert_close(hidden[0], clean.hidden[0])  # The first step has only input.
    assert not torch.allclose(hidden[1], clean.hidden[1])


def test_only_the_recurrent_weights_take_their_own_initialiser():
    network = build(recurrent_init="orthogonal")
    torch.testing.assert_close(
        network.recurrent.weight @ network.recurrent.weight.T, torch.eye(9).double(), atol=1e-6, rtol=0
    )
    assert network.readout.weight.abs().max() <= (6 / 11) ** 0.5


def test_a_masked_network_path_integrates_through_its_mask_alone():
    network, curves = Gradient(steps=40).train(TASK, RNN(units=25, connectivity=Local(radius=1)))
    assert (network.recurrent.weight != 0).sum(1).tolist() == [5] * 25
    assert curves["loss"][-1] < curves["loss"][0]


def test_a_time_constant_moves_the_state_part_of_the_way():
    plain, leaky, state = (
        build(activation="tanh"),
        build(activation="tanh", time_constant=4),
        INPUTS.new_zeros(3, 9),
    )
    for now in INPUTS:
        state = 0.75 * state + 0.25 * plain.advance(state, now)
    torch.testing.assert_close(leaky(INPUTS).state, state)


@pytest.mark.parametrize(
    "options",
    [
        {"rank": 2},
        {"rank": 2, "excitatory": 0.8, "time_constant": 2},
        {"excitatory": 0.8},
        {"excitatory": 0.8, "connectivity": Local(radius=1), "self_init": (0.3, 0.5)},
        {"excitatory": 0.8, "connectivity": Autapses()},
    ],
)
def test_rank_signs_and_masks_outlast_training(options):
    model = RNN(units=25, recurrent_penalty=1e-4, **options)
    network, curves = Gradient(steps=60, optimizer=Adam(lr=0.02)).train(TASK, model)
    weight = network.recurrent_weight().detach()
    assert curves["loss"][-1] < curves["loss"][0] and not weight.equal(model.create(TASK).recurrent_weight())
    if "rank" in options:
        assert torch.linalg.matrix_rank(weight) == 2
    if "excitatory" in options:
        assert weight[..., :20].min() >= 0 >= weight[..., 20:].max() and weight[..., 20:].min() < 0
    assert (weight != 0).sum() == network.synapses()


def test_excitation_and_inhibition_start_in_balance():
    weight = build(units=400, excitatory=0.8).recurrent_weight()
    assert (weight[:, :320].sum() / -weight[:, 320:].sum()).item() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    "options", [{"rank": 2, "connectivity": Local()}, {"rank": 10}, {"cell": "gru", "time_constant": 2}]
)
def test_options_that_cannot_combine_are_refused(options):
    with pytest.raises(Invalid, match=r"rank|plain cell"):
        RNN(units=9, **options)
