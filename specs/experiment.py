"""A spec made ready to run: every point of its sweep validated, and every stage keyed."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import attrs

from ..registry.component import Invalid
from ..registry.tasks.base import Task
from ..storage.files import StoreError
from ..storage.selection import axis_names, choose_labels, matching_runs
from ..storage.submission import Position, Submission
from .compatibility import outline_run
from .document import adopt
from .graph import Graph
from .keys import Part
from .merge import merge, split_path, value_at
from .plugins import Plugin, load_plugin
from .problems import Block, Problem, Problems, SpecError
from .questions import Questions, read_questions
from .runs import Resources, RunReader, RunSpec, Start
from .source import KEYS, Reference, Settings, Source, find, related, sources
from .stages import Member, Stage
from .structure import locate_error, structure, unknown_key
from .sweep import Sweep

_ABSENT = object()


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
    """The experiment that a reference names, or all of a study's. Raises one `SpecError` with every problem."""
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
        self.inherited: dict[str, Stage] = {}  # Other experiments' trainings that runs start from.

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

        graph = Graph(sweep, positions, members, data, problems, dict(self.inherited))
        graph.build()
        constants, varying = _parameters([member.run for member in members])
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
            name for member in members for part in _parts(member.run).values() for name in part.origins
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
        unseen = self._settings_to_watch(sweep)
        for position, data in sweep.runs(self.data):
            unseen = [each for each in unseen if not _holds(value_at(data, each[0], _ABSENT), each[1])]
            start = None
            if value_at(data, ["model", "from"]) is not None:
                labels = {
                    a.name: a.labels[i] for a, i in zip(sweep.axes, position, strict=True) if i is not None
                }
                if not (started := self._start(data, labels)):
                    continue
                data, start = started
            elif isinstance(data.get("model"), Block) and "from" in data["model"]:
                data = Block(data | {"model": data["model"].without("from")}, data.places)
            if (run := self.reader.read(data, start)) and (member := self._checked(run, data)):
                positions.append(position)
                members.append(member)
        for path, _ in unseen:
            message = (
                "every case of the sweep replaces this, so --set would change nothing. Set it in a case."
            )
            self.problems.found[Problem("--set", path, message)] = None
        return positions, members

    def _settings_to_watch(self, sweep: Sweep) -> list[tuple[tuple[str, ...], Any]]:
        """Refuse settings that an axis overwrites; return those that must show in some run."""
        swept = {path: axis for axes in sweep.by_name.values() for axis in axes for path in axis.columns}
        watched = []
        for dotted, value, place in self.source.settings:
            path = split_path(self.data, dotted)
            leaves = [dotted, *_flatten(value, dotted)]
            if axis := next((swept[leaf] for leaf in leaves if leaf in swept), None):
                remedy = f"--set {'.'.join(map(str, axis.where))}=[...]"
                message = f"this path is swept. Change its axis with {remedy}, or remove it with =null."
                self.problems.found[Problem(place, path, message)] = None
            elif _holds(value_at(self.data, path, _ABSENT), value):
                watched.append((path, value))
        return watched

    def _checked(self, run: RunSpec, data: Block) -> Member | None:
        shape = (run.task, run.model, run.training, *run.analyses.items())
        outlines = self.reader.once(shape, lambda: outline_run(run, data, self.problems))
        tasks = {("analyses", name, "task"): spec.task for name, spec in run.analyses.items()}
        for path, task in {("task",): run.task, **tasks}.items():
            if type(task.component).check is not Task.check:
                self.reader.once((task, run.seed), lambda: self._check_task(task, run.seed, data, path))  # noqa: B023
        return Member(run, outlines, {}) if outlines else None

    def _check_task(self, task: Part[Task], seed: int, data: Block, path: tuple[str, ...]) -> None:
        try:
            attrs.evolve(task.component, seed=seed).check()
        except Exception as error:
            self.problems.add(data, *locate_error(error, path))

    def _start(self, data: Block, labels: dict[str, Any]) -> tuple[Block, tuple[str, int | None]] | None:
        """Resolve `model.from`: the run's data with the whole model written out, and the weights to take."""
        path, written = ("model", "from"), data["model"]
        if not (start := self.reader.plain(written["from"], Start, data, path)):
            return None
        place = written["from"].places["spec"]
        file = find(start.spec, place)
        if file in self.lineage:
            raise SpecError([Problem(place, path, f"{file.name} leads back to itself through `from`")])
        other = self.reader.once(
            file,
            lambda: load_experiment(related(start.spec, place, self.source.scale), (*self.lineage, file)),
        )
        try:
            stage = _source_training(other, start, labels | {"seed": data.get("seed", 0)})
        except (Invalid, StoreError) as error:
            self.problems.add(data, path, str(error))
            return None
        model = merge(adopt(stage.model, place), written.without("from"))
        if stage.model is None or model["type"] != stage.model["type"]:
            self.problems.add(data, path, f"{start.spec} has no model of this type to start from")
            return None
        self.plugins += other.plugins
        for ancestor in reversed(list(_ancestry(other, stage))):
            self.inherited.setdefault(ancestor.key, ancestor)
        return Block(data | {"model": model}, data.places), (stage.key, start.step)


