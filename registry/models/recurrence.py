"""The plain recurrence h_t = φ(W h_{t-1} + drive_t), with a hand-written backward pass.

Autograd forms the gradient of W as one small product a step and sums them. Here it is a single large
product, and the states are written in place.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Literal

import attrs
import torch
from torch import Tensor

ActivationName = Literal["relu", "tanh", "sigmoid", "linear"]


@attrs.frozen
class Activation:
    apply: Callable[[Tensor], Tensor]
    apply_in_place: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor], Tensor]  # As a function of the output.


ACTIVATIONS = {
    "relu": Activation(torch.relu, torch.relu_, torch.sign),
    "tanh": Activation(torch.tanh, torch.tanh_, lambda out: 1 - out * out),
    "sigmoid": Activation(torch.sigmoid, torch.sigmoid_, lambda out: out * (1 - out)),
    "linear": Activation(lambda x: x, lambda x: x, torch.ones_like),
}


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, drive: Tensor, sizes: Sequence[int], state: Tensor, weight: Tensor, activation: Activation
    ) -> Tensor:
        states, transposed = drive.clone(), weight.t()
        for before, now in _transitions(state, states, sizes):
            activation.apply_in_place(_feed(now, before, transposed))
        ctx.save_for_backward(states, state, weight)
        ctx.sizes, ctx.activation = sizes, activation
        return states

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor, Tensor, None]:
        states, state, weight = ctx.saved_tensors
        grad_drive, grad_state = grad.clone(), torch.zeros_like(state)
        slopes = list(ctx.activation.slope(states).split(ctx.sizes))
        for before, now in reversed(_transitions(grad_state, grad_drive, ctx.sizes)):
            _feed(before, now.mul_(slopes.pop()), weight)
        sources = torch.cat([before for before, _ in _transitions(state, states, ctx.sizes)])
        grad_weight = grad_drive.T @ sources if weight.ndim == 2 else sources.mul_(grad_drive).sum(0)
        return grad_drive, None, grad_state, grad_weight, None


def _transitions(first: Tensor, rows: Tensor, sizes: Sequence[int]) -> list[tuple[Tensor, Tensor]]:
    """Views of each step's rows, beside those of the same sequences one step earlier."""
    steps = zip(pairwise([first, *rows.split(sizes)]), sizes, strict=True)
    return [(before if before.shape[0] == size else before[:size], now) for (before, now), size in steps]


def _feed(total: Tensor, source: Tensor, weight: Tensor) -> Tensor:
    return total.addmm_(source, weight) if weight.ndim == 2 else total.addcmul_(source, weight)


def recur(
    drive: Tensor, sizes: Sequence[int], state: Tensor, weight: Tensor, activation: Activation
) -> Tensor:
    """The state after each row of `drive` (rows, units), in the drive's precision.

    Rows are in order of time, and step t has `sizes[t]` of them: the sequences that are still running,
    longest first. `state` precedes the first step. A vector of weights stands for a diagonal matrix.
    """
    return _Recurrence.apply(drive, sizes, state.to(drive.dtype), weight.to(drive.dtype), activation)
