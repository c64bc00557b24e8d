"""What a task component promises."""

import filecmp
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import attrs
import numpy as np
import torch
from torch import Tensor

from ..component import RELATIONS, Component, Invalid, param, schema
from ..models.network import Network
from ..models.sequence import SequenceNetwork
from ..periods import Timeline
from ..streams import stream
from ..unwritten import unwritten
from ..variables import Results, Variables
from .drawing import Absent, Batch, Condition, Drawing, Pools
from .observation import Observation

N = TypeVar("N", bound=Network)
Scored = tuple[Condition, int, Results]  # A condition, its number of trials, and their metrics.
Losses = Mapping[str, Tensor]  # "loss" is minimised; any other entry is a term to log.


@attrs.frozen
class Signals:
    """The interface of a task that streams real vectors: channels in, channels out.

    `start` is the size of a cue that sets the initial state, or 0 if there is none.
    """

    inputs: int
    outputs: int
    start: int = 0


@attrs.frozen
class Step:
    """One training batch's circumstances."""

    index: int  # Updates made so far.
    batch_size: int
    rng: np.random.Generator
    carry: dict[str, Any]  # Tensors and plain values that last from step to step, and across a resume.
    batches: list[Batch] = attrs.Factory(
        list
    )  # Those given to `counted_loss`. Their trials and tokens are counted.


def in_full(values: Tensor) -> Tensor:
    """In float32, even under bfloat16. Where a plug-in has made float64 the default, in that."""
    return values.to(torch.get_default_dtype())


def to_device(batch: Batch, device: torch.device) -> Batch:
    """Labels that are text stay NumPy arrays."""
    moved = {name: each.to(device) for name, each in batch.items() if isinstance(each, Tensor)}
    return {
        **batch,
        **moved,
        **{name: in_full(each) for name, each in moved.items() if each.dtype == torch.float32},
    }


def _could_be_padding(mask: np.ndarray) -> bool:
    """Whether every trial of (time, batch) is marked from its first step up to some last one."""
    if mask.ndim != 2 or mask.all() or not np.isin(mask, (0, 1)).all():
        return False
    return bool(mask[0].all() and (np.diff(mask.astype(int), axis=0) <= 0).all())


