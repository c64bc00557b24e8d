"""An experiment's results, seen through one of its submissions."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import suggest
from .assemble import Piece, as_grid, as_runs, refuse_if_too_large
from .files import StoreError
from .labels import locate, plain, same
from .selection import Selection, Where, axis_names, choose_labels, matching_runs, select
from .shelf import Finder, Shelf
from .submission import Submission

KEY = "stage key"  # A column of tables. The space keeps it apart from any axis or dimension.


class View:
    """A snapshot: each stage's state is read once. Take a new view to follow a running sweep."""

    def __init__(self, shelf: Shelf, submission: Submission) -> None:
        self.submission = submission
        self.finder = Finder(shelf, submission.reads)

    def load(
        self,
        stage: str,
        variables: Sequence[str] | None = None,
        where: Where | None = None,
        layout: Literal["grid", "runs"] = "grid",
    ) -> xr.Dataset:
        if layout not in ("grid", "runs"):
            raise StoreError(f"there is no layout '{layout}'. {suggest(layout, ['grid', 'runs'])}")
        selection = select(self.submission, stage, variables, where or {})
        cells = math.prod(len(axis.labels) for axis in selection.axes)
        pieces = self._read(selection, cells if layout == "grid" else len(selection.keys))
        dataset = (as_grid if layout == "grid" else as_runs)(selection, pieces)
        return dataset.assign_attrs(experiment=self.submission.stored_name, stage=stage)

    def table(self, of: str, where: Where | None = None) -> pd.DataFrame:
        """`stage.variable` in long form, with no padding: a row for each value, or one for a run with none.

        Columns: the axes, `run`, `state`, `KEY`, the variable's own dimensions, and `of`. In `attrs`
        are the names of the `axes` and `dims`, and the `descriptions` of the columns.
        """
        stage, _, variable = of.partition(".")
        if not variable:
            raise StoreError(f"'{of}' names no result; write stage.variable, such as training.loss")
        selection = select(self.submission, stage, [variable], where or {})
        pieces, dims = self._read(selection, len(selection.keys)), selection.dims(variable)
        values = [np.ravel(piece.arrays.get(variable, np.nan)) for piece in pieces]
        owner = np.repeat(np.arange(len(pieces)), [len(each) for each in values])
        labels = selection.run_labels()
        frame = pd.DataFrame({name: pd.Series(column, dtype=object) for name, column in labels.items()})
        frame = frame.reindex(range(len(pieces)))
        frame = frame.assign(run=frame.index, state=[piece.state for piece in pieces])
        frame = frame.assign(**{KEY: list(selection.keys.values())}).iloc[owner]
        for number, dim in enumerate(dims):
            grids = [_spread(piece, dims, number) if variable in piece.arrays else [None] for piece in pieces]
            frame[dim] = pd.Series([label for grid in grids for label in grid], dtype=object).to_numpy()
        frame[of] = np.concatenate(values) if values else []
        descriptions = {dim: selection.description(dim) for dim in dims} | {
            of: selection.description(variable)
        }
        frame.attrs = {"axes": list(labels), "dims": list(dims), "descriptions": descriptions}
        return frame.reset_index(drop=True)

    def runs(self, where: Where) -> list[int]:
        """The numbers of the runs with these labels."""
        for name in where:
            if name not in (known := axis_names(self.submission)):
                raise StoreError(
                    f"'{self.submission.stored_name}' has no axis '{name}'. {suggest(name, known)}"
                )
        return matching_runs(self.submission, choose_labels(self.submission, where)[0])

    def state(self, run: int) -> str:
        states = {self.finder.state(key) for key in self.submission.keys(run).values()}
        return next(state for state in ("failed", "pending", "done") if state in states)

    def failures(self, run: int) -> dict[str, dict[str, Any]]:
        """The stages of a run that failed in themselves, or the first held up by a failure elsewhere."""
        keys = self.submission.keys(run)
        failed = {name: failure for name, key in keys.items() if (failure := self.finder.failure(key))}
        own = {name: failure for name, failure in failed.items() if self.finder.address(keys[name])}
        return own or dict(list(failed.items())[:1])

    def _read(self, selection: Selection, cells: int) -> list[Piece]:
        sizes: dict[str, int] = {}
        for key in selection.keys.values():
            if result := self.finder.result(key):
                sizes |= {dim: size for dim, size in result.sizes.items() if size > sizes.get(dim, 0)}
        narrowed = {dim: np.size(wanted) for dim, wanted in selection.inner.items()}
        refuse_if_too_large(selection, cells, sizes | narrowed)
        seen: dict[str, dict[Any, None]] = {}
        pieces = [self._piece(selection, key, seen) for key in selection.keys.values()]
        for dim, labels in seen.items():  # A label must exist in some run, though not in all.
            locate(dim, list(labels), selection.inner[dim])
        return pieces

    def _piece(self, selection: Selection, key: str, seen: dict[str, dict[Any, None]]) -> Piece:
        result, names = self.finder.result(key), selection.variables
        if result is not None and all(name in result.scalars for name in names):
            return Piece("done", {name: result.scalar(name) for name in names}, {})
        state = self.finder.state(key)
        address = self.finder.address(key) if state == "failed" else None
        dataset = result.dataset(names) if result else self.finder.shelf.partial(address) if address else None
        if dataset is None:
            return Piece(state, {}, {})
        for dim, wanted in selection.inner.items():
            if dim in dataset.dims:
                labels = dataset[dim].values.tolist()
                if result is not None:
                    seen.setdefault(dim, {}).update(dict.fromkeys(labels))
                asked = plain(wanted) if np.ndim(wanted) else [plain(wanted)]
                kept = [index for each in asked for index, label in enumerate(labels) if same(label, each)]
                dataset = dataset.isel({dim: kept})
        arrays = {name: dataset[name].values for name in names if name in dataset and dataset[name].size}
        return Piece(state, arrays, {str(dim): dataset[dim].values for dim in dataset.dims})


def _spread(piece: Piece, dims: list[str], number: int) -> list[Any]:
    """The label on one dimension of each element of a piece's array, in flattened order."""
    return np.meshgrid(*(piece.labels[dim] for dim in dims), indexing="ij")[number].ravel().tolist()
