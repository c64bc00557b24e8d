"""A spec made ready to run: every point of its sweep validated, and every stage keyed."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from pathlib import Path
from typing import Literal

import attrs

from ..registry.component import REGISTERED, Invalid, is_shipped
from ..registry.tasks.base import Task
from ..storage.submission import Position, Submission, labels_at
from .adapting import adapted_parts
from .axes import WrittenAxis
from .code.plugins import Plugins, in_force, observing_plugins
from .code.shipped import digests_as_run
from .compatibility import outline_run
from .graph import Graph
from .keys import Part, make_part
from .parameters import parameter_table, parts_of
from .problems import Block, Place, Problem, Problems, SpecError
from .questions import Questions, read_questions
from .runs import Resources, RunReader, RunSpec, with_prerequisites
from .search import Point, Space, checked_rungs, read_search
from .seeds import reseeded
from .settings import SettingsWatch
from .source import KEYS, Reference, Settings, Source, find, related, sources
from .stages import Member, Stage
from .starts import Starts
from .structure import locate_error, structure, unknown_key
from .sweep import Sweep


@attrs.frozen(kw_only=True)
class Experiment:
    source: Source
    submission: Submission
    stages: dict[str, Stage]  # By key, each after those that it reads.
    resources: list[Resources]  # By run.
    plugins: dict[str, Plugins]  # By snapshot: those of the specs that it starts from, and then its own.
    shipped: dict[str, str]  # The modules of modelsys behind its stages, with their digests.
    unlisted: list[str]  # Modules that define components here but are no plug-ins, so workers lack them.
    questions: Questions
    trials: "SearchRuns | None" = None  # For a search, which has no runs until this is given points.

    @property
    def sample(self) -> "Experiment":
        """Runs of the kinds that it will have, which for a search are those that were validated."""
        return self.trials.probes if self.trials else self

    @property
    def home(self) -> str:
        return str(self.source.place.folder)

    @property
    def size(self) -> int:
        """Its runs, those that a search has yet to choose included."""
        return self.trials.runs if self.trials else len(self.resources)


@attrs.frozen(kw_only=True)
class SearchRuns:
    """How a search's points become runs."""

    space: Space
    probes: Experiment  # At the ends of its ranges, and at some points between.
    rungs: list[int]
    runs: int
    # The runs of some points, by trial. With `until`, their trainings alone, to that step or at None to the end.
    experiment: Callable[..., Experiment]


def load_experiments(
    reference: Reference, scale: str = "laptop", settings: Settings = ()
) -> list[Experiment]:
    """The experiment that a reference names, or all of a study's. One `SpecError` holds every problem."""
    experiments, problems = [], Problems("")
    for source in sources(reference, scale, settings):
        try:
            experiments.append(load_experiment(source))
        except SpecError as error:
            problems.absorb(error)
    problems.raise_any()
    return experiments


def load_experiment(source: Source, lineage: tuple[Path, ...] = ()) -> Experiment:
    """`lineage` holds the specs that led here through `model.from`."""
    with ExitStack() as stack:
        loader = _Loader(source, lineage, stack)
        with loader.observing():
            return loader.load()


