"""Reading recorded neurons: trials or condition means, over time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from ...registry.arrays import CLOCKS, length_of, read_as_saved, read_if_present
from ...registry.component import Invalid

CELLS = ("neuron", "unit", "cell")
LABELS = [f"{name}{ending}" for name in CELLS for ending in ("", "s", "_id", "_ids")]


@attrs.frozen
class Recording:
    conditions: pd.DataFrame  # A row for each, and a column for each name.
    repeats: np.ndarray  # (condition, repeat, time, neuron), with NaN for repeats that a neuron lacks.
    neurons: np.ndarray  # The file's labels, or numbers from 0.
    is_order_known: bool  # Whether the file or the spec says which axis is time.

    @property
    def counts(self) -> np.ndarray:
        return np.isfinite(self.repeats).sum(1)

    @property
    def is_complete(self) -> np.ndarray:
        """For each neuron, whether it has a value in every bin of every condition."""
        return self.counts.min((0, 1)) > 0

    @property
    def means(self) -> np.ndarray:
        return np.nanmean(self.repeats, 1)

    @classmethod
    def of_trials(
        cls, values: np.ndarray, table: pd.DataFrame, neurons: np.ndarray, is_order_known: bool = True
    ) -> "Recording":
        """From (row, time, neuron). Rows whose conditions in `table` are equal are repeats."""
        groups = table.groupby(list(table))
        condition, repeat = groups.ngroup().to_numpy(), groups.cumcount().to_numpy()
        repeats = np.full((condition.max() + 1, repeat.max() + 1, *values.shape[1:]), np.nan)
        repeats[condition, repeat] = values
        return cls(groups.size().index.to_frame(index=False), repeats, neurons, is_order_known)

    def of_neurons(self, chosen: np.ndarray) -> "Recording":
        return attrs.evolve(self, repeats=self.repeats[..., chosen], neurons=self.neurons[chosen])


def in_words(condition: pd.Series) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in condition.to_dict().items())


def read_recording(
    file: Path,
    array: str,
    by: Sequence[str],
    axes: Sequence[str] = (),
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> Recording:
    """Rows of `array` whose conditions are equal are repeats, and so are those along a second axis of four."""
    activity = read_as_saved(file, array, "array")
    if activity.dtype.kind not in "biuf":
        raise Invalid(f"'{array}' must hold numbers", "array")
    if axes and "time" in activity.dims:
        raise Invalid(f"'{array}' names its own dimensions", "axes")
    if set(by) & set(axes):
        activity = _with_axes(activity, axes, {name: (levels or {}).get(name) for name in by}, file)
        labels = [activity[name] for name in by]
    else:
        labels = [read_as_saved(file, name, "by") for name in by]
    if "time" in activity.dims:
        (values, columns), is_known = _named(activity, labels), True
        cell = next(dim for dim in activity.dims if dim in CELLS)
        neurons = read_if_present(file, [str(cell), *LABELS])
    else:
        neurons = read_if_present(file, LABELS)
        activity, is_known = _in_order(activity, axes, length_of(file, CLOCKS), neurons)
        values, columns = _unnamed(activity, labels)
    if neurons is None or not len(neurons) == len(set(neurons.tolist())) == values.shape[-1]:
        neurons = np.arange(values.shape[-1])
    table = pd.DataFrame(dict(zip(by, columns, strict=True)))
    is_recorded = ~np.isnan(values).all((1, 2))
    values, table = values[is_recorded], table[is_recorded]
    if np.isinf(values).any() or table.isna().any(axis=None) or not len(values):
        raise Invalid(f"'{array}' must have finite activity, and each of its rows a condition", "file")
    recording = Recording.of_trials(values, table, neurons, is_known)
    if not recording.counts.all():
        row, time, neuron = np.argwhere(recording.counts == 0)[0]
        where = in_words(recording.conditions.astype(object).iloc[row])
        raise Invalid(
            f"neuron {neurons[neuron]} has no value in time bin {time} of the condition {where}", "file"
        )
    return recording


def _with_axes(
    activity: xr.DataArray, axes: Sequence[str], levels: Mapping[str, Any], file: Path
) -> xr.DataArray:
    """The layout of demixed PCA, in which each condition has an axis. `levels` has None for labels in the file."""
    if len(axes) != activity.ndim:
        raise Invalid(f"'{activity.name}' has {activity.ndim} axes, and {len(axes)} are named", "axes")
    named = xr.DataArray(activity.values, dims=list(axes), name=activity.name)
    for name, given in levels.items():
        labels = read_if_present(file, [name]) if given is None else np.array(given)
        if labels is None or len(labels) != named.sizes[name]:
            raise Invalid(
                f"the axis '{name}' has {named.sizes[name]} entries. Give the task's value for each under `levels`, "
                "or in an array of that name",
                "levels",
            )
        named[name] = labels
    return named


def _in_order(
    activity: xr.DataArray, axes: Sequence[str], times: int | None, neurons: np.ndarray | None
) -> tuple[xr.DataArray, bool]:
    """With time and neurons last, and whether `axes`, or the lists of times and neurons beside it, told."""
    if activity.dims[:1] != ("dim_0",) or activity.ndim not in (3, 4):
        return activity, False
    if axes:
        if len(axes) != activity.ndim:
            raise Invalid(f"'{activity.name}' has {activity.ndim} axes, and {len(axes)} are named", "axes")
        order = [axes.index(name) for name in ("trial", "repeat", "time", "neuron") if name in axes]
        return xr.DataArray(activity.values.transpose(order), name=activity.name), True

    def fits(bins: int, cells: int) -> bool:  # Times may be the bins' edges.
        return times in (None, bins, bins + 1) and (neurons is None or len(neurons) == cells)

    usual, turned = fits(*activity.shape[-2:]), fits(*activity.shape[:-3:-1])
    if not (usual or turned):
        raise Invalid(
            f"the times or neurons in the file do not match the last two axes of '{activity.name}', whose shape is "
            f"{activity.shape}. Give their order, as in `axes: [neuron, time, trial]`",
            "axes",
        )
    return activity if usual else xr.DataArray(activity.values.mT, name=activity.name), usual != turned


def _named(activity: xr.DataArray, labels: list[xr.DataArray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Every dimension but time and neurons counts rows, so each condition may have one of its own."""
    cells = [dim for dim in activity.dims if dim in CELLS]
    if len(cells) != 1:
        raise Invalid(f"'{activity.name}' needs a dimension `neuron`, and has {activity.dims}", "array")
    activity = activity.transpose(..., "time", *cells)
    rows = activity.isel({"time": 0, cells[0]: 0}, drop=True)
    if strays := [each.name for each in labels if not set(each.dims) <= set(rows.dims)]:
        raise Invalid(f"'{strays[0]}' must lie along the dimensions {rows.dims} of the activity", "by")
    columns = [each.variable.set_dims(dict(rows.sizes)).values.ravel() for each in labels]
    return activity.values.astype(float).reshape(-1, *activity.shape[-2:]), columns


def _unnamed(activity: xr.DataArray, labels: list[xr.DataArray]) -> tuple[np.ndarray, list[np.ndarray]]:
    if activity.dims[:1] != ("dim_0",) or activity.ndim not in (3, 4):
        raise Invalid(
            f"'{activity.name}' must be (condition, time, neuron) or (condition, repeat, time, neuron), not "
            f"{dict(activity.sizes)}. In netCDF, name the dimensions `time` and `neuron`",
            "array",
        )
    if uneven := [each for each in labels if each.size != len(activity)]:
        raise Invalid(
            f"'{uneven[0].name}' has {uneven[0].size} values, and the first axis of '{activity.name}' has "
            f"{len(activity)} rows",
            "by",
        )
    repeats = activity.shape[1] if activity.ndim == 4 else 1
    columns = [each.values.ravel().repeat(repeats) for each in labels]
    return activity.values.astype(float).reshape(-1, *activity.shape[-2:]), columns
