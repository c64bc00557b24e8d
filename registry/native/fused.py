"""A shipped task's loss and all its gradients in one call, without autograd."""

from typing import Any

import torch
from torch import Tensor

from ..tasks.base import Batch, Task, to_device
from .agreement import Tensors, require_agreement
from .kernel import Kernel, table_of
from .objectives import Objective


class FusedLoss:
    """It holds the addresses of the network's weights. So it is made anew after other code has had the network."""

    def __init__(self, kernel: Kernel, task: Task, objective: Objective) -> None:
        self.kernel, self.task, self.objective = kernel, task, objective
        self.parameters = list(kernel.network.parameters())
        sizes = [each.numel() for each in self.parameters]
        self.flat = torch.zeros(sum(sizes))
        # Each is laid out as its parameter is, which torch's fused optimizers take for granted.
        self.gradients = [
            part.as_strided(each.shape, torch.empty_like(each).stride())
            for part, each in zip(self.flat.split(sizes), self.parameters, strict=True)
        ]
        self._bind()

    @classmethod
    def of(cls, kernel: Kernel, task: Task, objective: Objective) -> "FusedLoss | None":
        """None if autograd has work to do that the kernel knows nothing of."""
        network = kernel.network
        is_free = all(
            each.requires_grad
            and not (each._backward_hooks or each._post_accumulate_grad_hooks)
            and each.grad is None
            for each in network.parameters()
        )
        return cls(kernel, task, objective) if is_free and kernel.is_whole() else None

    def _bind(self) -> None:
        own = dict(zip(map(id, self.parameters), self.gradients, strict=True))
        self.weights = self.kernel.weights()
        # A low-rank matrix, say, is made from parameters, and autograd takes its gradient back to them.
        self.made = [
            (each, torch.zeros_like(each))
            for each in self.weights
            if each is not None and id(each) not in own
        ]
        own |= {id(each): gradient for each, gradient in self.made}
        self.table = table_of(self.weights, [own.get(id(each)) for each in self.weights])

    def begin(self) -> None:
        """Give every parameter a gradient of 0."""
        self.flat.zero_()
        if self.parameters[0].grad is not self.gradients[0]:
            for each, gradient in zip(self.parameters, self.gradients, strict=True):
                each.grad = gradient

    def add(self, batch: Batch, weight: float) -> dict[str, Any]:
        """Add the gradients of `weight` times one batch's loss. Returns the loss and its terms."""
        if not self.kernel.is_checked:
            self._check(batch)
        return self._natively(batch, weight) or self._by_autograd(batch, weight)

    def _natively(self, batch: Batch, weight: float) -> dict[str, Any] | None:
        if self.made:
            self._bind()
        losses: Any = self.kernel.add_gradients(self.objective(batch), self.table, weight)
        if losses and self.made:
            penalty = self.kernel.network.penalty()
            (weight * penalty + sum((each * gradient).sum() for each, gradient in self.made)).backward()
            losses["loss"] += float(torch.as_tensor(penalty).detach())
        return losses

    def _by_autograd(self, batch: Batch, weight: float) -> dict[str, Any]:
        network = self.kernel.network
        losses = dict(self.task.loss(network, to_device(batch, network.device)))
        losses["loss"] = losses["loss"] + network.penalty()
        (weight * losses["loss"]).backward()
        return {name: value.detach() for name, value in losses.items()}

    def _check(self, batch: Batch) -> None:
        """It leaves the gradients, and the generator of any noise, as they were."""
        before = self.flat.clone()

        def answers(way: Any) -> Tensors:
            self.flat.zero_()
            with torch.random.fork_rng([]), self.kernel.aside():
                losses = way(batch, 1.0)
            gradients: list[Tensor] = [each.clone() for each in self.gradients]
            return [torch.as_tensor(losses["loss"]), *gradients] if losses else []

        if native := answers(self._natively):
            require_agreement(native, lambda: answers(self._by_autograd), self.parameters)
            self.kernel.is_checked = True
        self.flat.copy_(before)
