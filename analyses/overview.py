"""An experiment's scalar results at a glance, as text."""

from typing import Any, NamedTuple

import pandas as pd

from ..storage.labels import shown
from ..storage.selection import select
from ..storage.summary import summarise
from ..storage.tabulate import records
from ..storage.trials import SearchLog
from ..storage.view import View

MOST_ROWS = 40
MOST_SIDEWAYS = 12
TRIALS_OF_CONDITION = "trials of the condition"  # A count that is no finding.


class TextTable(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    labels: int = 1  # How many of the columns, from the left, say what a row is.


def as_text(table: pd.DataFrame) -> TextTable:
    """A table from `tabulate` or `summarise`. Each mean, SD and count of missing values share a cell."""
    described = table.attrs["descriptions"]
    names = [str(name) for name in table.columns if " " not in name]

    def text(row: dict[str, Any], name: str) -> str:
        spread, missing = row.get(f"{name} sd"), row.get(f"{name} missing")
        return (
            shown(row[name])
            + (f" ± {spread:.2g}" if spread else "")
            + (f" ({missing} missing)" if missing else "")
        )

    headings = [
        name + (f" ({unit})" if (unit := described.get(name, {}).get("units")) else "") for name in names
    ]
    rows = [[text(row, name) for name in names] for row in records(table)]
    return TextTable(headings, rows, sum(name not in table.attrs["results"] for name in names))


def overview(view: View) -> TextTable | None:
    """Means and SDs over seeds. None if there are no scalars, or too many conditions to show."""
    submission = view.submission
    if submission.search:
        return _standings(submission.search)
    axes = [axis.name for axis in submission.axes]
    conditions = {
        tuple(i for name, i in zip(axes, at, strict=True) if name != "seed") for at in submission.positions
    }
    selections = {stage: select(submission, stage, None, {}) for stage in submission.stages}
    scalars = [
        f"{stage}.{name}"
        for stage, each in selections.items()
        for name in each.variables
        if not each.dims(name)
    ]
    if not scalars or len(conditions) > MOST_ROWS:
        return None
    headings, rows, labels = upright = as_text(summarise(view, scalars, {}))
    by = headings[:labels]
    if len(rows) > min(MOST_SIDEWAYS, len(headings)):
        return upright
    # With few conditions and many results, it reads better on its side.
    columns = list(zip(*rows, strict=True))
    names = [", ".join(label for label in row[: len(by)] if label != "–") or "mean" for row in rows]
    body = [[heading, *column] for heading, column in zip(headings, columns, strict=True)][len(by) :]
    return TextTable([", ".join(by), *names], body)


def final_metrics(view: View) -> dict[str, TextTable]:
    """By title: the task's metrics where they are curves over training, at each condition's last step."""
    submission, tables = view.submission, {}
    for stage, column in submission.stages.items():
        is_test = submission.constants.get(f"analyses.{stage}.type") == "performance"
        step = "step" if is_test else "evaluation_step"
        curves = [name for name, each in column.variables.items() if name != step and each["dims"] == [step]]
        if not curves or not (is_test or stage == "training"):
            continue
        table = summarise(view, [f"{stage}.{name}" for name in curves], {})
        measured = table[table[[f"{stage}.{name} n" for name in curves]].any(axis=1)]
        conditions = [name for name in table if name not in (step, *table.attrs["results"])]
        steps = measured[step].astype(float)
        by = [measured[name].astype(str) for name in conditions] or (lambda _: 0)
        last = measured[steps == steps.groupby(by).transform("max")]
        if 0 < len(last) <= MOST_ROWS:
            tables[f"{stage}, at the last evaluation"] = as_text(last)
    return tables


def class_counts(view: View) -> dict[str, TextTable]:
    """By title: each result named `count` that is a list of named classes, with a column for each class."""
    tables = {}
    for stage, column in view.submission.stages.items():
        dims = column.variables.get("count", {}).get("dims", [])
        is_of_trials = column.variables.get("count", {}).get("long_name") == TRIALS_OF_CONDITION
        if len(dims) != 1 or dims[0] not in column.variables or is_of_trials:
            continue
        table = summarise(view, [f"{stage}.count"], {})
        headings, rows, _ = as_text(table[table[dims[0]].notna()])
        place, counts = list(table).index(dims[0]), dict[tuple[str, ...], dict[str, str]]()
        for *labels, count in rows:
            name = labels.pop(place)
            counts.setdefault(tuple(labels), {})[name] = count
        classes = list(dict.fromkeys(name for each in counts.values() for name in each))
        body = [[*labels, *(each.get(name, "–") for name in classes)] for labels, each in counts.items()]
        conditions = headings[:place] + headings[place + 1 : -1]
        if 0 < len(body) <= MOST_ROWS:
            tables[f"{stage}.count"] = TextTable([*conditions, *classes], body, len(conditions))
    return tables


def _standings(log: SearchLog) -> TextTable:
    """The best trials of a search, with the metric as far as each came."""
    rows = []
    for number in log.best_first()[:MOST_ROWS]:
        trial = log.trials[number]
        state = (
            f"stopped at step {log.rungs[len(trial.values) - 1]}"
            if trial.ending == "stopped"
            else trial.ending
        )
        value = trial.values[-1] if trial.ending in ("done", "stopped") else None
        rows.append([str(number), *map(shown, trial.point.values()), state or "pending", shown(value)])
    paths = list(log.trials[0].point)
    return TextTable([log.dimension, *paths, "state", log.metric], rows, 1 + len(paths))
