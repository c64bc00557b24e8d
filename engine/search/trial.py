"""One trial of a search: its runs, as far as each rung, and what the store knows of them."""

import math
from collections.abc import Callable

import attrs

from ...specs.experiment import Experiment, SearchRuns
from ...storage.ranking import mean_of, value_of
from ...storage.resolver import Resolver
from ...storage.stages import StageStore
from ...storage.trials import TrialLog
from ...storage.view import split_result
from ..plan import Plan


@attrs.define
class SearchTrial:
    number: int
    log: TrialLog
    trials: SearchRuns
    stages: StageStore
    plan: Callable[[Experiment, bool], Plan]  # It is told whether these stages have just been computed.
    use: Callable[[Plan], None]  # It is told of each plan whose stages the trial counts on.
    rung: int = 0  # The one that it is making for. The last, `len(rungs)`, is its end.
    awaited: set[str] = attrs.Factory(set)  # Keys of its stages under way.
    sources: list[int | None] = attrs.Factory(
        list
    )  # For each value: the length of the trainings that gave it.
    _was_launched: bool = False
    _trainings: dict[int | None, Experiment] = attrs.Factory(dict)

    @property
    def step(self) -> int | None:
        """That of its rung, or None for the end."""
        return [*self.trials.rungs, None][self.rung]

    @property
    def is_measured(self) -> bool:
        return len(self.log.values) > self.rung

    def promote(self) -> None:
        self.rung, self._was_launched = self.rung + 1, False

    def trainings(self, until: int | None) -> Experiment:
        if until not in self._trainings:
            self._trainings[until] = self.trials.experiment({self.number: self.log.point}, until)
        return self._trainings[until]

    def keys(self, until: int | None) -> list[str]:
        """Of each run's training as far as a step."""
        return list(map(str, self.trainings(until).submission.stages["training"].keys))

    def measure(self) -> Plan | None:
        """Add the value at its rung to the log, or else return what has to be computed first."""
        whole = self.step is None
        experiment = (
            self.trials.experiment({self.number: self.log.point}) if whole else self.trainings(self.step)
        )
        plan = self.plan(experiment, self._was_launched)
        if self._was_launched or not plan.missing:
            self._note(plan, self.step, self._value(plan))
            return None
        for longer in () if whole else [*self.trials.rungs[self.rung + 1 :], None]:
            # A longer training that is stored has the same curve up to here.
            other = self.plan(self.trainings(longer), False)
            if not (other.missing or other.stale or math.isnan(value := self._value(other))):
                self._note(other, longer, value)
                return None
        self._was_launched, self.awaited = True, set(plan.missing)
        self.use(plan)
        return plan

    def _value(self, plan: Plan) -> float:
        stage, variable = split_result(self.trials.space.settings.metric)
        resolver = Resolver(self.stages, plan.reads)
        keys = dict.fromkeys(map(str, plan.experiments[0].submission.stages[stage].keys))
        results = (None if key in plan.missing else resolver.result(key) for key in keys)
        return mean_of([value_of(result, variable, self.step) if result else None for result in results])

    def _note(self, plan: Plan, source: int | None, value: float) -> None:
        self.use(plan)
        self.sources.append(source)
        if math.isnan(value):
            self.log.ending = "failed"
        else:
            self.log.values.append(value)
