"""A network's recurrent synapses: how many there are, and what its autapses do."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, register
from ...registry.models.recurrent import RNN, RecurrentNetwork
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("synapses")
class Synapses(Analysis):
    """Count the recurrent synapses, and read each unit's weight w onto itself.

    While it is active, a ReLU unit with 0 < w < 1 forgets with time constant -1 / ln w. At w = 1 it
    integrates, and above that it grows. In a network with a time constant τ, read 1 + (w - 1) / τ for w.
    """

    needs_task = None
    needs_model = RNN
    outputs = {
        "count": Variable("recurrent synapses"),
        "density": Variable("share of the possible recurrent synapses"),
        "self_weight": Variable("weight of a unit onto itself", "unit"),
        "time_constant": Variable("time constant of the autapse, if it decays", "unit", units="steps"),
    }

    def check(self, task: Any, model: RNN) -> None:
        if model.cell != "plain":
            raise Invalid(f"self-weights are defined for the plain cell, not for {model.cell}", "type")

    def measure(self, run: Run[None, RecurrentNetwork]) -> Results:
        weight, count = run.model.recurrent_weight().cpu().numpy(), run.model.synapses()
        own = weight if weight.ndim == 1 else weight.diagonal()
        kept = 1 + (own - 1) / tau if (tau := run.model.options.time_constant) > 1 else own  # In each step.
        return {
            "count": count,
            "density": count / len(own) ** 2,
            "self_weight": own,
            "time_constant": -1 / np.log(np.where((kept > 0) & (kept < 1), kept, np.nan)),
        }
