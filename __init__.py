"""Train small models on controlled tasks, from a YAML spec to labelled results.

The names below are the public API. Each is imported on first use, so that querying a store loads
neither torch nor Ray. The shipped components are in `modelsys.parts`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_PUBLIC = {
    "run": "engine.launch",
    "load_run": "engine.restore",
    "open_store": "storage.store",
    "ModelsysError": "errors",
    "RecursiveCRP": "registry.models.clustering.filter",
    # For writing components.
    "register": "registry.component",
    "param": "registry.component",
    "Invalid": "registry.component",
    "Variable": "registry.variables",
    "Task": "registry.tasks.base",
    "Signals": "registry.tasks.base",
    "Step": "registry.tasks.base",
    "Observation": "registry.tasks.observation",
    "LanguageTask": "registry.tasks.language",
    "Tokens": "registry.tasks.language",
    "document_batch": "registry.tasks.language",
    "Model": "registry.models.base",
    "NeuralModel": "registry.models.base",
    "Network": "registry.models.network",
    "SequenceNetwork": "registry.models.sequence",
    "Trace": "registry.models.sequence",
    "Connectivity": "registry.models.connectivity",
    "Training": "registry.training.base",
    "Fitting": "registry.training.base",
    "Optimizer": "registry.training.optimizers",
    "Schedule": "registry.training.schedules",
    "Analysis": "analyses.base",
    "GroupAnalysis": "analyses.base",
    "ModelMaker": "analyses.base",
    "Intervention": "analyses.interventions.base",
    "SiteIntervention": "analyses.interventions.base",
    "Group": "analyses.base",
    "Run": "analyses.base",
    "reads": "analyses.base",
    "Figure": "analyses.figures.base",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_PUBLIC[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
