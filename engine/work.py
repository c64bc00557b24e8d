"""All that one `run` has to do: a plan for its sweeps, and searches, which plan as their results come in."""

import uuid
from collections.abc import Collection, Sequence

import attrs

from ..errors import ModelsysError
from ..specs.experiment import Experiment
from ..specs.stages import Stage, TrainingStage
from ..storage.store import Store
from ..storage.view import View
from .jobs import Job
from .plan import Plan, make_plan, stages_to_refresh
from .recording import check_claims, clear_the_way, record
from .search.driver import Search

UNFINISHED = (
    "it was neither stored nor failed. If the store is on NFS, which may be slow to show new files, mount it "
    "with lookupcache=positive or use a bucket. The same command goes on from here."
)


@attrs.frozen
class Summary:
    """The sweep's size; then the trainings and analyses that this call finished, and its failed runs."""

    runs: int
    trained: int
    analysed: int
    failed: int
    failures: list[str]  # One line for each failed run: its labels, the stage and the error.

    def __str__(self) -> str:
        return f"{self.runs} runs: {self.trained} trained, {self.analysed} analysed, {self.failed} failed"


class Work:
    """Making one reads the store and changes nothing."""

    def __init__(
        self,
        experiments: Sequence[Experiment],
        store: Store,
        refresh: bool | Collection[str] = False,
        keep_stale: bool = False,
    ) -> None:
        self.experiments, self.store, self.keep_stale = experiments, store, keep_stale
        self.id = uuid.uuid4().hex[:12]
        self.plan = make_plan(experiments, store.stages, refresh)
        refreshed = stages_to_refresh(experiments, refresh)
        self.searches = [Search(each, store, refreshed, self.id) for each in experiments if each.trials]
        self._first_plans = [self.plan, *(plan for search in self.searches for plan in search.advance())]
        self.missing: dict[str, Stage] = {}  # As far as is known.
        self.first_jobs = self._jobs_of(self._first_plans)

    @property
    def runs(self) -> int:
        return sum(experiment.size for experiment in self.experiments)

    @property
    def stale(self) -> set[str]:
        return self.plan.stale.union(*(search.stale for search in self.searches))

    def cached_runs(self, experiment: Experiment) -> int:
        own = [search for search in self.searches if search.source is experiment]
        return own[0].ended_runs() if own else self.plan.cached_runs(experiment)

    def refuse_if_stale(self) -> None:
        if self.stale and not self.keep_stale:
            raise ModelsysError(
                f"the code behind {len(self.stale)} of these trainings, a plug-in's or modelsys's own, has been "
                "edited since they were stored. Train them again with --refresh, or use them as they are with "
                "--keep-stale."
            )

    def begin(self) -> None:
        """Record the submissions, and clear the way for the first jobs."""
        if self.first_jobs:
            check_claims(self.store, self.id)
        for experiment in self._sweeps():
            record(experiment, self.store, self.plan.stale)
        self.record_searches()
        for plan in self._first_plans:
            clear_the_way(plan, self.store)
        self._note_refresh(self.plan.refresh)

    def after(self, job: Job) -> list[Job]:
        """The jobs that the searches ask for, now that this one has ended."""
        ended = {stage.key for stage in job.stages}
        plans = [plan for search in self.searches for plan in search.advance(ended)]
        self.refuse_if_stale()
        for plan in plans:
            clear_the_way(plan, self.store)
        for search in self.searches:
            search.record(is_urgent=False)
        return self._jobs_of(plans)

    def record_searches(self) -> None:
        for search in self.searches:
            search.record()

    def end(self, reported: dict[str, str], was_cut_short: bool) -> Summary:
        """From the store, which knows of retries and other drivers; `reported` adds what it could not hold."""
        if not was_cut_short:
            self._note_refresh(None)
        views = [View(self.store.stages, each.submission) for each in self._sweeps()]
        views += [View(self.store.stages, search.experiment().submission) for search in self.searches]
        trained, analysed, lines = set[str](), set[str](), []
        for view in views:
            whole = {leg: key for key, legs in view.submission.legs.items() for leg in legs}
            for key in self.missing.keys() & view.submission.reads.keys():
                if (result := view.result_behind(key)) and result.launch == self.id:
                    (trained if isinstance(self.missing[key], TrainingStage) else analysed).add(
                        whole.get(key, key)
                    )
            lines += self._failures(view, reported, None if was_cut_short else UNFINISHED)
        return Summary(self.runs, len(trained), len(analysed), len(lines), lines)

    def _failures(self, view: View, reported: dict[str, str], otherwise: str | None) -> list[str]:
        submission, lines = view.submission, []
        log = submission.search
        fruitless = f"no trial ended with a finite {log.metric}" if log and log.is_fruitless() else None
        for run in range(len(submission.positions)):
            errors = {}
            for name, key in submission.keys(run).items():
                if (log or key in self.missing) and view.resolver.state(key) not in ("done", "stopped"):
                    failure = view.resolver.failure(key) or {}
                    if not (log and failure.get("diverged") is not None):
                        errors[name] = reported.get(key) or failure.get("error") or otherwise
            if said := next((f"{name}: {error}" for name, error in errors.items() if error), fruitless):
                lines.append(f"{submission.title(run)}: {said}")
        return lines

    def _sweeps(self) -> list[Experiment]:
        return [each for each in self.experiments if not each.trials]

    def _jobs_of(self, plans: Sequence[Plan]) -> list[Job]:
        for plan in plans:
            self.missing |= plan.missing
        return [job for plan in plans for job in plan.jobs()]

    def _note_refresh(self, refresh: str | None) -> None:
        with self.store.backend.writing():
            for experiment in self._sweeps():
                self.store.stages.note_refresh(experiment.submission.stored_name, refresh)
