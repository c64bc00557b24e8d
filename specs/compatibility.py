"""Whether a run's parts fit together, decided before anything is built."""

import traceback
from collections.abc import Callable
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

import attrs

from ..analyses.base import GroupAnalysis, Kinds
from ..errors import suggest
from ..registry.component import Component, Invalid, catalogue, spec_fields
from ..registry.models.base import Model, NeuralModel
from ..registry.tasks.base import Signals, Task
from ..registry.tasks.language import Tokens
from ..registry.variables import Variable, Variables, require_storable_names, stacked
from .adapting import inherited_tasks, own_tasks
from .keys import Part, make_part
from .problems import Block, KeyPath, Problems
from .runs import AnalysisSpec, RunSpec
from .structure import locate_error


@attrs.frozen
class Outline:
    """What a stage will give."""

    variables: Variables
    model: Part[Model] | None = None  # The architecture of the model that it leaves.
    steps: tuple[int, ...] | None = None  # Under `at`.
    compared_steps: tuple[int, ...] = ()  # Under `over: [step]`, in their place.


def outline_run(run: RunSpec, data: Block, problems: Problems) -> dict[str, Outline] | None:
    """The run's stages, each after those that it reads; or None, with the reasons in `problems`."""

    reported: list[Exception] = []

    def passes(path: KeyPath, check: Callable[[], Any]) -> Any:
        try:
            return check() or True
        except Exception as error:
            if any(error is each for each in reported):  # A faulty model says the same to all who ask.
                return None
            reported.append(error)
            if _is_about_task(error):
                has_own_task = len(path) == 2 and run.analyses[str(path[1])].task is not run.task
                path = (*path, "task") if has_own_task else ("task",)
            problems.add(data, *locate_error(error, path))
            return None

    task, training = run.task.component, run.training.component
    model = run.model.component if run.model else None
    built_for, earlier = inherited_tasks(run)
    trained_on = earlier + own_tasks(run)
    is_sound = passes(("task",), lambda: _check_task(task, built_for or task, earlier))
    is_sound = is_sound and (model is None or passes(("model",), lambda: model.check(task)))
    for number, phase in enumerate(getattr(training, "phases", ()) if is_sound else (), 1):
        is_sound = passes(("training",), partial(_check_phase, task, phase.task, number)) and is_sound
    is_sound = is_sound and passes(("training",), lambda: training.check(task, model))
    is_sound = is_sound and passes(("training",), lambda: require_storable_names(training.variables(task)))
    outlines = {"training": Outline(training.variables(task) if is_sound else {}, run.model)}
    for name in passes(("analyses",), lambda: _reading_order(run)) or ():
        if name not in run.analyses:
            continue
        spec = run.analyses[name]
        # A stage that reads a faulty one is passed over: its own complaints would only be echoes.
        is_echo = any(source in run.analyses and source not in outlines for source in spec.sources())
        if not is_echo and (
            outline := passes(("analyses", name), partial(_outline, spec, run, outlines, trained_on))
        ):
            outlines[name] = outline
    return outlines if is_sound and len(outlines) > len(run.analyses) else None


def _check_task(task: Task, built_for: Task, trained_on: list[Task]) -> None:
    """Whether a task can be given to a model with that history, and keeps its promise of what is held out."""
    if task is not built_for:
        task.adapted(built_for, trained_on)
    for each in trained_on:
        task.check_unseen(each)


def _check_phase(task: Task, own: Task | None, number: int) -> None:
    try:
        if own is not None:
            own.adapted(task, ())
            task.check_unseen(own)
    except Invalid as error:
        raise Invalid(f"phase {number}: {error}", "phases") from None


def _is_about_task(error: Exception) -> bool:
    """Whether a task raised this about a field of its own, while another part was checking it."""
    raisers = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    last = next((each for each in reversed(raisers) if isinstance(each, Component)), None)
    field = getattr(error, "field", None) or ""
    return isinstance(last, Task) and field.partition(".")[0] in [
        each.name for each in spec_fields(type(last))
    ]


def _reading_order(run: RunSpec) -> list[str]:
    graph = {"training": [], **{name: spec.sources() for name, spec in run.analyses.items()}}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise Invalid(f"these stages read each other in a cycle: {' -> '.join(error.args[1])}") from None


