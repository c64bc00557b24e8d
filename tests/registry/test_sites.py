"""An edit or a recording does what it says, or is refused."""

import numpy as np
import pytest
import torch

from modelsys.registry.component import Invalid, schema
from modelsys.registry.models.network import Network
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.base import Signals, Task


class Summing(Network):
    def __init__(self, stacks=True):
        super().__init__()
        self.gain, self.stacks = torch.nn.Parameter(torch.ones(())), stacks

    def forward(self, inputs):
        steps = [torch.zeros_like(inputs[0])]
        for now in inputs:
            steps.append(self.site("sum", steps[-1] + self.gain * now))
        if self.stacks:
            self.record("sum", torch.stack(steps[1:]))
        return steps[-1]


@schema
class Stepping(Task):
    """Calls the network once for each step."""

    type_name = "stepping"

    def interface(self):
        return Signals(1, 1)

    def sample(self, size, rng):
        return {"inputs": torch.ones(3, size, 1)}

    def loss(self, network, batch):
        return {"loss": sum(network(now[None]).sum() for now in batch["inputs"])}


INPUTS = torch.ones(3, 2, 1)


def test_a_site_that_does_not_exist_is_refused():
    network = Summing()
    for block in (network.editing({"summ": torch.zeros_like}), network.recording("sum", "summ")):
        with pytest.raises(Invalid, match=r"no site 'summ'\. Did you mean 'sum'"), block:
            network(INPUTS)
    with pytest.raises(Invalid, match="no site 'summ'"), network.recording("summ") as seen:
        network(INPUTS), seen["summ"]
    assert not network.is_any_watched


def test_what_is_only_recorded_cannot_be_edited():
    network = RNN(units=4, cell="gru").create(Stepping())
    with pytest.raises(Invalid, match="only be recorded"), network.editing({"note": torch.zeros_like}):
        network.record("note", network(INPUTS).hidden)


@pytest.mark.parametrize(
    ("cell", "site"), [("gru", "cell"), ("lstm", "cell"), ("lstm", "state"), ("plain", "state")]
)
def test_an_edit_of_the_recurrent_units_is_there_at_the_next_step(cell, site):
    model = RNN(units=4, cell=cell, activation="tanh")
    network, state, states = model.create(Stepping()), None, []
    for now in INPUTS:
        states.append(state := network.step(now, state)[1].index_fill(1, torch.tensor([1]), 0))
    with (
        network.editing({site: lambda x: x.index_fill(-1, torch.tensor([1]), 0)}),
        network.recording("state") as seen,
    ):
        output = network(INPUTS).output
    torch.testing.assert_close(seen["state"], torch.stack(states))
    torch.testing.assert_close(output, network.read(torch.stack(states))[0])
    assert model.site_named(None) == ("hidden" if cell == "plain" else "cell")


def test_a_time_loop_gives_every_step_or_is_refused():
    network = Summing()
    with network.recording("sum") as seen:
        network(2 * INPUTS), network(INPUTS)
    assert seen["sum"][:, 0, 0].tolist() == [1, 2, 3]
    with pytest.raises(Invalid, match="only the last"):
        Stepping().observe(network, "sum", 2, np.random.default_rng(0))
    network = Summing(stacks=False)
    with pytest.raises(Invalid, match="reached 3 times"), network.recording("sum"):
        network(INPUTS)


def test_an_inner_block_does_not_hide_an_outer_one():
    network = Summing()
    with (
        network.recording("sum") as outer,
        network.editing({"sum": lambda x: x + 1}),
        network.recording("sum") as inner,
        network.editing({"sum": lambda x: 2 * x}),
    ):
        assert network.is_any_watched and network.is_watched("sum")
        assert network(INPUTS[:1]).tolist() == [[4], [4]]
    assert outer["sum"] is inner["sum"]
