"""The transition network for walks that go on from where an earlier batch left them."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from ..component import param, register
from ..tasks.base import Task
from ..tasks.navigation.permuted_walks import Continuations, Displacements
from .transition import TransitionNetwork, TransitionRNN, _Transitions


@register("continuing_rnn")
class ContinuingRNN(TransitionRNN):
    """A `transition_rnn` that can also set out from any state, as `permuted_walks` with `restart` needs."""

    accepts = (Displacements, Continuations)  # type: ignore[assignment]

    activation: Literal["relu", "tanh"] = param("tanh", "Of the MLP.")

    def build(self, task: Task) -> "ContinuingNetwork":
        network = ContinuingNetwork(self, task.interface().reach if self.rescale else 1.0)
        if self.activation == "tanh":
            for place in range(1, len(network.features), 2):
                network.features[place] = nn.Tanh()
        return network


class ContinuingNetwork(TransitionNetwork):
    def first_state(self) -> Tensor:
        return normalize(self.start.relu(), dim=0)

    def onward(self, start: Tensor, moves: Tensor, order: Tensor) -> Tensor:
        """As a call of the network, but from the states `start` (path, units)."""
        mixture = pad(self.features(moves / self.reach), (1, 0), value=1.0)
        matrices = torch.tensordot(mixture, self.basis, 1).to(start)
        with torch.autocast(start.device.type, enabled=False):
            return _Transitions.apply(matrices, order, start)
