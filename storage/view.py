"""An experiment's results, seen through one of its submissions."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import reduce
from operator import and_
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..errors import suggest
from .assemble import Piece, Reread, as_grid, as_runs, refuse_if_too_large
from .attempts import Attempted, attempted
from .cache import ArrayCache
from .files import Arrays, StoreError, arrays_in
from .labels import common_type, locate, plain, same
from .lazy import Outliner, require_dask
from .live import Reports
from .members import chosen_members, matches, with_members
from .origins import cautions, warn
from .reach import Reach
from .resolver import Resolver
from .result import Result
from .selection import Selection, Where, choose_labels, matching_runs, select, sweep_names
from .stages import StageStore
from .submission import Submission, never_run

KEY = "stage key"  # A column of tables. The space keeps it apart from any axis or dimension.
STEP_DIMS = ("step", "evaluation_step")
ROW_OVERHEAD = 3  # A cell of a table takes about this many times the 8 bytes of a number.

Reader = Callable[[Result], tuple[Arrays, Arrays]]  # Gives its arrays, and their labels.


class View:
    """A snapshot: each stage's state is read once. Take a new view to follow a running sweep."""

    def __init__(self, stages: StageStore, submission: Submission) -> None:
        self.submission = submission
        self.resolver = Resolver(stages, submission.reads, submission.shorter_forms)
        self.reach = Reach(stages, submission.reads)  # It has the trainings of stopped trials too.
        self._attempts: dict[str, Attempted] = {}  # Empty unless the view is live.
        for key in submission.stopped:
            self.resolver.disregard(key, "stopped")
            self.resolver.disregard(never_run(key), "stopped")

    def live(self) -> "View":
        """A view in which the trainings under way have their curves so far."""
        view = copy(self)
        view._attempts = attempted(self.resolver.stages)
        return view

    def attempt_at(self, key: str) -> Attempted | None:
        """In a live view: the work that was begun on an unfinished stage."""
        if not self._attempts or self.resolver.state(key) in ("done", "stopped"):
            return None
        begun = [self._attempts[each] for each in self.resolver.addresses(key) if each in self._attempts]
        return max(begun, key=lambda attempt: attempt.is_running, default=None)

    def reports(self, attempt: Attempted) -> Reports:
        return Reports.read(self.resolver.stages.backend, attempt.folder)

    def result_behind(self, key: str) -> Result | None:
        """A stage's result, even if it is a training that was stopped."""
        if key in self.submission.stopped:
            return self.reach.result(self.submission.stopped[key][1])
        return self.resolver.result(key)

    def curves(self, key: str) -> xr.Dataset | None:
        """What there is of a training, finished or not."""
        if (result := self.result_behind(key)) and key in self.submission.stopped:
            curves, last = _along_steps(result.dataset()), self.submission.stopped[key][0]
            return curves.sel({dim: slice(last) for dim in STEP_DIMS if dim in curves.dims})
        if result:
            return result.dataset()
        if (attempt := self.attempt_at(key)) and (reports := self.reports(attempt)).lines:
            return reports.curves(self.submission.stages["training"].variables)
        if self.resolver.state(key) == "failed":
            partials = map(self.resolver.stages.partial, self.resolver.addresses(key))
            return next((each for each in partials if each is not None), None)
        shorter_forms = map(self.resolver.result, reversed(self.submission.shorter_forms.get(key, ())))
        shorter = next(filter(None, shorter_forms), None) if self._attempts else None
        return _along_steps(shorter.dataset()) if shorter else None

    def load(
        self,
        stage: str,
        variables: Sequence[str] | None = None,
        where: Where | None = None,
        layout: Literal["grid", "runs"] = "grid",
        lazy: bool = False,
    ) -> xr.Dataset:
        if layout not in ("grid", "runs"):
            raise StoreError(f"there is no layout '{layout}'. {suggest(layout, ['grid', 'runs'])}")
        selection = select(self.submission, stage, variables, where or {})
        cells = math.prod(len(axis.labels) for axis in selection.axes)
        assemble = as_grid if layout == "grid" else as_runs
        if lazy:
            dataset = assemble(selection, *self._outlines(selection))
        else:
            dataset = assemble(
                selection, self._read(selection, cells if layout == "grid" else len(selection.keys))
            )
        if notes := self.cautions(selection.keys.values()):
            warn(*notes)
            dataset.attrs["caution"] = " ".join(notes)
        return dataset.assign_attrs(experiment=self.submission.stored_name, stage=stage)

    def cautions(self, keys: Iterable[str] | None = None) -> list[str]:
        """Where these stages' results, or all, mix code, releases or devices."""
        return cautions(self.submission, self.resolver, self.submission.reads if keys is None else keys)

    def table(self, of: str, where: Where | None = None) -> pd.DataFrame:
        """`stage.variable` in long form, with no padding: a row for each value, or one for a run with none.

        Columns: the axes, `run`, `state`, `KEY`, the variable's own dimensions, and `of`. In `attrs`
        are the names of the `axes` and `dims`, and the `descriptions` of the columns.
        """
        stage, variable = split_result(of)
        return self.table_of(select(self.submission, stage, [variable], where or {}), of)

    def table_of(self, selection: Selection, of: str) -> pd.DataFrame:
        (variable,) = selection.variables
        dims, labels = selection.dims(variable), selection.run_labels()
        inner = [*dims, *selection.member_coordinates]
        pieces = self._read(
            selection, len(selection.keys), overhead=ROW_OVERHEAD * (len(labels) + len(inner) + 4)
        )
        values = [np.ravel(piece.arrays.get(variable, np.nan)) for piece in pieces]
        owner = np.repeat(np.arange(len(pieces)), [len(each) for each in values])
        frame = pd.DataFrame({name: pd.Series(column, dtype=object) for name, column in labels.items()})
        frame = frame.reindex(range(len(pieces)))
        frame = frame.assign(run=frame.index, state=[piece.state for piece in pieces])
        frame = frame.assign(**{KEY: list(selection.keys.values())}).iloc[owner]
        for name in inner:
            spread = [label for piece in pieces for label in _spread(piece, variable, dims, name)]
            frame[name] = pd.Series(spread, dtype=object).to_numpy()
        frame[of] = np.concatenate(values, dtype=common_type(values, False)) if values else []
        if any(piece.chosen is not None for piece in pieces):
            frame = frame[
                np.concatenate([[True] if p.chosen is None else p.mask(variable, dims) for p in pieces])
            ]
        frame.attrs = {"axes": list(labels), "dims": inner, "descriptions": selection.descriptions(of)}
        return frame.reset_index(drop=True)

    def in_sweep_order(self, names: Sequence[str]) -> list[str]:
        """The axes among these names as the sweep has them, and then the rest."""
        return list(
            dict.fromkeys([*(name for name in sweep_names(self.submission) if name in names), *names])
        )

    def runs(self, where: Where) -> list[int]:
        """The numbers of the runs with these labels."""
        for name in where:
            if name not in (known := sweep_names(self.submission)):
                raise StoreError(
                    f"'{self.submission.stored_name}' has no axis '{name}'. {suggest(name, known)}"
                )
        return matching_runs(self.submission, choose_labels(self.submission, where)[0])

    def state(self, run: int) -> str:
        states = {self.resolver.state(key) for key in self.submission.keys(run).values()}
        return next(state for state in ("failed", "stale", "pending", "stopped", "done") if state in states)

    def failures(self, run: int) -> dict[str, dict[str, Any]]:
        """The stages of a run that failed in themselves, or the first held up by a failure elsewhere."""
        keys = self.submission.keys(run)
        failed = {name: failure for name, key in keys.items() if (failure := self.resolver.failure(key))}
        own = {name: failure for name, failure in failed.items() if self.resolver.address(keys[name])}
        return own or dict(list(failed.items())[:1])

    def _read(self, selection: Selection, cells: int, overhead: int = 1) -> list[Piece]:
        sizes: dict[str, int] = {}
        for key in selection.keys.values():
            if result := self.resolver.result(key):
                sizes |= {dim: size for dim, size in result.sizes.items() if size > sizes.get(dim, 0)}
        narrowed = {dim: np.size(wanted) for dim, wanted in selection.inner.items()}
        refuse_if_too_large(selection, cells * overhead, sizes | narrowed)
        return list(self.pieces(selection))

    def _outlines(self, selection: Selection) -> tuple[list[Piece], Reread]:
        require_dask()
        pieces = list(self.pieces(selection, Outliner(selection.variables)))
        keys = list(selection.keys.values())

        def reread(number: int, name: str) -> Piece:
            if pieces[number].state != "done" or selection.member_coordinates:  # These were read whole.
                return pieces[number]
            return self._piece(selection, keys[number], {}, lambda result: result.arrays([name]))

        return pieces, reread

    def pieces(self, selection: Selection, read: Reader | None = None) -> Iterator[Piece]:
        """Each selected run's results, read when they are asked for."""
        seen: dict[str, dict[Any, None]] = {}
        subject = [self.submission.stored_name, selection.stage]
        cache = ArrayCache(self.resolver.stages.backend, subject, selection.variables, len(selection.keys))
        yield from (
            self._piece(selection, key, seen, read or cache.arrays) for key in selection.keys.values()
        )
        cache.save(is_whole=set(selection.column.keys) <= {None, *selection.keys.values()})
        for dim, labels in seen.items():  # A label must exist in some run, though not in all.
            locate(dim, list(labels), selection.inner[dim])

    def _piece(
        self,
        selection: Selection,
        key: str,
        seen: dict[str, dict[Any, None]],
        read: Reader,
    ) -> Piece:
        result, names = self.resolver.result(key), selection.variables
        if result is None:
            attempt = self.attempt_at(key)
            state = "running" if attempt and attempt.is_running else self.resolver.state(key)
            if (curves := self.curves(key)) is None:
                return Piece(state, {}, {})
            return _narrowed(Piece(state, *arrays_in(curves, names)), selection, {})
        if all(name in result.scalars for name in names):
            return Piece("done", {name: result.scalar(name) for name in names}, {})
        if not selection.member_coordinates:
            return _narrowed(Piece("done", *read(result)), selection, seen)
        members = [subject["labels"] for subject in result.meta()["stage"]["subjects"]]
        dataset = with_members(result.dataset(names), self.submission, selection.column, members)
        dataset = chosen_members(dataset, selection.members)
        dataset = dataset.isel(_kept(arrays_in(dataset, ())[1], selection, seen))
        arrays, labels = arrays_in(dataset, names)
        if not (arrays := {name: array for name, array in arrays.items() if array.size}):
            return Piece("done", arrays, labels)
        pairs = [name for name in selection.members if dataset[name].ndim > 1]
        masks = [
            dataset[name].copy(data=matches(dataset[name].values, selection.members[name])) for name in pairs
        ]
        return Piece("done", arrays, labels, dataset, reduce(and_, masks) if masks else None)


