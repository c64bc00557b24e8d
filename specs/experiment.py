"""A spec made ready to run: every point of its sweep validated, and every stage keyed."""

from functools import partial
from pathlib import Path

import attrs

from ..registry.component import Invalid
from ..registry.tasks.base import Task
from ..storage.submission import Position, Submission, labels_at
from .compatibility import outline_run
from .graph import Graph
from .keys import Part
from .parameters import parameter_table, parts_of
from .plugins import Plugin, load_plugin
from .problems import Block, Place, Problem, Problems, SpecError
from .questions import Questions, read_questions
from .runs import Resources, RunReader, RunSpec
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
    plugins: list[Plugin]
    unlisted: list[str]  # Modules that define components here but are no plug-ins, so workers lack them.
    questions: Questions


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
    return _Loader(source, lineage).load()


class _Loader:
    def __init__(self, source: Source, lineage: tuple[Path, ...]) -> None:
        self.source, self.data, self.lineage = source, source.data, lineage
        self.problems = Problems(str(source.place))
        self.reader = RunReader(self.problems)
        self.plugins: list[Plugin] = []
        self.starts = Starts(self.reader, self._load_other)

    def load(self) -> Experiment:
        data, problems = self.data, self.problems
        for key in data.keys() - KEYS:
            problems.add(data, (key,), unknown_key(key, KEYS))
        structure(data.get("description") or "", str, data, ("description",), problems)
        self._load_plugins()
        questions = read_questions(data, problems)
        try:
            sweep = Sweep(data)
            positions, members = self._read_runs(sweep)
        except SpecError as error:
            problems.absorb(error)
            self.reader.read(data, None)  # Whatever else is wrong belongs in the same report.
        problems.raise_any()

        graph = Graph(sweep, positions, members, data, problems, dict(self.starts.stages))
        graph.build()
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
            siblings=questions.sibling_names(self.source, problems),
        )
        questions.check(submission, data, problems)
        problems.raise_any()
        modules = {
            name for member in members for part in parts_of(member.run).values() for name in part.origins
        }
        return Experiment(
            source=self.source,
            submission=submission,
            stages=graph.stages,
            resources=[member.run.resources for member in members],
            plugins=list(dict.fromkeys(self.plugins)),
            unlisted=sorted(modules - {plugin.top_level for plugin in self.plugins}),
            questions=questions,
        )

    def _load_other(self, reference: str, place: Place) -> tuple[Submission, dict[str, Stage]]:
        file = find(reference, place)
        if file in self.lineage:
            raise SpecError(
                [Problem(place, ("model", "from"), f"{file.name} leads back to itself through `from`")]
            )
        other = load_experiment(related(reference, place, self.source.scale), (*self.lineage, file))
        self.plugins += other.plugins
        return other.submission, other.stages

    def _load_plugins(self) -> None:
        data = self.data
        listed = structure(data.get("plugins") or [], tuple[str, ...], data, ("plugins",), self.problems)
        for reference in listed or ():
            try:
                self.plugins.append(load_plugin(reference, data.places["plugins"].folder))
            except Invalid as error:
                self.problems.add(data, ("plugins",), str(error))
                self.problems.raise_any()

    def _read_runs(self, sweep: Sweep) -> tuple[list[Position], list[Member]]:
        positions, members = [], []
        settings = SettingsWatch(self.source, sweep, self.problems)
        for position, data in sweep.runs(self.data):
            settings.see(data)
            started = self.starts.resolve(data, labels_at(sweep.axes, position))
            if started and (run := self.reader.read(*started)) and (member := self._checked(run, started[0])):
                positions.append(position)
                members.append(member)
        settings.finish()
        return positions, members

    def _checked(self, run: RunSpec, data: Block) -> Member | None:
        tasks: dict[tuple[str, ...], Part[Task]] = {("task",): run.task}
        tasks |= {("analyses", name, "task"): spec.task for name, spec in run.analyses.items()}
        for path, task in tasks.items():
            is_sound = partial(self._is_sound, task.component, run.seed, data, path)
            if type(task.component).check is not Task.check and not self.reader.once(
                (task, run.seed), is_sound
            ):
                return None  # Whatever else was said of a faulty task would be an echo.
        shape = (run.task, run.model, run.training, *run.analyses.items())
        outlines = self.reader.once(shape, lambda: outline_run(run, data, self.problems))
        return Member(run, outlines, {}) if outlines else None

    def _is_sound(self, task: Task, seed: int, data: Block, path: tuple[str, ...]) -> bool:
        try:
            task.changed(seed=seed).check()
        except Exception as error:
            self.problems.add(data, *locate_error(error, path))
            return False
        return True
