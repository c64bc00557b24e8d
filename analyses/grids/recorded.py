"""Rate maps from a user's recording, so that real cells get the same scores as a network's."""

import numpy as np

from ...registry.component import param, register
from ...registry.tasks.navigation.recording import SpatialRecording
from ...registry.variables import Results
from ..base import Analysis, Run
from .maps import MAPS, rate_maps, smooth


@register("recorded_maps")
class RecordedMaps(Analysis):
    """The recording's rate maps as they are, or its activity binned by position."""

    needs_task = SpatialRecording
    needs_model = None
    outputs = MAPS

    smoothing: float = param(0.0, "SD of a Gaussian over visited bins, in bins.", at_least=0)

    def measure(self, run: Run[SpatialRecording, None]) -> Results:
        task, bin_size = run.task, run.task.side()
        if task.positions:
            positions, activity, edges = task.samples()
            maps, corner = rate_maps(positions, activity, edges), [edge[0] for edge in edges]
        else:
            maps, corner = task.maps(), task.corner()
        x, y = (
            (start + (np.arange(side) + 0.5) * bin_size).round(12)
            for start, side in zip(corner, maps.shape[1:], strict=True)
        )
        return {"x": x, "y": y, "rate_map": smooth(maps, self.smoothing)}
