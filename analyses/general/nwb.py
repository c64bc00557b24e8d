"""Spike times in an NWB file, as firing rates around an event of each trial."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import in_a_line, suggest
from ...registry.component import Invalid
from .observing import require_room
from .recordings import Recording

SLACK = 1e-9  # Seconds. A bin may end where an interval does, but for rounding.


def read_nwb(file: Path | str, columns: Mapping[str, str], event: str, edges: np.ndarray) -> Recording:
    """Rates in spikes a second, in the bins between `edges`, which are seconds after the event.

    `event` is a column of the trials' table, and `columns` gives the column of each condition. A trial that lacks
    either is left out. A bin is NaN unless the unit was observed throughout it, and none of it is invalid.
    """
    try:
        from pynwb import NWBHDF5IO
    except ImportError as error:
        raise Invalid("NWB files need an extra: pip install 'modelsys[nwb]'", "file") from error
    try:
        with NWBHDF5IO(str(file), "r") as reader:
            return _binned(reader.read(), columns, event, np.asarray(edges, float))
    except (OSError, TypeError, KeyError) as error:
        raise Invalid(f"{Path(file).name} cannot be read as NWB: {in_a_line(error)}", "file") from error


def _binned(session: Any, columns: Mapping[str, str], event: str, edges: np.ndarray) -> Recording:
    units, trials, invalid = session.units, session.trials, session.invalid_times
    if trials is None or units is None or "spike_times" not in units.colnames:
        raise Invalid("the file needs a table of trials, and a table of units with spike times", "file")
    table = pd.DataFrame({name: _column(trials, column, "columns") for name, column in columns.items()})
    if (times := _column(trials, event, "event")).dtype.kind not in "fiu":
        raise Invalid(f"the column '{event}' holds no times", "event")
    if not (is_whole := np.isfinite(times) & table.notna().all(axis=1).to_numpy()).any():
        raise Invalid(f"no trial has both a time for '{event}' and all its conditions", "event")
    _require_seconds(trials, times, is_whole, event, edges)
    edges = times[is_whole, None] + edges  # (trial, edge), on the session's clock
    require_room(shape := (len(edges), edges.shape[1] - 1, len(units)))
    rates, is_valid = np.empty(shape), np.ones(shape[:2], bool)
    for start, stop in zip(invalid["start_time"][:], invalid["stop_time"][:], strict=True) if invalid else ():
        is_valid &= (edges[:, 1:] <= start + SLACK) | (edges[:, :-1] >= stop - SLACK)
    end = max(
        np.nanmax(trials["stop_time"][:]), np.max(units.spike_times.data[:], initial=0)
    )  # Of the session.
    for unit in range(len(units)):
        counts = np.diff(np.searchsorted(np.sort(units["spike_times"][unit]), edges))
        observed = units["obs_intervals"][unit] if "obs_intervals" in units.colnames else [(0, end)]
        is_known = is_valid & _within(np.reshape(observed, (-1, 2)), edges)
        rates[..., unit] = np.where(is_known, counts / np.diff(edges), np.nan)
    return Recording.of_trials(rates, table[is_whole], np.asarray(units.id[:]))


def _require_seconds(trials: Any, times: np.ndarray, used: np.ndarray, event: str, edges: np.ndarray) -> None:
    """Times in another unit, or on a trial's own clock, would give rates that look plausible."""
    starts, stops = trials["start_time"][:], trials["stop_time"][:]
    length = max(np.nanmedian(stops - starts), np.median(np.diff(np.sort(starts))) if len(starts) > 1 else 0)
    if np.mean(((times < starts - length) | (times > stops + length))[used]) > 0.5:
        raise Invalid(
            f"most times in '{event}' lie far outside their trials. Give seconds on the session's clock",
            "event",
        )
    if np.ptp(edges) > 3 * length:
        raise Invalid(
            f"the window lasts {np.ptp(edges):g} s, and a trial {length:.3g} s. Give `dt` in seconds", "dt"
        )


def _column(trials: Any, name: str, field: str) -> np.ndarray:
    if name not in trials.colnames:
        raise Invalid(f"the table of trials has no column '{name}'. {suggest(name, trials.colnames)}", field)
    if isinstance(values := trials[name][:], list) or values.ndim != 1:
        raise Invalid(f"the column '{name}' must have one value for each trial", field)
    return values.astype(str) if values.dtype.kind in "OS" else values


def _within(intervals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Whether each bin (trial, bin) lies in the union of the intervals (interval, start and stop)."""
    if not len(intervals):
        return np.zeros(edges[:, 1:].shape, bool)
    starts, stops = intervals[intervals[:, 0].argsort()].T
    reach = np.maximum.accumulate(stops)
    opens = np.append(True, starts[1:] > reach[:-1] + SLACK)  # Intervals that touch count as one.
    starts, stops = starts[opens], reach[np.append(opens[1:], True)]
    latest = np.searchsorted(starts, edges[:, :-1] + SLACK, "right") - 1
    return (latest >= 0) & (edges[:, 1:] <= stops[latest] + SLACK)
