"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024)."""

from typing import Any

import torch
from torch import Tensor, nn

from ...errors import suggest
from ..component import Invalid, param, register
from .optimizers import Optimizer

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
    for axis, basis in bases.items():
        values = (values.movedim(axis, -1) @ (basis.T if back else basis)).movedim(-1, axis)
    return values


class _SOAP(torch.optim.Optimizer):
    """The first moment is kept in the weights' own axes, and the second in the rotated ones."""

    def __init__(self, groups: list[dict[str, Any]], options: SOAP) -> None:
        super().__init__(groups, {"lr": options.lr})
        self.options = options

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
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
        (first, second), bases = options.betas, state["bases"]
        mean = _rotated(state["mean"].lerp_(gradient, 1 - first), bases) / (1 - first**updates)
        square = state["square"].lerp_(_rotated(gradient, bases).square(), 1 - second) / (1 - second**updates)
        return _rotated(mean.div_(square.sqrt_().add_(options.eps)), bases, back=True)

    def _turn(self, state: dict[str, Any]) -> None:
        """One step of power iteration, which keeps each axis close to the one whose second moment it inherits."""
        for axis, covariance in state["covariances"].items():
            basis = state["bases"][axis]
            # The ridge holds axes still in directions that no gradient has taken.
            pushed = covariance @ basis + (1e-7 * covariance.trace() + 1e-30) * basis
            order = (basis * pushed).sum(0).argsort(descending=True, stable=True)
            state["square"] = state["square"].index_select(axis, order)
            state["bases"][axis] = torch.linalg.qr(pushed[:, order]).Q
