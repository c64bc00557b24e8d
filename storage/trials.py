"""The log of a search, as its submission holds it."""

from typing import Any, Literal

import attrs

Ending = Literal["done", "stopped", "failed"]


@attrs.define(kw_only=True)
class TrialLog:
    point: dict[str, Any]  # Searched path -> value.
    values: list[float] = attrs.Factory(list)  # The metric, over its runs, at each rung and then at the end.
    ending: Ending | None = None  # One whose metric is not finite has failed.


@attrs.frozen(kw_only=True)
class SearchLog:
    dimension: str
    metric: str
    is_maximized: bool
    samples: int
    rungs: list[int]  # The steps at which a trial may be stopped.
    signature: str  # Searches that share it would make the same suggestions and stops.
    trials: list[TrialLog]

    def is_over(self) -> bool:
        return sum(trial.ending is not None for trial in self.trials) == self.samples

    def is_fruitless(self) -> bool:
        return self.is_over() and all(trial.ending != "done" for trial in self.trials)

    def best_first(self) -> list[int]:
        """Trials by how far they came, and then by their metric there."""

        def standing(number: int) -> tuple[bool, int, float]:
            trial = self.trials[number]
            last = trial.values[-1] if trial.values else 0
            return trial.ending == "failed", -len(trial.values), -last if self.is_maximized else last

        return sorted(range(len(self.trials)), key=standing)
