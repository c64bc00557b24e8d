"""Choosing runs of one stage from a submission, before anything is read."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from ..errors import suggest
from .files import StoreError
from .labels import coordinate, locate
from .members import coordinate_names, member_columns
from .submission import STEP, Axis, Position, StageColumn, Submission

Where = Mapping[str, Any]


@attrs.frozen
class Selection:
    stage: str
    column: StageColumn
    variables: list[str]
    axes: list[Axis]  # The stage's axes, cut down to the chosen labels.
    keys: dict[Position, str]  # Each distinct run, by its position on `axes`.
    inner: dict[str, Any]  # What was asked of the stage's own dimensions.
    single: list[str]  # Axes of which one label was asked for.
    member_coordinates: dict[str, list[str]]  # For a group's results: their dimensions, by name.
    members: dict[str, Any]  # What was asked of those.

    def dims(self, variable: str) -> list[str]:
        return self.column.variables[variable]["dims"]

    def description(self, variable: str) -> dict[str, str]:
        declared = self.column.variables.get(variable, {"long_name": variable})
        return {name: declared[name] for name in ("long_name", "units") if declared.get(name)}

    def descriptions(self, of: str) -> dict[str, dict[str, str]]:
        """Of a table's columns, where the one variable goes by the name `of`."""
        (variable,) = self.variables
        return {dim: self.description(dim) for dim in self.dims(variable)} | {of: self.description(variable)}

    def label_names(self) -> list[str]:
        """All that tells the selected values apart."""
        dims = dict.fromkeys(dim for name in self.variables for dim in self.dims(name))
        return [*(name for axis in self.axes for name in axis.columns()), *dims, *self.member_coordinates]

    def run_labels(self) -> dict[str, list[Any]]:
        """For each axis, and each path that a zip or random axis sets, every run's label or None."""
        columns = {}
        for place, axis in enumerate(self.axes):
            for name, labels in axis.columns().items():
                columns[name] = [None if (index := at[place]) is None else labels[index] for at in self.keys]
        return columns


def choose_labels(submission: Submission, where: Where) -> tuple[dict[int, list[int]], list[str]]:
    """For each axis that `where` names, by number, the indices wanted; and the axes given a single label."""
    chosen: dict[int, list[int]] = {}
    single = []
    for number, axis in enumerate(submission.axes):
        for name, labels in axis.columns().items():
            if name in where:
                indices, is_single = locate(name, labels, where[name])
                chosen[number] = [index for index in indices if index in chosen.get(number, indices)]
                if is_single and chosen[number]:
                    single.append(axis.name)
    return chosen, single


def matching_runs(
    submission: Submission, chosen: Mapping[int, Sequence[int]], among: Iterable[int] | None = None
) -> list[int]:
    """A run whose case lacks an axis stands for every label on it."""
    runs = list(range(len(submission.positions)) if among is None else among)
    for number, indices in chosen.items():
        allowed = {None, *indices}
        runs = [run for run in runs if submission.positions[run][number] in allowed]
    return runs


def axis_names(submission: Submission) -> list[str]:
    """The axes, the paths that they set, and the coordinates that group analyses take from them."""
    derived = [
        name
        for stage in submission.stages.values()
        for name in coordinate_names(submission, stage, stage.run_dims)
    ]
    return list(dict.fromkeys([*sweep_names(submission), *derived]))


def sweep_names(submission: Submission) -> list[str]:
    return [name for axis in submission.axes for name in axis.columns()]


def _of_members(submission: Submission, stage: str, variables: Sequence[str], where: Where) -> dict[str, Any]:
    """What `where` asks of a group's members. A pooled axis stands for its coordinate on every run dimension."""
    column, asked = submission.stages[stage], dict[str, Any]()
    pooled = member_columns(submission, column)
    for variable in variables:
        dims = column.variables[variable]["dims"]
        own = coordinate_names(submission, column, dims)
        for name, wanted in where.items():
            if name not in pooled and name not in coordinate_names(submission, column, column.run_dims):
                continue
            meant = [f"{dim}_{name}" for dim in dims] if name in pooled else [name]
            if own.keys().isdisjoint(meant):
                over = column.over + [STEP] * bool(column.steps)
                raise StoreError(
                    f"{stage}.{variable} is taken over {', '.join(over)} as a whole, so it cannot be "
                    f"narrowed by '{name}'. Choose another variable, or sweep only those runs."
                )
            axis = (
                name
                if name in pooled
                else next((a for a in pooled for d in dims if name == f"{d}_{a}"), None)
            )
            locate(name, pooled[axis] if axis else [True, False], wanted)
            for each in own.keys() & meant:
                if asked.setdefault(each, wanted) is not wanted:
                    raise StoreError(f"two conditions narrow '{each}'; keep one of them")
    return asked


def select(submission: Submission, stage: str, variables: Sequence[str] | None, where: Where) -> Selection:
    if stage not in submission.stages:
        raise StoreError(
            f"'{submission.stored_name}' has no stage '{stage}'. {suggest(stage, submission.stages)}"
        )
    column = submission.stages[stage]
    measured = [name for name, declared in column.variables.items() if declared["dims"] != [name]]
    for name in variables or ():
        if name not in measured:
            raise StoreError(f"the stage '{stage}' has no variable '{name}'. {suggest(name, measured)}")
    variables = measured if variables is None else list(variables)
    inner_dims = list(dict.fromkeys(dim for name in variables for dim in column.variables[name]["dims"]))
    members = _of_members(submission, stage, variables, where)
    member_coordinates = coordinate_names(submission, column, inner_dims)
    known = [*sweep_names(submission), *inner_dims, *member_coordinates]
    for name in where:
        if name not in known:
            raise StoreError(f"there is no axis or dimension '{name}' here. {suggest(name, known)}")

    chosen, single = choose_labels(submission, where)
    axes, renumbered = [], {}
    for number, axis in enumerate(submission.axes):
        if axis.name in column.axes:
            kept = chosen.get(number, range(len(axis.labels)))
            # Made coordinates before the cut, so that a selection cannot change their type.
            cut = {name: coordinate(labels)[list(kept)].tolist() for name, labels in axis.columns().items()}
            axes.append(Axis(name=axis.name, labels=cut.pop(axis.name), members=cut))
            renumbered[number] = {None: None} | {old: new for new, old in enumerate(kept)}
    keys = {
        tuple([new[submission.positions[run][number]] for number, new in renumbered.items()]): key
        for run in matching_runs(submission, chosen)
        if (key := column.keys[run])
    }
    inner = {name: wanted for name, wanted in where.items() if name in inner_dims}
    single = [name for name in single if name in column.axes]
    return Selection(stage, column, variables, axes, keys, inner, single, member_coordinates, members)
