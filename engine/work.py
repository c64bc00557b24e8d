"""All that one `run` has to do, and what became of it."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ..errors import ModelsysError
from ..specs.experiment import Experiment
from ..specs.stages import Stage, TrainingStage
from ..storage.launches import driver_folder
from ..storage.store import Store, create_store
from ..storage.view import View
from .agenda import Agenda, Sweeps
from .jobs import Job
from .plan import Plan, Stale
from .recording import clear_the_way
from .refresh import stages_to_refresh
from .search.driver import Search
from .summary import Summary

UNFINISHED = (
    "it was neither stored nor failed. If the store is on NFS, which may be slow to show new files, mount it "
    "with lookupcache=positive or use a bucket. The same command goes on from here."
)


class Work:
    """Making one reads the store and changes nothing."""

    def __init__(
        self,
        experiments: Sequence[Experiment],
        store: Store,
        refresh: bool | Collection[str] = False,
        keep_stale: bool = False,
        launch: str | None = None,
    ) -> None:
        self.experiments, self.store, self.keep_stale = experiments, store, keep_stale
        self.id = launch or uuid.uuid4().hex[:12]
        names = stages_to_refresh(experiments, refresh)
        self.agendas: list[Agenda] = [
            Search(each, store, names, self.id) for each in experiments if each.trials
        ]
        if sweeps := [each for each in experiments if not each.trials]:
            self.agendas.insert(0, Sweeps(sweeps, store, names, self.id))
        self._first_plans = [plan for agenda in self.agendas for plan in agenda.advance()]
        self.missing: dict[str, Stage] = {}  # As far as is known.
        self.first_jobs = self._jobs_of(self._first_plans)
        self.untold: list[str] = []  # At the end: the failures that no worker has reported.

    @property
    def runs(self) -> int:
        return sum(experiment.size for experiment in self.experiments)

    @property
    def is_adaptive(self) -> bool:
        return any(agenda.is_adaptive for agenda in self.agendas)

    @property
    def stale(self) -> dict[str, Stale]:
        return {key: each for agenda in self.agendas for key, each in agenda.stale.items()}

    def cached_runs(self, experiment: Experiment) -> int:
        (own,) = (agenda for agenda in self.agendas if any(each is experiment for each in agenda.experiments))
        return own.cached_runs(experiment)

    def refuse_if_stale(self) -> None:
        if not self.keep_stale and (stale := list(self.stale.values())):
            raise ModelsysError(
                f"{len(stale)} of these trainings may be out of date: {stale[0].reason}. Train them again with "
                "--refresh, or use them as they are with --keep-stale."
            )

    def begin(self) -> None:
        """Record the submissions, and clear the way for the first jobs."""
        with self.store.backend.writing():
            for agenda in self.agendas:
                agenda.record()
                agenda.refresh.note(agenda.experiments, self.store.backend)
        for plan in self._first_plans:
            clear_the_way(plan, self.store)

    @contextmanager
    def under_way(self, is_held: bool = False) -> Iterator[None]:
        """`begin`, for a driver that stays. `gc` spares all that it works with until the block ends.

        That takes a lock, unless the launch's folder `is_held` already.
        """
        with ExitStack() as stack:
            if self.first_jobs and not is_held:
                # A store that cannot be written or locked is refused here, before every run fails for it.
                with self.store.backend.writing():
                    create_store(self.store)
                    if lock := self.store.backend.lock(driver_folder(self.id), self.id):
                        stack.callback(lock.release, keep=False)
            self.begin()
            for agenda in self.agendas:
                stack.callback(agenda.record)
            yield

    def after(self, job: Job) -> list[Job]:
        """The jobs that are asked for, now that this one has ended."""
        ended = {stage.key for stage in job.stages}
        plans = [plan for agenda in self.agendas for plan in agenda.advance(ended)]
        if self.is_adaptive:
            self.refuse_if_stale()
        for agenda in self.agendas:
            agenda.record(is_urgent=False)
        for plan in plans:
            clear_the_way(plan, self.store)
        return self._jobs_of(plans)

    def end(self, reported: dict[str, str], was_cut_short: bool) -> Summary:
        """From the store, which knows of retries and other drivers; `reported` adds what it could not hold."""
        trained, analysed, lines = set[str](), set[str](), list[str]()
        questions, asked = {each.submission.stored_name: each.questions for each in self.experiments}, []
        for agenda in self.agendas:
            if agenda.refresh.names and not was_cut_short:
                with self.store.backend.writing():
                    agenda.refresh.ended().note(agenda.experiments, self.store.backend)
            self.untold += filter(None, [agenda.fault()])
            for submission in agenda.submissions():
                view = View(self.store.stages, submission)
                asked.append((submission, questions[submission.stored_name]))
                for key in self.missing.keys() & submission.reads.keys():
                    if (
                        (result := view.result_behind(key))
                        and result.launch == self.id
                        and not result.same_as
                    ):
                        made = trained if isinstance(self.missing[key], TrainingStage) else analysed
                        made.add(submission.whole_of.get(key, key))
                lines += self._failures(agenda, view, reported, None if was_cut_short else UNFINISHED)
        self.untold += [line for line in lines if line.endswith(UNFINISHED)]
        return Summary(self.runs, len(trained), len(analysed), len(lines), lines, self.store, asked)

    def _failures(
        self, agenda: Agenda, view: View, reported: dict[str, str], otherwise: str | None
    ) -> Iterator[str]:
        fault = agenda.fault()
        for run in range(len(view.submission.positions)):
            errors = ((name, error or otherwise) for name, error in agenda.errors(view, run, reported))
            if said := next((f"{name}: {error}" for name, error in errors if error), fault):
                yield f"{view.submission.title(run)}: {said}"

    def _jobs_of(self, plans: Sequence[Plan]) -> list[Job]:
        for plan in plans:
            self.missing |= plan.missing
        return [job for plan in plans for job in plan.jobs()]
