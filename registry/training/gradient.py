"""The one gradient loop."""

import time
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Literal, Self

import attrs
import numpy as np
import torch

from ..component import REQUIRED, Invalid, is_shipped, param, register, schema
from ..models.attributes import unpack_into
from ..models.base import Model, NeuralModel
from ..models.network import Network
from ..native import choice
from ..native.kernel import Kernel
from ..native.objectives import objective_of, side_by_side
from ..native.rule import Workload
from ..states import Unstorable
from ..streams import global_streams, seed_globals, stream
from ..tasks.base import Step, Task
from ..tasks.language import Tokens
from ..variables import Results, Variable, Variables, stacked
from .base import Fitting, Training
from .costs import cost_variables, costs, tokens_in, trials_in
from .devices import ready_for_bfloat16, runs_ahead
from .freezing import frozen, frozen_parameters
from .optimizers import Adam, Optimizer
from .progress import Progress, is_intact
from .schedules import Constant, Schedule
from .updates import Updater

Switches = tuple[list[tuple[bool, int]], list[bool]]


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
    batch_size: int | Literal["all"] = param(
        64, "Trials in a batch; `all` is every training trial of a task that has a fixed set.", at_least=1
    )
    accumulate: int = param(1, "Batches averaged into each update.", at_least=1)
    optimizer: Optimizer = param(Adam(), "The update rule.")
    schedule: Schedule = param(Constant(), "How the learning rate changes.")
    clip: float | None = param(None, "Largest gradient norm.", above=0)
    precision: Literal["float32", "bfloat16"] = param("float32", "Of matrix products; weights stay float32.")
    log_every: int = param(10, "Updates averaged into each point of the loss curve.", at_least=1)
    evaluate_every: int | None = param(
        None, "Updates between measurements of the task's metrics.", at_least=1
    )
    evaluate_at: tuple[int, ...] = param(
        (), "Further steps at which they are measured. So is the last.", at_least=0, absent_at=()
    )
    checkpoints: tuple[int, ...] = param((), "Steps whose weights are kept; 0 is untrained.", at_least=0)
    freeze: tuple[str, ...] = param(
        (), "Parameters or submodules to leave as they are, by name; `*` stands for any text.", absent_at=()
    )

    def __attrs_post_init__(self) -> None:
        if self.phases and self.steps != _default_steps(self):
            raise Invalid(f"the phases add up to {_default_steps(self)} steps, not {self.steps}", "steps")
        if max(self.checkpoints, default=0) > self.steps:
            raise Invalid(f"checkpoint {max(self.checkpoints)} is past step {self.steps}", "checkpoints")
        if max(self.evaluate_at, default=0) > self.steps:
            raise Invalid(f"evaluation {max(self.evaluate_at)} is past step {self.steps}", "evaluate_at")
        if self.batch_size == "all" and self.accumulate > 1:
            raise Invalid("with `batch_size: all` there are no further batches to accumulate", "accumulate")

    @property
    def evaluates(self) -> bool:
        return bool(self.evaluate_every or self.evaluate_at)

    def _batch_size(self, task: Task) -> int:
        if (size := task.training_size() if self.batch_size == "all" else self.batch_size) is None:
            raise Invalid(
                f"the task '{task.type_name}' has no fixed set of trials to take all of; a task that has one "
                "writes `training_size`",
                "batch_size",
            )
        return size

    def check(self, task: Task, model: Model | None) -> None:
        if not isinstance(model, NeuralModel):
            what = f"the model '{model.type_name}' has no gradients" if model else "there is no model"
            raise Invalid(f"{what}, so it takes another training type, such as none or stream", "type")
        model.check_trainable()
        tasks = [phase.task.adapted(task, ()) if phase.task else task for phase in self.phases] or [task]
        for each in tasks:
            each.check_trainable()
        if len(sizes := set(map(self._batch_size, tasks))) > 1:
            raise Invalid(
                f"`all` would be {min(sizes)} trials in one phase and {max(sizes)} in another", "batch_size"
            )
        if self.freeze:
            frozen_parameters(model.create(task), self.freeze)
        if self.steps < task.least_steps():
            raise Invalid(f"the task needs at least {task.least_steps()} steps, not {self.steps}", "steps")
        for number, own in enumerate(tasks, 1):
            if own is not task and isinstance(tokens := task.interface(), Tokens):
                tokens.require_readable(own.interface(), "phases")
            if own is not task and own.interface() != task.interface():
                raise Invalid(
                    f"phase {number} changes the task's sizes from {task.interface()} to "
                    f"{own.interface()}, which one network cannot serve",
                    "phases",
                )

    def variables(self, task: Task) -> Variables:
        declared = {
            "step": Variable("training step", "step"),
            "loss": Variable("training loss", "step"),
            "learning_rate": Variable("learning rate", "step"),
            "final_loss": Variable("training loss at the last logged point"),
            "trials_per_update": Variable("trials in each update"),
            **cost_variables(task),
        }
        for each in [task, *(phase.task for phase in self.phases if phase.task)]:
            declared |= stacked(each.terms, "step")
        if self.evaluates:
            declared["evaluation_step"] = Variable("training step", "evaluation_step")
            declared |= stacked(task.metrics, "evaluation_step")
        return declared

    def kept_steps(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.checkpoints)))

    def last_step(self) -> int:
        return self.steps

    def shortened(self, step: int) -> Self | None:
        if type(self) is not Gradient and type(self).shortened is Gradient.shortened:
            return None  # A subclass may use `steps` in ways of its own.
        phases, left = [], step
        for phase in self.phases:
            if left > 0:
                phases.append(Phase(steps=min(phase.steps, left), task=phase.task, optimizer=phase.optimizer))
            left -= phase.steps
        evaluate_at = (*(each for each in self.evaluate_at if each < step), step) if self.evaluate_at else ()
        return self.changed(
            evaluate_at=evaluate_at,
            phases=tuple(phases),
            steps=step,
            schedule=self.schedule.spanning(self.steps),
            checkpoints=tuple(each for each in self.checkpoints if each <= step),
        )

    def without_checkpoints(self) -> Self:
        is_plain = self.phases == (
            Phase(steps=self.steps),
        )  # So that a first phase goes on from plain steps.
        return self.changed(checkpoints=(), phases=() if is_plain else self.phases)

    def path(self, task: Task, model: Model | None, device: str = "cpu", threads: int = 1) -> choice.Path:
        if type(self) is not Gradient:
            return choice.Path("the training is a subclass, which may compute something else")
        if self.precision != "float32":
            return choice.Path("the library computes in float32 alone")
        if type(task).interface is Task.interface:
            return choice.Path("the task does not give its sizes")
        if self.freeze:
            return choice.Path("torch skips the gradients of frozen weights")

        def workload() -> Workload:
            # The first phase decides, so that every shorter form of a training takes the same path.
            first = _task_of(self.phases[0], task) if self.phases else task
            return Workload(
                interface=first.interface(),
                batch_size=side_by_side(first, self._batch_size(first)),
                is_fused=objective_of(first) is not None,
                threads=threads,
            )

        return choice.choose(model, workload, device)

    def fit(self, fitting: Fitting) -> Results:
        network, architecture = fitting.model, fitting.architecture
        if architecture is None and is_shipped(type(network)):
            architecture = getattr(network, "options", None)
        path = self.path(fitting.task, architecture, str(network.device), torch.get_num_threads())
        with choice.taking(path, network) as kernel:
            return self._fit(fitting, self._so_far(fitting, path.identity), kernel)

    def _fit(self, fitting: Fitting, progress: Progress, kernel: Kernel | None) -> Results:
        network = fitting.model
        try:
            with (
                frozen(network, self.freeze),
                self._precise(network.device),
                global_streams(fitting.task.seed),
            ):
                switches = _switches(network)
                optimizer = self._run_phases(fitting, progress, switches, kernel)
                can_go_on = _switches(network) == switches
                used = costs(fitting.task, network, progress.tokens)
            # Taken before the last points are added, which a longer training would not have.
            state = progress.state(optimizer) | {
                "buffers": _buffers(network),
                "attributes": _attributes(fitting),
            }
            fitting.state = state if can_go_on else None
            progress.close_window(fitting.report)
            if self.evaluates:
                self._evaluate(fitting, progress)
        except Exception:
            with suppress(Exception):  # The device may be past reading, or the loss not finite.
                progress.read_losses()
            progress.close_window(fitting.report)
            fitting.partial = progress.results(fitting.task.metrics)
            raise
        finally:
            network.eval()
        trials = progress.trials / self.steps
        return {
            **used,  # A task's own term or metric keeps its name.
            **progress.results(fitting.task.metrics),
            "final_loss": progress.curve[-1]["loss"],
            "trials_per_update": int(trials) if trials.is_integer() else trials,
        }

    def _precise(self, device: torch.device) -> AbstractContextManager[None]:
        return ready_for_bfloat16(device) if self.precision == "bfloat16" else nullcontext()

    def _so_far(self, fitting: Fitting, path: str) -> Progress:
        """From an interrupted attempt at this training, from a shorter one, or from the beginning."""
        file = fitting.resume_file
        if file is not None and is_intact(file) and (resumed := Progress.load(file, fitting.model, path)):
            progress = resumed
        elif fitting.earlier is not None:
            state = dict(fitting.earlier)
            if (other := state.get("path", "torch")) != path:
                raise Invalid(f"this state was left by the path '{other}', so '{path}' cannot go on from it")
            fitting.model.load_state_dict(state.pop("buffers"), strict=False)
            unpack_into(fitting.model, state.pop("attributes"))
            progress = Progress(**state)
        else:
            self._take_stock(fitting, progress := Progress(trials=0, tokens=0, path=path))
            return progress
        progress.recall(fitting.recall)
        self._evaluate_if_due(fitting, progress)  # A shorter training leaves its last one out of its state.
        return progress

    def _run_phases(
        self, fitting: Fitting, progress: Progress, switches: Switches, kernel: Kernel | None
    ) -> torch.optim.Optimizer:
        network, end, saved_at = fitting.model, 0, time.monotonic()
        rule, optimizer = self.optimizer, self.optimizer.build(network)
        peaks = _peak_rates(rule, optimizer)
        for phase in self.phases or (Phase(steps=self.steps),):
            if progress.step == end:
                progress.close_window(fitting.report)
                progress.carry = {}
            end += phase.steps
            if phase.optimizer is not None:
                rule, optimizer = phase.optimizer, phase.optimizer.build(network)
                peaks = _peak_rates(rule, optimizer)
            if progress.optimizer is not None and progress.step <= end:  # The phase that was left off.
                progress.take_up(optimizer)
            updater = Updater(
                network, _task_of(phase, fitting.task), rule, optimizer, peaks, self.clip, kernel
            )
            while progress.step < end:
                self._update(fitting, updater, rule.lr, progress)
                if (
                    progress.step == end
                    or progress.step in self.checkpoints
                    or self._is_evaluated(progress.step)
                ):
                    updater.let_go()
                self._take_stock(fitting, progress)
                is_due = time.monotonic() - saved_at >= fitting.resume_seconds
                if fitting.resume_file is not None and (is_due or progress.step in self.checkpoints):
                    if _switches(network) == switches:
                        _save(fitting, progress, optimizer)
                    saved_at = time.monotonic()
        return optimizer

    def _update(self, fitting: Fitting, updater: Updater, lr: float, progress: Progress) -> None:
        network, task, batch = fitting.model, updater.task, fitting.first_batch + progress.step
        if not network.training:
            network.train()
        step = Step(
            progress.step, self._batch_size(task), stream(task.seed, "batches", batch), progress.carry
        )
        seed_globals(task.seed, "noise", batch)
        losses = updater.backpropagate(step, self.accumulate, self.precision == "bfloat16")
        progress.trials += trials_in(task, step, self.accumulate)
        progress.tokens += tokens_in(task, step)
        span = self.schedule.horizon or self.steps
        factor = self.schedule.factor(progress.step + 1, span, progress.schedule_memory)
        progress.unread.append((progress.step + 1, losses, lr * factor))
        if not runs_ahead(updater.device) or type(self.schedule).observe is not Schedule.observe:
            progress.read_losses()
            self.schedule.observe(progress.window[-1]["loss"], progress.schedule_memory)
        progress.step += 1
        updater.step(factor)

    def _take_stock(self, fitting: Fitting, progress: Progress) -> None:
        """Log, evaluate and keep a checkpoint, each if it is due."""
        if progress.step % self.log_every == 0:
            progress.close_window(fitting.report)
        self._evaluate_if_due(fitting, progress)
        if progress.step in self.checkpoints:
            fitting.keep_checkpoint(progress.step)

    def _is_evaluated(self, step: int) -> bool:
        is_listed = step in self.evaluate_at and step < self.steps
        return is_listed or bool(self.evaluate_every and step % self.evaluate_every == 0)

    def _evaluate_if_due(self, fitting: Fitting, progress: Progress) -> None:
        if self._is_evaluated(progress.step):
            progress.read_losses()
            self._evaluate(fitting, progress)

    def _evaluate(self, fitting: Fitting, progress: Progress) -> None:
        if progress.evaluations and progress.evaluations[-1]["evaluation_step"] == progress.step:
            return
        task = fitting.task
        with torch.no_grad(), global_streams(task.seed, "evaluation"):
            metrics = task.evaluate(fitting.model.eval(), stream(task.seed, "evaluation"))
        progress.add_evaluation(metrics, fitting.report)


