"""How many independent patterns a population's rate maps hold."""

import numpy as np

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Run
from ..general.dimensionality import participation_ratio, principal_components
from .maps import MapAnalysis, smooth


@register("map_dimensionality")
class MapDimensionality(MapAnalysis):
    """The participation ratio of the smoothed rate maps, with bins as samples."""

    outputs = {"participation_ratio": Variable("participation ratio of the rate maps")}

    smoothing: float = param(2.0, "SD of the Gaussian, in bins.", at_least=0)

    def measure(self, run: Run[None, None]) -> Results:
        maps = smooth(self.rate_maps(run)[0], self.smoothing)
        samples = maps[np.isfinite(maps).any((1, 2))].reshape(-1, maps[0].size).T
        samples = samples[np.isfinite(samples).all(1)]
        ratio = participation_ratio(principal_components(samples)) if samples.size else np.nan
        return {"participation_ratio": ratio}
