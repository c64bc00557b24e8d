"""One point of a sweep as validated components."""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, TypeVar

import attrs

from ..analyses.base import Analysis
from ..analyses.interventions.base import Intervention
from ..registry.component import REQUIRED, Component, Invalid, param, schema, spec_fields
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..registry.training.base import Training
from ..storage.submission import STEP
from .keys import Part, make_part, stage_names, walk
from .merge import apply, present, value_at
from .problems import Block, KeyPath, Problems
from .structure import locate_error, structure

C = TypeVar("C", bound=Component)
T = TypeVar("T")
STAGE_KEYS = (
    "task",
    "at",
    "model",
    "over",
    "under",
)  # Any analysis may have these, so none can name a field so.


@schema
class Resources:
    """What a run is given. None of it is part of any key."""

    cpus: float = param(1.0, "Cores, which is also the number of threads.", above=0)
    gpus: float = param(
        0.0, "GPUs; 0.5 puts two runs on one. Above 0, the run uses CUDA.", at_least=0, at_most=1
    )
    or_less: bool = param(False, "If no node has that many cores, or a GPU, take what there is.")
    native: bool = param(True, "Use the native library where it is valid and faster.")
    resume_seconds: float = param(60.0, "Time between saves of a training's progress.", at_least=0)
    keep_state: bool = param(True, "Store the optimizer's state, so that more steps go on from these.")
    timeout: float | None = param(None, "Seconds after which a stage is ended, and its run fails.", above=0)


@schema
class Start:
    """`model.from`: the run whose weights a training starts from."""

    spec: str = param(REQUIRED, "A spec's path, or a shipped experiment. It is trained first if need be.")
    select: dict[str, Any] = param(attrs.Factory(dict), "Labels of one run. Axes left out follow this run's.")
    step: int | None = param(None, "One of its checkpoints, in place of its final weights.", at_least=0)


@attrs.frozen
class Parent:
    """The training whose weights a run starts from."""

    key: str
    step: int | None  # A checkpoint, or None for its end.
    # Of it and of its own parents: the seed, the type of task, and the batch that each had come to.
    history: tuple[tuple[int, str, int], ...]
    snapshots: tuple[str, ...]  # Its plug-ins, which may define the model.
    tasks: tuple[
        str, ...
    ] = ()  # As JSON: the task that the model was built for, and then each that it trained on.

    def batches_seen(self, seed: int, task: str) -> int:
        """How far these weights have been through the batches of this seed and type of task."""
        return max((seen for *source, seen in self.history if source == [seed, task]), default=0)


@schema
class StageOptions:
    """What any analysis may say beside its own parameters and `task`."""

    at: Literal["checkpoints"] | tuple[int, ...] | None = param(None, "Measure at these steps.", at_least=0)
    model: str = param("training", "The stage whose model is analysed.")
    over: tuple[str, ...] = param((), "The axes along which runs are compared. `step` compares checkpoints.")
    under: tuple[Intervention, ...] = param((), "Changes to the network that are in force, applied in order.")


@attrs.frozen
class Reading:
    """An analysis's use of another stage."""

    field: str
    stage: str
    needs: tuple[str, ...]
    over_steps: bool


@attrs.frozen(eq=False)
class AnalysisSpec:
    part: Part[Analysis]
    task: Part[Task]
    options: StageOptions
    readings: list[Reading]
    added_for: str | None = None  # The stage whose prerequisite this is, if the spec does not write it.
    under: tuple[Part[Intervention], ...] = ()
    is_over_steps: bool = False  # Whether it compares checkpoints.

    @property
    def over_axes(self) -> tuple[str, ...]:
        return tuple(name for name in self.options.over if not (self.is_over_steps and name == STEP))

    @property
    def needs_task(self) -> bool:
        """An intervention may measure the network on it."""
        return self.part.component.needs_task is not None or bool(self.under)

    def sources(self) -> list[str]:
        """The stages that must finish first."""
        uses_model = self.part.component.needs_model is not None
        return [*[self.options.model] * uses_model, *(reading.stage for reading in self.readings)]


@attrs.frozen(kw_only=True)
class RunSpec:
    seed: int
    task: Part[Task]
    model: Part[Model] | None
    training: Part[Training]
    analyses: dict[str, AnalysisSpec]
    resources: Resources
    start: Parent | None
    snapshots: tuple[str, ...]  # The plug-ins that it was read under.

    def checkpoints(self) -> tuple[int, ...]:
        own = self.model.component.own_steps() if self.model else ()
        training = self.training.component
        return training.kept_steps() if training.last_step() or self.start else own

    def untouched_model(self) -> Part[Model] | None:
        """The model, if it is pretrained and this run's training leaves it so."""
        is_trained = self.start or self.training.component.last_step()
        return self.model if self.model and self.model.component.is_pretrained and not is_trained else None