def _task_of(phase: Phase, task: Task) -> Task:
    return task if phase.task is None else phase.task.adapted(task, ()).changed(seed=task.seed)


def _switches(network: Network) -> Switches:
    """Which parameters learn and through how many hooks, and which modules keep their mode for training.

    No state holds these, so a training whose own code has changed them cannot be taken up again.
    """
    with_hooks = [(each.requires_grad, len(each._backward_hooks or ())) for each in network.parameters()]
    return with_hooks, [
        each.training for each in (network if network.training else network.train()).modules()
    ]


def _buffers(network: Network) -> dict[str, torch.Tensor]:
    """What training may change beside the parameters, which not every model counts among its weights."""
    parameters = dict(network.named_parameters(remove_duplicate=False))
    return {name: value.clone() for name, value in network.state_dict().items() if name not in parameters}


def _attributes(fitting: Fitting) -> np.ndarray:
    """What else has changed in the model."""
    return fitting.attributes.packed(fitting.model) if fitting.attributes else np.empty(0, np.uint8)


def _save(fitting: Fitting, progress: Progress, optimizer: torch.optim.Optimizer) -> None:
    """Unless a part of it cannot be stored. An interrupted training then starts over, to the same numbers."""
    if fitting.resume_file and not (fitting.attributes and fitting.attributes.unstorable(fitting.model)):
        with suppress(Unstorable):
            progress.save(fitting.resume_file, fitting.model, optimizer, _attributes(fitting))


def _peak_rates(rule: Optimizer, optimizer: torch.optim.Optimizer) -> list[float]:
    """By parameter group. If none was given a rate of its own, all take the rule's."""
    for number, group in enumerate(optimizer.param_groups):
        if not group["params"] and group.get("lr") != optimizer.defaults.get("lr"):
            raise Invalid(
                f"the optimizer's group {number} has a rate of its own, but no parameters to use it on"
            )
    rates = [group.get("lr") for group in optimizer.param_groups]
    return [rule.lr] * len(rates) if set(rates) == {optimizer.defaults.get("lr")} else rates  # type: ignore[return-value]
