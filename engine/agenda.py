"""A part of a `run` that says what to compute: a search, or all the sweeps, which know that from the start."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence

from ..specs.experiment import Experiment
from ..specs.inputs import digest
from ..storage.store import Store
from ..storage.submission import Submission
from ..storage.view import View
from .plan import Plan, Stale, make_plan
from .recording import record
from .refresh import Refresh


class Agenda(ABC):
    experiments: Sequence[Experiment]
    refresh: Refresh
    is_adaptive = False  # Whether results may lead it to ask for more.

    @property
    @abstractmethod
    def stale(self) -> dict[str, Stale]:
        """The stored trainings that it has met whose code or inputs have changed since, by key."""

    @abstractmethod
    def advance(self, ended: Collection[str] = ()) -> list[Plan]:
        """What is needed next, given the stages that have just ended."""

    @abstractmethod
    def record(self, is_urgent: bool = True) -> None:
        """Bring its submissions in the store up to date, or at least keep `gc` from what it uses."""

    @abstractmethod
    def submissions(self) -> list[Submission]:
        """As far as it has come."""

    @abstractmethod
    def cached_runs(self, experiment: Experiment) -> int: ...

    @abstractmethod
    def errors(self, view: View, run: int, reported: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
        """Each stage of a run that should have ended and has not, with the reason if that is known."""

    def fault(self) -> str | None:
        """What has gone wrong with the whole, even if no stage has failed."""
        return None


class Sweeps(Agenda):
    def __init__(
        self,
        experiments: Sequence[Experiment],
        store: Store,
        refresh: Collection[str] = (),
        launch: str = "",
    ) -> None:
        self.experiments, self._store, self._launch = experiments, store, launch
        codes = {stage.code.whole for each in experiments for stage in each.stages.values()}
        work = digest([sorted(codes), [list(each.stages) for each in experiments]])
        self.refresh = Refresh.begun(refresh, launch, work, experiments, store.backend)
        self._plan = make_plan(experiments, store.stages, self.refresh)
        self._unasked, self._is_recorded = [self._plan], False

    @property
    def stale(self) -> dict[str, Stale]:
        return self._plan.stale

    def advance(self, ended: Collection[str] = ()) -> list[Plan]:
        plans, self._unasked = self._unasked, []
        return plans

    def record(self, is_urgent: bool = True) -> None:
        if not self._is_recorded:
            self._is_recorded = True
            for experiment in self.experiments:
                record(experiment, self._store, self.stale, self._launch)

    def submissions(self) -> list[Submission]:
        return [each.submission for each in self.experiments]

    def cached_runs(self, experiment: Experiment) -> int:
        keys = (experiment.submission.keys(run).values() for run in range(len(experiment.resources)))
        return sum(self._plan.missing.keys().isdisjoint(own) for own in keys)

    def errors(self, view: View, run: int, reported: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
        for name, key in view.submission.keys(run).items():
            if key in self._plan.missing and view.resolver.state(key) != "done":
                yield name, reported.get(key) or (view.resolver.failure(key) or {}).get("error")
