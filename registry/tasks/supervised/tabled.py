"""A dataset's items from a table: one in each row, or one in the rows that a column groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ....errors import suggest
from ...arrays import CLOCKS
from ...component import Invalid
from ...tables import Table, read_table
from .sources import CELL_BYTES, ITEM_BYTES, Item, Items, require_room

BOOKKEEPING = (*CLOCKS, "id", "index", "trial")
STEPS = (*CLOCKS, "step", "timestep", "time_step", "bin", "time_bin")
TRIALS = [
    f"{name}{ending}"
    for name in ("trial", "episode", "sequence")
    for ending in ("", "id", "_id", "_index", "_idx", "_number", "_num")
]
Names = str | tuple[str, ...]


def from_table(
    file: Path,
    inputs: Names | None,
    targets: Names,
    conditions: Sequence[str],
    header: bool | None,
    trial_column: Names,
    events: Sequence[str] = (),
) -> Items:
    """Without `inputs`, they are the columns that have no other use."""
    require_room(file.stat().st_size * CELL_BYTES / 8, file.name, "file")
    table, wanted, keys = read_table(file, header), _listed(targets), _listed(trial_column)
    require_room(len(table.cells) * ITEM_BYTES, file.name, "file")
    named = {
        "inputs": _listed(inputs or ()),
        "targets": wanted,
        "conditions": conditions,
        "trial_column": keys,
        "events": events,
    }
    for field, names in named.items():
        if absent := [name for name in names if name not in table.cells]:
            advice = suggest(absent[0], table.cells.columns)
            raise Invalid(f"{file.name} has no column '{absent[0]}' for `{field}`. {advice}", field)
    clocks = [name for name in table.cells if name.lower() in STEPS and name not in wanted]
    if not keys:
        _refuse_long(table, clocks)
    used = (*wanted, *conditions, *events, *keys, *(clocks if keys else ()))
    columns = _listed(inputs or tuple(name for name in table.data_columns() if name not in used))
    if not inputs and (odd := [name for name in columns if name.lower() in BOOKKEEPING]):
        raise Invalid(f"'{odd[0]}' in {file.name} may be no input; list the columns under `inputs`", "inputs")
    if not columns or {*columns} & {*wanted}:
        raise Invalid("the inputs must be one or more columns other than the targets", "inputs")
    given = np.column_stack([table.numbers(name) for name in columns])
    answers = (
        _column(table, targets)
        if isinstance(targets, str)
        else np.column_stack([*map(table.numbers, wanted)])
    )
    labels = {name: table.numbers(name, may_be_blank=True) for name in events if name not in conditions}
    labels |= {name: _column(table, name) for name in conditions}
    if keys:
        return Items(_grouped(_trial_rows(table, keys, clocks), given, answers, labels), columns)
    items = [
        Item(each, np.asarray(answers[row]), {name: values[row] for name, values in labels.items()})
        for row, each in enumerate(given)
    ]
    return Items(items, columns)


def _refuse_long(table: Table, clocks: Sequence[str]) -> None:
    """Trial numbers also recur when they begin anew in each session, but then in rows that are far apart."""
    for name in (name for name in table.cells if name.lower() in TRIALS):
        trial = table.cells[name].astype(str).to_numpy()
        for clock in clocks:
            step = table.cells[clock]
            are_together = 2 * (trial[1:] == trial[:-1]).sum() >= len(trial) or 2 * step.nunique() <= len(
                step
            )
            if are_together and step.groupby(trial).nunique().median() > 1:
                raise Invalid(
                    f"the rows of {table.file.name} seem to be steps of trials, and a split by rows would put one "
                    f"trial on both sides. Say `trial_column: {name}`; or, if each row is a trial, "
                    f"`trial_column: [{name}, {clock}]`",
                    "trial_column",
                )


def _trial_rows(table: Table, keys: Sequence[str], clocks: Sequence[str]) -> list[np.ndarray]:
    """The rows of each trial, in the order of the first column that counts steps, or else of the file."""
    for name in keys:
        table.refuse(table.blanks(name), name, "is a missing value; fill it in or remove the row")
    trial = table.cells.groupby(list(keys), sort=False).ngroup().to_numpy()
    steps = (table.numbers(name) for name in clocks if name not in keys)
    step = next(steps, np.arange(len(trial)))
    order = np.lexsort((step, trial))
    is_same = np.diff(trial[order]) == 0
    if (is_same & (np.diff(step[order]) == 0)).any():
        raise Invalid(
            f"a trial in {table.file.name} has one step twice. List every column that tells trials apart, such "
            "as the session",
            "trial_column",
        )
    return np.split(order, np.flatnonzero(~is_same) + 1)


def _grouped(
    trials: Sequence[np.ndarray], given: np.ndarray, answers: np.ndarray, labels: dict[str, np.ndarray]
) -> list[Item]:
    """A target that never changes within a trial is asked for at its last step."""

    def is_held(values: np.ndarray) -> bool:
        is_blank = values != values  # An event that a trial lacks.
        return all((values[rows] == values[rows[0]]).all() or is_blank[rows].all() for rows in trials)

    if changing := [name for name, values in labels.items() if not is_held(values)]:
        raise Invalid(f"the condition or event '{changing[0]}' changes within a trial", "conditions")
    is_single, by_step = is_held(answers), answers.reshape(len(answers), -1)
    return [
        Item(
            given[rows],
            np.asarray(answers[rows[0]]) if is_single else by_step[rows],
            {name: values[rows[0]] for name, values in labels.items()},
        )
        for rows in trials
    ]


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _column(table: Table, name: str) -> np.ndarray:
    """Words if none of its cells is a number, and otherwise integers or floats."""
    table.refuse(table.blanks(name), name, "is a missing value; fill it in or remove the row")
    if np.isnan(table.parsed(table.cells[name])).all():
        return table.cells[name].to_numpy().astype(str)
    values = table.numbers(name)
    return values.astype(int) if (values % 1 == 0).all() else values
