"""What a training component promises."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import attrs
import xarray as xr

from ..component import Component
from ..models.attributes import Attributes
from ..models.base import Model
from ..native import choice
from ..tasks.base import Task
from ..unwritten import unwritten
from ..variables import Results, Variables, labelled

State = dict[str, Any]  # Dicts, lists and tuples of tensors, arrays, numbers and text.
Report = Callable[[int, Mapping[str, float]], None]  # Takes a step, and points of curves by name.


@attrs.define(kw_only=True)
class Fitting:
    """What a training works on, and where it may leave its progress."""

    task: Any
    model: Any  # Built, holding its initial weights, and changed in place.
    architecture: Any = None  # The component that built it.
    attributes: Attributes | None = None  # Of the model as it was built, if anything might change them.
    keep_checkpoint: Callable[[int], None] = lambda step: None
    report: Report = lambda step, points: None  # Whoever watches the run is told at once.
    recall: Report = lambda step, points: (
        None
    )  # The same, for what was measured before the training was resumed.
    first_batch: int = 0  # A model that goes on from another has seen the batches before this one.
    earlier: State | None = None  # What a `shortened` form left. The model then holds that one's weights.
    state: State | None = None  # Set by a training that ends: all but the weights that it needs to go on.
    resume_file: Path | None = None
    resume_seconds: float = math.inf
    partial: Results | None = None  # Set by a training that fails, so that its curves are kept.


class Training(Component, kind="training"):
    """A way to fit a model to a task."""

    def check(self, task: Task, model: Model | None) -> None:
        """Raise `Invalid` if these parts cannot be trained this way."""

    def variables(self, task: Task) -> Variables:
        """What `fit` returns."""
        return {}

    def kept_steps(self) -> tuple[int, ...]:
        """The steps at which `fit` calls `keep_checkpoint`."""
        return ()

    def last_step(self) -> int:
        return 0

    def shortened(self, step: int) -> Self | None:
        """The training that makes exactly this one's first `step` updates, if there is one.

        A training that gives it can be stopped by a search. If it also sets `fitting.state` and goes on
        from `fitting.earlier`, no update is made twice.
        """
        return None

    def without_checkpoints(self) -> Self:
        """The same updates, with no `kept_steps`."""
        return self

    def path(self, task: Task, model: Model | None, device: str = "cpu", threads: int = 1) -> choice.Path:
        """Whether `fit` would use the native library."""
        return choice.Path("only the gradient training can use the native library")

    def fit(self, fitting: Fitting) -> Results:
        raise unwritten(self, "fit")

    def train(self, task: Task, model: Model, device: str = "cpu") -> tuple[Any, xr.Dataset]:
        """Build and fit a model from plain Python. Returns it with the training's results."""
        model.check(task)
        self.check(task, model)
        built = model.create(task, device)
        return built, labelled(
            self.fit(Fitting(task=task, model=built, architecture=model)), self.variables(task)
        )
