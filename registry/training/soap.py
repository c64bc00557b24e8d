"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024)."""

from typing import Any

import torch
from torch import Tensor, nn

from ...errors import suggest
from ..component import Invalid, param, register
from .optimizers import Optimizer, uncompiled

WIDEST = 1024  # A longer axis is not rotated, since its basis would cost more than the weights.


@register("soap")
class SOAP(Optimizer):
    """Adam along the principal axes of each weight array's gradients (Vyas et al., 2024).

    Weight decay is decoupled. Vectors, and axes of over 1024 entries, are not rotated.
    """

    betas: tuple[float, float] = param((0.9, 0.99), "Decay of the two moments.", at_least=0, below=1)
    eps: float = param(1e-10, "Added to the denominator.", above=0)
    memory: float = param(0.97, "Decay of the gradients' covariances at each sample.", at_least=0, below=1)
    sample_every: int = param(4, "Updates between those samples, once the axes are first turned.", at_least=1)
    turn_every: int = param(20, "Updates between turns of the axes.", at_least=1)
    decayed: tuple[str, ...] | None = param(None, "If given, the names of the only weights that decay.")

    def build(self, network: nn.Module) -> torch.optim.Optimizer:
        if self.decayed is None:
            return _SOAP(self.groups(network), self)
        named = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        if unknown := [name for name in self.decayed if name not in named]:
            raise Invalid(
                f"the model trains no weight '{unknown[0]}'. {suggest(unknown[0], named)}", "decayed"
            )
        groups = [
            {"params": [weight], "weight_decay": self.weight_decay if name in self.decayed else 0.0}
            for name, weight in named.items()
        ]
        return _SOAP(groups, self)


def _rotated(values: Tensor, bases: dict[int, Tensor], back: bool = False) -> Tensor:
    """Each axis in turn goes from first to last, so that a rotation is one product and needs no copy."""
    if not bases:
        return values
    shape = values.shape
    for axis, side in enumerate(shape):
        values = values.reshape(side, -1).T
        if axis in bases:
            values = values @ (bases[axis].T if back else bases[axis])
    return values.reshape(shape)


class _SOAP(uncompiled(torch.optim.Optimizer)):  # type: ignore[misc]
    """Both moments are kept in the rotated axes."""

    def __init__(self, groups: list[dict[str, Any]], options: SOAP) -> None:
        super().__init__(groups, {"lr": options.lr})
        self.options = options

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = self._direction(weight.grad, self.state[weight])
                    weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=group["lr"])

    def _direction(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        options = self.options
        if not state:
            sides = {a: side for a, side in enumerate(gradient.shape) if gradient.ndim > 1 and side <= WIDEST}
            state["covariances"] = {axis: gradient.new_zeros(side, side) for axis, side in sides.items()}
            state.update(updates=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        updates = state["updates"] = state["updates"] + 1
        if updates <= options.turn_every or updates % options.sample_every == 0:
            for axis, covariance in state["covariances"].items():
                unfolded = gradient.movedim(axis, 0).flatten(1)
                covariance.addmm_(unfolded, unfolded.T, beta=options.memory)
        if updates == 1:
            state["bases"] = {
                axis: torch.linalg.eigh(covariance.double()).eigenvectors.flip(1).to(gradient)
                for axis, covariance in state["covariances"].items()
            }
        elif updates % options.turn_every == 0:
            self._turn(state)
        (first, second), rotated = options.betas, _rotated(gradient, state["bases"])
        mean = state["mean"].lerp_(rotated, 1 - first) / (1 - first**updates)
        square = state["square"].lerp_(rotated.square(), 1 - second) / (1 - second**updates)
        return _rotated(mean.div_(square.sqrt_().add_(options.eps)), state["bases"], back=True)

    def _turn(self, state: dict[str, Any]) -> None:
        """One step of power iteration, which keeps each axis close to the one whose second moment it inherits."""
        mean = _rotated(state["mean"], state["bases"], back=True)
        for axis, covariance in state["covariances"].items():
            basis = state["bases"][axis]
            # The ridge holds axes still in directions that no gradient has taken.
            pushed = covariance @ basis + (1e-7 * covariance.trace() + 1e-30) * basis
            order = (basis * pushed).sum(0).argsort(descending=True, stable=True)
            state["square"] = state["square"].index_select(axis, order)
            state["bases"][axis] = torch.linalg.qr(pushed[:, order]).Q
        state["mean"] = _rotated(mean, state["bases"])
