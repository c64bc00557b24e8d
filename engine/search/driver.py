"""A search under way: it suggests trials, judges them at each rung, and says what to compute next.

A trial that is stopped is an ordinary shorter training. Trials are judged, and learnt from, in the order of
their numbers, so a search gives the same results on any executor, and can be replayed from the store.
"""

import time
from collections.abc import Collection
from contextlib import suppress

from ...specs.experiment import Experiment
from ...specs.inputs import digest
from ...specs.search import metric_keys
from ...specs.structure import describe
from ...storage.files import StoreError
from ...storage.store import Store
from ...storage.trials import SearchLog, TrialLog
from ...storage.view import split_result
from ..plan import Plan, make_plan
from ..recording import record
from .methods import Judge, suggest, trials_to_await
from .sweep import as_one_sweep
from .trial import Trial

RECORDING_SHARE = 0.1  # The most of the driver's time that goes into keeping the submission up to date.


class Search:
    def __init__(
        self, source: Experiment, store: Store, refresh: Collection[str] = (), launch: str = ""
    ) -> None:
        assert source.trials is not None
        self.source, self.store, self._refresh, self._launch = source, store, refresh, launch
        self._spec, self._settings = source.trials, source.trials.space.settings
        self._trials: list[Trial] = []
        stopping = self._settings.stopping
        self._judge = Judge(stopping, self._spec.rungs, bool(self._settings.maximize)) if stopping else None
        keys = metric_keys(self._spec.probes.submission, split_result(self._settings.metric)[0], 0)
        self._signature = digest([describe(self._settings) | {"samples": None, "dimension": None}, keys])
        self._earlier = [] if refresh else self._earlier_log()
        self._file: str | None = None
        self._record_at = 0.0

    @property
    def stale(self) -> set[str]:
        return {key for trial in self._trials for key in trial.stale}

    def ended_runs(self) -> int:
        ended = sum(trial.log.ending is not None for trial in self._trials)
        return ended * self._spec.runs // self._settings.samples

    def _earlier_log(self) -> list[TrialLog]:
        """What it holds stands, even if Optuna has changed since, or a trial that failed now succeeds."""
        with suppress(StoreError):
            for view in reversed(self.store.history(self.source.submission.stored_name)):
                if (log := view.submission.search) and log.signature == self._signature:
                    return log.trials
        return []

    def advance(self, ended: Collection[str] = ()) -> list[Plan]:
        """Go as far as the store allows, given the stages that have just ended. Returns what is needed next."""
        plans, has_moved = list[Plan](), True
        for trial in self._trials:
            trial.awaited.difference_update(ended)
        while has_moved:
            has_moved = self._add_trials()
            hindmost = len(self._spec.rungs)  # The lowest rung that an earlier trial has yet to be judged at.
            for trial in self._trials:
                while not (trial.log.ending or trial.awaited):
                    if not trial.is_measured:
                        plans += filter(None, [trial.measure()])
                    elif not self._decide(trial, is_its_turn=trial.rung < hindmost):
                        break
                    has_moved = True
                hindmost = hindmost if trial.log.ending else min(hindmost, trial.rung)
        return plans

    def _add_trials(self) -> bool:
        space, before = self._spec.space, len(self._trials)
        for number in range(before, self._settings.samples):
            if number < len(self._earlier):
                point = space.as_written(self._earlier[number].point)
            else:
                known = [trial.log for trial in self._trials[: trials_to_await(space, number)]]
                if not all(log.ending for log in known):
                    break
                point = suggest(space, number, known)
            self._trials.append(
                Trial(number, TrialLog(point=point), self._spec, self.store.stages, self._plan)
            )
        return len(self._trials) > before

    def _plan(self, experiment: Experiment) -> Plan:
        refresh = [name for name in self._refresh if name in experiment.submission.stages]
        return make_plan([experiment], self.store.stages, refresh, self._launch)

    def _decide(self, trial: Trial, is_its_turn: bool) -> bool:
        """End or promote a trial that has its value. False if it has to wait for earlier ones."""
        if self._judge is None or trial.step is None:
            trial.log.ending = "done"
            return True
        entry = trial.number, trial.step, trial.log.values[-1]
        if (passes := self._logged_verdict(trial)) is not None:
            self._judge.note(*entry)
        elif is_its_turn:
            passes = self._judge.passes(*entry)
        else:
            return False
        if passes:
            trial.promote()
        else:
            trial.log.ending = "stopped"
        return True

    def _logged_verdict(self, trial: Trial) -> bool | None:
        values = trial.log.values
        if trial.number >= len(self._earlier) or self._earlier[trial.number].values[: len(values)] != values:
            return None
        earlier = self._earlier[trial.number]
        if len(earlier.values) > len(values) or earlier.ending == "failed":
            return True
        return False if earlier.ending == "stopped" else None

    def log(self) -> SearchLog:
        return SearchLog(
            dimension=self._settings.dimension,
            metric=self._settings.metric,
            is_maximized=bool(self._settings.maximize),
            samples=self._settings.samples,
            rungs=self._spec.rungs,
            signature=self._signature,
            trials=[trial.log for trial in self._trials],
        )

    def record(self, is_urgent: bool = True) -> None:
        """One submission for each `run`, which is written again as the search goes on."""
        if is_urgent or time.monotonic() >= self._record_at:
            began = time.monotonic()
            self._file = record(self.experiment(), self.store, self.stale, self._file)
            self._record_at = began + (time.monotonic() - began) / RECORDING_SHARE

    def experiment(self) -> Experiment:
        return as_one_sweep(self._trials, self.log(), self.store.stages)


def replayed(experiment: Experiment, store: Store) -> Experiment:
    """A search as far as the store takes it."""
    search = Search(experiment, store)
    search.advance()
    return search.experiment()
