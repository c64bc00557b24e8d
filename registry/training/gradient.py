"""The one gradient loop."""

import math
import time
from collections import defaultdict
from typing import Literal

import attrs
import torch

from ..component import REQUIRED, Invalid, param, register, schema
from ..models.base import Model, NeuralModel
from ..models.network import Network
from ..streams import stream, torch_stream
from ..tasks.base import Step, Task
from ..variables import Results, Variable, Variables, stacked
from .base import Fitting, Training
from .optimizers import Adam, Optimizer
from .progress import Progress, is_intact
from .schedules import Constant, Schedule


class Diverged(ArithmeticError):
    """The loss is no longer a finite number."""


@schema
class Phase:
    """One part of a curriculum."""

    steps: int = param(REQUIRED, "Updates in this phase.", at_least=1)
    task: Task | None = param(None, "Changes to the task for this phase.")
    optimizer: Optimizer | None = param(
        None,
        "Changes to the optimizer, which then starts afresh. Without it the last phase's carries on.",
    )


def _default_steps(training: "Gradient") -> int:
    return sum(phase.steps for phase in training.phases) or 1000


@register("gradient")
class Gradient(Training):
    """Gradient descent on fresh batches. This is the default training."""

    phases: tuple[Phase, ...] = param((), "A curriculum. The schedule spans all of it.")
    steps: int = param(
        attrs.Factory(_default_steps, takes_self=True), "Updates: 1000, or the sum of the phases.", at_least=1
    )
    batch_size: int = param(64, "Trials in a batch.", at_least=1)
    accumulate: int = param(1, "Batches averaged into each update.", at_least=1)
    optimizer: Optimizer = param(Adam(), "The update rule.")
    schedule: Schedule = param(Constant(), "How the learning rate changes.")
    clip: float | None = param(None, "Largest gradient norm.", above=0)
    precision: Literal["float32", "bfloat16"] = param("float32", "Of matrix products; weights stay float32.")
    log_every: int = param(10, "Updates averaged into each point of the loss curve.", at_least=1)
    evaluate_every: int | None = param(
        None, "Updates between measurements of the task's metrics.", at_least=1
    )
    checkpoints: tuple[int, ...] = param((), "Steps whose weights are kept; 0 is untrained.", at_least=0)

    def __attrs_post_init__(self) -> None:
        if self.phases and self.steps != _default_steps(self):
            raise Invalid(f"the phases add up to {_default_steps(self)} steps, not {self.steps}", "steps")
        if max(self.checkpoints, default=0) > self.steps:
            raise Invalid(f"checkpoint {max(self.checkpoints)} is past step {self.steps}", "checkpoints")

    def check(self, task: Task, model: Model | None) -> None:
        if not isinstance(model, NeuralModel):
            what = f"the model '{model.type_name}' has no gradients" if model else "there is no model"
            raise Invalid(f"{what}, so it takes another training type, such as none or stream", "type")
        model.check_trainable()
        for each in [phase.task or task for phase in self.phases] or [task]:
            each.check_trainable()
        if self.steps < task.least_steps():
            raise Invalid(f"the task needs at least {task.least_steps()} steps, not {self.steps}", "steps")
        for number, phase in enumerate(self.phases, 1):
            if phase.task is not None and phase.task.interface() != task.interface():
                raise Invalid(
                    f"phase {number} changes the task's sizes from {task.interface()} to "
                    f"{phase.task.interface()}, which one network cannot serve",
                    "phases",
                )

    def variables(self, task: Task) -> Variables:
        declared = {
            "step": Variable("training step", "step"),
            "loss": Variable("training loss", "step"),
            "learning_rate": Variable("learning rate", "step"),
            "final_loss": Variable("training loss at the last logged point"),
            "trials_per_update": Variable("trials in each update"),
        }
        for each in [task, *(phase.task for phase in self.phases if phase.task)]:
            declared |= stacked(each.terms, "step")
        if self.evaluate_every:
            declared["evaluation_step"] = Variable("training step", "evaluation_step")
            declared |= stacked(task.metrics, "evaluation_step")
        return declared

    def kept_steps(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.checkpoints)))

    def last_step(self) -> int:
        return self.steps

    def fit(self, fitting: Fitting) -> Results:
        if fitting.resume_file is not None and is_intact(fitting.resume_file):
            progress, optimizer_state = Progress.load(fitting.resume_file, fitting.model)
        else:
            progress, optimizer_state = Progress(), None
            self._take_stock(fitting, progress)
        try:
            self._run_phases(fitting, progress, optimizer_state)
        except Exception:
            progress.close_window()
            fitting.partial = progress.results(fitting.task.metrics)
            raise
        finally:
            fitting.model.eval()
        return progress.results(fitting.task.metrics) | {
            "final_loss": progress.curve[-1]["loss"],
            "trials_per_update": self.batch_size * self.accumulate,
        }

    def _run_phases(self, fitting: Fitting, progress: Progress, optimizer_state: dict | None) -> None:
        network, end, saved_at = fitting.model, 0, time.monotonic()
        rule, optimizer = self.optimizer, self.optimizer.build(network)
        for phase in self.phases or (Phase(steps=self.steps),):
            end += phase.steps
            task = phase.task.changed(seed=fitting.task.seed) if phase.task else fitting.task
            if phase.optimizer is not None:
                rule, optimizer = phase.optimizer, phase.optimizer.build(network)
            if optimizer_state is not None and progress.step <= end:  # The phase that was interrupted.
                optimizer.load_state_dict(optimizer_state)
                optimizer_state = None
            while progress.step < end:
                self._update(fitting, task, optimizer, rule.lr, progress)
                if progress.step == end:
                    progress.close_window()
                    progress.carry.clear()
                self._take_stock(fitting, progress)
                is_due = time.monotonic() - saved_at >= fitting.resume_seconds
                if fitting.resume_file is not None and (is_due or progress.step in self.checkpoints):
                    progress.save(fitting.resume_file, network, optimizer)
                    saved_at = time.monotonic()

    def _update(
        self, fitting: Fitting, task: Task, optimizer: torch.optim.Optimizer, lr: float, progress: Progress
    ) -> None:
        network = fitting.model
        if not network.training:
            network.train()
        logged = self._backpropagate(network, task, progress, fitting.first_batch + progress.step)
        if not math.isfinite(logged["loss"]):
            raise Diverged(f"the loss is {logged['loss']} at step {progress.step + 1}")
        if self.clip is not None:
            torch.nn.utils.clip_grad_norm_(network.parameters(), self.clip)
        progress.step += 1
        rate = lr * self.schedule.factor(progress.step, self.steps, progress.schedule_memory)
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        optimizer.zero_grad()
        self.schedule.observe(logged["loss"], progress.schedule_memory)
        progress.window.append({**logged, "learning_rate": rate})

    def _backpropagate(
        self, network: Network, task: Task, progress: Progress, batch: int
    ) -> dict[str, float]:
        """Accumulate one update's gradients. Returns the mean loss and terms."""
        logged: dict[str, float] = defaultdict(float)
        step = Step(progress.step, self.batch_size, stream(task.seed, "batches", batch), progress.carry)
        with torch_stream(task.seed, "noise", batch):
            for _ in range(self.accumulate):
                with torch.autocast(network.device.type, torch.bfloat16, self.precision == "bfloat16"):
                    losses = dict(task.training_loss(network, step))
                losses["loss"] = losses["loss"] + network.penalty()
                (losses["loss"] / self.accumulate).backward()
                for name, value in losses.items():
                    logged[name] += value.item() / self.accumulate
        return logged

    def _take_stock(self, fitting: Fitting, progress: Progress) -> None:
        """Log, evaluate and keep a checkpoint, each if it is due."""
        step, task = progress.step, fitting.task
        if step % self.log_every == 0:
            progress.close_window()
        if self.evaluate_every and (step % self.evaluate_every == 0 or step == self.steps):
            with torch.no_grad(), torch_stream(task.seed, "evaluation"):
                progress.add_evaluation(task.evaluate(fitting.model.eval(), stream(task.seed, "evaluation")))
        if step in self.checkpoints:
            fitting.keep_checkpoint(step)
