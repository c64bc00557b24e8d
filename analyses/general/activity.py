"""What the analyses of activations share."""

from typing import Any

import numpy as np

from ...registry.component import param, schema
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Observation
from ..base import Analysis, Run


@schema
class ActivityAnalysis(Analysis):
    needs_model = NeuralModel

    site: str | None = param(None, "Where to read activations; the model's last site by default.")
    trials: int = param(512, "Fresh trials to observe.", at_least=2)

    def check(self, task: Any, model: NeuralModel) -> None:
        task.check_observable()
        model.site_named(self.site)

    def observe(self, run: Run[Any, Any], rng: np.random.Generator, trials: int | None = None) -> Observation:
        return run.task.observe(
            run.model, self.site or run.architecture.site_named(None), trials or self.trials, rng
        )
