"""Accuracy on compositions whose functions stand out of order."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.compositional.task import Compositions
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("displacement_grid")
class DisplacementGrid(Analysis):
    """Token accuracy on untrained compositions, by their identities and their displaced functions.

    Identities are never displaced, so cells that would need more than `slots` positions are NaN.
    """

    needs_task = Compositions
    needs_model = LanguageModel
    outputs = {"accuracy": Variable("share of output tokens right", "identities displacement")}

    prompts: int = param(200, "Prompts drawn for each cell.", at_least=1)

    def check(self, task: Any, model: Any) -> None:
        if task.slots < 2:
            raise Invalid("with 1 slot no function can be displaced", "type")

    @undefined_results()
    def measure(self, run: Run[Compositions, LanguageNetwork]) -> Results:
        task, size = run.task, run.task.slots + 1
        accuracy = np.full((size, size), np.nan)
        for identities in range(size):
            for displaced in range(size - identities):
                drawn = task.draw(self.prompts, run.rng, identities, displaced)
                untrained = drawn[~task.is_trained_on(drawn)]
                accuracy[identities, displaced] = task.solve(run.model, untrained, run.rng).mean()
        return {"accuracy": accuracy}
