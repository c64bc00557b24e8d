"""A network's recurrent synapses: how many there are, and what its autapses do."""

from typing import Any

import numpy as np

from ...registry.component import register
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RecurrentNetwork
from ...registry.models.sequence import SequenceNetwork
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("synapses")
class Synapses(Analysis):
    """Count the recurrent synapses, and read each unit's weight w onto itself.

    While it is active, a ReLU unit with 0 < w < 1 forgets with time constant -1 / ln w. At w = 1 it
    integrates, and above that it grows. In a network with a time constant τ, read 1 + (w - 1) / τ for w.
    In a network of your own, a synapse is a weight that is not 0, and τ is taken to be 1.
    """

    needs_task = None
    needs_model = NeuralModel
    outputs = {
        "count": Variable("recurrent synapses"),
        "density": Variable("share of the possible recurrent synapses"),
        "self_weight": Variable("weight of a unit onto itself", "unit"),
        "time_constant": Variable("time constant of the autapse, if it decays", "unit", units="steps"),
    }

    def check(self, task: Any, model: NeuralModel) -> None:
        model.require_recurrent_weight(task, "'synapses'")

    def measure(self, run: Run[None, SequenceNetwork]) -> Results:
        weight = (network := run.model).recurrent_weight().cpu().numpy()
        count, tau = int(np.count_nonzero(weight)), 1.0
        if isinstance(network, RecurrentNetwork):  # It knows which synapses exist, whatever their weights.
            count, tau = network.synapses(), network.options.time_constant
        own = weight if weight.ndim == 1 else weight.diagonal()
        kept = 1 + (own - 1) / tau if tau > 1 else own  # In each step.
        return {
            "count": count,
            "density": count / len(own) ** 2,
            "self_weight": own,
            "time_constant": -1 / np.log(np.where((kept > 0) & (kept < 1), kept, np.nan)),
        }
