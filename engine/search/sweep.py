"""A search's trials as one sweep, which is how queries, claims and figures see them."""

from collections.abc import Sequence

import attrs

from ...specs.experiment import Experiment
from ...storage.resolver import Resolver
from ...storage.stages import StageStore
from ...storage.submission import StageColumn, Submission, never_run
from ...storage.trials import SearchLog
from .trial import SearchTrial

Stops = dict[tuple[int | None, str | None], str]  # Trial and whole training's key -> its shorter one's.


def as_one_sweep(trials: Sequence[SearchTrial], log: SearchLog, stored: StageStore) -> Experiment:
    whole = trials[0].trials.experiment({trial.number: trial.log.point for trial in trials})
    reads = dict(whole.submission.reads)
    shorter_forms: dict[str, list[str]] = {}
    stopped: dict[str, tuple[int, str]] = {}
    stops: Stops = {}
    resolver = Resolver(stored, reads)
    for trial in trials:
        for until in sorted(filter(None, {*trial.sources, trial.step})):
            reads |= trial.trainings(until).submission.reads
            for key, shorter in zip(trial.keys(None), trial.keys(until), strict=True):
                shorter_forms[key] = list(dict.fromkeys([*shorter_forms.get(key, ()), shorter]))
        if trial.log.ending and trial.step:
            sources = trial.keys(trial.sources[-1])
            for key, shorter, source in zip(trial.keys(None), trial.keys(trial.step), sources, strict=True):
                if resolver.result(source):  # Otherwise this is the run that made the trial fail.
                    stops[trial.number, key], stopped[shorter] = shorter, (trial.step, source)

    columns = {
        name: _column(whole.submission, name, stops, log.dimension) for name in whole.submission.stages
    }
    used = [key for column in columns.values() for key in column.keys if key in reads]
    used += [
        *(shorter for each in shorter_forms.values() for shorter in each),
        *(source for _, source in stopped.values()),
    ]
    kept = resolver.with_ancestors(used)
    submission = attrs.evolve(
        whole.submission,
        stages=columns,
        reads={key: each for key, each in reads.items() if key in kept},
        search=log,
        shorter_forms=shorter_forms,
        stopped=stopped,
    )
    stages = {key: stage for key, stage in whole.stages.items() if key in kept}
    return attrs.evolve(whole, submission=submission, stages=stages)


def _column(submission: Submission, name: str, stops: Stops, dimension: str) -> StageColumn:
    column, trainings = submission.stages[name], submission.stages["training"].keys
    keys = list(column.keys)
    for run, position in enumerate(submission.positions if dimension in column.axes else ()):
        if keys[run] and (shorter := stops.get((position[0], trainings[run]))):
            keys[run] = shorter if name == "training" else never_run(shorter)
    return attrs.evolve(column, keys=keys)
