"""Results as a flat table, grouped if need be, and that table as CSV, JSON or a dataset."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from ..errors import suggest
from .files import StoreError
from .labels import column
from .selection import Where, axis_names, select
from .view import KEY, View


def tabulate(view: View, results: Sequence[str], where: Where) -> pd.DataFrame:
    """`stage.variable`s side by side, joined on the axes and dimensions that they share.

    A bare stage stands for its scalars; no results at all, for every scalar. `attrs["results"]` lists them.
    """
    stages = view.submission.stages
    names = []
    for name in results or stages:
        if "." in name:
            names.append(name)
        else:
            chosen = select(view.submission, name, None, {})
            names += [f"{name}.{variable}" for variable in chosen.variables if not chosen.dims(variable)]
    if not names:
        raise StoreError("there are no scalars here; name a result as stage.variable")
    own_dims = {
        name: select(view.submission, s, [v], {}).dims(v)
        for name in names
        for s, _, v in [name.partition(".")]
    }
    known = [*axis_names(view.submission), *dict.fromkeys(dim for dims in own_dims.values() for dim in dims)]
    for name in where.keys() - set(known):
        raise StoreError(f"there is no axis or dimension '{name}' here. {suggest(name, known)}")

    joined = None
    descriptions: dict[str, Any] = {}
    for name, dims in own_dims.items():
        usable = {*axis_names(view.submission), *dims}
        table = view.table(name, {key: wanted for key, wanted in where.items() if key in usable})
        descriptions |= table.attrs["descriptions"]
        table = table.drop(columns=["run", "state", KEY])
        shared = [] if joined is None else [label for label in table.columns if label in joined]
        joined = table if joined is None else _join(joined, table, shared)
    assert joined is not None
    joined = joined[[*(label for label in known if label in joined), *own_dims]]
    joined.attrs = {"results": list(own_dims), "descriptions": descriptions}
    return joined


def _join(left: pd.DataFrame, right: pd.DataFrame, shared: list[str]) -> pd.DataFrame:
    """An outer join that keeps the order of the sweep, where pandas's would sort the labels."""
    if not shared:
        return left.merge(right, "cross")
    unmatched = right.merge(left[shared].drop_duplicates(), "left", shared, indicator=True)
    unmatched = unmatched[unmatched.pop("_merge") == "left_only"]
    return pd.concat([left.merge(right, "left", shared), unmatched], ignore_index=True)


def grouped(table: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """For each group and result: the mean, the SD, the number of values, and how many are missing."""
    results = table.attrs["results"]
    labels = [name for name in table.columns if name not in results]
    for name in set(by) - set(labels):
        raise StoreError(f"these results cannot be grouped by '{name}'. {suggest(name, labels)}")
    numeric = [name for name in results if table[name].dtype.kind != "O" or table[name].map(_is_number).all()]
    groups = table.astype(dict.fromkeys(numeric, float)).groupby(
        list(by) or (lambda _: 0), dropna=False, sort=False
    )
    columns: dict[str, pd.Series] = {}
    for name in numeric:
        own = groups[name]
        columns |= {name: own.mean(), f"{name} sd": own.std(), f"{name} n": own.count()}
        columns[f"{name} missing"] = own.size() - own.count()
    summary = pd.DataFrame(columns).reset_index(drop=not by)
    summary.attrs = table.attrs | {"results": list(columns)}
    return summary


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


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

    text = io.StringIO()
    rows = [list(table.columns), *(row.values() for row in records(table))]
    csv.writer(text, lineterminator="\n").writerows([inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def as_dataset(table: pd.DataFrame) -> xr.Dataset:
    rows, described = records(table), table.attrs["descriptions"]
    variables = {
        name: xr.Variable(
            "row", column([row[name] for row in rows]), described.get(name, {"long_name": name})
        )
        for name in map(str, table.columns)
    }
    return xr.Dataset(variables).set_coords(
        [name for name in variables if name not in table.attrs["results"]]
    )
