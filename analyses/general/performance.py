"""The task's own metrics."""

from typing import Any

from ...registry.component import Invalid, register
from ...registry.tasks.base import Task
from ...registry.variables import Results, Variables
from ..base import Analysis, Run


@register("performance")
class Performance(Analysis):
    """The task's metrics on fresh data. With `task:` it tests on other data, and with `at:` over training."""

    def check(self, task: Task, model: Any) -> None:
        if not task.metrics:
            raise Invalid(f"the task '{task.type_name}' declares no metrics", "type")

    def variables(self, task: Task) -> Variables:
        return task.metrics

    def measure(self, run: Run[Task, Any]) -> Results:
        return run.task.evaluate(run.model, run.rng)
