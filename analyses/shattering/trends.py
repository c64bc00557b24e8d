"""How harm and shattering vary across edits."""

from typing import Any, Literal

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run, reads
from ..statistics import slope


def _r_squared(x: np.ndarray, y: np.ndarray) -> float:
    return slope(x, y) * slope(y, x)


@register("edit_trends")
class EditTrends(Analysis):
    """Regressions over single counterfactual edits: harm and shattering on distance, and harm on shattering.

    Each control shuffles the pairing, and is the mean size of the statistic over the shuffles.
    """

    needs_task = None
    needs_model = None
    outputs = {
        "harm_slope": Variable("harm per place of distance", units="points"),
        "harm_slope_shuffled": Variable("size of that slope with distances shuffled", units="points"),
        "shattering_slope": Variable("shattering per place of distance"),
        "shattering_slope_shuffled": Variable("size of that slope with distances shuffled"),
        "r_squared": Variable("share of the variance in harm that shattering explains"),
        "r_squared_shuffled": Variable("that share with the pairs shuffled"),
    }

    edits: str = reads("edits", "The stage that made the edits.", needs=("harm", "shattering"))
    shattering: Literal["shattering", "answer_shattering"] = param(
        "shattering", "Which of its results is R. Only `cycle_edits` has the second.", absent_at="shattering"
    )
    shuffles: int = param(200, "Shuffles behind each control.", at_least=1)

    def check_readings(self, variables: dict[str, Variables]) -> None:
        if self.shattering not in variables[self.edits]:
            raise Invalid(f"the stage '{self.edits}' has no result '{self.shattering}'", "shattering")

    def measure(self, run: Run[None, None]) -> Results:
        if "harm" not in run.results[self.edits]:  # The model's outputs were NaN.
            return {name: np.nan for name, each in self.outputs.items() if not each.dims}
        table = run.results[self.edits][["harm", self.shattering]].to_dataframe().reset_index().dropna()
        distance, harm, shattering = (
            table[table.distance > 0][["distance", "harm", self.shattering]].to_numpy(float).T
        )
        results: dict[str, Any] = {}
        for name, statistic, x, y in [
            ("harm_slope", slope, distance, harm),
            ("shattering_slope", slope, distance, shattering),
            ("r_squared", _r_squared, shattering, harm),
        ]:
            shuffled = [statistic(run.rng.permutation(x), y) for _ in range(self.shuffles)]
            results |= {name: statistic(x, y), f"{name}_shuffled": np.abs(shuffled).mean()}
        return results
