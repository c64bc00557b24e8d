"""What an analysis promises, and what it is given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import attrs
import numpy as np
import torch
import xarray as xr

from ..registry.component import Component, Invalid, param
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..registry.unwritten import unwritten
from ..registry.variables import Results, Variables, labelled

T = TypeVar("T")
M = TypeVar("M")
Kinds = type | tuple[type, ...] | None


def reads(default: Any, doc: str, *, needs: tuple[str, ...] = (), over_steps: bool = False) -> Any:
    """A field that names an earlier stage (or a tuple of them), which must have the variables in `needs`.

    With `over_steps`, that stage must be measured `at` checkpoints and is read with its `step` dimension.
    """
    return param(default, doc, reads=needs, over_steps=over_steps)


def reads_result(default: Any, doc: str) -> Any:
    """A field that names one result of an earlier stage, as stage.variable. Text with no dot reads nothing."""
    return param(default, doc, reads_result=True)


def _no_checkpoint(step: int) -> Any:
    raise Invalid(f"this run has no checkpoint at step {step}")


@attrs.define(kw_only=True)
class Run(Generic[T, M]):
    """One trained model with its task. From plain Python, give only what the analysis needs."""

    task: T = attrs.field(default=None)
    model: M = attrs.field(default=None)  # The built model, in evaluation mode; this stage's own copy.
    architecture: Any = None  # The component that built it.
    results: Mapping[str, xr.Dataset] = attrs.Factory(dict)  # Earlier stages, by name.
    rng: np.random.Generator = attrs.Factory(lambda: np.random.default_rng(0))
    step: int | None = None  # The checkpoint that `model` comes from, under `at`.
    checkpoints: tuple[int, ...] = ()
    model_at: Callable[[int], M] = _no_checkpoint
    initial_model: Callable[[], M | None] = lambda: None  # As its training found it, if that is known.


@attrs.define(kw_only=True)
class Group:
    """The runs along the axes that an analysis is `over`."""

    labels: list[dict[str, Any]]  # For each run, its label on each of those axes.
    load: Callable[[int], Run[Any, Any]]  # Runs are loaded one at a time, to bound memory.
    rng: np.random.Generator = attrs.Factory(lambda: np.random.default_rng(0))

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Run[Any, Any]]]:
        return ((labels, self.load(index)) for index, labels in enumerate(self.labels))


class Analysis(Component, kind="analysis"):
    """A measurement on one run. Declare `outputs` and write `measure`.

    `needs_task` and `needs_model` name the classes it works on. With `None` it is not given that part,
    and the part stays out of its key.
    """

    outputs: ClassVar[Variables] = {}
    needs_task: ClassVar[Kinds] = Task
    needs_model: ClassVar[Kinds] = Model
    # True if the seed does not matter. Runs that leave one pretrained model as it is then share the result.
    is_of_model_alone: ClassVar[bool] = False

    def variables(self, task: Any) -> Variables:
        """`outputs`. Override it where they depend on the parameters or the task."""
        return self.outputs

    def check(self, task: Any, model: Any) -> None:
        """Raise `Invalid` for anything else that rules these parts out. Runs before any work."""

    def check_history(self, task: Any, trained_on: Sequence[Task]) -> None:
        """The same, given the tasks that the model has been trained on in this run and those that it is `from`."""

    def check_readings(self, variables: dict[str, Variables]) -> None:
        """The same for the stages that it reads, given each one's variables, where `needs` cannot say it."""

    def check_under(self, intervention: Any) -> None:
        """The same for each intervention that it is to run under."""

    def prerequisites(self, model: Any) -> "dict[str, Analysis]":
        """For `reads` fields that are unset, by name: analyses of the same model that a spec gains as stages."""
        return {}

    def makes(self, task: Any, model: Any) -> Model | None:
        """The architecture of the model that this leaves for later stages' `model:`. See `ModelMaker`."""
        return None

    def measure(self, run: Any) -> Results:
        """Bare arrays for the declared variables. Gradients are off; `torch.enable_grad` turns them on."""
        raise unwritten(self, "measure")

    def outcome(self, run: Run[Any, Any]) -> tuple[xr.Dataset, Any]:
        """The labelled results, and the model that was made, if any."""
        with torch.no_grad():
            return labelled(self.measure(run), self.variables(run.task)), None

    def __call__(self, run: Run[Any, Any]) -> xr.Dataset:
        return self.outcome(run)[0]


class ModelMaker(Analysis):
    """An analysis that also makes a model, which is stored. Write `makes` and `make`."""

    def makes(self, task: Any, model: Any) -> Model | None:
        raise unwritten(self, "makes")

    def make(self, run: Any) -> tuple[Results, Any]:
        """What `measure` would return, and the built model."""
        raise unwritten(self, "make")

    def measure(self, run: Any) -> Results:
        return self.make(run)[0]

    def outcome(self, run: Run[Any, Any]) -> tuple[xr.Dataset, Any]:
        with torch.no_grad():
            results, made = self.make(run)
            return labelled(results, self.variables(run.task)), made


class GroupAnalysis(Analysis):
    """A measurement on several runs at once, which a spec chooses with `over`. Write `compare`."""

    # Dimensions of the results that have one entry for each run of the group, in its order. Queries
    # give them the runs' labels as coordinates.
    run_dims: ClassVar[tuple[str, ...]] = ()

    def check_group(self, labels: Sequence[dict[str, Any]]) -> None:
        """Raise `Invalid` if runs with these labels cannot be compared. Runs before any work."""

    def compare(self, group: Group) -> Results:
        raise unwritten(self, "compare")
