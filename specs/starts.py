"""`model.from`: finding the training, in another experiment, whose weights a run starts from."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import attrs

from ..registry.component import Invalid
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..storage.files import StoreError
from ..storage.labels import text
from ..storage.selection import choose_labels, matching_runs, sweep_names
from ..storage.submission import Submission
from .document import as_block
from .merge import merge
from .problems import Block, Place
from .runs import Parent, RunReader, RunSpec, Start
from .stages import Stage, TrainingStage
from .structure import rebuild

PATH = ("model", "from")


def _shapes(architecture: Model, task: Task) -> dict[str, tuple[int, ...]]:
    return {name: each.shape for name, each in architecture.weights(architecture.create(task)).items()}


class _Source:
    """An experiment that runs start from, with its trainings indexed by their labels."""

    def __init__(self, submission: Submission, stages: dict[str, Stage]) -> None:
        self.submission = submission
        self.stages = {key: stage for key, stage in stages.items() if isinstance(stage, TrainingStage)}
        self.column = submission.stages["training"]
        # For each axis: the runs with each label, and under None those whose case lacks the axis.
        self._runs: list[dict[int | None, set[int]]] = [{} for _ in submission.axes]
        for run, position in enumerate(submission.positions):
            for runs, index in zip(self._runs, position, strict=True):
                runs.setdefault(index, set()).add(run)
        self._indices = [{text(label): n for n, label in enumerate(axis.labels)} for axis in submission.axes]

    def training(self, start: Start, own_labels: dict[str, Any]) -> TrainingStage:
        known = sweep_names(self.submission)
        if unknown := [name for name in start.select if name not in known]:
            raise Invalid(f"{start.spec} has no axis '{unknown[0]}'; it has {', '.join(known) or 'none'}")
        where = {name: label for name, label in own_labels.items() if name in self.column.axes} | start.select
        keys = {self.column.keys[run] for run in self._matching(where)}
        if len(keys) != 1:
            open_axes = ", ".join(axis for axis in self.column.axes if axis not in where)
            raise Invalid(
                f"{len(keys)} runs of {start.spec} match; `select` one by {open_axes or 'other labels'}"
            )
        return self.stages[str(keys.pop())]

    def _matching(self, where: dict[str, Any]) -> list[int]:
        """As `matching_runs`, but without a pass over every run: this is asked once for each run."""
        chosen, inexact = {}, dict(where)
        for number, axis in enumerate(self.submission.axes):
            if axis.name in where and not axis.members and text(where[axis.name]) in self._indices[number]:
                chosen[number] = [self._indices[number][text(inexact.pop(axis.name))]]
        chosen |= choose_labels(self.submission, inexact)[0]
        options = [
            [self._runs[number].get(index, set()) for index in (None, *indices)]
            for number, indices in chosen.items()
        ]
        fewest = min(options, key=lambda sets: sum(map(len, sets)), default=None)
        return matching_runs(self.submission, chosen, among=None if fewest is None else set().union(*fewest))


@attrs.define
class Starts:
    reader: RunReader
    load: Callable[[str, Place], tuple[Submission, dict[str, Stage]]]
    stages: dict[str, Stage] = attrs.Factory(dict)  # The trainings that are started from, earliest first.

    def resolve(self, data: Block, labels: dict[str, Any]) -> tuple[Block, Parent | None] | None:
        """The run's data with its model written out, and what it starts from. None if faulty."""
        written = data.get("model")
        if not isinstance(written, Block) or "from" not in written:
            return data, None
        if written["from"] is None:
            return Block(data | {"model": written.without("from")}, data.places), None
        if not (start := self.reader.plain(written["from"], Start, data, PATH)):
            return None
        place = written["from"].places["spec"]
        source = self.reader.once((start.spec, place), lambda: _Source(*self.load(start.spec, place)))
        try:
            stage = source.training(start, labels | {"seed": data.get("seed", 0)})
            if start.step is not None and start.step not in stage.checkpoints:
                raise Invalid(
                    f"{start.spec} keeps the checkpoints {list(stage.checkpoints)}, and not {start.step}"
                )
            if (
                stage.architecture is None
                or written.get("type", stage.architecture["type"]) != stage.architecture["type"]
            ):
                raise Invalid(f"{start.spec} has no model of this type to start from")
            history = self._inherit(stage, start.step, source.stages)
        except (Invalid, StoreError) as error:
            self.reader.problems.add(data, PATH, str(error))
            return None
        model = merge(as_block(stage.architecture, place), written.without("from"))
        parent = Parent(stage.key, start.step, history, stage.snapshots, _tasks_behind(stage, self.stages))
        return Block(data | {"model": model}, data.places), parent

    def fits(self, run: RunSpec, data: Block) -> bool:
        """Whether the weights that a run starts from have the shapes that its model needs."""
        if run.start is None or run.model is None:
            return True
        parent = self.stages[run.start.key]

        def compare() -> bool:
            assert run.model and parent.task and parent.architecture
            ours = run.model.component, run.task.component.changed(seed=run.seed)
            theirs = rebuild(parent.architecture, Model), rebuild(parent.task, Task).changed(seed=parent.seed)
            if ours[0].is_pretrained or (
                ours[0] == theirs[0] and ours[1].interface() == theirs[1].interface()
            ):
                return True
            needed, given = (_shapes(*each) for each in (ours, theirs))
            unlike = [name for name in needed | given if needed.get(name) != given.get(name)]
            if unlike:
                self.reader.problems.add(
                    data,
                    PATH,
                    f"'{unlike[0]}' is {given.get(unlike[0], 'absent')} in the model that it starts from, "
                    f"and has to be {needed.get(unlike[0], 'absent')} here. Both need the same sizes of task and model",
                )
            return not unlike

        return self.reader.once(
            ("fits", run.task, run.model, repr((parent.task, parent.architecture))), compare
        )

    def behind(self, runs: Iterable[RunSpec]) -> dict[str, Stage]:
        """The trainings that these runs start from, and theirs in turn, earliest first."""
        wanted = {run.start.key for run in runs if run.start}
        for key, stage in reversed(self.stages.items()):
            wanted.update(stage.reads() if key in wanted else ())
        return {key: stage for key, stage in self.stages.items() if key in wanted}

    def _inherit(
        self, stage: TrainingStage, step: int | None, stages: dict[str, TrainingStage]
    ) -> tuple[tuple[int, str, int], ...]:
        """Take over a training and those that it starts from, and return their history up to `step`."""
        earlier = self._inherit(stages[stage.start[0]], stage.start[1], stages) if stage.start else ()
        if self.stages.setdefault(stage.key, stage).code != stage.code:
            raise Invalid(
                "two of the specs started from differ in their plug-ins alone; rename one's components"
            )
        updates = stage.updates if step is None else min(step, stage.updates)
        return (*earlier, (stage.seed, stage.task["type"], stage.first_batch + updates))


def _tasks_behind(stage: Any, stages: dict[str, Stage]) -> tuple[str, ...]:
    earlier = _tasks_behind(stages[stage.start[0]], stages) if stage.start else (json.dumps(stage.task),)
    own = [phase["task"] or stage.task for phase in stage.component.get("phases", ())] or [stage.task]
    return (*earlier, *(map(json.dumps, own) if stage.updates else ()))
