"""The two halves of an update, gradients and a step, by torch or by the native library."""

from typing import Any

import torch

from ..models.network import Network
from ..native.adam import NativeAdam
from ..native.fused import FusedLoss
from ..native.kernel import Kernel
from ..native.objectives import objective_of
from ..tasks.base import Step, Task
from .optimizers import SGD, Adam, AdamW, Optimizer, RMSprop


class Updater:
    """For one task and one optimizer. `peaks` are the rates of the optimizer's groups before the schedule."""

    def __init__(
        self,
        network: Network,
        task: Task,
        rule: Optimizer,
        optimizer: torch.optim.Optimizer,
        peaks: list[float],
        clip: float | None,
        kernel: Kernel | None,
    ) -> None:
        self.network, self.task, self.optimizer, self.peaks, self.clip = network, task, optimizer, peaks, clip
        self.kernel, self.objective = kernel, objective_of(task) if kernel else None
        if kernel:
            kernel.is_checked = False  # Each phase may have a loss of its own.
        # Another optimizer may replace the weights or keep their gradients.
        self.is_shipped_rule = type(rule) in (Adam, AdamW, RMSprop, SGD)
        self.adam = (
            NativeAdam(kernel.library, optimizer, peaks, clip)
            if kernel and type(rule) in (Adam, AdamW)
            else None
        )
        self.fused: FusedLoss | None = None
        self.device = network.device

    def let_go(self) -> None:
        """Before other code is given the network."""
        self.fused = None
        if self.adam:
            for weight, *_ in self.adam.members:  # As `zero_grad` does, without its call to the profiler.
                weight.grad = None
        else:
            self.optimizer.zero_grad()

    def backpropagate(self, step: Step, accumulate: int, is_bfloat16: bool) -> list[dict[str, Any]]:
        """Accumulate one update's gradients. Returns each batch's loss and terms."""
        network, task, batches = self.network, self.task, []
        if self.kernel and self.objective and not self.fused:
            self.fused = FusedLoss.of(self.kernel, task, self.objective)
        if self.fused:
            self.fused.begin()
        for _ in range(accumulate):
            if self.fused:
                step.batches.append(task.sample(step.batch_size, step.rng))
                batches.append(self.fused.add(step.batches[-1], 1 / accumulate))
                continue
            with torch.autocast(self.device.type, torch.bfloat16, is_bfloat16):
                losses = dict(task.training_loss(network, step))
            if isinstance(penalty := network.penalty(), torch.Tensor) or penalty:
                losses["loss"] = losses["loss"] + penalty
            (losses["loss"] if accumulate == 1 else losses["loss"] / accumulate).backward()
            batches.append({name: value.detach() for name, value in losses.items()})
        return batches

    def step(self, factor: float) -> None:
        for group, peak in zip(self.optimizer.param_groups, self.peaks, strict=True):
            group["lr"] = peak * factor
        if not (self.adam and self.adam.step(factor)):
            if self.clip is not None:
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)
            self.optimizer.step()
        if not (self.fused and self.is_shipped_rule):
            self.let_go()
