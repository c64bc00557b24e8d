"""How fast a task is learnt."""

from typing import Literal

import numpy as np

from ...errors import suggest
from ...registry.component import Invalid, param, register
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run, reads

TIME_AXES = (("step",), ("evaluation_step",))


@register("learning_speed")
class LearningSpeed(Analysis):
    """When a training curve first reaches a threshold, and the area under it.

    The curve is the loss, or any of the task's metrics, which need `training.evaluate_every`. A crossing is
    interpolated between points, and is NaN if the threshold is never reached.
    """

    needs_task = None
    needs_model = None
    outputs = {
        "updates": Variable("updates to reach the threshold"),
        "trials": Variable("trials seen on reaching the threshold"),
        "area": Variable("mean performance over training"),
    }

    curves: str = reads("training", "The training.", needs=("trials_per_update",))
    metric: str | None = param(
        None, "The curve, such as accuracy or loss. If unset, see `score`.", absent_at=None
    )
    score: Literal["last_step", "strict"] = param("last_step", "Mod-Cog's measure, whose mean is the curve.")
    threshold: float = param(0.35, "The value to reach.")
    falling: bool = param(False, "Lower values are better, as with a loss or an error.", absent_at=False)

    def __attrs_post_init__(self) -> None:
        if self.metric is not None and self.score != "last_step":
            raise Invalid("give either `metric` or `score`", "score")
        if self.metric is None and not 0 < self.threshold <= 1:
            raise Invalid(f"threshold must be above 0 and at most 1, not {self.threshold}", "threshold")

    @property
    def curve(self) -> str:
        return self.metric or f"mean_{self.score}"

    def check_readings(self, variables: dict[str, Variables]) -> None:
        declared = variables[self.curves]
        curves = [name for name, each in declared.items() if each.dims in TIME_AXES and each.dims != (name,)]
        if self.curve not in curves:
            hint = "" if "evaluation_step" in declared else " A task's metrics need training.evaluate_every."
            advice = suggest(self.curve, curves)
            raise Invalid(f"'{self.curves}' has no curve '{self.curve}'.{hint} {advice}", "metric")

    def measure(self, run: Run[None, None]) -> Results:
        curves, sign = run.results[self.curves], -1 if self.falling else 1
        curve = curves[self.curve]
        steps, score = curve[curve.dims[0]].values, curve.values
        updates = np.nan
        if (reached := np.flatnonzero(sign * score >= sign * self.threshold)).size:
            around = slice(max(reached[0] - 1, 0), reached[0] + 1)
            updates = np.interp(sign * self.threshold, sign * score[around], steps[around])
        return {
            "updates": updates,
            "trials": updates * curves["trials_per_update"].item(),
            "area": np.trapezoid(score, steps) / np.ptp(steps) if len(steps) > 1 else np.nan,
        }
