"""Means with their intervals, and differences between two conditions, as tables for a paper."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ModelsysError, suggest
from ..storage.labels import same, shown
from ..storage.selection import Where
from ..storage.tabulate import selections
from ..storage.view import View
from .claims import Statistic
from .evidence import VALUE, Evidence, Query
from .measurement import Measurement
from .overview import TextTable

NUMBERS = ("mean", "low", "high", "n", "missing")
MOST_ROWS = 5000


def estimates(
    view: View,
    results: Sequence[str],
    where: Where,
    by: Sequence[str] | None,
    compare: tuple[str, list[Any]] | None = None,
) -> pd.DataFrame:
    """A row for each result and group, with the mean over seeds and the interval that a claim on it would have.

    `n` counts seeds, and `missing` the values that are NaN or unfinished. `compare` is a name and two of its
    labels, and adds a row for the first minus the second.
    """
    axis, pair = compare or (None, [])
    if axis in where or axis == "seed" or len(pair) != 2 * bool(axis) or (pair and same(*pair)):
        raise ModelsysError(
            "compare two labels of an axis that --where leaves alone, as in --compare 'units=[16, 4]'"
        )
    chosen = selections(view, results, {**where, axis: pair} if axis else where)
    known = view.in_sweep_order([name for each in chosen.values() for name in each.label_names()])
    if unknown := [name for name in by or () if name not in known]:
        raise ModelsysError(
            f"these results cannot be grouped by '{unknown[0]}'. {suggest(unknown[0], known)}"
        )
    groups = [name for name in by or known if name != axis and (by or name != "seed")]
    rows: list[dict[str, Any]] = []
    described: dict[str, dict[str, str]] = {}
    for of, selection in chosen.items():
        own = {
            name: x
            for name, x in {**where, **({axis: pair} if axis else {})}.items()
            if name in selection.label_names()
        }
        table = (evidence := Evidence(view, lambda _: view)).table(Query(of=of, where=own))
        if table[VALUE].dtype.kind not in "fiub" or (axis and axis not in table):
            if results:
                raise ModelsysError(
                    f"'{axis}' does not affect {of}"
                    if axis and axis not in table
                    else f"{of} is not a number"
                )
            continue
        names = [name for name in groups if name in table]
        is_pooled = any(table[x].nunique() > 1 for x in table.attrs["axes"] if x not in names)
        if is_pooled and (dims := [x for x in names if evidence.is_arbitrary(x, table, [of])]):
            if results:
                raise ModelsysError(
                    f"each run numbers its {dims[0]}s in its own way, so {of} has no mean for each. "
                    f"Give --by without '{dims[0]}', or choose one run with --where."
                )
            continue
        described |= selection.descriptions(of)
        parts = table.groupby(names, dropna=False, sort=False) if names else [((), table)]
        if len(rows) + len(parts) > MOST_ROWS:
            raise ModelsysError(
                f"the table would have over {MOST_ROWS} rows. Narrow it with --where or --by."
            )
        for labels, part in parts:
            place = {"result": of, **dict(zip(names, labels, strict=True))}
            rows += [
                place | each
                for each in (_compared(of, part, axis, pair) if axis else [_numbers(*_mean(of, part))])
            ]
    found = pd.DataFrame(rows, columns=[*groups, *([axis] if axis else []), "result", *NUMBERS], dtype=object)
    found.attrs = {"results": list(NUMBERS), "descriptions": described}
    return found


def _mean(of: str, table: pd.DataFrame) -> tuple[Measurement | None, int]:
    known = table[(table["state"] == "done") & table[VALUE].notna()]
    return Statistic(of=of).of_table(known) if len(known) else None, len(table) - len(known)


def _numbers(measured: Measurement | None, missing: int) -> dict[str, Any]:
    low, high = (measured and measured.interval()) or (math.nan, math.nan)
    mean, count = (measured.value, measured.seed_count) if measured else (math.nan, 0)
    return dict(zip(NUMBERS, (mean, low, high, count, missing), strict=True))


def _compared(of: str, table: pd.DataFrame, axis: str, pair: list[Any]) -> list[dict[str, Any]]:
    (first, a), (second, b) = (_mean(of, table[[same(x, label) for x in table[axis]]]) for label in pair)
    difference = first.combined(second, np.subtract) if first and second else None
    labels = [*map(shown, pair), " − ".join(map(shown, pair))]
    rows = [_numbers(first, a), _numbers(second, b), _numbers(difference, a + b)]
    return [{axis: label, **row} for label, row in zip(labels, rows, strict=True)]


def rounded(mean: float, low: float, high: float) -> str:
    """To the first digit of the interval's half-width, or to its second if the first is 1 or 2.

    The second is kept too if the mean would otherwise have fewer than two digits, and it has one there.
    """
    if not (math.isfinite(half := (high - low) / 2) and half > 0):
        return shown(
            int(mean)
            if math.isfinite(mean) and mean == int(mean) and abs(mean) < 1e15
            else float(f"{mean:.3g}")
        )
    digits = -math.floor(math.log10(half / 3))
    digits += half * 10.0**digits < 10 and 0.05 <= abs(mean) * 10.0**digits < 10
    power = math.floor(math.log10(max(abs(low), abs(high))))
    power = power if power >= 6 or power < -4 else 0
    a, b, c = (
        f"{round(each, digits) / 10**power + 0:.{max(digits + power, 0)}f}" for each in (mean, low, high)
    )
    return f"{a} [{b}, {c}]" + f" ×10^{power}" * bool(power)


def for_paper(table: pd.DataFrame) -> TextTable:
    """A column for each result. `n` has a column too, unless it differs between results."""
    described = table.attrs["descriptions"]
    labels = [name for name in table.columns[: -len(NUMBERS) - 1] if table[name].notna().any()]
    names, cells = list(dict.fromkeys(table["result"])), dict[tuple[str, ...], dict[str, tuple[str, str]]]()
    for row in table.to_dict("records"):
        count = f"{row['n']}" + f" ({row['missing']} missing)" * bool(row["missing"])
        own = cells.setdefault(tuple(shown(row[name]) for name in labels), {})
        own[row["result"]] = rounded(row["mean"], row["low"], row["high"]), count
    is_shared = all(len({count for _, count in own.values()}) == 1 for own in cells.values())
    headings = [name + (f" ({unit})" if (unit := described[name].get("units")) else "") for name in names]
    rows = []
    for place, own in cells.items():
        values = [own[x][0] + f", n = {own[x][1]}" * (not is_shared) if x in own else "–" for x in names]
        rows.append([*place, *values, *[next(iter(own.values()))[1]] * is_shared])
    return TextTable([*labels, *headings, *["n"] * is_shared], rows, len(labels))


def as_markdown(table: TextTable) -> str:
    def text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$!#])", r"\\\1", " ".join(cell.split()))

    lines = _lines(table, text, lambda cell: re.sub(r"\^(-?\d+)", r"<sup>\1</sup>", cell))
    rule = [":--"] * table.labels + ["--:"] * (len(table.headings) - table.labels)
    return "".join(f"| {' | '.join(line)} |\n" for line in [lines[0], rule, *lines[1:]])


def as_latex(table: TextTable) -> str:
    """A `tabular` that needs no package."""
    from pylatexenc.latexencode import unicode_to_latex

    def text(cell: str) -> str:
        escaped = unicode_to_latex(
            " ".join(cell.split()), replacement_latex_protection="braces-all", unknown_char_warning=False
        )
        # Braces keep a leading [ or * from being read as an argument of the line break before it.
        return "{" + escaped.replace("|", r"\textbar{}").replace("--", "-{}-") + "}"

    def numbers(cell: str) -> str:
        signed = re.sub(r"(?<![e^])-", "$-$", cell).replace("–", "--")
        return re.sub(r"×10\^(-?\d+)", r"$\\times 10^{\1}$", signed)

    first, *rest = (" & ".join(line) + r" \\" for line in _lines(table, text, numbers))
    columns = "l" * table.labels + "r" * (len(table.headings) - table.labels)
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            first,
            r"\hline",
            *rest,
            r"\hline",
            "\\end{tabular}\n",
        ]
    )


def _lines(table: TextTable, text: Callable[[str], str], numbers: Callable[[str], str]) -> list[list[str]]:
    rows = [[*map(text, row[: table.labels]), *map(numbers, row[table.labels :])] for row in table.rows]
    return [list(map(text, table.headings)), *rows]
