"""A search under way: it suggests trials, judges them at each rung, and says what to compute next.

A trial that is stopped is an ordinary shorter training. Trials are judged, and learnt from, in the order of
their numbers, so a search gives the same results on any executor, and can be replayed from the store.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from ...specs.experiment import Experiment
from ...specs.inputs import digest
from ...specs.search import Point, metric_keys
from ...specs.structure import describe
from ...storage.files import StoreError
from ...storage.store import Store
from ...storage.submission import Submission
from ...storage.trials import SearchLog, TrialLog
from ...storage.usage import release_reservations, reserve
from ...storage.view import View, split_result
from ..agenda import Agenda
from ..plan import Plan, Stale, make_plan
from ..recording import record
from ..refresh import Refresh
from .methods import Judge, suggest, trials_to_await, untried
from .sweep import as_one_sweep
from .trial import SearchTrial

RECORDING_SHARE = 0.1  # The most of the driver's time that goes into keeping the submission up to date.


class Search(Agenda):
    is_adaptive = True

    def __init__(
        self,
        source: Experiment,
        store: Store,
        refresh: Collection[str] = (),
        launch: str = "",
        trusts_unseen: bool = False,
    ) -> None:
        assert source.trials is not None
        self.experiments, self.store, self._launch, self._trusts_unseen = (
            [source],
            store,
            launch,
            trusts_unseen,
        )
        self._spec, self._settings = source.trials, source.trials.space.settings
        self._trials: list[SearchTrial] = []
        stopping = self._settings.stopping
        self._judge = Judge(stopping, self._spec.rungs, bool(self._settings.maximize)) if stopping else None
        keys = metric_keys(self._spec.probes.submission, split_result(self._settings.metric)[0], 0)
        self._signature = digest([describe(self._settings) | {"samples": None, "dimension": None}, keys])
        work = digest(
            [self._signature, sorted({each.code.whole for each in self._spec.probes.stages.values()})]
        )
        self.refresh = Refresh.begun(refresh, launch, work, [source], store.backend)
        self._earlier = [] if self.refresh.names else self._earlier_log()
        self._stale: dict[str, Stale] = {}
        self._unrecorded: dict[str, list[str]] = {}  # Stages in use that the store does not know of as such.
        self._file: str | None = None
        self._record_at = 0.0

    @property
    def stale(self) -> dict[str, Stale]:
        return self._stale

    def cached_runs(self, experiment: Experiment) -> int:
        ended = sum(trial.log.ending is not None for trial in self._trials)
        return ended * self._spec.runs // self._settings.samples

    def _earlier_log(self) -> list[TrialLog]:
        """A suggestion or verdict in it stands while all that it was based on does, even if Optuna has changed."""
        with suppress(StoreError):
            for view in reversed(self.store.history(self.experiments[0].submission.stored_name)):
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
            known = [trial.log for trial in self._trials[: trials_to_await(space, number)]]
            if not all(log.ending for log in known):
                break
            log = TrialLog(point=self._point(number, known))
            self._trials.append(
                SearchTrial(number, log, self._spec, self.store.stages, self._plan, self._use)
            )
        return len(self._trials) > before

    def _point(self, number: int, known: list[TrialLog]) -> Point:
        space, tried = self._spec.space, [trial.log.point for trial in self._trials]
        earlier = self._earlier[: number + 1]
        if (
            known == earlier[: len(known)]
            and len(earlier) > number
            and tried == [each.point for each in earlier[:-1]]
        ):
            return space.as_written(earlier[number].point)
        return untried(space, number, suggest(space, number, known), tried)

    def _plan(self, experiment: Experiment, was_computed: bool) -> Plan:
        """Once stages have been computed they are fresh, even if another driver did the work."""
        refresh = self.refresh.ended() if was_computed else self.refresh
        trusts_unseen = was_computed or self._trusts_unseen
        return make_plan(
            [experiment], self.store.stages, refresh, may_diverge=True, trusts_unseen=trusts_unseen
        )

    def _use(self, plan: Plan) -> None:
        self._stale |= plan.stale
        self._unrecorded |= plan.reads

    def _decide(self, trial: SearchTrial, is_its_turn: bool) -> bool:
        """End or promote a trial that has its value. False if it has to wait for earlier ones."""
        if self._judge is None or trial.step is None:
            trial.log.ending = "done"
            return True
        if not is_its_turn:
            return False
        entry = trial.number, trial.step, trial.log.values[-1]
        if (passes := self._logged_verdict(trial)) is None:
            passes = self._judge.passes(*entry)
        else:
            self._judge.note(*entry)
        if passes:
            trial.promote()
        else:
            trial.log.ending = "stopped"
        return True

    def _logged_verdict(self, trial: SearchTrial) -> bool | None:
        """None unless this trial and those before it have the values at its rung that they had then."""
        at = slice(trial.rung, trial.rung + 1)
        then = [log.values[at] for log in self._earlier[: trial.number + 1]]
        if then != [each.log.values[at] for each in self._trials[: trial.number + 1]]:
            return None
        earlier = self._earlier[trial.number]
        if len(earlier.values) > trial.rung + 1 or earlier.ending == "failed":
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
        backend = self.store.backend
        with backend.writing():
            if is_urgent or time.monotonic() >= self._record_at:
                began, experiment = time.monotonic(), self.experiment()
                self._file = record(experiment, self.store, self.stale, self._launch, self._file)
                release_reservations(backend, experiment.submission.reads)
                self._record_at = began + (time.monotonic() - began) / RECORDING_SHARE
            elif self._unrecorded:
                reserve(backend, self._unrecorded)
        self._unrecorded = {}

    def experiment(self) -> Experiment:
        return as_one_sweep(self._trials, self.log(), self.store.stages)

    def submissions(self) -> list[Submission]:
        return [self.experiment().submission]

    def errors(self, view: View, run: int, reported: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
        """A training that diverged is a bad trial, and no error."""
        for name, key in view.submission.keys(run).items():
            if view.resolver.state(key) not in ("done", "stopped"):
                failure = view.resolver.failure(key) or {}
                told = filter(None, map(reported.get, [key, *view.submission.shorter_forms.get(key, ())]))
                if failure.get("diverged") is None:
                    yield name, next(told, failure.get("error"))

    def fault(self) -> str | None:
        return f"no trial ended with a finite {self._settings.metric}" if self.log().is_fruitless() else None


def replayed(experiment: Experiment, store: Store, trusts_unseen: bool) -> Experiment:
    """A search as far as the store takes it. A sweep is as it is."""
    if experiment.trials is None:
        return experiment
    search = Search(experiment, store, trusts_unseen=trusts_unseen)
    search.advance()
    return search.experiment()
