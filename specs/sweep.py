"""Expanding axes into the runs of a sweep."""

from collections.abc import Iterator
from typing import Any

from ..storage.labels import text
from ..storage.submission import RESERVED, Axis, Position
from .axes import WrittenAxis, comparable, count_runs, read_axes
from .merge import Assignment, apply, assign, flatten, outermost_first, value_at
from .problems import Block, Problem, SpecError

_RENAME = "Give it another name: NAME: {path: ..., values: [...]}"


class Sweep:
    """Axes of one name, in different cases, share a dimension whose labels are the union of theirs."""

    def __init__(self, data: Block, trials: WrittenAxis | None = None) -> None:
        self._written = [*filter(None, [trials]), *read_axes(data)]
        self.size = count_runs(self._written)
        self.by_name: dict[str, list[WrittenAxis]] = {}
        for axis in _all(self._written):
            self.by_name.setdefault(axis.name, []).append(axis)
        if problems := list(_clashes(self._written, [])):
            raise SpecError(problems)
        self._indices: dict[WrittenAxis, list[int]] = {}
        self.axes = [self._dimension(name, written) for name, written in self.by_name.items()]

    def _dimension(self, name: str, written: list[WrittenAxis]) -> Axis:
        first = written[0]
        numbers: dict[str, int] = {}
        labels: list[Any] = []
        for axis in written:
            if (axis.shows_columns or first.shows_columns) and axis.columns != first.columns:
                message = f"another case has a different axis named '{name}'; rename one of them"
                raise SpecError([axis.problem(message)])
            self._indices[axis] = []
            for label in axis.labels:
                self._indices[axis].append(numbers.setdefault(text(comparable(label)), len(numbers)))
                if len(numbers) > len(labels):
                    labels.append(label)
        return Axis(name=name, labels=labels, members=first.columns if first.shows_columns else {})

    def runs(self, data: Block) -> Iterator[tuple[Position, Block]]:
        """Each run's position, and the spec with that run's values in place."""
        for chosen, pending, cased in self._choose_cases(data, self._written, {}, []):
            # Cases come first and blocks before their contents, so that no value is merged away.
            ordered = sorted(
                pending, key=lambda axis: min(outermost_first(a.path) for a in axis.assignments(0))
            )
            for indices, run in self._choose_values(cased, ordered, chosen):
                yield tuple([indices.get(name) for name in self.by_name]), run

    def _choose_cases(
        self, data: Block, axes: list[WrittenAxis], chosen: dict[str, int], pending: list[WrittenAxis]
    ) -> Iterator[tuple[dict[str, int], list[WrittenAxis], Block]]:
        first = next((number for number, axis in enumerate(axes) if axis.cases), None)
        if first is None:
            yield chosen, pending + axes, data
            return
        axis = axes[first]
        for index, case in zip(self._indices[axis], axis.cases, strict=True):
            yield from self._choose_cases(
                apply(data, case.overrides),
                case.axes + axes[first + 1 :],
                chosen | {axis.name: index},
                pending + axes[:first],
            )

    def _choose_values(
        self, data: Block, axes: list[WrittenAxis], chosen: dict[str, int]
    ) -> Iterator[tuple[dict[str, int], Block]]:
        if not axes:
            yield chosen, data
            return
        axis = axes[0]
        for own, index in enumerate(self._indices[axis]):
            run = data
            for assignment in sorted(axis.assignments(own), key=lambda each: outermost_first(each.path)):
                _refuse_dropped_keys(run, assignment, axis)
                run = assign(run, assignment)
            yield from self._choose_values(run, axes[1:], chosen | {axis.name: index})

    def paths(self, name: str) -> set[str]:
        """The dotted paths that a dimension's labels decide, those of axes inside its cases included."""
        paths = set()
        for axis in _all(self.by_name[name]):
            paths |= set(axis.columns)
            for case in axis.cases:
                for key, value in case.overrides.items():
                    is_collection = key == "analyses" and isinstance(value, Block)
                    paths |= {f"analyses.{stage}" for stage in value} if is_collection else {key}
        return paths

    def leaves(self) -> dict[str, WrittenAxis]:
        """The dotted path of every single value that an axis or one of its cases sets."""
        return {
            leaf: axis
            for axis in _all(self._written)
            for path, values in [
                *axis.columns.items(),
                *((key, [value]) for case in axis.cases for key, value in case.overrides.items()),
            ]
            for value in values
            for leaf in flatten(value, path)
        }

    def inside(self, name: str) -> set[str]:
        """A dimension, and those of the axes inside its cases."""
        return {axis.name for axis in _all(self.by_name[name])}


def _all(axes: list[WrittenAxis]) -> Iterator[WrittenAxis]:
    for axis in axes:
        yield axis
        for case in axis.cases:
            yield from _all(case.axes)


def _clashes(axes: list[WrittenAxis], outer: list[WrittenAxis]) -> Iterator[Problem]:
    """Axes that can meet in one run must differ in name and in path."""
    met = list(outer)
    for axis in axes:
        if axis.name in RESERVED:
            yield axis.problem(f"results use the name '{axis.name}' themselves. {_RENAME}")
        for other in met:
            if other.name == axis.name:
                yield axis.problem(f"the axis at {other.place} is named '{axis.name}' too. {_RENAME}")
            for path in other.columns.keys() & axis.columns.keys():
                yield axis.problem(f"the axis at {other.place} sets {path} too; keep one of them")
        for case in axis.cases:
            yield from _clashes(case.axes, [*met, axis])
        met += _all([axis])


def name_clash(axis: WrittenAxis, stage: str) -> Problem:
    remedy = "Choose another with `dimension`." if axis.where == ("search",) else _RENAME
    return axis.problem(f"the stage '{stage}' has a dimension or variable '{axis.name}' too. {remedy}")


def _refuse_dropped_keys(data: Block, assignment: Assignment, axis: WrittenAxis) -> None:
    if assignment.path[-1] != "type":
        return
    block = value_at(data, assignment.path[:-1])
    if (
        isinstance(block, Block)
        and len(block) > 1
        and block.get("type", assignment.value) != assignment.value
    ):
        dropped = ", ".join(block.without("type"))
        message = f"changing the type would drop {dropped}. Use `cases`, each with its whole block."
        raise SpecError([axis.problem(message)])
