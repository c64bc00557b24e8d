"""What is missing from the store, and how that work divides into jobs."""

from collections.abc import Collection, Sequence
from typing import Any

import attrs

from ..errors import ModelsysError, suggest
from ..specs.experiment import Experiment
from ..specs.inputs import digest
from ..specs.runs import Resources
from ..specs.stages import Stage
from ..storage.shelf import Finder, Result, Shelf
from ..storage.submission import Submission
from .provenance import is_edited


@attrs.define(kw_only=True)
class Job:
    """Stages that one worker computes in order. It needs only the store and the jobs of earlier waves."""

    wave: int
    resources: Resources
    stages: list[Stage] = attrs.Factory(list)
    reads: dict[str, list[str]] = attrs.Factory(dict)  # The graph of these stages and their ancestors.
    makers: dict[str, Stage] = attrs.Factory(dict)  # Recipes of the models that they read.

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Job":
        stages = [Stage.from_json(stage) for stage in data["stages"]]
        makers = {key: Stage.from_json(stage) for key, stage in data["makers"].items()}
        return cls(
            wave=data["wave"],
            resources=Resources(**data["resources"]),
            stages=stages,
            reads=data["reads"],
            makers=makers,
        )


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
    _titles: dict[str, tuple[Submission, int, str]] = attrs.field(factory=dict, init=False)

    @property
    def runs(self) -> int:
        return sum(len(experiment.resources) for experiment in self.experiments)

    def cached_runs(self, experiment: Experiment) -> int:
        keys = (experiment.submission.keys(run).values() for run in range(len(experiment.resources)))
        return sum(self.missing.keys().isdisjoint(own) for own in keys)

    def title(self, key: str) -> str:
        """A stage as people know it: by the first run that has it, and its name there."""
        if not self._titles:
            for submission in (experiment.submission for experiment in reversed(self.experiments)):
                for name, column in submission.stages.items():
                    self._titles.update(
                        {
                            key: (submission, run, name)
                            for run, key in reversed(list(enumerate(column.keys)))
                            if key
                        }
                    )
        if key not in self._titles:
            return "the training that `model.from` names"
        submission, run, name = self._titles[key]
        return f"{submission.title(run)}: {name}"

    def jobs(self) -> list[Job]:
        """A stage goes to the first run that needs it, a wave after other runs' stages that it reads."""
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
                jobs[*owner, wave] = Job(wave=wave, resources=experiment.resources[run])
            job, stage = jobs[*owner, wave], self.missing[key]
            job.stages.append(stage)
            job.makers |= {each.model: self.stages[each.model] for each in stage.subjects if each.model}
            self._add_ancestry(key, job.reads)

        # Stages of a group wait until each run has its own, or the group's first run would take them all.
        for takes_groups in (False, True):
            for experiment in self.experiments:
                for run in range(len(experiment.resources)):
                    for key in experiment.submission.keys(run).values():
                        if key in self.missing and (takes_groups or self._is_single(key, placed)):
                            place(key, experiment, run)
        return sorted(jobs.values(), key=lambda job: job.wave)

    def _is_single(self, key: str, placed: Collection[str]) -> bool:
        stage = self.missing[key]
        waiting = any(read in self.missing and read not in placed for read in self.reads[key])
        return stage.is_training or (len(stage.subjects) == 1 and not waiting)

    def _add_ancestry(self, key: str, graph: dict[str, list[str]]) -> None:
        if key not in graph:
            graph[key] = self.reads[key]
            for read in self.reads[key]:
                self._add_ancestry(read, graph)


def make_plan(
    experiments: Sequence[Experiment], shelf: Shelf, refresh: bool | Collection[str] = False
) -> Plan:
    """Reads the store and changes nothing. `refresh` names the stages to recompute, or is True for all."""
    stages = {key: stage for experiment in experiments for key, stage in experiment.stages.items()}
    reads = {key: keys for experiment in experiments for key, keys in experiment.submission.reads.items()}
    refreshed = _keys_to_refresh(experiments, refresh)
    refreshing = (
        digest(sorted([key, *attrs.astuple(stages[key].code)] for key in refreshed)) if refreshed else None
    )
    if refreshing and all(
        shelf.refresh_of(each.submission.stored_name) == refreshing for each in experiments
    ):
        refreshed = set()
    finder, missing, outdated, stale, of_format_1 = Finder(shelf, reads), {}, [], set(), {}
    for key, stage in stages.items():  # Each comes after those that it reads.
        result = finder.result(key)
        if result is None:
            missing[key] = stage
            continue
        edited = is_edited(result, stage.code)
        if key in refreshed or not result.is_whole() or (edited and not stage.is_training):
            missing[key] = stage
            outdated.append(result.folder.name)
            finder.disregard(key)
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
    )


def _keys_to_refresh(experiments: Sequence[Experiment], refresh: bool | Collection[str]) -> set[str]:
    columns = [each for experiment in experiments for each in experiment.submission.stages.items()]
    known = list(dict.fromkeys(name for name, _ in columns))
    names = known if refresh is True else [refresh] if isinstance(refresh, str) else refresh or ()
    if unknown := [name for name in names if name not in known]:
        raise ModelsysError(f"there is no stage '{unknown[0]}' to refresh. {suggest(unknown[0], known)}")
    return {key for name, column in columns if name in names for key in column.keys if key}
