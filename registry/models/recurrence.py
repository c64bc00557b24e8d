"""The plain recurrence h_t = φ(W h_{t-1} + drive_t), with a hand-written backward pass.

Autograd forms the gradient of W as one small product a step and sums them. Here it is a single large
product, and the states are written in place.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

import attrs
import torch
from torch import Tensor

ActivationName = Literal["relu", "tanh", "sigmoid", "linear"]
aten = torch.ops.aten


@attrs.frozen
class Activation:
    apply: Callable[[Tensor], Tensor]
    apply_in_place: Callable[[Tensor], Tensor]
    pull_back: Callable[[Tensor, Tensor], Tensor]  # (gradient at the output, output) -> at the input


ACTIVATIONS = {
    "relu": Activation(torch.relu, torch.relu_, lambda grad, out: aten.threshold_backward(grad, out, 0)),
    "tanh": Activation(torch.tanh, torch.tanh_, aten.tanh_backward),
    "sigmoid": Activation(torch.sigmoid, torch.sigmoid_, aten.sigmoid_backward),
    "linear": Activation(lambda x: x, lambda x: x, lambda grad, out: grad),
}


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor, state: Tensor, weight: Tensor, activation: Activation) -> Tensor:
        states = torch.cat([state[None], drive])  # (1 + time, batch, units)
        for before, now in pairwise(states):
            activation.apply_in_place(now.addmm_(before, weight.T))
        ctx.save_for_backward(states, weight)
        ctx.activation = activation
        return states[1:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        states, weight = ctx.saved_tensors
        grad_drive = torch.empty_like(states[1:])
        upstream = grad[-1]
        for t in reversed(range(len(grad))):
            grad_drive[t] = ctx.activation.pull_back(upstream, states[t + 1])
            upstream = torch.addmm(grad[t - 1], grad_drive[t], weight) if t else grad_drive[t] @ weight
        return grad_drive, upstream, grad_drive.flatten(0, 1).T @ states[:-1].flatten(0, 1), None


def recur(drive: Tensor, state: Tensor, weight: Tensor, activation: Activation) -> Tensor:
    """All states (time, batch, units), in the drive's precision, from the state before the first step."""
    return _Recurrence.apply(drive, state.to(drive.dtype), weight.to(drive.dtype), activation)
