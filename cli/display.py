"""Printing to the terminal. Users' text is never taken for markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from ..analyses.overview import TextTable

STYLES = {"holds": "green", "ok": "green", "fails": "red", "untested": "yellow", "warning": "yellow"}


def say(message: str) -> None:
    """For remarks, which go to standard error so that results can be piped."""
    print(message, file=sys.stderr)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 160)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    table = Table(
        title=title and Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, show_edge=False
    )
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell), STYLES.get(str(cell), "")) for cell in row))
    _console().print(table)
    print()


def print_results(table: "TextTable", title: str | None = None) -> None:
    """Numbers must not be folded, so a table too wide is printed in parts, each with the labels."""
    widths = [3 + max(map(len, column)) for column in zip(table.headings, *table.rows, strict=True)]
    labels, room = list(range(table.labels)), _console().width
    parts = [list(labels)]
    for column in range(table.labels, len(widths)):
        if parts[-1] != labels and sum(widths[each] for each in [*parts[-1], column]) > room:
            parts.append(list(labels))
        parts[-1].append(column)
    for part in parts:
        headings, *rows = ([row[column] for column in part] for row in [table.headings, *table.rows])
        print_table(headings, rows, title if part is parts[0] else None)
