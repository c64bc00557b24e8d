"""Ray Tune's searcher and scheduler, asked directly. Neither needs Ray to be running."""

import math
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import attrs

from ...errors import ModelsysError
from ...specs.inputs import digest
from ...specs.search import MAX_SAMPLES, Point, Space, Stopping
from ...specs.values import RandomValues, rounded
from ...storage.labels import text
from ...storage.trials import TrialLog

RANDOM_START = 10  # Trials that TPE draws blindly, as Optuna has it.


def trials_to_await(space: Space, number: int) -> int:
    """How many trials a suggestion is based on. It is fixed, so that the speed of the workers changes nothing."""
    if space.settings.sampler == "random" or number < RANDOM_START:
        return 0
    return max(RANDOM_START, number - space.settings.parallel + 1)


def suggest(space: Space, number: int, ended: Sequence[TrialLog]) -> Point:
    if space.settings.sampler == "random":
        return space.draw(number)
    if find_spec("optuna") is None:
        raise ModelsysError(
            'the sampler tpe needs Optuna. In the modelsys checkout: pip install ".[search]". '
            "Or use `sampler: random`."
        )
    import optuna
    from ray import tune
    from ray.tune.search.optuna import OptunaSearch

    # Paths go by number and choices by index, since Tune splits names and Optuna takes only plain choices.
    distributions = {
        str(index): (path, values) for index, (path, values) in enumerate(space.distributions.items())
    }
    domains = {
        "uniform": tune.uniform,
        "loguniform": tune.loguniform,
        "integers": lambda low, high: tune.randint(low, high + 1),
        "choice": lambda *options: tune.choice(range(len(options))),
    }
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        seed = int(digest([space.settings.seed, number])[:8], 16)
        searcher = OptunaSearch(metric="loss", mode="min", seed=seed)
        searcher.set_search_properties(
            None, None, {n: domains[values.name](*values.given) for n, (_, values) in distributions.items()}
        )
        sign = -1 if space.settings.maximize else 1
        for trial in ended:
            coded = {
                name: values.given.index(trial.point[path]) if values.name == "choice" else trial.point[path]
                for name, (path, values) in distributions.items()
            }
            searcher.add_evaluated_point(
                coded, math.inf if trial.ending == "failed" else sign * trial.values[-1]
            )
        chosen = searcher.suggest(str(number))
    finally:
        optuna.logging.set_verbosity(verbosity)
    return {
        path: values.given[chosen[name]]
        if values.name == "choice"
        else _within(rounded(chosen[name]), *values.given)
        for name, (path, values) in distributions.items()
    }


def untried(space: Space, number: int, point: Point, tried: Sequence[Point]) -> Point:
    """The point, or a blind draw in its place if it has been tried and others have not. Runs repeat exactly."""
    if point not in tried:
        return point
    seen = {text(list(each.values())) for each in tried}
    if len(seen) >= math.prod(map(_options, space.distributions.values())):
        return point
    draws = (space.draw(number + turn * MAX_SAMPLES) for turn in range(1, 100 * MAX_SAMPLES))
    return next((each for each in draws if text(list(each.values())) not in seen), point)


def _options(values: RandomValues) -> float:
    if values.name == "choice":
        return len(set(map(text, values.given)))
    low, high = values.given
    return high - low + 1 if values.name == "integers" or low == high else math.inf


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@attrs.define(slots=False)
class Judge:
    """ASHA. A trial's value at a rung is set against those that came before it."""

    stopping: Stopping
    rungs: list[int]
    is_maximized: bool
    _unseen: list[tuple[int, int, float]] = attrs.Factory(list)

    @cached_property
    def _scheduler(self) -> Any:
        from ray.tune.schedulers import ASHAScheduler

        return ASHAScheduler(
            time_attr="step",
            metric="value",
            mode="max" if self.is_maximized else "min",
            grace_period=self.stopping.first,
            reduction_factor=self.stopping.factor,
            max_t=self.rungs[-1] * self.stopping.factor,
            stop_last_trials=False,
        )

    def note(self, trial: int, step: int, value: float) -> None:
        """A value whose verdict is known already. A search with only such values never imports Ray."""
        self._unseen.append((trial, step, value))

    def passes(self, trial: int, step: int, value: float) -> bool:
        self.note(trial, step, value)
        for number, at, each in self._unseen:
            stand_in = SimpleNamespace(trial_id=str(number))
            if at == self.rungs[0]:
                self._scheduler.on_trial_add(None, stand_in)
            verdict = self._scheduler.on_trial_result(None, stand_in, {"step": at, "value": each})
        self._unseen.clear()
        return bool(verdict == self._scheduler.CONTINUE)
