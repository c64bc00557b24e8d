"""Activity beside what the task was doing."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np


@attrs.frozen
class Observation:
    """Activity of shape (samples, units), beside the task's latents of shape (samples, ...).

    Where trials can recur, `sources` (samples,) is equal for the samples of identical trials, in any draw.
    Where samples are steps of trials, `trial` and `time` (samples,) number those from 0, `conditions` gives each
    sample its trial's value of each of the task's conditions, and `periods` marks the samples of each period.
    """

    activity: np.ndarray
    latents: Mapping[str, np.ndarray]
    sources: np.ndarray | None = None
    trial: np.ndarray | None = None
    time: np.ndarray | None = None
    conditions: Mapping[str, np.ndarray] = attrs.Factory(dict)
    periods: Mapping[str, np.ndarray] = attrs.Factory(dict)

    def only(self, samples: np.ndarray) -> "Observation":
        def cut(values: Any) -> Any:
            if isinstance(values, Mapping):
                return {name: each[samples] for name, each in values.items()}
            return None if values is None else values[samples]

        return Observation(*map(cut, attrs.astuple(self, recurse=False)))