def _source_training(other: Experiment, start: Start, own_labels: dict[str, Any]) -> Stage:
    submission, column = other.submission, other.submission.stages["training"]
    for name in start.select.keys() - set(axis_names(submission)):
        raise Invalid(
            f"{start.spec} has no axis '{name}'; it has {', '.join(axis_names(submission)) or 'none'}"
        )
    where = {name: label for name, label in own_labels.items() if name in column.axes} | start.select
    keys = {column.keys[run] for run in matching_runs(submission, choose_labels(submission, where)[0])}
    if len(keys) != 1:
        open_axes = ", ".join(axis for axis in column.axes if axis not in where)
        raise Invalid(
            f"{len(keys)} runs of {start.spec} match; `select` one by {open_axes or 'other labels'}"
        )
    stage = other.stages[str(keys.pop())]
    if start.step is not None and start.step not in stage.steps:
        raise Invalid(f"{start.spec} keeps the checkpoints {list(stage.steps)}, and not {start.step}")
    return stage


def _ancestry(experiment: Experiment, stage: Stage) -> Iterator[Stage]:
    yield stage
    if stage.start:
        yield from _ancestry(experiment, experiment.stages[stage.start[0]])


def _holds(found: Any, wanted: Any) -> bool:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_holds(found.get(key, _ABSENT), value) for key, value in wanted.items())
    return bool(found == wanted)


def _flatten(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {
        leaf: each for key, item in value.items() for leaf, each in _flatten(item, f"{path}.{key}").items()
    }


def _parts(run: RunSpec) -> dict[str, Part[Any]]:
    parts: dict[str, Any] = {"task": run.task, "model": run.model, "training": run.training}
    for name, spec in run.analyses.items():
        parts[f"analyses.{name}"] = spec.part
        parts[f"analyses.{name}.task"] = None if spec.task is run.task else spec.task
    return {path: part for path, part in parts.items() if part}


def _parameters(runs: list[RunSpec]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Resolved parameters by dotted path: those that all runs share, and the rest by run."""
    flat = cache(lambda path, part: _flatten(part.description, path))
    by_block: dict[str, list[Part[Any] | None]] = {}
    for number, run in enumerate(runs):
        for path, part in _parts(run).items():
            by_block.setdefault(path, []).extend([*[None] * (number - len(by_block.get(path, ()))), part])
    columns: dict[str, list[Any]] = {"seed": [run.seed for run in runs]}
    for path, parts in by_block.items():
        distinct = dict.fromkeys(parts + [None] * (len(runs) - len(parts)))
        shown = list(distinct) if len(distinct) == 1 else parts + [None] * (len(runs) - len(parts))
        for leaf in {leaf: None for part in distinct if part for leaf in flat(path, part)}:
            columns[leaf] = [part and flat(path, part).get(leaf) for part in shown]
    constants = {
        leaf: values[0] for leaf, values in columns.items() if values.count(values[0]) == len(values)
    }
    return constants, {leaf: values for leaf, values in columns.items() if leaf not in constants}