class _Loader:
    def __init__(self, source: Source, lineage: tuple[Path, ...], stack: ExitStack) -> None:
        self.source, self.data, self.lineage, self.stack = source, source.data, lineage, stack
        self.problems = Problems(str(source.place))
        self.parents: list[Experiment] = []
        self.declared: set[str] = set()  # Input files, each of which counts for the runs that name it.
        self.own_plugins = self._load_plugins()
        self._put_plugins_in_force()
        self.reader = RunReader(self.problems, tuple(self.own_plugins))
        self.starts = Starts(self.reader, self._load_other)

    def load(self) -> Experiment:
        data, problems = self.data, self.problems
        for key in data.keys() - KEYS:
            problems.add(data, (key,), unknown_key(key, KEYS))
        structure(data.get("description") or "", str, data, ("description",), problems)
        self.questions = read_questions(data, problems)
        try:
            space = read_search(data, problems)
            sweep, positions, members = self._read_runs(space.axis(space.probes()) if space else None)
        except SpecError as error:
            problems.absorb(error)
            self.reader.read(data, None)  # Whatever else is wrong belongs in the same report.
        problems.raise_any()
        experiment = self._experiment(sweep, positions, members)
        self.questions.check(experiment.submission, data, problems)
        rungs = space and checked_rungs(space, experiment.submission, [m.run for m in members], problems)
        problems.raise_any()
        if space is None:
            return experiment
        trials = SearchRuns(
            space=space,
            probes=experiment,
            rungs=rungs or [],
            runs=len(members) // len(space.probes()) * space.settings.samples,
            experiment=partial(self._of_points, space),
        )
        return attrs.evolve(_without_runs(experiment), trials=trials)

    def _of_points(
        self, space: Space, points: Mapping[int, Point], until: int | Literal["analysed"] | None = "analysed"
    ) -> Experiment:
        with in_force(self._plugins().values()), self.observing():
            sweep, positions, members = self._read_runs(space.axis(points))
            self.problems.raise_any()
            if until != "analysed":
                members = [_trained_until(member, until) for member in members]
            return self._experiment(sweep, positions, members)

    def observing(self) -> AbstractContextManager[object]:
        """Validation runs the user's code, which may keep what it reads for the stages of this process."""
        has_own_code = bool(self.own_plugins) or not all(map(is_shipped, REGISTERED.values()))
        if not has_own_code:
            return nullcontext()
        return observing_plugins(list(self.own_plugins.values()), self.declared)

    def _experiment(self, sweep: Sweep, positions: list[Position], members: list[Member]) -> Experiment:
        data, problems, questions = self.data, self.problems, self.questions
        graph = Graph(sweep, positions, members, data, problems, self.starts.behind(m.run for m in members))
        graph.build()
        self.declared.update(path for stage in graph.stages.values() for path in stage.files)
        constants, varying = parameter_table([member.run for member in members])
        submission = Submission(
            name=self.source.name,
            scale=self.source.scale,
            spec=data,
            axes=sweep.axes,
            positions=positions,
            stages=graph.columns,
            reads={key: stage.reads() for key, stage in graph.stages.items()},
            constants=constants,
            varying=varying,
            siblings=self.reader.once("siblings", lambda: questions.sibling_names(self.source, problems)),
        )
        problems.raise_any()
        parts = {part for member in members for part in parts_of(member.run).values()}
        parts.update(each.model for member in members for each in member.outlines.values() if each.model)
        shipped = {name for part in parts for name in part.origin.shipped}
        unlisted = {name for part in parts for name in part.origin.unlisted}
        for parent in self.parents:
            shipped.update(parent.shipped)
            unlisted.update(parent.unlisted)
        return Experiment(
            source=self.source,
            submission=submission,
            stages=graph.stages,
            resources=[member.run.resources for member in members],
            plugins=self._plugins(),
            shipped=digests_as_run(sorted(shipped)),
            unlisted=sorted(unlisted),
            questions=questions,
        )

    def _load_other(self, reference: str, place: Place) -> tuple[Submission, dict[str, Stage]]:
        file = find(reference, place)
        if file in self.lineage:
            raise SpecError(
                [Problem(place, ("model", "from"), f"{file.name} leads back to itself through `from`")]
            )
        self.stack.close()  # The other spec is read as it would be by itself.
        try:
            source, drawn = related(reference, place, self.source.scale), self.source.drawn
            source = reseeded(source, drawn, keep_own=True) if drawn else source
            other = load_experiment(source, (*self.lineage, file))
            if other.trials:
                message = f"{file.name} is a search. Start from the spec that `modelsys best` writes of it."
                raise SpecError([Problem(place, ("model", "from"), message)])
            self.parents.append(other)
        finally:
            self._put_plugins_in_force()
        return other.submission, other.stages

    def _load_plugins(self) -> dict[str, Plugins]:
        data = self.data
        listed = structure(data.get("plugins") or [], tuple[str, ...], data, ("plugins",), self.problems)
        if not listed:
            return {}
        try:
            plugins = Plugins.load(listed, data.places["plugins"].folder)
        except Invalid as error:
            self.problems.add(data, ("plugins",), str(error))
            raise SpecError(self.problems.found) from error
        return {plugins.snapshot.id: plugins}

    def _plugins(self) -> dict[str, Plugins]:
        inherited = {name: each for parent in self.parents for name, each in parent.plugins.items()}
        return {
            name: each for name, each in inherited.items() if name not in self.own_plugins
        } | self.own_plugins

    def _put_plugins_in_force(self) -> None:
        self.stack.enter_context(in_force(self._plugins().values()))

    def _read_runs(self, trials: WrittenAxis | None) -> tuple[Sweep, list[Position], list[Member]]:
        sweep, positions, members = Sweep(self.data, trials), [], []
        self.reader.axes = sweep.by_name.keys()
        settings = SettingsWatch(self.source, sweep, self.problems)
        for position, data in sweep.runs(self.data):
            settings.see(data)
            started = self.starts.resolve(data, labels_at(sweep.axes, position))
            if started and (run := self.reader.read(*started)) and (member := self._checked(run, started[0])):
                positions.append(position)
                members.append(member)
        settings.finish()
        return sweep, positions, members

    def _checked(self, run: RunSpec, data: Block) -> Member | None:
        tasks: dict[tuple[str, ...], Part[Task]] = {("task",): run.task}
        tasks |= {("analyses", name, "task"): spec.task for name, spec in run.analyses.items()}
        for path, task in tasks.items():
            is_sound = partial(self._is_sound, task.component, run.seed, data, path)
            if type(task.component).check is not Task.check and not self.reader.once(
                (task, run.seed), is_sound
            ):
                return None  # Whatever else was said of a faulty task would be an echo.
        shape = (run.task, run.model, run.training, run.start and run.start.tasks, *run.analyses.items())
        if changes := self.reader.once(("adapted", shape), lambda: adapted_parts(run)):
            run = attrs.evolve(run, **changes)
        outlines = self.reader.once(shape, lambda: outline_run(run, data, self.problems))
        if not outlines or not self.starts.fits(run, data):
            return None
        fuller = self.reader.once(
            ("prerequisites", shape),
            lambda: with_prerequisites(run.analyses, {name: each.model for name, each in outlines.items()}),
        )
        if len(fuller) > len(run.analyses):
            return self._checked(attrs.evolve(run, analyses=fuller), data)
        return Member(run, outlines, {})

    def _is_sound(self, task: Task, seed: int, data: Block, path: tuple[str, ...]) -> bool:
        try:
            task.changed(seed=seed).check()
        except Exception as error:
            self.problems.add(data, *locate_error(error, path))
            return False
        return True


def _trained_until(member: Member, step: int | None) -> Member:
    run = attrs.evolve(member.run, analyses={})
    if step is not None and (shortened := run.training.component.shortened(step)):
        run = attrs.evolve(run, training=make_part(shortened))
    return Member(run, {"training": member.outlines["training"]}, {})


def _without_runs(experiment: Experiment) -> Experiment:
    whole = experiment.submission
    columns = {name: attrs.evolve(column, keys=[]) for name, column in whole.stages.items()}
    submission = attrs.evolve(whole, positions=[], stages=columns, reads={}, varying={})
    return attrs.evolve(experiment, submission=submission, stages={}, resources=[])
