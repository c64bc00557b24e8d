"""How many different tasks a battery holds."""

import numpy as np

from ...registry.component import register
from ...registry.tasks.modcog.rendering import render
from ...registry.tasks.modcog.rules import BASE
from ...registry.tasks.modcog.task import ModCog
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("distinct_tasks")
class DistinctTasks(Analysis):
    """Count a battery's tasks by what they do. Two are the same if equal random draws give equal trials."""

    needs_task = ModCog
    needs_model = None
    outputs = {
        "named": Variable("tasks with a rule unit", is_fixed=True),
        "distinct": Variable("tasks that differ in their trials", is_fixed=True),
        "growth": Variable("distinct tasks over the 20 of Yang et al.", is_fixed=True),
    }

    def measure(self, run: Run[ModCog, None]) -> Results:
        task, seed = run.task, run.rng.integers(2**32)
        seen = set()
        for index in range(len(task.names)):
            steps = render(task.draw(np.full(64, index), np.random.default_rng(seed)), task.style)
            seen.add((steps.inputs.tobytes(), steps.labels.tobytes()))
        return {"named": len(task.names), "distinct": len(seen), "growth": len(seen) / len(BASE)}