def _kept(labels: Arrays, selection: Selection, seen: dict[str, dict[Any, None]]) -> dict[str, list[int]]:
    """The positions that are asked for, along each dimension that is narrowed. Its labels join `seen`."""
    kept = {}
    for dim in selection.inner.keys() & labels.keys():
        own, wanted = labels[dim].tolist(), selection.inner[dim]
        seen.setdefault(dim, {}).update(dict.fromkeys(own))
        asked = plain(wanted) if np.ndim(wanted) else [plain(wanted)]
        kept[dim] = [index for each in asked for index, label in enumerate(own) if same(label, each)]
    return kept


def _narrowed(piece: Piece, selection: Selection, seen: dict[str, dict[Any, None]]) -> Piece:
    arrays, labels = piece.arrays, piece.labels
    for dim, kept in _kept(labels, selection, seen).items() if selection.inner else ():
        labels = labels | {dim: labels[dim][kept]}
        arrays = {
            name: array[(*[slice(None)] * dims.index(dim), kept)]
            if dim in (dims := selection.dims(name))
            else array
            for name, array in arrays.items()
        }
    return Piece(piece.state, {name: array for name, array in arrays.items() if array.size}, labels)


def _along_steps(results: xr.Dataset) -> xr.Dataset:
    """The rest would describe the end of a training that is not the run's own."""
    return results[[name for name in results if not set(STEP_DIMS).isdisjoint(results[name].dims)]]


def split_result(of: str) -> tuple[str, str]:
    stage, _, variable = of.partition(".")
    if not variable:
        raise StoreError(f"'{of}' names no result; write stage.variable, such as training.loss")
    return stage, variable


def _spread(piece: Piece, variable: str, dims: list[str], name: str) -> list[Any]:
    """The label that a coordinate gives to each element of a piece's array, in flattened order."""
    if variable not in piece.arrays:
        return [None]
    return np.broadcast_to(piece.coordinate(name, dims), piece.arrays[variable].shape).ravel().tolist()
