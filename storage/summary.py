"""Means and spreads of results by group, taken one run at a time so that memory stays small."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ..errors import suggest
from .assemble import Piece
from .files import StoreError
from .selection import Selection, Where
from .tabulate import join, selections
from .view import View

BLOCK = 2**20  # Values that are turned into doubles at a time.
Labels = tuple[Any, ...]


@attrs.define
class _Moments:
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0  # Summed squared distances from the mean.
    missing: int = 0

    def add(self, count: int, mean: float, squares: float) -> None:
        """Take in other values' moments (Chan, Golub and LeVeque, 1979)."""
        if count:
            total, gap = self.count + count, mean - self.mean
            self.squares += squares + gap * gap * self.count * count / total
            self.mean = self.mean + gap * (count / total) if math.isfinite(gap) else self.mean + mean
            self.count = total

    def row(self) -> list[float]:
        spread = math.sqrt(self.squares / (self.count - 1)) if self.count > 1 else math.nan
        return [self.mean if self.count else math.nan, spread, self.count, self.missing]


def summarise(
    view: View, results: Sequence[str], where: Where, by: Sequence[str] | None = None
) -> pd.DataFrame:
    """For each group and result: the mean, the SD, the number of values, and how many are missing.

    Each result is summarised by itself, whatever else is asked for. Without `by`, only seeds are pooled.
    """
    chosen = selections(view, results, where)
    labels = list(dict.fromkeys(name for each in chosen.values() for name in each.label_names()))
    if unknown := [name for name in by or () if name not in labels]:
        raise StoreError(f"these results cannot be grouped by '{unknown[0]}'. {suggest(unknown[0], labels)}")
    by = list(dict.fromkeys(by)) if by else [name for name in view.in_sweep_order(labels) if name != "seed"]
    tables = {name: _summary(view, selection, name, by) for name, selection in chosen.items()}
    numeric = [table for table in tables.values() if table is not None]
    if not numeric:
        raise StoreError("only numbers can be averaged, and these results are text")
    joined = join(numeric, by)
    counts = [f"{of} {what}" for of in chosen for what in ("n", "missing") if of in joined]
    joined[counts] = joined[counts].fillna(0).astype(int)
    described = {name: about for of, each in chosen.items() for name, about in each.descriptions(of).items()}
    joined.attrs = {"results": [name for name in joined if name not in by], "descriptions": described}
    return joined


def _summary(view: View, selection: Selection, of: str, by: list[str]) -> pd.DataFrame | None:
    (variable,), run_labels = selection.variables, selection.run_labels()
    outer = [name for name in by if name in run_labels]
    inner = [name for name in by if name in selection.label_names() and name not in outer]
    groups: dict[Labels, dict[Labels, _Moments]] = {}
    sizes: dict[Labels, dict[Labels, int]] = {}  # The most values that a finished run gives to each group.
    unfinished: list[tuple[Labels, dict[Labels, int]]] = []
    for run, piece in enumerate(view.pieces(selection)):
        at = tuple([run_labels[name][run] for name in outer])
        own, given = groups.setdefault(at, {}), dict[Labels, int]()
        if variable in piece.arrays and np.asarray(piece.arrays[variable]).dtype.kind not in "fiub":
            return None
        for labels, size, moments in _moments(piece, variable, selection.dims(variable), inner):
            group = own.setdefault(labels, _Moments())
            group.add(*moments)
            group.missing += size - moments[0]
            given[labels] = given.get(labels, 0) + size
        if piece.state == "done" and variable in piece.arrays:
            known = sizes.setdefault(at, {})
            known |= {labels: max(size, known.get(labels, 0)) for labels, size in given.items()}
        else:
            unfinished.append((at, given))

    # A run that failed or is still to come is missing from every group that a finished one is in.
    anywhere = {labels: size for known in sizes.values() for labels, size in known.items()}
    for at, given in unfinished:
        expected = sizes.get(at) or anywhere or dict.fromkeys(groups[at] or [(None,) * len(inner)], 1)
        for labels, size in expected.items():
            groups[at].setdefault(labels, _Moments()).missing += max(0, size - given.get(labels, 0))
    rows = [(*at, *labels) for at, own in groups.items() for labels in own]
    statistics = [group.row() for own in groups.values() for group in own.values()]
    return pd.concat(
        [
            pd.DataFrame(rows, columns=[*outer, *inner], index=range(len(rows)), dtype=object),
            pd.DataFrame(statistics, columns=[of, f"{of} sd", f"{of} n", f"{of} missing"]),
        ],
        axis=1,
    )


def _moments(
    piece: Piece, variable: str, dims: list[str], inner: list[str]
) -> Iterator[tuple[Labels, int, tuple[int, float, float]]]:
    """One run's share of each group: its labels, how many values it has, and the moments of those not NaN."""
    if variable not in piece.arrays:
        return
    if not dims:  # Spared NumPy, which costs more than reading the number did.
        value = float(piece.arrays[variable])
        yield (), 1, (int(not math.isnan(value)), value, 0.0)
        return
    # Kept dimensions come first, so that each of their cells is a row of values to pool.
    coords = [piece.coordinate(name, dims) for name in inner]
    kept = [n for n in range(len(dims)) if any(each.shape[n] > 1 for each in coords)]
    if piece.chosen is not None:
        kept = list(range(len(dims)))
    array = np.asarray(piece.arrays[variable])
    shape = [size if number in kept else 1 for number, size in enumerate(array.shape)]
    rows = np.moveaxis(array, kept, range(len(kept))).reshape(math.prod(shape), -1)
    columns = [np.broadcast_to(each, shape).ravel().tolist() for each in coords]
    is_chosen = piece.mask(variable, dims) if piece.chosen is not None else None
    width = max(1, BLOCK // len(rows))
    for start in range(0, rows.shape[1], width):
        block = rows[:, start : start + width].astype(float)
        counts = (~np.isnan(block)).sum(1)
        with np.errstate(invalid="ignore"):
            means = np.nansum(block, 1) / counts
            squares = np.where(np.isinf(means), np.nan, np.nansum((block - means[:, None]) ** 2, 1))
        for row, moments in enumerate(zip(counts.tolist(), means.tolist(), squares.tolist(), strict=True)):
            if is_chosen is None or is_chosen[row]:
                yield tuple([column[row] for column in columns]), block.shape[1], moments
