"""How harm and shattering vary across edits."""

from typing import Any

import numpy as np

from ...registry.component import param, register
from ...registry.variables import Results, Variable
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
    shuffles: int = param(200, "Shuffles behind each control.", at_least=1)

    def measure(self, run: Run[None, None]) -> Results:
        table = run.results[self.edits][["harm", "shattering"]].to_dataframe().reset_index().dropna()
        distance, harm, shattering = (
            table[table.distance > 0][["distance", "harm", "shattering"]].to_numpy(float).T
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
