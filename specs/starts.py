"""`model.from`: finding the training, in another experiment, whose weights a run starts from."""

from collections.abc import Callable
from typing import Any

import attrs

from ..registry.component import Invalid
from ..storage.files import StoreError
from ..storage.selection import axis_names, choose_labels, matching_runs
from ..storage.submission import Submission
from .document import adopt
from .merge import merge
from .problems import Block, Place
from .runs import RunReader, Start
from .stages import Stage

PATH = ("model", "from")


@attrs.define
class Starts:
    reader: RunReader
    load: Callable[[str, Place], tuple[Submission, dict[str, Stage]]]
    stages: dict[str, Stage] = attrs.Factory(dict)  # The trainings that are started from, earliest first.

    def resolve(
        self, data: Block, labels: dict[str, Any]
    ) -> tuple[Block, tuple[str, int | None] | None] | None:
        """The run's data with its model written out, and the key and step to start from. None if faulty."""
        written = data.get("model")
        if not isinstance(written, Block) or "from" not in written:
            return data, None
        if written["from"] is None:
            return Block(data | {"model": written.without("from")}, data.places), None
        if not (start := self.reader.plain(written["from"], Start, data, PATH)):
            return None
        place = written["from"].places["spec"]
        submission, stages = self.reader.once((start.spec, place), lambda: self.load(start.spec, place))
        try:
            stage = stages[_selected_key(submission, start, labels | {"seed": data.get("seed", 0)})]
            if start.step is not None and start.step not in stage.steps:
                raise Invalid(f"{start.spec} keeps the checkpoints {list(stage.steps)}, and not {start.step}")
            if stage.model is None or written.get("type", stage.model["type"]) != stage.model["type"]:
                raise Invalid(f"{start.spec} has no model of this type to start from")
        except (Invalid, StoreError) as error:
            self.reader.problems.add(data, PATH, str(error))
            return None
        self._inherit(stage, stages)
        model = merge(adopt(stage.model, place), written.without("from"))
        return Block(data | {"model": model}, data.places), (stage.key, start.step)

    def _inherit(self, stage: Stage, stages: dict[str, Stage]) -> None:
        if stage.start:
            self._inherit(stages[stage.start[0]], stages)
        self.stages.setdefault(stage.key, stage)


def _selected_key(submission: Submission, start: Start, own_labels: dict[str, Any]) -> str:
    column, known = submission.stages["training"], axis_names(submission)
    for name in start.select.keys() - set(known):
        raise Invalid(f"{start.spec} has no axis '{name}'; it has {', '.join(known) or 'none'}")
    where = {name: label for name, label in own_labels.items() if name in column.axes} | start.select
    keys = {column.keys[run] for run in matching_runs(submission, choose_labels(submission, where)[0])}
    if len(keys) != 1:
        open_axes = ", ".join(axis for axis in column.axes if axis not in where)
        raise Invalid(
            f"{len(keys)} runs of {start.spec} match; `select` one by {open_axes or 'other labels'}"
        )
    return str(keys.pop())
