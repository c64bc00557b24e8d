"""Coordinates for a group's results, which say which run each entry is about."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from .labels import column, locate, plain, same
from .submission import STEP, Axis, StageColumn, Submission


def _pooled(submission: Submission, stage: StageColumn) -> list[Axis]:
    steps = [Axis(name=STEP, labels=stage.steps)] if stage.steps else []
    return [*(axis for axis in submission.axes if axis.name in stage.over), *steps]


def member_columns(submission: Submission, stage: StageColumn) -> dict[str, list[Any]]:
    """The labels of each axis that the stage pools, and of each path that such an axis sets."""
    return {name: labels for axis in _pooled(submission, stage) for name, labels in axis.columns().items()}


def coordinate_names(submission: Submission, stage: StageColumn, dims: list[str]) -> dict[str, list[str]]:
    """For a result with `dims`, each coordinate's dimensions: `first_seed`, `second_seed` and `same_seed`."""
    run_dims = [dim for dim in dims if dim in stage.run_dims]
    names: dict[str, list[str]] = {}
    for name in member_columns(submission, stage):
        names |= {f"{dim}_{name}": [dim] for dim in run_dims}
        if len(run_dims) > 1:
            names[f"same_{name}"] = run_dims
    return names


def with_members(
    dataset: xr.Dataset, submission: Submission, stage: StageColumn, members: list[dict[str, Any]]
) -> xr.Dataset:
    """One group's results with those coordinates. `members` are its runs' labels, in order."""
    run_dims = [dim for dim in stage.run_dims if dim in dataset.dims]
    coords: dict[str, Any] = {}
    for axis in _pooled(submission, stage):
        own = [member.get(axis.name) for member in members]
        indices = [None if each is None else locate(axis.name, axis.labels, each)[0][0] for each in own]
        for name, labels in axis.columns().items():
            values = column([*labels, *(None if index is None else labels[index] for index in indices)])
            values = values[len(labels) :]  # Of the type that the whole axis has.
            coords |= {f"{dim}_{name}": (dim, values) for dim in run_dims}
            if len(run_dims) > 1:
                first, *others = np.ix_(*[np.unique(values, return_inverse=True)[1]] * len(run_dims))
                coords[f"same_{name}"] = (
                    run_dims,
                    np.logical_and.reduce(np.broadcast_arrays(*(first == each for each in others))),
                )
    return dataset.assign_coords(coords)


def chosen_members(dataset: xr.Dataset, where: Mapping[str, Any]) -> xr.Dataset:
    """Narrowed by coordinates of one dimension. Those of several leave gaps, so each reader applies them."""
    for name, wanted in where.items():
        if name in dataset.coords and dataset[name].ndim == 1:
            dataset = dataset.isel({dataset[name].dims[0]: matches(dataset[name].values, wanted)})
    return dataset


def matches(labels: np.ndarray, wanted: Any) -> np.ndarray:
    """Which of the labels are asked for."""
    wanted = plain(wanted)
    asked = [wanted, *wanted] if isinstance(wanted, list) else [wanted]
    found = [any(same(label, each) for each in asked) for label in labels.ravel().tolist()]
    return np.array(found, bool).reshape(labels.shape)
