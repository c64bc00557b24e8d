"""What a training component promises."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import xarray as xr

from ..component import Component
from ..models.base import Model
from ..tasks.base import Task
from ..unwritten import unwritten
from ..variables import Results, Variables, labelled


@attrs.define(kw_only=True)
class Fitting:
    """What a training works on, and where it may leave its progress."""

    task: Any
    model: Any  # Built, holding its initial weights, and changed in place.
    architecture: Any = None  # The component that built it.
    keep_checkpoint: Callable[[int], None] = lambda step: None
    first_batch: int = 0  # A model that goes on from another has seen the batches before this one.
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
