"""What a task component promises."""

from collections.abc import Mapping
from typing import Any, ClassVar

import attrs
import numpy as np
import torch
from torch import Tensor

from ..component import Component, Invalid, param, schema
from ..streams import stream
from ..unwritten import unwritten
from ..variables import Results, Variables

Batch = dict[str, Tensor]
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


@attrs.frozen
class Observation:
    """Activity of shape (samples, units), beside the task's latents of shape (samples, ...).

    Where trials can recur, `sources` (samples,) is equal for the samples of identical trials, in any draw.
    """

    activity: np.ndarray
    latents: Mapping[str, np.ndarray]
    sources: np.ndarray | None = None


def to_device(batch: Batch, device: torch.device) -> Batch:
    return {name: tensor.to(device) for name, tensor in batch.items()}


@schema
class Task(Component, kind="task"):
    """A source of data with a loss. Most tasks write `interface`, `sample` and `loss`.

    Fixed structure (place cells, a graph) is a `cached_property` drawn from `structure_rng`.
    """

    terms: ClassVar[Variables] = {}  # What `loss` logs beside "loss".
    metrics: ClassVar[Variables] = {}  # What `evaluate` returns.
    latents: ClassVar[tuple[str, ...]] = ()  # Batch entries that activity can be decoded into.

    seed: int = param(0, "The run's seed, which the spec sets at its top level.", internal=True)

    def structure_rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, "structure", *purpose)

    def interface(self) -> Any:
        """The sizes that a model needs, such as `Signals`. Its class decides which models fit."""
        raise unwritten(self, "interface")

    def check(self) -> None:
        """Raise `Invalid` for faults that need the seed or a file. Runs once a seed, before any work."""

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

    def check_held_out(self) -> None:
        """Raise `Invalid` if `observe` would show a network what it was trained on."""

    def _writes(self, *methods: str, base: type | None = None) -> bool:
        return all(getattr(type(self), name) is not getattr(base or Task, name) for name in methods)

    def least_steps(self) -> int:
        """The updates that a training must make for the task to be what it says, as with a timetable."""
        return 0

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        """A fresh batch on the CPU. An entry `mask` marks the samples that are not padding."""
        raise unwritten(self, "sample")

    def loss(self, network: Any, batch: Batch) -> Losses:
        raise unwritten(self, "loss")

    def training_loss(self, network: Any, step: Step) -> Losses:
        """One batch's loss. Closed-loop tasks, and those that change with the step, override this."""
        return self.loss(network, to_device(self.sample(step.batch_size, step.rng), network.device))

    def evaluate(self, network: Any, rng: np.random.Generator) -> Results:
        """The `metrics`, on fresh data. Called without gradients."""
        return {}

    def observe(self, network: Any, site: str, size: int, rng: np.random.Generator) -> Observation:
        """Activity at `site` over `size` fresh trials. Latents share the activation's leading shape."""
        batch = self.sample(size, rng)
        with torch.no_grad(), network.recording(site) as recorded, network.one_pass():
            self.loss(network, to_device(batch, network.device))
        activity = recorded[site].float().cpu()
        keep = batch["mask"].bool() if "mask" in batch else torch.ones_like(activity[..., 0]).bool()
        return Observation(activity[keep].numpy(), {name: batch[name][keep].numpy() for name in self.latents})
