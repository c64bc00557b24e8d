"""The circuit behind the beliefs: two populations that excite themselves and inhibit each other."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree, leaves_list, ward
from scipy.spatial.distance import pdist

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.models.sequence import SequenceNetwork
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("two_populations")
class TwoPopulations(Analysis):
    """Split the units in two by the correlations of their activity, and compare weights within and across.

    Autapses are left out of the means.
    """

    needs_model = NeuralModel
    outputs = {
        "population": Variable("population", "unit"),
        "correlation": Variable("correlation of activity, units in order of cluster", "target source"),
        "weight": Variable("recurrent weight, units in order of cluster", "target source"),
        "within": Variable("mean weight within a population"),
        "across": Variable("mean weight across the populations"),
        "separation": Variable("mean weight within minus across, over the weights' SD"),
    }

    trials: int = param(2000, "Trials to observe.", at_least=2)

    def check(self, task: Any, model: NeuralModel) -> None:
        task.check_observable()
        if model.require_recurrent_weight(task, "'two_populations'") < 3:
            raise Invalid("populations are found in a network of 3 or more units", "type")

    @undefined_results()
    def measure(self, run: Run[Any, SequenceNetwork]) -> Results:
        activity = run.task.observe(run.model, "state", self.trials, run.rng).activity
        with np.errstate(invalid="ignore"):  # A silent unit correlates with nothing.
            correlation = np.nan_to_num(np.corrcoef(activity.T))
        tree = ward(pdist(correlation))
        population, order = cut_tree(tree, 2)[:, 0], np.ix_(leaves_list(tree), leaves_list(tree))
        weight = run.model.recurrent_weight().cpu().numpy()
        weight = np.diag(weight) if weight.ndim == 1 else weight
        together = population[:, None] == population
        within, across = weight[together & ~np.eye(len(weight), dtype=bool)].mean(), weight[~together].mean()
        return {
            "population": population,
            "correlation": correlation[order],
            "weight": weight[order],
            "within": within,
            "across": across,
            "separation": (within - across) / weight.std(),
        }
