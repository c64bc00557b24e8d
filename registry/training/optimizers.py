"""Optimizers, as torch defines them."""

import inspect
from typing import Any, Literal

import torch
from torch import nn

from ..component import Component, param, register, schema
from ..unwritten import unwritten


def is_dense(weight: torch.Tensor) -> bool:
    """Whether its memory has no gaps, as that of a slice of a larger matrix has."""
    return weight.permute(sorted(range(weight.ndim), key=weight.stride, reverse=True)).is_contiguous()


def _can_fuse(network: nn.Module) -> bool:
    """torch's fused step refuses complex parameters, and updates those with gaps wrongly."""
    return all(
        each.is_floating_point() and is_dense(each) for each in network.parameters() if each.requires_grad
    )


def uncompiled(kind: type[Any]) -> Any:
    """The same optimizer, without the wrappers that are there for `torch.compile`.

    Their first call imports the compiler, which takes each process a second or two.
    """
    wrapped = ("add_param_group", "zero_grad", "state_dict", "load_state_dict")
    methods = {name: inspect.unwrap(getattr(kind, name)) for name in wrapped}
    step = torch.no_grad()(inspect.unwrap(kind.step))
    return type(kind.__name__, (kind,), {**methods, "step": step, "__module__": __name__})


TorchSGD, TorchAdam, TorchAdamW, TorchRMSprop = map(
    uncompiled, (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW, torch.optim.RMSprop)
)


@schema
class Optimizer(Component, kind="optimizer"):
    """An update rule. Write `build`."""

    lr: float = param(1e-3, "Peak learning rate.", above=0)
    weight_decay: float = param(0.0, "Weight decay.", at_least=0)
    decays: Literal["matrices", "all"] = param("matrices", "`matrices` spares biases and norm gains.")

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        raise unwritten(self, "build")

    def groups(self, network: nn.Module) -> list[dict[str, Any]]:
        """The parameters to train, as torch takes them, grouped by their weight decay."""
        by_decay: dict[float, list[nn.Parameter]] = {}
        for weight in network.parameters():
            if weight.requires_grad:
                decay = self.weight_decay if weight.ndim > 1 or self.decays == "all" else 0.0
                by_decay.setdefault(decay, []).append(weight)
        return [{"params": weights, "weight_decay": decay} for decay, weights in by_decay.items()]


@register("sgd")
class SGD(Optimizer):
    """Stochastic gradient descent with momentum."""

    momentum: float = param(0.0, "Share of the last update that is kept.", at_least=0, below=1)

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        return TorchSGD(self.groups(network), self.lr, momentum=self.momentum)


@register("adam")
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015). Weight decay is added to the gradient."""

    betas: tuple[float, float] = param((0.9, 0.999), "Decay of the two moments.", at_least=0, below=1)
    eps: float = param(1e-8, "Added to the denominator.", above=0)

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        return TorchAdam(self.groups(network), self.lr, self.betas, self.eps, fused=_can_fuse(network))


@register("adamw")
class AdamW(Adam):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        return TorchAdamW(self.groups(network), self.lr, self.betas, self.eps, fused=_can_fuse(network))


@register("rmsprop")
class RMSprop(Optimizer):
    """Steps divided by a running root mean square of the gradient."""

    alpha: float = param(0.9, "Decay of the mean square.", at_least=0, below=1)
    momentum: float = param(0.0, "Share of the last update that is kept.", at_least=0, below=1)
    eps: float = param(1e-7, "Added to the denominator.", above=0)

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        return TorchRMSprop(self.groups(network), self.lr, self.alpha, self.eps, momentum=self.momentum)
