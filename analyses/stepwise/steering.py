"""How exemplars in the context steer a path through motifs."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.stepwise.motifs import Chains, MotifChains
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("steering")
class Steering(Analysis):
    """Success on held-out chains of each length, up to one motif more than any in training."""

    needs_task = MotifChains
    needs_model = LanguageModel
    outputs = {
        "chain": Variable("motifs in the chain", "chain"),
        "success": Variable("share of held-out chains crossed", "chain"),
        "without_exemplars": Variable("share crossed when the exemplars are left out", "chain"),
    }

    @undefined_results()
    def measure(self, run: Run[MotifChains, LanguageNetwork]) -> Results:
        task = run.task
        lengths = range(task.shortest, min(task.longest + 1, task.motifs) + 1)
        return {
            "chain": list(lengths),
            "success": [task.steering(run.model, length, run.rng) for length in lengths],
            "without_exemplars": [
                task.steering(run.model, length, run.rng, shown=False) for length in lengths
            ],
        }


@register("primacy")
class Primacy(Analysis):
    """Show the exemplars of a → b → z and of a → c → z, and see which of b and c the path from a to z enters.

    Every case is shown in both orders, so that a liking for one motif counts equally for both.
    """

    needs_task = MotifChains
    needs_model = LanguageModel
    outputs = {
        "first": Variable("share of paths that enter the motif of the chain shown first"),
        "second": Variable("share of paths that enter the motif of the chain shown second"),
    }

    cases: int = param(300, "Pairs of rival chains.", at_least=1)

    def check(self, task: Any, model: Any) -> None:
        if task.motifs < 4:
            raise Invalid(f"two rival chains need 4 motifs, and the task has {task.motifs}", "type")

    @undefined_results()
    def measure(self, run: Run[MotifChains, LanguageNetwork]) -> Results:
        task, rng = run.task, run.rng
        motifs = rng.random((self.cases, task.motifs)).argsort(1)
        rivals = [task.link(motifs[:, [0, middle, 3]], rng) for middle in (1, 2)]
        shown = [(chains, task.exemplars(chains, rng)) for chains in rivals]
        first, second = [], []
        for (early, early_exemplars), (late, late_exemplars) in (shown, shown[::-1]):
            paths = task.navigate(run.model, rivals[0], early_exemplars, late_exemplars)
            entered = _second_motif(paths // task.graph.size(), early)
            first.append(entered == early.motifs[:, 1])
            second.append(entered == late.motifs[:, 1])
        return {"first": np.mean(first), "second": np.mean(second)}


def _second_motif(visited: np.ndarray, chains: Chains) -> np.ndarray:
    """The first of the motifs `visited` (batch, nodes) that is not the chain's first."""
    return visited[np.arange(len(visited)), (visited != chains.motifs[:, :1]).argmax(1)]
