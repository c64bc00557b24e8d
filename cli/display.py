"""Printing to the terminal. Users' text is never taken for markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

STYLES = {"holds": "green", "fails": "red", "untested": "yellow"}


def say(message: str) -> None:
    """For remarks, which go to standard error so that results can be piped."""
    print(message, file=sys.stderr)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    table = Table(
        title=title and Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, show_edge=False
    )
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell), STYLES.get(str(cell), "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
    print()
