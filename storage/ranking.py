"""One number for a run, by which runs can be put in order."""

import math
from statistics import fmean

from .files import StoreError
from .result import Result
from .selection import select
from .submission import Position, Submission
from .view import STEP_DIMS, View, split_result


def is_curve(submission: Submission, of: str) -> bool:
    """Whether a result runs along training steps, as opposed to being a scalar. Raises if it is neither."""
    stage, variable = split_result(of)
    dims = select(submission, stage, [variable], {}).dims(variable)
    if len(dims) > 1 or not set(dims) <= set(STEP_DIMS):
        raise StoreError(
            f"{of} has a value for each {' and '.join(dims)}; choose a scalar, or a curve over training steps"
        )
    return bool(dims)


def value_of(result: Result, variable: str, step: int | None = None) -> float | None:
    """A scalar, or a curve's last point, or its point at `step`. None if there is no such number."""
    if variable in result.scalars:
        return float(result.scalar(variable))
    arrays, labels = result.arrays([variable])
    if (curve := arrays.get(variable)) is None or curve.ndim != 1 or curve.dtype.kind not in "fiub":
        return None
    (steps,) = labels.values()
    points = dict(zip(steps.tolist(), curve.tolist(), strict=True))
    return points.get(max(points, default=None) if step is None else step)


def mean_of(values: list[float | None]) -> float:
    """NaN unless every value is there and finite."""
    finite = [value for value in values if value is not None and math.isfinite(value)]
    return fmean(finite) if finite and len(finite) == len(values) else math.nan


def conditions_by_mean(view: View, of: str, axes: list[str]) -> dict[Position, tuple[int, float]]:
    """For each position on `axes` whose runs have all finished: its first run, and their finite mean."""
    submission, (stage, variable) = view.submission, split_result(of)
    is_curve(submission, of)
    numbers = [number for number, axis in enumerate(submission.axes) if axis.name in axes]
    groups: dict[Position, dict[str, int]] = {}
    for run, key in enumerate(submission.stages[stage].keys):
        if key is not None:
            position = tuple(submission.positions[run][number] for number in numbers)
            groups.setdefault(position, {}).setdefault(key, run)
    means = {}
    for position, runs in groups.items():
        results = map(view.resolver.result, runs)
        mean = mean_of([value_of(result, variable) if result else None for result in results])
        if not math.isnan(mean):
            means[position] = min(runs.values()), mean
    return means
