"""Small tables as a terminal and a notebook show them. Users' text stays text."""

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd


class Printable:
    """Write `_printed`."""

    def _printed(self) -> tuple[str, Sequence[str], Sequence[Sequence[Any]]]:
        """A line of text, the headings of a table, and its rows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        title, headings, rows = self._printed()
        lines = [[" ".join(str(cell).split()) for cell in row] for row in ([headings, *rows] if rows else [])]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join([title, *("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)])

    def _repr_html_(self) -> str:
        title, headings, rows = self._printed()
        table = pd.DataFrame([list(map(str, row)) for row in rows], columns=list(headings))
        return f"<p>{escape(title)}</p>" + (table.to_html(index=False, border=0) if rows else "")
