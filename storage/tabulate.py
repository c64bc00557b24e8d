"""Results as a flat table, grouped if need be, and that table as CSV, JSON or a dataset."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from ..errors import suggest
from .files import StoreError
from .labels import column, common_type
from .members import coordinate_names, member_columns
from .selection import Selection, Where, select, sweep_names
from .submission import Submission
from .view import KEY, View, split_result

_NTH = "repeat number"  # The space keeps it apart from any axis or dimension.


def selections(view: View, results: Sequence[str], where: Where) -> dict[str, Selection]:
    """Each `stage.variable` that is asked for, narrowed by the part of `where` that applies to it.

    A bare stage stands for its scalars; no results at all, for every scalar that `where` can narrow.
    """
    submission, names = view.submission, []
    for name in results or [
        name
        for name, stage in submission.stages.items()
        if where.keys().isdisjoint(member_columns(submission, stage))
    ]:
        if "." in name:
            names.append(name)
        else:
            whole = select(submission, name, None, {})
            names += [f"{name}.{variable}" for variable in whole.variables if not whole.dims(variable)]
    if not names:
        raise StoreError("there are no scalars here; name a result as stage.variable")
    parts = {name: split_result(name) for name in names}
    usable = {
        name: [*sweep_names(submission), *select(submission, stage, [variable], {}).label_names()]
        for name, (stage, variable) in parts.items()
    }
    known = list(dict.fromkeys(label for labels in usable.values() for label in labels))
    if unknown := [name for name in where if name not in known]:
        raise StoreError(f"there is no axis or dimension '{unknown[0]}' here. {suggest(unknown[0], known)}")
    chosen = {}
    for name, (stage, variable) in parts.items():
        of_group = coordinate_names(submission, submission.stages[stage], submission.stages[stage].run_dims)
        own = {label: wanted for label, wanted in where.items() if label in usable[name] or label in of_group}
        chosen[name] = select(submission, stage, [variable], own)
    return chosen


def tabulate(view: View, results: Sequence[str], where: Where) -> pd.DataFrame:
    """Results side by side, joined on the axes and dimensions that they share. `attrs["results"]` lists them."""
    chosen = selections(view, results, where)
    labels = view.in_sweep_order([label for each in chosen.values() for label in each.label_names()])
    tables = [view.table_of(each, name).drop(columns=["run", "state", KEY]) for name, each in chosen.items()]
    joined = join(tables, labels)
    described = {name: about for of, each in chosen.items() for name, about in each.descriptions(of).items()}
    joined.attrs = {"results": list(chosen), "descriptions": described}
    return joined


def join(tables: Sequence[pd.DataFrame], labels: Sequence[str]) -> pd.DataFrame:
    """Side by side, on whichever of `labels` they share. Those come first."""
    joined = tables[0]
    for table in tables[1:]:
        joined = _join(joined, table, labels)
    return joined[
        [*(label for label in labels if label in joined), *(name for name in joined if name not in labels)]
    ]


def _join(left: pd.DataFrame, right: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """An outer join that keeps the order of the sweep, where pandas's would sort the labels."""
    shared = [label for label in labels if label in left and label in right]
    if not shared:
        return left.merge(right, "cross")
    left, right = _exact(left), _exact(right)
    numbered = [_numbered(side, [label for label in labels if label in side]) for side in (left, right)]
    if all(side[_NTH].any() for side in numbered):  # Labels that repeat on both sides pair off in order.
        (left, right), shared = numbered, [*shared, _NTH]
    unmatched = right.merge(left[shared].drop_duplicates(), "left", shared, indicator=True)
    unmatched = unmatched[unmatched.pop("_merge") == "left_only"]
    joined = left.merge(right, "left", shared)
    joined = pd.concat([joined, unmatched], ignore_index=True) if len(unmatched) else joined
    return joined.drop(columns=_NTH, errors="ignore")


def _numbered(table: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    """With a count of how often each row's labels have come before."""
    nth = table.groupby(labels, dropna=False, sort=False).cumcount()
    return pd.concat([table, nth.rename(_NTH)], axis=1)  # `assign` warns the user after a hundred joins.


def _exact(table: pd.DataFrame) -> pd.DataFrame:
    """With columns that can take the gaps of a join and round nothing."""
    whole = [name for name in table if table[name].dtype.kind in "iu"]
    return table.astype(
        {name: object for name in whole if common_type([table[name].to_numpy()], True).kind == "O"}
    )


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows of plain values, with None for what is missing."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(name): value for name, value in row.items()} for row in rows]


def as_json(table: pd.DataFrame) -> str:
    def strict(value: Any) -> Any:
        return str(value) if isinstance(value, float) and math.isinf(value) else value

    return json.dumps([{name: strict(value) for name, value in row.items()} for row in records(table)])


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return (
            f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
        )

    def line(cells: Iterable[Any]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(map(inert, cells))  # It quotes a carriage return only if lines end in one.
        return text.getvalue().removesuffix("\r\n") + "\n"

    return "".join(map(line, [table.columns, *(row.values() for row in records(table))]))


def as_dataset(table: pd.DataFrame, submission: Submission) -> xr.Dataset:
    """Its attributes hold the spec and the versions behind it, each as JSON."""
    rows, described = records(table), table.attrs["descriptions"]
    about = {
        "experiment": submission.stored_name,
        "spec": json.dumps(submission.spec),
        "versions": json.dumps(submission.provenance.get("versions", {})),
    }
    variables = {
        name: xr.Variable(
            "row", column([row[name] for row in rows]), described.get(name, {"long_name": name})
        )
        for name in map(str, table.columns)
    }
    return xr.Dataset(variables, attrs=about).set_coords(
        [name for name in variables if name not in table.attrs["results"]]
    )
