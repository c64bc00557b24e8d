"""Means with their intervals, and differences between two conditions, as tables for a paper."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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


class NoMean(ModelsysError):
    """A result that a table leaves out, unless it was asked for by name."""


class Group(NamedTuple):
    place: Where
    table: pd.DataFrame


def estimates(
    view: View,
    results: Sequence[str],
    where: Where,
    by: Sequence[str] | None,
    compare: tuple[str, list[Any]] | None = None,
) -> pd.DataFrame:
    """A row for each result and group, with the mean over seeds and the interval that a claim on it would have.

    `n` counts seeds, and `missing` the values that are NaN or unfinished. `compare` is a name and two of its
    labels, and adds a row for the first minus the second. Under the name `result`, they are two results.
    """
    axis, pair = compare or (None, [])
    if axis in where or axis == "seed" or len(pair) != 2 * bool(axis) or (pair and same(*pair)):
        raise ModelsysError(
            "compare two labels of an axis that --where leaves alone, as in --compare 'units=[16, 4]'"
        )
    if is_of_results := axis == "result":
        if not all("." in str(each) for each in pair) or set(results) - set(pair):
            raise ModelsysError("name two results and no others, as in --compare 'result=[a.error, b.error]'")
        results, axis = [str(each) for each in pair], None
    where = {**where, axis: pair} if axis else where
    chosen = selections(view, results, where)
    known = view.in_sweep_order([name for each in chosen.values() for name in each.label_names()])
    if unknown := [name for name in by or () if name not in known]:
        raise ModelsysError(
            f"these results cannot be grouped by '{unknown[0]}'. {suggest(unknown[0], known)}"
        )
    names = [name for name in by or known if name != axis and (by or name != "seed")]
    grouped: dict[str, list[Group]] = {}
    for of, selection in chosen.items():
        own = {name: x for name, x in where.items() if name in selection.label_names()}
        try:
            grouped[of] = _groups(view, Query(of=of, where=own), names, axis)
        except NoMean:
            if results:
                raise
        _refuse_too_many(sum(map(len, grouped.values())))
    described = {name: x for of in grouped for name, x in chosen[of].descriptions(of).items()}
    rows: list[dict[str, Any]] = []
    if is_of_results:
        labels = _with_difference(results)
        described[labels[-1]] = described[results[0]]
        for place, first, second in _paired(*grouped.values()):
            rows += [
                {**place, "result": label, **each}
                for label, each in zip(labels, _compared(results, first, second), strict=True)
            ]
    for of, groups in () if is_of_results else grouped.items():
        for place, part in groups:
            if axis:
                first, second = (part[[same(x, label) for x in part[axis]]] for label in pair)
                numbers = zip(_with_difference(pair), _compared([of, of], first, second, axis), strict=True)
                rows += [{**place, axis: label, "result": of, **each} for label, each in numbers]
            else:
                rows.append({**place, "result": of, **_numbers(*_mean(of, part))})
    found = pd.DataFrame(rows, columns=[*names, *([axis] if axis else []), "result", *NUMBERS], dtype=object)
    found.attrs = {"results": list(NUMBERS), "descriptions": described}
    return found


def _refuse_too_many(rows: int) -> None:
    if rows > MOST_ROWS:
        raise ModelsysError(f"the table would have over {MOST_ROWS} rows. Narrow it with --where or --by.")


def _groups(view: View, query: Query, by: list[str], compared: str | None) -> list[Group]:
    table = (evidence := Evidence(view, lambda _: view)).table(query)
    if compared and compared not in table:
        raise NoMean(f"'{compared}' does not affect {query.of}")
    if table[VALUE].dtype.kind not in "fiub":
        raise NoMean(f"{query.of} is not a number")
    names = [name for name in by if name in table]
    is_pooled = any(table[x].nunique() > 1 for x in table.attrs["axes"] if x not in names)
    if is_pooled and (dims := [x for x in names if evidence.is_arbitrary(x, table, [query.of])]):
        raise NoMean(
            f"each run numbers its {dims[0]}s in its own way, so {query.of} has no mean for each. "
            f"Give --by without '{dims[0]}', or choose one run with --where."
        )
    parts = table.groupby(names, dropna=False, sort=False) if names else [((), table)]
    _refuse_too_many(len(parts))
    return [Group(dict(zip(names, labels, strict=True)), part) for labels, part in parts]


def _paired(firsts: list[Group], seconds: list[Group]) -> list[tuple[Where, pd.DataFrame, pd.DataFrame]]:
    """Groups that agree on the names that they share. A result that an axis does not affect meets each label of it."""
    shared = [name for name in firsts[0].place if name in seconds[0].place]
    partners = defaultdict[tuple[str, ...], list[Group]](list)
    for each in seconds:
        partners[tuple(shown(each.place[name]) for name in shared)].append(each)
    pairs: list[tuple[Where, pd.DataFrame, pd.DataFrame]] = []
    for place, table in firsts:
        own = partners[tuple(shown(place[name]) for name in shared)]
        pairs += [({**place, **other.place}, table, other.table) for other in own]
        _refuse_too_many(len(pairs))
    if not pairs:
        raise ModelsysError(f"the two results have no labels of {', '.join(shared)} in common")
    return pairs


def _with_difference(pair: Sequence[Any]) -> list[str]:
    return [*map(shown, pair), " − ".join(map(shown, pair))]


def _is_known(table: pd.DataFrame) -> pd.Series:
    return (table["state"] == "done") & table[VALUE].notna()


def _mean(of: str, table: pd.DataFrame) -> tuple[Measurement | None, int]:
    known = table[_is_known(table)]
    return Statistic(of=of).of_table(known) if len(known) else None, len(table) - len(known)


def _numbers(measured: Measurement | None, missing: int) -> dict[str, Any]:
    low, high = (measured and measured.interval()) or (math.nan, math.nan)
    mean, count = (measured.value, measured.seed_count) if measured else (math.nan, 0)
    return dict(zip(NUMBERS, (mean, low, high, count, missing), strict=True))


def _compared(
    results: Sequence[str], first: pd.DataFrame, second: pd.DataFrame, axis: str | None = None
) -> list[dict[str, Any]]:
    """Each, and their difference. A pair that lacks both of its values counts once as missing."""
    (a, a_missing), (b, b_missing) = map(_mean, results, (first, second))
    names = [x for x in [*first.attrs["axes"], *first.attrs["dims"]] if x != axis and x in second]
    a_gaps, b_gaps = (
        Counter(tuple(map(shown, row)) for row in each.loc[~_is_known(each), names].to_numpy())
        for each in (first, second)
    )
    difference = a.combined(b, np.subtract) if a and b else None
    return [_numbers(a, a_missing), _numbers(b, b_missing), _numbers(difference, (a_gaps | b_gaps).total())]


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
