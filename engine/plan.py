"""What is missing from the store, and how that work divides into jobs."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import attrs

from ..specs.code.observed import first_change
from ..specs.experiment import Experiment
from ..specs.stages import AnalysisStage, Stage, TrainingStage
from ..storage.resolver import Resolver
from ..storage.result import Result
from ..storage.stages import StageStore
from .jobs import Job
from .provenance import is_edited
from .refresh import Refresh

EDITED = "the code behind them, a plug-in's or modelsys's own, has been edited since they were stored"


class Stale(NamedTuple):
    """A stored training that might come out otherwise today."""

    id: str
    reason: str


@attrs.frozen(kw_only=True)
class Plan:
    experiments: Sequence[Experiment]
    stages: dict[str, Stage]
    reads: dict[str, list[str]]
    refresh: Refresh
    refreshed: set[str]
    may_diverge: bool  # If so, a training whose loss is not finite is a finding, and is not tried again.
    missing: dict[str, Stage] = attrs.Factory(
        dict
    )  # Each key once, whichever runs and experiments ask for it.
    outdated: list[str] = attrs.Factory(list)  # Results to retire: refreshed, damaged, or stale analyses.
    stale: dict[str, Stale] = attrs.Factory(dict)
    stored: dict[str, Result] = attrs.Factory(dict)  # The results that stand.
    changes: dict[str, str] = attrs.Factory(dict)  # Why each analysis that was stored is out of date.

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
            home=experiment.home,
            launches=list(self.refresh.launches),
            afresh=training in self.refreshed,
            is_refreshing=bool(self.refresh.names),
            may_diverge=self.may_diverge,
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
    refresh: Refresh | None = None,
    may_diverge: bool = False,
    trusts_unseen: bool = False,
) -> Plan:
    """Reads the store and changes nothing. With `trusts_unseen`, inputs that cannot be compared count as unchanged."""
    refresh = refresh or Refresh()
    plan = Plan(
        experiments=experiments,
        stages={key: stage for experiment in experiments for key, stage in experiment.stages.items()},
        reads={key: keys for experiment in experiments for key, keys in experiment.submission.reads.items()},
        refresh=refresh,
        refreshed=refresh.keys(experiments),
        may_diverge=may_diverge,
    )
    homes = {key: experiment.home for experiment in experiments for key in experiment.stages}
    resolver, diverged = Resolver(stored, plan.reads), set[str]()
    compared: dict[tuple[str, str, bool], str | None] = {}  # Most runs of a sweep read the same.

    def change_in(result: Result, stage: Stage) -> str | None:
        if is_edited(result, stage.code):
            return EDITED
        if not result.observed_digest or result.launch in refresh.launches[-1:]:
            return None
        asked = result.observed_digest, homes[stage.key], trusts_unseen or result.launch in refresh.launches
        if asked not in compared:
            compared[asked] = first_change(result.observed(), *asked[1:])
        return compared[asked]

    for key, stage in plan.stages.items():  # Each comes after those that it reads.
        if (result := resolver.result(key)) is None:
            is_known = may_diverge and key not in plan.refreshed and has_diverged(stage, resolver, homes[key])
            if is_known or not diverged.isdisjoint(plan.reads[key]):
                diverged.add(key)
            else:
                plan.missing[key] = stage
            continue
        is_asked_for = key in plan.refreshed
        is_spent = (is_asked_for and result.launch not in refresh.launches) or not result.is_whole()
        change = None if is_spent else change_in(result, stage)
        if is_spent or (change and (is_asked_for or not isinstance(stage, TrainingStage))):
            plan.missing[key] = stage
            plan.outdated.append(result.address)
            plan.changes.update({key: change} if change else {})
            resolver.disregard(key)
        elif change:
            plan.stale[key] = Stale(result.id, change)
        else:
            plan.stored[key] = result
    return plan


def has_diverged(stage: Stage, resolver: Resolver, home: str) -> bool:
    """With the code and the inputs as they are now, so that it would again."""
    failure = resolver.failure(stage.key) or {}
    return failure.get("diverged") == stage.code.whole and not first_change(failure.get("observed", {}), home)
