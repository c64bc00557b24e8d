"""How fast a battery is learnt."""

from typing import Literal

import numpy as np

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads


@register("learning_speed")
class LearningSpeed(Analysis):
    """When mean performance first reaches a threshold, and the area under its curve.

    It needs `training.evaluate_every`. A crossing is interpolated between evaluations, and is NaN if the
    threshold is never reached.
    """

    needs_task = None
    needs_model = None
    outputs = {
        "updates": Variable("updates to reach the threshold"),
        "trials": Variable("trials seen on reaching the threshold"),
        "area": Variable("mean performance over training"),
    }

    curves: str = reads(
        "training", "The training.", needs=("evaluation_step", "mean_last_step", "mean_strict")
    )
    score: Literal["last_step", "strict"] = param("last_step", "The measure of performance.")
    threshold: float = param(0.35, "The performance to reach.", above=0, at_most=1)

    def measure(self, run: Run[None, None]) -> Results:
        curves = run.results[self.curves]
        steps, score = curves["evaluation_step"].values, curves[f"mean_{self.score}"].values
        updates = np.nan
        if (reached := np.flatnonzero(score >= self.threshold)).size:
            around = slice(max(reached[0] - 1, 0), reached[0] + 1)
            updates = np.interp(self.threshold, score[around], steps[around])
        return {
            "updates": updates,
            "trials": updates * curves["trials_per_update"].item(),
            "area": np.trapezoid(score, steps) / np.ptp(steps),
        }
