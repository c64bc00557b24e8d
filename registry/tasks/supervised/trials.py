"""Trials with targets: their batches, their loss and their scores."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from ...models.base import NeuralModel
from ...models.sequence import SequenceNetwork
from ...periods import Timeline
from ...undefined import undefined_metrics
from ...unwritten import unwritten
from ...variables import Results, Variable, Variables
from ..base import Batch, Losses, Scored, Task, to_device
from ..drawing import conditions_in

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
CHOICES = {
    "choice": Variable("class", "choice"),
    "chosen": Variable("share of trials with this answer at their last scored step", "choice"),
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
    for place, trial in enumerate(trials):
        for name, steps in trial.periods.items():
            if (key := _period_entry(name, first.conditions)) not in arrays:
                arrays[key] = np.zeros_like(running)
            arrays[key][: lengths[place], place][steps] = True
    return {name: each if each.dtype.kind == "U" else torch.from_numpy(each) for name, each in arrays.items()}  # type: ignore[misc]


def _period_entry(period: str, conditions: Collection[str]) -> str:
    """A period may share its name with a condition, as a delay does with its length."""
    return f"{period} period" if period in (*conditions, *ENTRIES) else period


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

    def timeline(self, batch: Batch) -> Timeline:
        never = torch.zeros_like(batch["mask"])
        entries = {name: _period_entry(name, self.trial_conditions) for name in self.periods}
        periods = {name: batch.get(entry, never).cpu().numpy() for name, entry in entries.items()}
        return Timeline(periods, extent=tuple(never.shape))

    def outputs(self, network: SequenceNetwork, batch: Batch) -> Tensor:
        with self.timed(network, batch):
            return network.forward_padded(batch["inputs"], batch["mask"])

    def loss(self, network: SequenceNetwork, batch: Batch) -> Losses:
        return {"loss": _loss(self.outputs(network, batch), batch["targets"])}

    @undefined_metrics
    def evaluate(self, network: SequenceNetwork, rng: np.random.Generator) -> Results:
        trials = self.test_set(rng)
        return self.scores(*self._rows(network, trials), trials)

    def condition_metrics(self) -> Variables:
        return {**self.metrics, **(CHOICES if self.has_classes else {})}

    def evaluate_by(
        self, network: SequenceNetwork, by: Sequence[str], rng: np.random.Generator
    ) -> Iterator[Scored]:
        trials = self.test_set(rng)
        outputs, targets = (
            each.split([len(x.inputs) for x in trials]) for each in self._rows(network, trials)
        )
        columns = [np.array([trial.conditions[name] for trial in trials]) for name in by]
        for condition, own in conditions_in(columns).items():
            output, target = (torch.cat([parts[each] for each in own]) for parts in (outputs, targets))
            scores = self.scores(output, target, [trials[each] for each in own])
            if self.has_classes:
                last = [each for trial in own for each in outputs[trial][targets[trial] != UNSCORED][-1:]]
                chosen = np.array([each.argmax().item() for each in last])[:, None]
                shares = (chosen == np.arange(output.shape[1])).sum(0) / (len(last) or np.nan)
                scores |= {"choice": self.class_names(), "chosen": shares}
            yield condition, len(own), scores

    def class_names(self) -> Sequence[Any]:
        """What each output stands for."""
        return range(self.interface().outputs)

    def _rows(self, network: SequenceNetwork, trials: Sequence[Trial]) -> tuple[Tensor, Tensor]:
        """Outputs and targets, with a row for each step of each trial."""
        outputs, targets = [], []
        for first in range(0, len(trials), TRIALS_AT_ONCE):
            batch = to_device(collate(trials[first : first + TRIALS_AT_ONCE]), network.device)
            output, running = self.outputs(network, batch), batch["mask"].T
            outputs.append(output.transpose(0, 1)[running].float().cpu())
            targets.append(batch["targets"].transpose(0, 1)[running].cpu())
        return torch.cat(outputs), torch.cat(targets)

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
