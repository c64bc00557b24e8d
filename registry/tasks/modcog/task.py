"""The battery as one task: batches without padding, the loss, and scores for each rule."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...component import Invalid, param, register
from ...models.base import NeuralModel
from ...models.sequence import SequenceNetwork
from ...native.objectives import Objective, Targets
from ...periods import Timeline
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch, Losses, Observation, Signals, Task
from .rendering import CHANNELS, CLASSES, Steps, render
from .rules import BATTERIES, group_of, rule_table
from .trials import PERIODS, RING, DrawnTrials, Style, draw_trials

SCORES = {"last_step": "trials right at their last step", "strict": "trials right at every step"}
TRIALS_AT_ONCE = 256  # In evaluation, to bound memory.


@register("mod_cog")
class ModCog(Task[SequenceNetwork]):
    """A battery of cognitive tasks on two rings of 16 positions (Khona et al., 2023).

    The input is a fixation signal, the two rings and a one-hot rule. At each step the network says
    "keep fixating" or names a position. `int` tasks turn the answer by the length of the delay, and
    `seq` tasks move it along the ring during the response.
    """

    metrics = {
        "rule": Variable("task", "rule"),
        "group": Variable("group of tasks", "group"),
        **{name: Variable(f"share of {meaning}", "rule") for name, meaning in SCORES.items()},
        **{f"group_{name}": Variable(f"share of {meaning}", "group") for name, meaning in SCORES.items()},
        **{f"mean_{name}": Variable(f"share of {meaning}") for name, meaning in SCORES.items()},
    }
    latents = ("rule", "epoch", "labels")
    trial_conditions = ("rule",)

    battery: Literal[20, 82, 93, 126, 132] = param(82, "The set of tasks, by its size.")
    tasks: tuple[str, ...] = param((), "Task names, such as dlygointr, in place of the battery.")
    cues: tuple[str, ...] = param(
        (),
        "The tasks that have a rule input, if more than are drawn: those of later phases or runs, say.",
        absent_at=(),
    )
    variant: Literal["corrected", "published"] = param(
        "corrected", "`published` keeps the released code's faults, which the study's page lists."
    )
    in_a_row: int = param(1, "Training trials joined with no reset of the state.", at_least=1)
    off_grid: bool = param(
        False, "Place reaches anywhere on the ring; the two nearest classes share a target."
    )
    varied_delays: bool = param(False, "Draw every delay from 0 to 11 steps, as the `int` tasks do.")
    test_trials: int = param(96, "Trials of each task in an evaluation.", at_least=1)

    def __attrs_post_init__(self) -> None:
        rule_table(self.names)
        rule_table(self.cued)
        for field, names in (("tasks", self.tasks), ("cues", self.cues)):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise Invalid(f"the task '{repeated[0]}' is listed twice", field)
        if uncued := [name for name in self.names if name not in self.cued]:
            raise Invalid(
                f"the network has no rule input for '{uncued[0]}'. List every task that it will be given under "
                "`cues`, in the task that it is first trained on",
                "tasks",
            )
        if self.variant == "published" and (self.off_grid or self.varied_delays):
            raise Invalid("off_grid and varied_delays need the corrected variant", "variant")

    @property
    def names(self) -> tuple[str, ...]:
        return self.tasks or BATTERIES[self.battery]

    @property
    def cued(self) -> tuple[str, ...]:
        """The task that each rule input stands for."""
        return self.cues or self.names

    @cached_property
    def _rule_inputs(self) -> np.ndarray:
        return CHANNELS + np.array([self.cued.index(name) for name in self.names])

    def adapted(self, built_for: Task, trained_on: Sequence[Task]) -> Self:
        if not isinstance(built_for, ModCog) or self.cued == built_for.cued:
            return self
        return self.changed(cues=built_for.cued)

    @cached_property
    def rules(self) -> np.ndarray:
        return rule_table(self.names)

    @property
    def style(self) -> Style:
        published = self.variant == "published"
        return Style(published=published, off_grid=self.off_grid, varied_delays=self.varied_delays)

    @cached_property
    def periods(self) -> tuple[str, ...]:  # type: ignore[override]
        """Those that some trial of these tasks has."""
        steps = self.draw(np.arange(len(self.names)).repeat(16), np.random.default_rng(0)).epochs.sum(0)
        return tuple(name for name, count in zip(PERIODS, steps, strict=True) if count)

    def interface(self) -> Signals:
        return Signals(CHANNELS + len(self.cued), CLASSES)

    @property
    def takes_logits(self) -> bool:  # type: ignore[override]
        return True

    def check_model(self, model: NeuralModel) -> None:
        model.require_contract(self, f"the task '{self.type_name}'")

    def draw(self, which: np.ndarray, rng: np.random.Generator) -> DrawnTrials:
        """One trial for each entry of `which`, an index into `names`."""
        return draw_trials(self.rules[which], self.style, rng)

    def schedule(self, streams: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """Tasks (stream, trial), each uniform over those other than the one before it."""
        count = len(self.names)
        hops = rng.integers(1, max(count, 2), (streams, length))
        return (rng.integers(count, size=(streams, 1)) + hops.cumsum(1)) % count

    def gather(self, steps: Steps, which: np.ndarray, rows: np.ndarray) -> Batch:
        """These rows of the steps as tensors, with each trial's rule added to its inputs."""
        rule = which[steps.trial[rows]]
        inputs = np.zeros((len(rows), self.interface().inputs), np.float32)
        inputs[:, :CHANNELS] = steps.inputs.take(rows, 0)
        inputs[np.arange(len(rows)), self._rule_inputs[rule]] = 1
        rest = {name: getattr(steps, name)[rows] for name in ("labels", "target", "trial", "epoch")}
        return {name: torch.from_numpy(x) for name, x in {"inputs": inputs, "rule": rule, **rest}.items()}

    def pack(self, steps: Steps, which: np.ndarray, in_a_row: int = 1) -> Batch:
        """Order the rows by time, longest sequence first; `sizes` counts those running at each step."""
        lengths = np.bincount(steps.trial // in_a_row)
        order, time = np.argsort(-lengths, kind="stable"), np.arange(lengths.max())[:, None]
        running = time < lengths[order]  # (time, sequence)
        rows = (time + (lengths.cumsum() - lengths)[order])[running]
        return self.gather(steps, which, rows) | {"sizes": torch.from_numpy(running.sum(1))}

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        which = self.schedule(-(-size // self.in_a_row), self.in_a_row, rng).ravel()[:size]
        return self.pack(render(self.draw(which, rng), self.style, rng), which, self.in_a_row)

    def timeline(self, batch: Batch) -> Timeline:
        trial, epoch, sizes = (batch[name].cpu().numpy() for name in ("trial", "epoch", "sizes"))
        time, running = _steps_into(trial), np.arange(sizes[0]) < sizes[:, None]
        epochs, places = np.full((time.max() + 1, trial.max() + 1), -1), np.zeros((2, *running.shape), int)
        epochs[time, trial], places[:, running] = epoch, (time, trial)
        return Timeline(
            {name: epochs == PERIODS.index(name) for name in self.periods}, (places[0], places[1])
        )

    def logits(self, network: SequenceNetwork, batch: Batch) -> Tensor:
        with self.timed(network, batch):
            return network.forward_packed(batch["inputs"].to(network.device), batch["sizes"].tolist())

    def loss(self, network: SequenceNetwork, batch: Batch) -> Losses:
        targets = _shared(batch["target"]) if self.off_grid else batch["labels"]
        return {"loss": cross_entropy(self.logits(network, batch), targets)}

    def native_objective(self) -> Objective | None:
        """`loss`, as the native library knows it."""
        if self.off_grid:
            return lambda b: Targets("distribution", b["inputs"], b["sizes"].tolist(), _shared(b["target"]))
        return lambda b: Targets("labels", b["inputs"], b["sizes"].tolist(), b["labels"])

    def observe_batch(self, network: SequenceNetwork, site: str, batch: Batch) -> Observation:
        seen, trial = super().observe_batch(network, site, batch), batch["trial"].numpy()
        rules = np.array(self.names)[batch["rule"].numpy()]
        periods = {name: batch["epoch"].numpy() == PERIODS.index(name) for name in self.periods}
        return attrs.evolve(
            seen, trial=trial, time=_steps_into(trial), conditions={"rule": rules}, periods=periods
        )

    @undefined_metrics
    def evaluate(self, network: SequenceNetwork, rng: np.random.Generator) -> Results:
        which = np.arange(len(self.names)).repeat(self.test_trials)
        parts = np.array_split(which, -(-len(which) // TRIALS_AT_ONCE))
        right = np.hstack([self._judge(network, part, rng) for part in parts])
        groups = np.array([group_of(name) for name in self.names])
        present = list(dict.fromkeys(groups.tolist()))
        results: dict[str, Any] = {"rule": self.names, "group": present}
        for name, score in zip(SCORES, right.reshape(2, -1, self.test_trials).mean(2), strict=True):
            by_group = [score[groups == group].mean() for group in present]
            results |= {name: score, f"group_{name}": by_group, f"mean_{name}": score.mean()}
        return results

    def _judge(self, network: SequenceNetwork, which: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Whether fresh trials, each from rest, are right at the last step and at all: (2, trial)."""
        batch = self.pack(render(self.draw(which, rng), self.style, rng), which)
        logits, by_trial = self.logits(network, batch), batch["trial"].argsort(stable=True)
        right = (logits.argmax(1).cpu() == batch["labels"])[by_trial].numpy()
        lengths = np.bincount(batch["trial"])
        ends = lengths.cumsum()
        return np.stack([right[ends - 1], np.logical_and.reduceat(right, ends - lengths)])


def _steps_into(trial: np.ndarray) -> np.ndarray:
    """For each row of a packed batch, how many rows of its trial come before it."""
    return trial.argsort(kind="stable").argsort() - np.searchsorted(np.sort(trial), trial)


def _shared(target: Tensor) -> Tensor:
    """Class probabilities (row, CLASSES) that interpolate between the positions beside the target."""
    distance = (torch.arange(RING, device=target.device) - target[:, None] + RING / 2) % RING - RING / 2
    return torch.column_stack([target.isnan(), (1 - distance.abs()).relu().nan_to_num()]).float()