def _outline(
    spec: AnalysisSpec, run: RunSpec, earlier: dict[str, Outline], trained_on: list[Task]
) -> Outline:
    analysis, task, options = spec.part.component, spec.task.component, spec.options
    _require(analysis.type_name, "task", task, analysis.needs_task)
    source = _named(options.model, "model", run, earlier)
    if source.model is None and options.model != "training":
        raise Invalid(f"the stage '{options.model}' makes no model", "model")
    model = source.model.component if source.model else None
    _require(analysis.type_name, "model", model, analysis.needs_model)
    if model is not None and analysis.needs_model is not None and spec.task is not run.task:
        if analysis.needs_task is not None:
            _check_task(task, run.task.component, trained_on)
        model.check(task)
        sizes = run.task.component.interface()
        if isinstance(sizes, Signals) and task.interface() != sizes:
            raise Invalid(f"the model was built for {sizes}, and this task has {task.interface()}", "task")
        if isinstance(sizes, Tokens):
            sizes.require_readable(task.interface(), "task")
    if isinstance(analysis, GroupAnalysis) != bool(options.over):
        if options.over:
            raise Invalid(f"'{analysis.type_name}' measures one run at a time, so it takes no `over`", "over")
        raise Invalid(f"'{analysis.type_name}' compares runs; say along which axes with `over: [axis]`")
    steps = _steps(spec, run)
    _check_readings(spec, steps, run, earlier)
    analysis.check(task, model)
    analysis.check_history(task, trained_on)
    analysis.check_readings({reading.stage: earlier[reading.stage].variables for reading in spec.readings})

    _check_interventions(spec, model, earlier)

    made = analysis.makes(task, model)
    if made is not None and (steps or options.over):
        raise Invalid("an analysis that makes a model cannot be used with `at` or `over`")
    variables = analysis.variables(task if analysis.needs_task else None)
    require_storable_names(variables)
    if spec.is_over_steps:
        return Outline(variables, compared_steps=steps or ())
    if steps:
        if any("step" in (name, *variable.dims) for name, variable in variables.items()):
            raise Invalid(f"'{analysis.type_name}' has a `step` of its own, so it takes no `at`", "at")
        variables = {"step": Variable("training step", "step"), **stacked(variables, "step")}
    return Outline(variables, make_part(made) if made else None, steps)


def _check_interventions(spec: AnalysisSpec, model: Model | None, earlier: dict[str, Outline]) -> None:
    if not spec.under:
        return
    analysis = spec.part.component
    if analysis.needs_model is None or not isinstance(model, NeuralModel):
        raise Invalid(
            f"'{analysis.type_name}' is given no network here, so there is nothing to intervene in", "under"
        )
    for number, intervention in enumerate(spec.options.under):
        try:
            analysis.check_under(intervention)
            intervention.check(spec.task.component, model)
            intervention.check_readings({each.stage: earlier[each.stage].variables for each in spec.readings})
        except Invalid as error:
            raise Invalid(str(error), ".".join(filter(None, ["under", str(number), error.field]))) from None


def _require(analysis: str, kind: str, given: Component | None, needs: Kinds) -> None:
    if needs is not None and not isinstance(given, needs):
        fitting = [name for name, cls in catalogue()[kind].items() if issubclass(cls, needs)]
        found = f"the {kind} '{given.type_name}'" if given else f"a run with no {kind}"
        raise Invalid(f"'{analysis}' cannot analyse {found}. It works on: {', '.join(fitting)}.", "type")


def _named(name: str, field: str, run: RunSpec, earlier: dict[str, Outline]) -> Outline:
    if name not in earlier:
        raise Invalid(
            f"there is no stage '{name}' to read. {suggest(name, ['training', *run.analyses])}", field
        )
    return earlier[name]


def _steps(spec: AnalysisSpec, run: RunSpec) -> tuple[int, ...] | None:
    at, training = (
        spec.options.at or ("checkpoints" if spec.is_over_steps else spec.options.at),
        run.training.component,
    )
    field = "over" if spec.options.at is None else "at"
    if at is None:
        return None
    if spec.options.model != "training":
        raise Invalid("only the training's model has checkpoints", field)
    steps = run.checkpoints() if at == "checkpoints" else tuple(sorted(set(at)))
    missing = set(steps) - {*run.checkpoints(), training.last_step()}
    if missing or not steps:
        wanted = f"steps {sorted(missing)}" if missing else "some steps"
        raise Invalid(
            f"this needs weights that the training does not keep; list {wanted} in training.checkpoints",
            field,
        )
    return steps


def _check_readings(
    spec: AnalysisSpec, steps: tuple[int, ...] | None, run: RunSpec, earlier: dict[str, Outline]
) -> None:
    for reading in spec.readings:
        source = _named(reading.stage, reading.field, run, earlier)
        for name in reading.needs:
            if name not in source.variables:
                raise Invalid(
                    f"the stage '{reading.stage}' gives no '{name}', which this one needs", reading.field
                )
        if reading.over_steps and not source.steps:
            raise Invalid(f"the stage '{reading.stage}' must be measured `at: checkpoints`", reading.field)
        if not reading.over_steps and source.steps and not (steps and set(steps) <= set(source.steps)):
            raise Invalid(
                f"the stage '{reading.stage}' is measured at steps {list(source.steps)}, so this one needs "
                "`at` too, with all or some of them",
                reading.field,
            )
