"""How fast a task is learnt."""

from typing import Literal

import numpy as np
import xarray as xr

from ...errors import suggest
from ...registry.component import Invalid, param, register
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run, reads

TIME_AXES = (("step",), ("evaluation_step",))
DELAYS = {
    "earlier_updates": Variable("updates for the earlier curve to reach the threshold"),
    "delay": Variable("updates from the earlier curve's crossing to this one's"),
    "delay_ratio": Variable("updates to reach the threshold, over those of the earlier curve"),
}


@register("learning_speed")
class LearningSpeed(Analysis):
    """When a training curve first reaches a threshold, and the area under it.

    The curve is the loss, or any of the task's metrics, which need `training.evaluate_every` or `evaluate_at`.
    A crossing is interpolated between points, and is NaN if the threshold is never reached. With `after` it also
    gives the delay between two curves' crossings, such as that from fitting to generalising.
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
    after: str | None = param(
        None, "A curve that reaches the threshold first, such as train_accuracy.", absent_at=None
    )

    def __attrs_post_init__(self) -> None:
        if self.metric is not None and self.score != "last_step":
            raise Invalid("give either `metric` or `score`", "score")
        if self.metric is None and not 0 < self.threshold <= 1:
            raise Invalid(f"threshold must be above 0 and at most 1, not {self.threshold}", "threshold")

    @property
    def curve(self) -> str:
        return self.metric or f"mean_{self.score}"

    def variables(self, task: None) -> Variables:
        return {**self.outputs, **DELAYS} if self.after else self.outputs

    def check_readings(self, variables: dict[str, Variables]) -> None:
        declared = variables[self.curves]
        curves = [name for name, each in declared.items() if each.dims in TIME_AXES and each.dims != (name,)]
        hint = "" if "evaluation_step" in declared else " A task's metrics need training.evaluate_every."
        for field, name in (("metric", self.curve), ("after", self.after)):
            if name is not None and name not in curves:
                raise Invalid(f"'{self.curves}' has no curve '{name}'.{hint} {suggest(name, curves)}", field)

    def _crossing(self, curve: xr.DataArray) -> float:
        sign = -1 if self.falling else 1
        steps, score = curve[curve.dims[0]].values, sign * curve.values
        if not (reached := np.flatnonzero(score >= sign * self.threshold)).size:
            return np.nan
        around = slice(max(reached[0] - 1, 0), reached[0] + 1)
        return np.interp(sign * self.threshold, score[around], steps[around])

    def measure(self, run: Run[None, None]) -> Results:
        curves = run.results[self.curves]
        curve = curves[self.curve]
        steps, updates = curve[curve.dims[0]].values, self._crossing(curve)
        results = {
            "updates": updates,
            "trials": updates * curves["trials_per_update"].item(),
            "area": np.trapezoid(curve.values, steps) / np.ptp(steps) if len(steps) > 1 else np.nan,
        }
        if self.after is None:
            return results
        earlier = self._crossing(curves[self.after])
        ratio = updates / earlier if earlier > 0 else np.nan
        return results | {"earlier_updates": earlier, "delay": updates - earlier, "delay_ratio": ratio}
