"""A search's trials as one sweep, which is how queries, claims and figures see them."""

from collections.abc import Sequence

import attrs

from ...specs.experiment import Experiment
from ...storage.resolver import Resolver
from ...storage.stages import StageStore
from ...storage.submission import StageColumn, Submission, never_run
from ...storage.trials import SearchLog
from .trial import Trial

Stops = dict[tuple[int | None, str | None], str]  # Trial and whole training's key -> its shorter one's.


def as_one_sweep(trials: Sequence[Trial], log: SearchLog, stored: StageStore) -> Experiment:
    whole = trials[0].trials.experiment({trial.number: trial.log.point for trial in trials})
    reads = dict(whole.submission.reads)
    legs: dict[str, list[str]] = {}
    stopped: dict[str, tuple[int, str]] = {}
    stops: Stops = {}
    resolver = Resolver(stored, reads)
    for trial in trials:
        for until in sorted(filter(None, {*trial.sources, trial.step})):
            reads |= trial.trainings(until).submission.reads
            for key, leg in zip(trial.keys(None), trial.keys(until), strict=True):
                legs[key] = list(dict.fromkeys([*legs.get(key, ()), leg]))
        if trial.log.ending and trial.step:
            sources = trial.keys(trial.sources[-1])
            for key, leg, source in zip(trial.keys(None), trial.keys(trial.step), sources, strict=True):
                if resolver.result(source):  # Otherwise this is the run that made the trial fail.
                    stops[trial.number, key], stopped[leg] = leg, (trial.step, source)

    columns = {
        name: _column(whole.submission, name, stops, log.dimension) for name in whole.submission.stages
    }
    used = [key for column in columns.values() for key in column.keys if key in reads]
    used += [*(leg for each in legs.values() for leg in each), *(source for _, source in stopped.values())]
    kept = resolver.with_ancestors(used)
    submission = attrs.evolve(
        whole.submission,
        stages=columns,
        reads={key: each for key, each in reads.items() if key in kept},
        search=log,
        legs=legs,
        stopped=stopped,
    )
    stages = {key: stage for key, stage in whole.stages.items() if key in kept}
    return attrs.evolve(whole, submission=submission, stages=stages)


def _column(submission: Submission, name: str, stops: Stops, dimension: str) -> StageColumn:
    column, trainings = submission.stages[name], submission.stages["training"].keys
    keys = list(column.keys)
    for run, position in enumerate(submission.positions if dimension in column.axes else ()):
        if keys[run] and (leg := stops.get((position[0], trainings[run]))):
            keys[run] = leg if name == "training" else never_run(leg)
    return attrs.evolve(column, keys=keys)
