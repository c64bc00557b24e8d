"""Trials with targets: their batches, their loss and their scores."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from ...models.base import NeuralModel
from ...models.sequence import SequenceNetwork
from ...undefined import undefined_metrics
from ...unwritten import unwritten
from ...variables import Results, Variable, Variables
from ..base import Batch, Losses, Task, to_device

UNSCORED = -100  # The class that torch's cross-entropy ignores. Among real numbers, NaN plays that part.
TRIALS_AT_ONCE = 512  # In evaluation, to bound memory.
ENTRIES = ("inputs", "targets", "mask")
CLASS_METRICS = {
    "test_loss": Variable("cross-entropy on test trials"),
    "accuracy": Variable("share of scored steps that are right"),
    "trial_accuracy": Variable("share of trials that are right at every scored step"),
}
REAL_METRICS = {
    "test_loss": Variable("mean squared error on test trials"),
    "r_squared": Variable("share of the targets' variance that is explained"),
}


class Trial(NamedTuple):
    inputs: np.ndarray  # (time, channels)
    targets: np.ndarray  # Classes (time,), or real numbers (time, outputs)
    conditions: Mapping[str, Any]
    periods: Mapping[str, slice] = MappingProxyType({})  # The steps of each.


def collate(trials: Sequence[Trial]) -> Batch:
    """Trials side by side, each from step 0. `mask` (time, trial) is false once a trial is over."""
    lengths = np.array([len(trial.inputs) for trial in trials])
    running, first = np.arange(lengths.max())[:, None] < lengths, trials[0]
    inputs = np.zeros((*running.shape, first.inputs.shape[1]), np.float32)
    if first.targets.ndim == 1:
        targets = np.full(running.shape, UNSCORED)
    else:
        targets = np.full((*running.shape, first.targets.shape[1]), np.nan, np.float32)
    for place, trial in enumerate(trials):
        inputs[: lengths[place], place], targets[: lengths[place], place] = trial.inputs, trial.targets
    arrays = {name: np.array([trial.conditions[name] for trial in trials]) for name in first.conditions}
    arrays |= {"inputs": inputs, "targets": targets, "mask": running}
    return {name: each if each.dtype.kind == "U" else torch.from_numpy(each) for name, each in arrays.items()}  # type: ignore[misc]


def _loss(output: Tensor, targets: Tensor) -> Tensor:
    if not targets.is_floating_point():
        return cross_entropy(output.flatten(0, 1), targets.flatten())
    scored = ~targets.isnan()
    return mse_loss(output[scored], targets[scored])


class Supervised(Task[SequenceNetwork]):
    """Every trial starts from rest. Classes are learnt by cross-entropy, and real numbers by squared error."""

    running = "mask"

    @property
    def has_classes(self) -> bool:
        raise unwritten(self, "has_classes")

    @property
    def takes_logits(self) -> bool:  # type: ignore[override]
        return self.has_classes

    def test_set(self, rng: np.random.Generator) -> Sequence[Trial]:
        raise unwritten(self, "test_set")

    @property
    def metrics(self) -> Variables:  # type: ignore[override]
        return CLASS_METRICS if self.has_classes else REAL_METRICS

    @property
    def latents(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.trial_conditions

    def check_model(self, model: NeuralModel) -> None:
        model.require_contract(self, f"the task '{self.type_name}'")

    def loss(self, network: SequenceNetwork, batch: Batch) -> Losses:
        output = network.forward_padded(batch["inputs"], batch["mask"])
        return {"loss": _loss(output, batch["targets"])}

    @undefined_metrics
    def evaluate(self, network: SequenceNetwork, rng: np.random.Generator) -> Results:
        trials, outputs, targets = self.test_set(rng), [], []
        for first in range(0, len(trials), TRIALS_AT_ONCE):
            batch = to_device(collate(trials[first : first + TRIALS_AT_ONCE]), network.device)
            output, running = network.forward_padded(batch["inputs"], batch["mask"]), batch["mask"].T
            outputs.append(output.transpose(0, 1)[running].float().cpu())
            targets.append(batch["targets"].transpose(0, 1)[running].cpu())
        return self.scores(torch.cat(outputs), torch.cat(targets), trials)

    def scores(self, output: Tensor, target: Tensor, trials: Sequence[Trial]) -> dict[str, Any]:
        """The metrics, from a row for each step of each trial."""
        loss = _loss(output[None], target[None]).item()
        if not self.has_classes:
            exact = target.double()  # So that a constant has no variance at all.
            variance = (exact - exact.nanmean(0)).square().nanmean().item()
            return {"test_loss": loss, "r_squared": 1 - loss / variance if variance else np.nan}
        if not (scored := target != UNSCORED).any():
            return dict.fromkeys(CLASS_METRICS, np.nan)
        trial = np.arange(len(trials)).repeat([len(each.inputs) for each in trials])
        wrong, trial = (output.argmax(1) != target)[scored].numpy(), trial[scored.numpy()]
        return {
            "test_loss": loss,
            "accuracy": 1 - wrong.mean(),
            "trial_accuracy": 1 - len(np.unique(trial[wrong])) / len(np.unique(trial)),
        }
