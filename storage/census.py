"""One row for each run of every experiment: its labels, parameters and scalar results."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from ..errors import suggest
from .files import StoreError
from .labels import column, plain, same
from .selection import Where
from .view import View

Row = dict[str, Any]


def _scalar_descriptions(views: Sequence[View]) -> dict[str, dict[str, str]]:
    described = {
        f"{stage}.{name}": {key: declared[key] for key in ("long_name", "units") if declared.get(key)}
        for view in views
        for stage, results in view.submission.stages.items()
        for name, declared in results.variables.items()
        if not declared["dims"]
    }
    return described | {"cpu_seconds": {"long_name": "CPU time of the run's stages", "units": "s"}}


def _passes(row: Row, where: Where) -> bool:
    def passes(value: Any, wanted: Any) -> bool:
        if callable(wanted):
            return value is not None and bool(wanted(value))
        wanted = plain(wanted)
        return same(value, wanted) or (isinstance(wanted, list) and any(same(value, each) for each in wanted))

    return all(name in row and passes(row[name], wanted) for name, wanted in where.items())


def run_results(view: View, run: int) -> Row:
    row: Row = {"state": view.state(run), "cpu_seconds": 0.0}
    for stage, key in view.submission.keys(run).items():
        if result := view.resolver.result(key):
            row |= {f"{stage}.{name}": result.scalar(name) for name in result.scalars}
            row["cpu_seconds"] += result.cpu_seconds
    return row


def census(views: Sequence[View], where: Where) -> xr.Dataset:
    scalars = _scalar_descriptions(views)
    known = {"experiment": None, "scale": None, "state": None, **scalars}
    for view in views:
        submission = view.submission
        known |= dict.fromkeys(
            [*(axis.name for axis in submission.axes), *submission.constants, *submission.varying]
        )
    for name in where:
        if name not in known:
            raise StoreError(f"no run has a parameter or result '{name}'. {suggest(name, known)}")
    on_results = {name: wanted for name, wanted in where.items() if name in scalars or name == "state"}
    on_parameters = {name: wanted for name, wanted in where.items() if name not in on_results}

    rows = []
    for view in views:
        submission = view.submission
        for run in range(len(submission.positions)):
            row = {"experiment": submission.name, "scale": submission.scale}
            row |= submission.labels(run) | submission.parameters(run)
            if _passes(row, on_parameters) and _passes(results := run_results(view, run), on_results):
                rows.append(row | results)

    names = dict.fromkeys(["experiment", "scale", "state", *(name for row in rows for name in row)])
    columns = {
        name: xr.Variable(
            "run", column([row.get(name) for row in rows]), scalars.get(name, {"long_name": name})
        )
        for name in names
    }
    return xr.Dataset(columns).set_coords([name for name in columns if name not in scalars])
