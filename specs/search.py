"""Reading a `search` block, and checking it against the runs that it would make."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import Any, Literal

import attrs

from ..registry.component import REQUIRED, Invalid, param, schema
from ..storage.files import StoreError
from ..storage.labels import text
from ..storage.ranking import is_curve
from ..storage.submission import Submission
from ..storage.view import split_result
from .axes import MAX_RUNS, WrittenAxis, checked_path
from .merge import present
from .problems import Block, Place, Problems
from .runs import RunSpec
from .structure import structure
from .sweep import Sweep
from .values import Fault, RandomValues

MAX_SAMPLES = 1000
TRIED_DRAWS = 16  # Points of an adaptive search that are validated, beside the ends of each range.
Point = dict[str, Any]  # Searched path -> value.


@schema
class Stopping:
    """Successive halving (Li et al., 2020): at each rung, only a trial among the best so far goes on."""

    type: Literal["asha"] = param("asha", "Ray Tune's ASHA.")
    first: int = param(REQUIRED, "The step of the first rung.", at_least=1)
    factor: int = param(
        3, "Each rung is this many times further, and about one in as many passes.", at_least=2
    )


@schema
class SearchSettings:
    """The `search` block."""

    over: dict[str, Any] = param(REQUIRED, "A distribution for each path, as in a `random` axis.")
    minimize: str | None = param(None, "A training curve or any stage's scalar, as stage.variable.")
    maximize: str | None = param(None, "The same, where more is better.")
    samples: int = param(20, "Trials.", at_least=1, at_most=MAX_SAMPLES)
    sampler: Literal["tpe", "random"] = param("tpe", "`tpe` is Optuna's, and learns from earlier trials.")
    stopping: Stopping | None = param(None, "Ends poor trials early.")
    seed: int = param(0, "Of the suggestions.")
    parallel: int = param(4, "The most trials that `tpe` has under way, after its first ten.", at_least=1)
    dimension: str = param("trial", "The name of the trials' dimension in the results.")

    def __attrs_post_init__(self) -> None:
        if (self.minimize is None) == (self.maximize is None):
            raise Invalid("give either minimize or maximize, such as `minimize: training.loss`")
        if not self.dimension.isidentifier():
            raise Invalid("a dimension is named like a Python variable", "dimension")

    @property
    def metric(self) -> str:
        return str(self.minimize or self.maximize)


@attrs.frozen
class Space:
    settings: SearchSettings
    distributions: dict[str, RandomValues]
    place: Place

    def draw(self, number: int) -> Point:
        return {
            path: values.draw(self.settings.seed, path, number) for path, values in self.distributions.items()
        }

    def as_written(self, point: Point) -> Point:
        """A point from a log, whose choices have forgotten the file that they were written in."""
        options = {
            text(each): each
            for values in self.distributions.values()
            if values.name == "choice"
            for each in values.given
        }
        return {
            path: options[text(each)] if isinstance(each, dict | list) else each
            for path, each in point.items()
        }

    def variations(self) -> list[tuple[str, Point]]:
        """One point, with each path in turn at the ends of its range or at each of its choices."""
        return [
            (path, self.draw(0) | {path: each})
            for path, values in self.distributions.items()
            for each in values.given
        ]

    def probes(self) -> dict[int, Point]:
        """What is validated before any work. The variations come first."""
        samples = self.settings.samples
        values = map(
            self.draw, range(samples if self.settings.sampler == "random" else min(samples, TRIED_DRAWS))
        )
        return dict(enumerate([*(point for _, point in self.variations()), *values]))

    def axis(self, points: Mapping[int, Point]) -> WrittenAxis:
        return WrittenAxis(
            name=self.settings.dimension,
            labels=list(points),
            where=("search",),
            place=self.place,
            columns={path: [point[path] for point in points.values()] for path in self.distributions},
            shows_columns=True,
        )


def read_search(data: Block, problems: Problems) -> Space | None:
    """None if there is no search. Raises if it is faulty."""
    if data.get("search") is None:
        return None
    settings = structure(data["search"], SearchSettings, data, ("search",), problems)
    problems.raise_any()
    assert settings is not None
    over, sweep, distributions = present(data["search"]["over"]), Sweep(data), {}
    swept = sweep.leaves()
    for path, written in over.items():
        try:
            distributions[checked_path(path)] = RandomValues.read(path, written)
            if path == "seed" or path.startswith("resources"):
                raise Fault(f"{path} cannot be searched; every trial has the same")
            if axis := next((swept[leaf] for leaf in swept if f"{leaf}.".startswith(f"{path}.")), None):
                raise Fault(f"this path is also swept, at {axis.place}; keep one of them")
        except Fault as fault:
            problems.add(data, ("search", "over", path), str(fault))
    if not over:
        problems.add(
            data, ("search", "over"), "name a path to search, such as model.units: {choice: [16, 32]}"
        )
    if (runs := sweep.size * settings.samples) > MAX_RUNS:
        problems.add(data, ("search", "samples"), f"this makes {runs:,} runs, and the limit is {MAX_RUNS:,}")
    problems.raise_any()
    return Space(settings, distributions, data["search"].places["over"])


def checked_rungs(space: Space, probes: Submission, runs: Sequence[RunSpec], problems: Problems) -> list[int]:
    """Refuse a search that cannot work on these runs of its probes. Returns the steps at which it may stop."""
    settings, data = space.settings, probes.spec
    metric_path = ("search", "minimize" if settings.minimize else "maximize")
    try:
        has_curve = is_curve(probes, settings.metric)
    except StoreError as error:
        problems.add(data, metric_path, str(error))
        problems.raise_any()
    stage = split_result(settings.metric)[0]
    for name, column in probes.stages.items():
        if settings.dimension in column.over:
            problems.add(data, ("analyses", name, "over"), "a search does not know its trials in advance")
    if None in probes.stages[stage].keys:
        problems.add(data, metric_path, f"some runs of a trial have no stage '{stage}'")
    problems.raise_any()
    for path in _idle_paths(space, probes, stage):
        problems.add(data, ("search", "over", path), f"this has no effect on {settings.metric}")
    if settings.stopping is None:
        return []

    steps, first = {run.training.component.last_step() for run in runs}, settings.stopping.first
    if stage != "training" or not has_curve:
        fault = f"{settings.metric} exists only at the end, so no trial can be stopped by it"
        problems.add(data, ("search", "stopping"), f"{fault}. Use a training curve, such as training.loss")
    elif any(
        not run.training.component.last_step() or not run.training.component.shortened(1) for run in runs
    ):
        problems.add(data, ("search", "stopping"), "this type of training cannot be stopped early")
    elif len(steps) > 1:
        problems.add(data, ("search", "stopping"), "trials can be stopped only if all have the same steps")
    elif first >= min(steps):
        problems.add(data, ("search", "stopping", "first"), f"the training ends at step {min(steps)}")
    factor = settings.stopping.factor
    return list(takewhile(lambda rung: rung < min(steps), (first * factor**power for power in count())))


def metric_keys(probes: Submission, stage: str, trial: int) -> list[str | None]:
    return [
        key for key, at in zip(probes.stages[stage].keys, probes.positions, strict=True) if at[0] == trial
    ]


def _idle_paths(space: Space, probes: Submission, stage: str) -> list[str]:
    outcomes: dict[str, set[tuple[str | None, ...]]] = {}
    for trial, (path, _) in enumerate(space.variations()):
        outcomes.setdefault(path, set()).add(tuple(metric_keys(probes, stage, trial)))
    return [
        path
        for path, values in space.distributions.items()
        if len(outcomes[path]) == 1 and any(each != values.given[0] for each in values.given)
    ]
