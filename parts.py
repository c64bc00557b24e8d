"""The shipped components by their class names, and the functions that the docs show, from one place.

    from modelsys.parts import RNN, Gradient, PathIntegration

Each is imported on first use.
"""

import re
from importlib import import_module
from typing import Any

from .registry.component import PACKAGE, SHIPPED_SOURCES

_MODULES = {
    name: module
    for module, (_, source) in SHIPPED_SOURCES.items()
    for name in re.findall(r'^@register\("\w+"\)\nclass (\w+)', source, re.MULTILINE)
}
# Two kinds have a class `Gaussian`, so neither goes by that name here.
del _MODULES["Gaussian"]
_RENAMED = {
    "GaussianLikelihood": ("registry.models.clustering.likelihoods", "Gaussian"),
    "GaussianCells": ("registry.tasks.navigation.place_cells", "Gaussian"),
}
_FUNCTIONS = {
    "analyses.general.nwb": ("read_nwb",),
    "analyses.general.similarity": ("linear_cka", "procrustes_disparity"),
    "analyses.grids.fields": ("border_score",),
    "analyses.grids.maps": ("rate_maps", "square_edges"),
    "analyses.grids.periods": ("period",),
    "analyses.grids.scores": ("grid_scores",),
    "analyses.ibl.beliefs": ("belief_plane", "coupling"),
    "registry.native.choice": ("without_native",),
    "registry.tasks.ibl.recordings": ("read_trials",),
    "registry.tasks.modcog.dataset": ("ModCogDataset",),
}
_PLACES = {
    **{name: (module, name) for name, module in _MODULES.items()},
    **{alias: (f"{PACKAGE}.{module}", name) for alias, (module, name) in _RENAMED.items()},
    **{name: (f"{PACKAGE}.{module}", name) for module, names in _FUNCTIONS.items() for name in names},
}
__all__ = sorted(_PLACES)


def __getattr__(name: str) -> Any:
    if name not in _PLACES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module, attribute = _PLACES[name]
    return getattr(import_module(module), attribute)


def __dir__() -> list[str]:
    return __all__
