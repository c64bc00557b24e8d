"""A run's parts as they must be to serve one another, so that keys say what is really computed."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import attrs

from ..registry.component import Component
from ..registry.tasks.base import Task
from .keys import Part, make_part
from .runs import AnalysisSpec, RunSpec
from .structure import rebuild

C = TypeVar("C", bound=Component)


def inherited_tasks(run: RunSpec) -> tuple[Task | None, list[Task]]:
    """The task that the run's starting weights were built for, and those that they were trained on."""

    def rebuilt(description: str) -> Task | None:
        with suppress(Exception):  # Its plug-in is not in force, so it is none of this run's tasks.
            return rebuild(json.loads(description), Task)
        return None

    built_for, *trained_on = map(rebuilt, run.start.tasks) if run.start and run.start.tasks else [None]
    return built_for, [each for each in trained_on if each]


def own_tasks(run: RunSpec) -> list[Task]:
    """What the run's own training trains on."""
    task, training = run.task.component, run.training.component
    phases = [phase.task or task for phase in getattr(training, "phases", ())]
    return (phases or [task]) if training.last_step() else []


def adapted_parts(run: RunSpec) -> dict[str, Any]:
    """Those that change. A part that cannot be adapted stays, and `compatibility` says what is wrong."""
    built_for, earlier = inherited_tasks(run)
    task = _adapted(run.task, lambda each: each.adapted(built_for, earlier)) if built_for else run.task
    model = run.model and _adapted(run.model, lambda each: each.adapted(task.component))
    training = _adapted(run.training, lambda each: _with_phases_for(each, task.component))
    trained_on = earlier + own_tasks(attrs.evolve(run, task=task, training=training))

    def analysis(spec: AnalysisSpec) -> AnalysisSpec:
        own = task
        if spec.task is not run.task:
            own = _adapted(spec.task, lambda each: each.adapted(task.component, trained_on))
        return spec if own is spec.task else attrs.evolve(spec, task=own)

    analyses = {name: analysis(spec) for name, spec in run.analyses.items()}
    parts = {"task": task, "model": model, "training": training, "analyses": analyses}
    return {name: part for name, part in parts.items() if part != getattr(run, name)}


def _adapted(part: Part[C], adapt: Callable[[C], C]) -> Part[C]:
    try:
        component = adapt(part.component)
    except Exception:
        return part
    return part if component is part.component else make_part(component)


def _with_phases_for(training: Any, task: Task) -> Any:
    phases = getattr(training, "phases", ())
    fitted = tuple(attrs.evolve(each, task=each.task and each.task.adapted(task, ())) for each in phases)
    return training if fitted == phases else training.changed(phases=fitted)