class RunReader:
    """Most blocks recur across a sweep, so each distinct one is read once."""

    def __init__(self, problems: Problems, snapshots: tuple[str, ...]) -> None:
        self.problems, self.snapshots = problems, snapshots
        self.axes: Collection[str] = ()  # Those of the sweep.
        self._memo: dict[Any, Any] = {}

    def read(self, data: Block, start: Parent | None) -> RunSpec | None:
        """None if the run has problems."""
        seed = structure(data.get("seed", 0), int, data, ("seed",), self.problems)
        if data.get("task") is None:
            self.problems.add(data, ("task",), "a spec needs a task, such as {type: path_integration}")
        task = None if data.get("task") is None else self._part(data["task"], Task, data, ("task",))
        has_model = data.get("model") is not None
        model = self._part(data["model"], Model, data, ("model",)) if has_model else None
        training = self._part(_with_whole_phases(data), Training, data, ("training",))
        resources = self.plain(data.get("resources") or Block(), Resources, data, ("resources",))
        if not isinstance(data.get("analyses"), Block | None):
            self.problems.add(
                data, ("analyses",), "expected a mapping from each stage's name to its analysis"
            )
        analyses = {name: self._analysis(data, name, task) for name in present(data.get("analyses"))}
        sound = {name: analysis for name, analysis in analyses.items() if analysis}
        if (
            seed is None
            or not (task and training and resources)
            or sound != analyses
            or has_model != bool(model)
        ):
            return None
        return RunSpec(
            seed=seed,
            task=task,
            model=model,
            training=training,
            analyses=sound,
            resources=resources,
            start=start,
            snapshots=tuple(dict.fromkeys([*(start.snapshots if start else ()), *self.snapshots])),
        )

    def once(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def plain(self, block: Any, cls: type[T], data: Block, path: KeyPath) -> T | None:
        return self.once(
            (path, cls, repr(block), *sorted(_folders(block))),
            lambda: structure(block, cls, data, path, self.problems),
        )

    def _part(self, block: Any, kind: type[C], data: Block, path: KeyPath) -> Part[C] | None:
        def compute() -> Part[C] | None:
            component = structure(block, kind, data, path, self.problems)
            try:
                return make_part(component.pinned()) if component else None
            except Invalid as error:
                self.problems.add(data, *locate_error(error, path))
                return None

        # One relative path can mean two files, if it is written in two folders.
        return self.once((kind, json.dumps(block), *sorted(_folders(block))), compute)

    def _analysis(self, data: Block, name: str, task: Part[Task] | None) -> AnalysisSpec | None:
        block, path = data["analyses"][name], ("analyses", name)
        if not name.isidentifier() or name == "training" or not isinstance(block, Block):
            rule = "an analysis is a mapping, named like a Python variable and not 'training'"
            self.problems.add(data, path, rule)
            return None
        if task and block.get("task") is not None:
            task = self._part(_overridden(data["task"], block["task"]), Task, data, (*path, "task"))

        def compute() -> tuple[Block, AnalysisSpec | None]:
            part = self._part(block.without(*STAGE_KEYS), Analysis, data, path)
            own = block.without(*(key for key in block if key == "task" or key not in STAGE_KEYS))
            options = self.plain(own, StageOptions, data, path)
            if not (part and task and options):
                return block, None
            under = tuple(make_part(each.pinned()) for each in options.under)
            readings, is_over_steps = (
                _readings(part.component, *options.under),
                STEP in {*options.over} - {*self.axes},
            )
            return block, AnalysisSpec(
                part, task, options, readings, under=under, is_over_steps=is_over_steps
            )

        # The memo holds the block too, so that no other object can take over its id.
        return self.once((id(block), name, task), compute)[1]


def with_prerequisites(
    analyses: dict[str, AnalysisSpec], models: Mapping[str, Part[Model] | None]
) -> dict[str, AnalysisSpec]:
    """With the stages that these need and do not name. `models` has the model that each stage leaves."""
    fuller = dict(analyses)
    for name, spec in analyses.items():
        analysis, model = spec.part.component, models[spec.options.model]
        for field, needed in analysis.prerequisites(model and model.component).items():
            added = f"{name}_{field}"
            while added in fuller:
                added += "_"
            readings = _readings(needed, *spec.options.under)
            fuller[added] = AnalysisSpec(
                make_part(needed), spec.task, spec.options, readings, name, spec.under
            )
            analysis = analysis.changed(**{field: added})
            fuller[name] = attrs.evolve(
                spec, part=make_part(analysis), readings=_readings(analysis, *spec.options.under)
            )
    return fuller


def _readings(analysis: Analysis, *interventions: Intervention) -> list[Reading]:
    """An intervention's may lie in a block within it."""
    blocks = [each for each in walk(interventions) if attrs.has(type(each))]
    return _read_by(analysis) + [
        attrs.evolve(each, field="under") for block in blocks for each in _read_by(block)
    ]


def _read_by(block: Any) -> list[Reading]:
    fields = {field: getattr(block, field.name) for field in spec_fields(type(block))}
    results = [
        Reading(field.name, stage, (variable,), False)
        for field, value in fields.items()
        if "reads_result" in field.metadata and isinstance(value, str)
        for stage, _, variable in [value.partition(".")]
        if variable
    ]
    return results + [
        Reading(field.name, stage, field.metadata["reads"], field.metadata["over_steps"])
        for field, value in fields.items()
        if "reads" in field.metadata
        for stage in stage_names(value)
    ]


def _folders(value: Any) -> set[str]:
    if isinstance(value, Block):
        own = {str(place.folder) for place in value.places.values()}
        return own.union(*(_folders(each) for each in value.values() if isinstance(each, Block | list)))
    return set().union(*map(_folders, value)) if isinstance(value, list) else set()


def _overridden(base: Any, overrides: Any) -> Any:
    return apply(base, overrides) if isinstance(base, Block) and isinstance(overrides, Block) else overrides


def _with_whole_phases(data: Block) -> Any:
    """The training block, with each phase's changes to the task and the optimizer merged into whole ones."""
    training: Any = data.get("training")
    if not isinstance(value_at(training, ["phases"]), list):
        return training
    optimizer = _overridden(Block({"type": "adam"}), training.get("optimizer") or Block())
    bases = {"task": data.get("task"), "optimizer": optimizer}
    phases = [
        Block({key: _overridden(bases.get(key), value) for key, value in phase.items()}, phase.places)
        if isinstance(phase, Block)
        else phase
        for phase in training["phases"]
    ]
    return Block(training | {"phases": phases}, training.places)
