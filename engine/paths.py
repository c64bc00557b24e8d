"""Whether a stage may use the native library, and which path each planned training would take."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import torch

from ..registry.models.base import Model
from ..registry.native import choice
from ..registry.native.library import Unavailable, load
from ..registry.training.base import Training
from ..specs.code.plugins import in_force
from ..specs.experiment import Experiment
from ..specs.runs import Resources
from ..specs.stages import Stage, TrainingStage
from ..specs.structure import rebuild
from .restore import seeded_task


def permitted(stage: Stage, resources: Resources) -> AbstractContextManager[list[choice.Path]]:
    """The block in which to compute a stage. It yields the paths that are then taken."""
    if not resources.native:
        return choice.unless("`resources.native` is false")
    return choice.unless("a plug-in changes code that is not its own" if stage.code.patches else None)


def comparable(taken: list[choice.Path]) -> dict[str, str]:
    """For a result's setting. A recipe that suits no kernel has one path everywhere, so it needs no entry."""
    return next(({"path": path.name} for path in taken if path.kernel), {})


def planned_paths(experiment: Experiment) -> Counter[choice.Path]:
    """How many runs would train by each path on this machine."""
    known, counts = {}, Counter[choice.Path]()
    with in_force(experiment.plugins.values()):
        for run, resources in enumerate(experiment.resources):
            stage = experiment.stages[experiment.submission.keys(run)["training"]]
            assert isinstance(stage, TrainingStage)
            recipe = json.dumps([stage.task, stage.architecture, stage.component]), resources
            if recipe not in known:
                known[recipe] = _path(stage, resources)
            counts[known[recipe]] += 1
    return counts


def missed_library(experiments: Iterable[Experiment]) -> str | None:
    """Why there is no native library, if some training would have used it."""
    try:
        load()
    except Unavailable as error:
        reasons = (path.reason for each in experiments for path in planned_paths(each.sample))
        return str(error) if str(error) in reasons else None
    return None


def _path(stage: TrainingStage, resources: Resources) -> choice.Path:
    has_gpu = resources.gpus and (not resources.or_less or torch.cuda.is_available())
    task = seeded_task(stage.task, stage.seed)
    architecture: Any = stage.architecture and rebuild(stage.architecture, Model)
    with permitted(stage, resources):
        training = rebuild(stage.component, Training)
        return training.path(task, architecture, "cuda" if has_gpu else "cpu", math.ceil(resources.cpus))