@schema
class Task(Component, Generic[N], kind="task"):
    """A source of data with a loss. Most tasks write `interface`, `sample` and `loss`.

    Fixed structure (place cells, a graph) is a `cached_property` drawn from `structure_rng`. For a type
    checker, `Task[SequenceNetwork]` says which networks it is given.
    """

    terms: ClassVar[Variables] = {}  # What `loss` logs beside "loss".
    metrics: ClassVar[Variables] = {}  # What `evaluate` returns.
    latents: ClassVar[
        tuple[str, ...]
    ] = ()  # Batch entries, by step or by trial, that activity can be decoded into.
    periods: ClassVar[tuple[str, ...]] = ()  # Batch entries (time, batch) that mark the parts of a trial.
    # The batch entry (time, batch) that is false once a trial is over, if trials are filled out to one length.
    running: ClassVar[str | None] = None
    takes_logits: ClassVar[bool] = False  # Whether the loss applies softmax to the outputs.
    # The fields that decide what is held out. In a test, each must be `equal` to the one that was trained
    # with, or `at_most` or `at_least` that.
    split_fields: ClassVar[Mapping[str, str]] = {"held_out": "equal", "split_seed": "equal"}

    seed: int = param(0, "The run's seed, which the spec sets at its top level.", internal=True)

    def changed(self, **fields: Any) -> Self:
        copy = super().changed(**fields)
        if "drawing" in vars(self):
            copy._draw_through(self.drawing)
        return copy

    @cached_property
    def drawing(self) -> Drawing:
        """Once this has been asked for, `sample` goes through it."""
        return self._draw_through(Drawing())

    @property
    def _plain_sample(self) -> partial[Batch]:
        return partial(type(self).sample, self)

    def _draw_through(self, drawing: Drawing) -> Drawing:
        vars(self).update(drawing=drawing, sample=partial(drawing.sample, self._plain_sample, self.timeline))
        return drawing

    def structure_rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, "structure", *purpose)

    def interface(self) -> Any:
        """The sizes that a model needs, such as `Signals`. Its class decides which models fit."""
        raise unwritten(self, "interface")

    def check(self) -> None:
        """Raise `Invalid` for faults that need the seed or a file. Runs once a seed, before any work."""

    def check_model(self, model: Any) -> None:
        """Raise `Invalid` if the task needs more of a `NeuralModel` than its interface says."""

    def check_trainable(self) -> None:
        """Raise `Invalid` if the task cannot give a training loss."""
        if not (self._writes("training_loss") or self._writes("sample", "loss")):
            raise Invalid(
                f"the task '{self.type_name}' gives no training loss, so it takes another training type, such "
                "as none. A task that trains by gradient has `sample` and `loss`, or `training_loss`",
                "type",
            )

    def check_observable(self) -> None:
        """Raise `Invalid` if the task has no trials in which to `observe` a network."""
        if not (self._writes("observe") or self._writes("sample", "loss")):
            raise Invalid(
                f"the task '{self.type_name}' has no trials in which to observe activity; "
                "that takes `sample` and `loss`, or `observe`",
                "type",
            )
        if not (self._writes("observe") or self._declares("running")):
            self._running(self.sample(32, self.structure_rng("padding")))

    def check_periods(self) -> None:
        """Raise `Invalid` unless a batch marks the periods that the task names."""
        if not (self._writes("sample") and self.period_names):
            return
        marked = self.timeline(self.sample(3, self.structure_rng("periods"))).periods
        if lacking := [name for name in self.period_names if name not in marked]:
            raise Invalid(
                f"the task '{self.type_name}' names the period '{lacking[0]}', so its batch needs an entry of that "
                "name, with true or false for each (time, batch)",
                "type",
            )

    def check_held_out(self) -> None:
        """Raise `Invalid` if `observe` would show a network what it was trained on."""

    def adapted(self, built_for: "Task", trained_on: Sequence["Task"]) -> Self:
        """This task as it is to be given to a model that was built for another, and trained on those.

        It serves analyses and phases that change the task, and `model.from`.
        """
        return self

    def has_source_of(self, other: "Task") -> bool:
        """Whether both draw on the same data: by default, if they are of one type and have the same `file`."""
        mine, theirs = (getattr(each, "file", None) for each in (self, other))
        if isinstance(mine, Path) and isinstance(theirs, Path) and type(self) is type(other):
            return mine == theirs or filecmp.cmp(mine, theirs, shallow=False)
        return type(self) is type(other)

    def check_unseen(self, trained: "Task") -> None:
        """Raise `Invalid` if what this task holds out may have been in the training on that one."""
        fields = attrs.fields_dict(type(self))  # type: ignore[arg-type]
        for name, relation in self.split_fields.items():
            if name not in fields or type(self) is not type(trained):
                continue
            own, used = (np.inf if (x := getattr(each, name)) is None else x for each in (self, trained))
            is_safe = own == used or (relation != "equal" and RELATIONS[relation](own, used))
            if not is_safe and self.has_source_of(trained):
                rule = "the same" if relation == "equal" else f"{relation.replace('_', ' ')} that"
                raise Invalid(
                    f"a model that is trained with {name}: {getattr(trained, name)} has seen what {name}: "
                    f"{getattr(self, name)} holds out, so in a test it must be {rule}. For another split, "
                    f"sweep `task.{name}`",
                    name,
                )

    def _declares(self, name: str) -> bool:
        return any(name in vars(each) for each in type(self).__mro__ if each is not Task)

    def _running(self, batch: Batch) -> np.ndarray | None:
        if self.running is not None:
            return np.asarray(batch[self.running], bool)
        if "mask" in batch and not self._declares("running") and _could_be_padding(np.asarray(batch["mask"])):
            raise Invalid(
                f"the entry 'mask' of the task '{self.type_name}' could mark padding, which analyses must skip, or "
                'the steps that the loss counts. In its class, say `running = "mask"` or `running = None`',
                "type",
            )
        return None

    def _writes(self, *methods: str, base: type | None = None) -> bool:
        return all(getattr(type(self), name) is not getattr(base or Task, name) for name in methods)

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        """What trials can be sorted by. By default, the latents that are one number for each trial."""
        if not (self.latents and self._writes("sample") and isinstance(self.interface(), Signals)):
            return ()
        batches = {size: self.sample(size, self.structure_rng("conditions")) for size in (2, 3)}
        return tuple(
            name
            for name in self.latents
            if all(each[name].shape == (size,) for size, each in batches.items())
        )

    @property
    def period_names(self) -> tuple[str, ...]:
        """`periods`, unless the task uses that word for something else, such as durations."""
        is_names = isinstance(self.periods, tuple | list) and all(
            isinstance(each, str) for each in self.periods
        )
        return tuple(self.periods) if is_names else ()

    def least_steps(self) -> int:
        """The updates that a training must make for the task to be what it says, as with a timetable."""
        return 0

    def training_size(self) -> int | None:
        """The number of training trials, if they are a fixed set. `sample` of so many must give each once."""
        return None

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        """A fresh batch on the CPU."""
        raise unwritten(self, "sample")

    def loss(self, network: N, batch: Batch) -> Losses:
        raise unwritten(self, "loss")

    def training_loss(self, network: N, step: Step) -> Losses:
        """One batch's loss. Closed-loop tasks, and those that change with the step, override this."""
        return self.counted_loss(network, self.sample(step.batch_size, step.rng), step)

    def counted_loss(self, network: N, batch: Batch, step: Step) -> Losses:
        """`loss` of a batch that is on the CPU, which then counts among those that were trained on."""
        step.batches.append(batch)
        return self.loss(network, to_device(batch, network.device))

    def evaluate(self, network: N, rng: np.random.Generator) -> Results:
        """The `metrics`, on fresh data. Called without gradients."""
        return {}

    def condition_metrics(self) -> Variables:
        """What `evaluate_by` gives for each condition."""
        return self.metrics

    def evaluate_by(self, network: N, by: Sequence[str], rng: np.random.Generator) -> Iterator[Scored]:
        """For each condition that occurs. By default this calls `evaluate`, with `sample` held to that one."""
        with self.drawing.taking_from(pools := Pools(self._plain_sample, by, rng)):
            for condition in pools.conditions:
                pools.choose(condition)
                with suppress(Absent):
                    metrics = self.evaluate(network, deepcopy(rng))
                    if not pools.count:
                        raise Invalid(
                            f"metrics by condition need the task '{self.type_name}' to take the trials of `evaluate` "
                            "from `self.sample`, or to write `evaluate_by`",
                            "by",
                        )
                    yield condition, pools.count, metrics

    def timeline(self, batch: Batch) -> Timeline:
        """The periods of a batch."""
        entries = {
            name: torch.as_tensor(batch[name]).cpu().numpy() for name in self.period_names if name in batch
        }
        periods = {
            name: x.astype(bool) for name, x in entries.items() if x.ndim == 2 and np.isin(x, (0, 1)).all()
        }
        channels = (getattr(self.interface(), "inputs", None),)
        shapes = (each.shape for each in batch.values() if isinstance(each, Tensor))
        return Timeline(
            periods, extent=next((tuple(each[:2]) for each in shapes if each[2:] == channels), ())
        )

    def timed(self, network: N, batch: Batch) -> AbstractContextManager[None]:
        """A block in which the network is run on this batch, so that interventions can tell its periods."""
        clock = getattr(network, "clock", None)  # From plain Python, any module may be given.
        return clock.following(self.timeline(batch)) if clock else nullcontext()

    def observations(
        self, network: N, site: str, size: int, at_once: int, rng: np.random.Generator
    ) -> Iterator[Observation]:
        """`observe` in parts of `at_once` trials. A part that has fewer than were asked for is the last."""
        for left in range(size, 0, -at_once):
            yield (seen := self.observe(network, site, min(left, at_once), rng))
            if seen.trial is not None and len(np.unique(seen.trial)) < at_once:
                return

    def observe(self, network: N, site: str, size: int, rng: np.random.Generator) -> Observation:
        """Activity at `site` over `size` fresh trials."""
        return self.observe_batch(network, site, self.sample(size, rng))

    def observe_batch(self, network: N, site: str, batch: Batch) -> Observation:
        """A latent has the activation's leading shape, such as (time, batch), or else a value for each trial."""
        with (
            torch.no_grad(),
            network.recording(site) as recorded,
            network.one_pass(),
            self.timed(network, batch),
        ):
            self.loss(network, to_device(batch, network.device))
        activity = recorded[site].float().cpu().numpy()
        shape = activity.shape[:-1]
        keep = np.ones(shape, bool) if (running := self._running(batch)) is None else running
        is_in_time = len(shape) == 2 and isinstance(self.interface(), Signals)
        time, trial = np.indices(shape)[:, keep] if is_in_time else (None, None)
        latents = {}
        for name in self.latents:
            values = np.asarray(batch[name])
            if values.shape[: len(shape)] == shape:
                latents[name] = values[keep]
            elif is_in_time and values.shape[:1] == shape[1:]:
                latents[name] = values[trial]
            else:
                raise Invalid(
                    f"the latent '{name}' has the shape {values.shape}, which gives a value neither for each "
                    f"step nor for each trial of activity with the shape {activity.shape}"
                )
        if not (is_in_time and isinstance(network, SequenceNetwork)):  # Only its axes are known.
            return Observation(activity[keep], latents)
        conditions = {name: each for name, each in latents.items() if batch[name].ndim == 1}
        periods = self.timeline(batch).periods
        if uneven := [name for name, each in periods.items() if each.shape != shape]:
            raise Invalid(
                f"the period '{uneven[0]}' has the shape {periods[uneven[0]].shape}, and the trials {shape}"
            )
        periods = {name: each[keep] for name, each in periods.items()}
        return Observation(activity[keep], latents, None, trial, time, conditions, periods)
