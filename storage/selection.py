"""Choosing runs of one stage from a submission, before anything is read."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ..errors import suggest
from .files import StoreError
from .labels import coordinate, locate
from .submission import Axis, Position, StageColumn, Submission

Where = Mapping[str, Any]


@attrs.frozen
class Selection:
    column: StageColumn
    variables: list[str]
    axes: list[Axis]  # The stage's axes, cut down to the chosen labels.
    keys: dict[Position, str]  # Each distinct run, by its position on `axes`.
    inner: dict[str, Any]  # What was asked of the stage's own dimensions.
    single: list[str]  # Axes of which one label was asked for.

    def dims(self, variable: str) -> list[str]:
        return self.column.variables[variable]["dims"]

    def description(self, variable: str) -> dict[str, str]:
        declared = self.column.variables.get(variable, {"long_name": variable})
        return {name: declared[name] for name in ("long_name", "units") if declared.get(name)}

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


def matching_runs(submission: Submission, chosen: Mapping[int, Sequence[int]]) -> list[int]:
    """A run whose case lacks an axis stands for every label on it."""
    runs = list(range(len(submission.positions)))
    for number, indices in chosen.items():
        allowed = {None, *indices}
        runs = [run for run in runs if submission.positions[run][number] in allowed]
    return runs


def axis_names(submission: Submission) -> list[str]:
    return [name for axis in submission.axes for name in axis.columns()]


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
    known = [*axis_names(submission), *inner_dims]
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
    return Selection(column, variables, axes, keys, inner, [name for name in single if name in column.axes])
