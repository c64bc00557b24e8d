"""Rows of tokens. Those of unequal length share one array (batch, longest), filled out with `BLANK`."""

from collections.abc import Callable

import numpy as np

BLANK = -1


def lengths(rows: np.ndarray) -> np.ndarray:
    return (rows != BLANK).sum(1)


def last_tokens(rows: np.ndarray) -> np.ndarray:
    return rows[np.arange(len(rows)), lengths(rows) - 1]


def join(*parts: np.ndarray | int) -> np.ndarray:
    """Rows, columns (batch,) and single tokens end to end, with each row's blanks moved to its end."""
    size = max(len(part) for part in parts if isinstance(part, np.ndarray))
    rows = np.column_stack([part if isinstance(part, np.ndarray) else np.full(size, part) for part in parts])
    kept = rows != BLANK
    counts = kept.sum(1, keepdims=True)
    joined = np.full((size, counts.max()), BLANK)
    joined[np.arange(joined.shape[1]) < counts] = rows[kept]
    return joined


def stacked_rows(rows: list[np.ndarray]) -> np.ndarray:
    longest = max(map(len, rows))
    return np.stack([np.pad(row, (0, longest - len(row)), constant_values=BLANK) for row in rows])


def distinct_rows(draw: Callable[[int], np.ndarray], count: int, known: np.ndarray) -> np.ndarray:
    """`known`, then the first `count` new rows that `draw(size)` gives. So many must exist."""
    rows, wanted = known, len(known) + count
    while len(rows) < wanted:
        rows = np.concatenate([rows, draw(wanted)])
        rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    return rows[:wanted]
