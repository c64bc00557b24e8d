"""What is missing from the store, and how that work divides into jobs."""

from collections.abc import Collection, Sequence
from functools import partial

import attrs

from ..errors import ModelsysError, suggest
from ..specs.experiment import Experiment
from ..specs.inputs import digest
from ..specs.stages import AnalysisStage, Stage, TrainingStage
from ..storage.resolver import Resolver
from ..storage.result import Result
from ..storage.stages import StageStore
from .jobs import Job
from .provenance import is_edited


@attrs.frozen(kw_only=True)
class Plan:
    experiments: Sequence[Experiment]
    stages: dict[str, Stage]
    reads: dict[str, list[str]]
    missing: dict[str, Stage]  # Each key once, whichever runs and experiments ask for it.
    refreshed: set[str]
    outdated: list[str]  # Addresses of results to retire: refreshed, damaged, or analyses by edited code.
    stale: set[str]  # Stored trainings whose code has been edited since.
    of_format_1: dict[str, Result]  # Stored stages that know less of their code than they would today.
    refresh: str | None  # Names what is being refreshed, so that an interruption does not start it over.
    diverged: set[str]  # In a search: trainings that are known to diverge, and what reads them.

    def cached_runs(self, experiment: Experiment) -> int:
        keys = (experiment.submission.keys(run).values() for run in range(len(experiment.resources)))
        return sum(self.missing.keys().isdisjoint(own) for own in keys)

    def jobs(self) -> list[Job]:
        """A stage goes to the first run that needs it, and to a later job if it reads another run's stage."""
        jobs: dict[tuple[str, int, int], Job] = {}
        placed: dict[str, tuple[tuple[str, int], int]] = {}

        def place(key: str, experiment: Experiment, run: int) -> None:
            if key in placed or key not in self.missing:
                return
            owner, wave = (experiment.submission.stored_name, run), 0
            for read in self.reads[key]:
                place(read, experiment, run)
                if read in placed:
                    wave = max(wave, placed[read][1] + (placed[read][0] != owner))
            placed[key] = owner, wave
            if (*owner, wave) not in jobs:
                jobs[*owner, wave] = self._empty_job(experiment, run)
            job, stage = jobs[*owner, wave], self.missing[key]
            job.stages.append(stage)
            if isinstance(stage, AnalysisStage):
                job.makers |= {maker: self.stages[maker] for maker in stage.makers()}
            self._add_ancestry(key, job.reads)

        # Stages of a group wait until each run has its own, or the group's first run would take them all.
        for takes_groups in (False, True):
            for experiment in self.experiments:
                for run in range(len(experiment.resources)):
                    for key in experiment.submission.keys(run).values():
                        if key in self.missing and (takes_groups or self._is_single(key, placed)):
                            place(key, experiment, run)
        return [jobs[owner] for owner in sorted(jobs, key=lambda owner: owner[-1])]

    def _empty_job(self, experiment: Experiment, run: int) -> Job:
        submission = experiment.submission
        training = submission.stages["training"].keys[run]
        return Job(
            resources=experiment.resources[run],
            experiment=submission.stored_name,
            labels=submission.labels(run),
            training=training,
            training_labels=submission.coordinates(run, "training"),
            afresh=training in self.refreshed,
            may_diverge=experiment.is_of_search,
            parameters=partial(submission.parameters, run),
        )

    def _is_single(self, key: str, placed: Collection[str]) -> bool:
        stage = self.missing[key]
        waiting = any(read in self.missing and read not in placed for read in self.reads[key])
        return not isinstance(stage, AnalysisStage) or (len(stage.subjects) == 1 and not waiting)

    def _add_ancestry(self, key: str, graph: dict[str, list[str]]) -> None:
        if key not in graph:
            graph[key] = self.reads[key]
            for read in self.reads[key]:
                self._add_ancestry(read, graph)


def make_plan(
    experiments: Sequence[Experiment],
    stored: StageStore,
    refresh: bool | Collection[str] = False,
    launch: str = "",
) -> Plan:
    """Reads the store and changes nothing.

    `refresh` names the stages to recompute, or is True for all. What `launch` made is fresh already.
    """
    stages = {key: stage for experiment in experiments for key, stage in experiment.stages.items()}
    reads = {key: keys for experiment in experiments for key, keys in experiment.submission.reads.items()}
    refreshed = _keys_to_refresh(experiments, refresh)
    refreshing = (
        digest(sorted([key, *attrs.astuple(stages[key].code)] for key in refreshed)) if refreshed else None
    )
    if refreshing and all(
        stored.refresh_of(each.submission.stored_name) == refreshing for each in experiments
    ):
        refreshed = set()
    resolver, missing, outdated, stale, of_format_1 = Resolver(stored, reads), {}, [], set(), {}
    diverged, is_search = set[str](), all(each.is_of_search for each in experiments)
    for key, stage in stages.items():  # Each comes after those that it reads.
        result = resolver.result(key)
        if result is None:
            has_diverged = is_search and key not in refreshed and _has_diverged(stage, resolver)
            if has_diverged or not diverged.isdisjoint(reads[key]):
                diverged.add(key)
            else:
                missing[key] = stage
            continue
        edited = is_edited(result, stage.code)
        is_refreshed = key in refreshed and result.launch != launch
        if is_refreshed or not result.is_whole() or (edited and not isinstance(stage, TrainingStage)):
            missing[key] = stage
            outdated.append(result.address)
            resolver.disregard(key)
        elif edited:
            stale.add(key)
        elif result.code is None:
            of_format_1[key] = result
    return Plan(
        experiments=experiments,
        stages=stages,
        reads=reads,
        missing=missing,
        refreshed=refreshed,
        outdated=outdated,
        stale=stale,
        of_format_1=of_format_1,
        refresh=refreshing,
        diverged=diverged,
    )


def _has_diverged(stage: Stage, resolver: Resolver) -> bool:
    """With the code as it is now, so that it would again."""
    return (resolver.failure(stage.key) or {}).get("diverged") == stage.code.own + stage.code.shipped


def stages_to_refresh(experiments: Sequence[Experiment], refresh: bool | Collection[str]) -> set[str]:
    known = list(dict.fromkeys(name for each in experiments for name in each.submission.stages))
    names = known if refresh is True else [refresh] if isinstance(refresh, str) else refresh or ()
    if unknown := [name for name in names if name not in known]:
        raise ModelsysError(f"there is no stage '{unknown[0]}' to refresh. {suggest(unknown[0], known)}")
    return set(names)


def _keys_to_refresh(experiments: Sequence[Experiment], refresh: bool | Collection[str]) -> set[str]:
    names = stages_to_refresh(experiments, refresh)
    columns = [each for experiment in experiments for each in experiment.submission.stages.items()]
    return {key for name, column in columns if name in names for key in column.keys if key}
