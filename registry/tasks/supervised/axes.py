"""Which axes of a user's arrays count trials, time and channels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from ...arrays import CLOCKS, length_of, read_if_present
from ...component import Invalid

ADVICE = (
    "For inputs in another order than (trial, time, channel), give it, as in `axes: [time, trial, channel]`"
)
CHANNELS = ("channel", "channels", "channel_names")


def trials_first_by(axes: Sequence[str], array: xr.DataArray, inputs: xr.DataArray) -> np.ndarray:
    """`axes` are those of `inputs`. An array with fewer has its trials on the axis that is long enough."""
    if "time" in inputs.dims:
        raise Invalid(f"'{inputs.name}' names its own dimensions", "axes")
    if inputs.ndim != len(axes):
        raise Invalid(f"'{inputs.name}' has the shape {inputs.shape}, and {len(axes)} axes are named", "axes")
    place = axes.index("trial")
    if array.ndim == len(axes):
        return np.moveaxis(array.values, place, 0)
    fitting = [axis for axis, size in enumerate(array.shape) if size == inputs.shape[place]]
    if len(fitting) > 1:  # It is square, and keeps the order of the inputs.
        is_by_step = "time" in axes and inputs.shape[axes.index("time")] == inputs.shape[place]
        fitting = [int(axes.index("time" if is_by_step else "channel") < place)]
    return np.moveaxis(array.values, fitting[0], 0) if fitting else array.values


def check_default_order(file: Path, inputs: np.ndarray, targets: np.ndarray, used: Sequence[str]) -> None:
    """Refuse a file whose own contents say that the inputs are not (trial, time, channel)."""
    if inputs.ndim != 3:
        return
    trials, steps, channels = inputs.shape
    times = read_if_present(file, [name for name in CLOCKS if name not in used])
    if times is not None and len(times) == trials != steps and _is_evenly_spaced(times):
        sign, order = "its list of times matches the first axis", "time, trial, channel"
    elif length_of(file, [name for name in CHANNELS if name not in used]) == steps != channels:
        sign, order = "its list of channels matches the second axis", "trial, channel, time"
    elif steps > trials and targets.shape[:2] == (trials, steps) and _lasts_along_first_axis(targets):
        sign, order = (
            "its targets last along the first axis and jump along the second",
            "time, trial, channel",
        )
    else:
        return
    raise Invalid(
        f"the inputs {inputs.shape} in {file.name} do not seem to be (trial, time, channel), since {sign}. "
        f"Give their order, as in `axes: [{order}]`",
        "axes",
    )


def _is_evenly_spaced(times: np.ndarray) -> bool:
    if times.dtype.kind not in "iuf" or len(times) < 3:
        return False
    gaps = np.diff(times.astype(float))
    return bool(gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=1e-2))


def _lasts_along_first_axis(targets: np.ndarray) -> bool:
    """A target is mostly held from step to step, and drawn anew from trial to trial."""
    if targets.dtype.kind not in "biuf" or len(targets) < 3 or targets.shape[1] < 12:
        return False
    values = np.nan_to_num(targets.astype(float))
    first, second = (np.diff(values, axis=axis) for axis in (0, 1))
    is_rough = np.square(second).mean() > values.var(1).mean()  # Unlike any smooth trace.
    return bool(is_rough and (first != 0).mean() < (second != 0).mean() / 4)
