"""The transition network for walks that go on from where an earlier batch left them."""

from typing import Literal

from torch import nn

from ..component import param, register
from ..tasks.base import Task
from ..tasks.navigation.moves import Continuations, Displacements
from .transition import TransitionNetwork, TransitionRNN


@register("continuing_rnn")
class ContinuingRNN(TransitionRNN):
    """A `transition_rnn` that can also set out from any state, as `permuted_walks` with `restart` needs."""

    accepts = (Displacements, Continuations)  # type: ignore[assignment]

    activation: Literal["relu", "tanh"] = param("tanh", "Of the MLP.")

    def build(self, task: Task) -> TransitionNetwork:
        network = super().build(task)
        if self.activation == "tanh":
            for place in range(1, len(network.features), 2):
                network.features[place] = nn.Tanh()
        return network
