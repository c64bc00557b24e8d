"""Stored results as claims and figures take them: chosen by a query, in long form."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs
import pandas as pd

from ..errors import ModelsysError, suggest
from ..registry.component import RELATIONS, REQUIRED, Invalid, param, schema
from ..storage.selection import axis_names, select
from ..storage.submission import Submission
from ..storage.view import View, split_result

VALUE = "result value"  # A column of tables. The space keeps it apart from any axis or dimension.
# Dimensions whose numbers mean something else in each network.
ARBITRARY = ("unit", "head", "cluster", "module", "coordinate", "point", "test_trial")
_SIGNS = {"above": ">", "at_least": "≥", "below": "<", "at_most": "≤"}


class NoEvidence(ModelsysError):
    """The results cannot answer the question."""


@schema
class Bound:
    """A range of values. NaN lies in no range."""

    above: float | None = param(None, "Exclusive lower limit.")
    at_least: float | None = param(None, "Inclusive lower limit.")
    below: float | None = param(None, "Exclusive upper limit.")
    at_most: float | None = param(None, "Inclusive upper limit.")

    def __attrs_post_init__(self) -> None:
        if not self.limits():
            raise Invalid(f"give a limit: {', '.join(RELATIONS)}")

    def limits(self) -> dict[str, float]:
        return {name: limit for name in RELATIONS if (limit := getattr(self, name)) is not None}

    def holds(self, value: Any) -> Any:
        """For a number, or for each in an array."""
        inside: Any = True
        for name, limit in self.limits().items():
            inside = inside & RELATIONS[name](value, limit)
        return inside

    def decides(self, interval: tuple[float, float] | None) -> bool | None:
        """True if all of an interval lies in the range, False if none of it does, and otherwise None."""
        if interval is None:
            return None
        for name, limit in self.limits().items():
            if not any(RELATIONS[name](end, limit) for end in interval):
                return False
        return True if all(map(self.holds, interval)) else None

    def __str__(self) -> str:
        return " and ".join(f"{_SIGNS[name]} {limit:g}" for name, limit in self.limits().items())


@schema
class Filter(Bound):
    """Keeps the runs in which a scalar result is within limits."""

    of: str = param(REQUIRED, "The scalar, as stage.variable.")


@schema
class Query:
    """A choice of stored values."""

    of: str = param(REQUIRED, "The result, as stage.variable.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis or dimension.")
    only: Filter | None = param(None, "Keep only the runs that pass this test. The others are counted.")
    experiments: tuple[str, ...] = param((), "Specs to pool along `experiment`, in place of this one.")

    def check(self, submission: Submission, *dims: str | None) -> None:
        """Raise unless the result, and each dimension named, will exist. Labels are checked when used."""
        if self.experiments:
            return
        own = declared_dims(submission, self.of)
        for name in filter(None, [*self.where, *dims]):
            if name not in (known := [*axis_names(submission), *own]):
                raise Invalid(f"{self.of} has no axis or dimension '{name}'. {suggest(name, known)}")
        if self.only and declared_dims(submission, self.only.of):
            raise Invalid(f"`only` takes a scalar, and {self.only.of} has dimensions")


def declared_dims(submission: Submission, of: str) -> list[str]:
    stage, _, variable = of.partition(".")
    if not variable:
        raise Invalid(f"'{of}' names no result; write stage.variable, such as training.loss")
    if stage in submission.stages and variable in submission.stages[stage].variables:
        return submission.stages[stage].variables[variable]["dims"]
    return select(submission, stage, [variable], {}).dims(variable)  # Raises, listing the right names.


@attrs.define
class Evidence:
    """One experiment's view, with a way to its siblings'. `notes` says what was left out on the way."""

    view: View
    sibling: Callable[[str], View]
    experiments: tuple[str, ...] = ()
    notes: list[str] = attrs.Factory(list)

    def pooling(self, experiments: tuple[str, ...]) -> "Evidence":
        return Evidence(self.view, self.sibling, experiments)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def is_arbitrary(self, dim: str, table: pd.DataFrame, results: Iterable[str]) -> bool:
        """Whether the labels of a dimension, in a table of these results, mean something else in each run."""
        if dim not in table.attrs["dims"] or table.attrs["is_fixed"]:
            return False
        if dim == "lesion":  # Sets that the spec names are alike in every run, and clusters are not.
            return bool(pd.to_numeric(table[dim], errors="coerce").notna().any())
        stages = self.view.submission.stages
        columns = filter(None, (stages.get(split_result(of)[0]) for of in results))
        declared = (each for column in columns for each in column.variables.values())
        return dim in ARBITRARY or any(x.get("is_arbitrary") and x["dims"][-1:] == [dim] for x in declared)

    def table(self, query: Query) -> pd.DataFrame:
        """As `View.table`, with the values in `VALUE`. Unfinished runs are still in it."""
        names = query.experiments or self.experiments
        if not names:
            return self._table(self.view, query)
        tables = [self._table(self.sibling(name), query).assign(experiment=name) for name in names]
        pooled = pd.concat(tables, ignore_index=True)
        pooled["run"] = pooled.groupby(["experiment", "run"], sort=False).ngroup()
        axes = dict.fromkeys(axis for table in tables for axis in table.attrs["axes"])
        pooled.attrs = tables[0].attrs | {
            "axes": ["experiment", *axes],
            "is_fixed": all(each.attrs["is_fixed"] for each in tables),
        }
        return pooled

    def _table(self, view: View, query: Query) -> pd.DataFrame:
        table = view.table(query.of, query.where).rename(columns={query.of: VALUE})
        table.attrs["descriptions"][VALUE] = table.attrs["descriptions"][query.of]
        stage, variable = split_result(query.of)
        table.attrs["is_fixed"] = (
            view.submission.stages[stage].variables.get(variable, {}).get("is_fixed", False)
        )
        if query.only is None or table.empty:
            return table
        on_axes = {
            name: wanted for name, wanted in query.where.items() if name in axis_names(view.submission)
        }
        tests = view.table(query.only.of, on_axes)
        shared = tests.attrs["axes"]
        if tests.attrs["dims"] or not set(shared) <= set(table.attrs["axes"]):
            raise NoEvidence(f"{query.only.of} has more than one value for each run of {query.of}")
        by_labels = dict(zip(_rows(tests, shared), tests[query.only.of], strict=True))
        tested = pd.Series([by_labels.get(labels, float("nan")) for labels in _rows(table, shared)])
        table.loc[tested.isna() & (table["state"] == "done"), "state"] = f"without {query.only.of}"
        kept = table[query.only.holds(tested) | tested.isna()]
        if dropped := table["run"].nunique() - kept["run"].nunique():
            self.note(
                f"{dropped} of {table['run'].nunique()} runs left out: {query.only.of} not {query.only}"
            )
        kept.attrs["is_fixed"] = False  # Which runs are kept may depend on the seed.
        return kept


def _rows(table: pd.DataFrame, columns: list[str]) -> list[tuple[Any, ...]]:
    return [tuple(row) for row in table[columns].to_numpy()]


def reduce_by(table: pd.DataFrame, columns: list[str], how: str) -> pd.DataFrame:
    """One row for each combination of labels. A run that lacks an axis forms a group of its own."""
    if not columns:
        return pd.DataFrame({VALUE: [table[VALUE].agg(how)]})
    return table.groupby(columns, dropna=False, sort=False)[VALUE].agg(how).reset_index()
