"""A recurrent network whose weights depend on the displacement (Schaeffer et al., 2023)."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from ..component import param, register
from ..tasks.base import Task
from ..tasks.navigation.moves import Displacements
from .base import NeuralModel
from .network import Network


@register("transition_rnn")
class TransitionRNN(NeuralModel):
    """g_t = ReLU(W(v_t) g_{t-1}), scaled to unit length, where an MLP makes W from the displacement v."""

    accepts = (Displacements,)

    units: int = param(64, "Size of the state.", at_least=2)
    layers: tuple[int, ...] = param((32, 15), "Widths of the MLP's hidden layers.", at_least=1)
    init_sd: float = param(
        0.02, "SD of the MLP's last weights. Its last bias starts as the identity.", above=0
    )
    rescale: bool = param(True, "Divide displacements by the task's reach.")
    learn_start: bool = param(False, "Train the first state, which is otherwise fixed and random.")

    def sites(self) -> tuple[str, ...]:
        return ("state", "hidden")

    def build(self, task: Task) -> "TransitionNetwork":
        return TransitionNetwork(self, task.interface().reach if self.rescale else 1.0)


class TransitionNetwork(Network):
    def __init__(self, options: TransitionRNN, reach: float) -> None:
        super().__init__()
        units, widths = options.units, (2, *options.layers)
        self.reach = reach
        self.features = nn.Sequential(
            *(part for io in pairwise(widths) for part in (nn.Linear(*io), nn.ReLU()))
        )
        # W(v) = basis[0] + Σ feature_k(v)·basis[k], each matrix being (to, from).
        varying = options.init_sd * torch.randn(widths[-1], units, units)
        self.basis = nn.Parameter(torch.cat([torch.eye(units)[None], varying]))
        self.start = nn.Parameter(torch.rand(units), requires_grad=options.learn_start)

    def forward(self, moves: Tensor, order: Tensor) -> Tensor:
        """States (1 + time, path, units) for the `moves` (move, 2) made in the `order` (time, path).

        Every move must be made equally often.
        """
        start = self.first_state().expand(order.shape[1], -1)
        if self.training and not self.edits:  # A training batch has few distinct moves.
            states = self.onward(start, moves, order)
        else:
            path, stacked = [start], self.basis.flatten(0, 1).T  # (from, matrix × to)
            for weights in self._mixture(moves)[order][:, :, None]:  # (path, 1, matrix)
                candidates = (path[-1] @ stacked).unflatten(1, self.basis.shape[:2])
                state = self.site("hidden", normalize(torch.bmm(weights, candidates)[:, 0].relu()))
                path.append(self.site("state", state))
            states = torch.stack(path)
        for name in ("hidden", "state"):
            self.record(name, states[1:])
        return states

    def first_state(self) -> Tensor:
        return normalize(self.start.relu(), dim=0)

    def onward(self, start: Tensor, moves: Tensor, order: Tensor) -> Tensor:
        """As a call of the network, but from the states `start` (path, units), and with no sites."""
        matrices = torch.tensordot(self._mixture(moves).to(self.basis), self.basis, 1).to(start)
        with torch.autocast(start.device.type, enabled=False):
            return _Transitions.apply(matrices, order, start)

    def _mixture(self, moves: Tensor) -> Tensor:
        """(move, matrix)"""
        return pad(self.features(moves / self.reach), (1, 0), value=1.0)


def _products(vectors: Tensor, stacked: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    """Each vector times its own matrix: the `rows` of `stacked` from its offset on.

    Gathering the matrices first costs most of a step, and the checks of `functional.embedding_bag` a tenth.
    """
    return torch.embedding_bag(stacked, rows, offsets, per_sample_weights=vectors.view(-1))[0]


class _Transitions(torch.autograd.Function):
    """The recurrence with a matrix for each move. Autograd would keep one for each path and step."""

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, order: Tensor, start: Tensor) -> Tensor:
        units = start.shape[1]
        rows = order[..., None] * units + torch.arange(units, device=order.device)
        rows = rows.flatten(1)  # (time, path × units)
        offsets = torch.arange(0, rows.shape[1], units, device=order.device)
        states, norms, transposed = [start.contiguous()], [], matrices.detach().mT.flatten(0, 1)
        for chosen in rows:
            active = _products(states[-1], transposed, chosen, offsets).relu_()
            norms.append(torch.linalg.vector_norm(active, dim=1, keepdim=True).clamp_min_(1e-12))
            states.append(active.div_(norms[-1]))
        path = torch.stack(states)
        ctx.save_for_backward(matrices, order, rows, offsets, path, torch.stack(norms))
        return path

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:
        matrices, order, rows, offsets, path, norms = ctx.saved_tensors
        stacked, states = matrices.detach().flatten(0, 1), path[1:]
        # Normalising removes a gradient's radial part. What comes back from later steps has none.
        radial = (grad[1:] * states).sum(2, keepdim=True)
        slopes = states.sign().div_(norms)
        grad_drive = torch.addcmul(grad[1:], radial, states, value=-1).mul_(slopes)
        upstream = torch.zeros_like(grad[0])
        for own, slope, chosen in reversed([*zip(grad_drive, slopes, rows, strict=True)]):
            upstream = _products(own.addcmul_(upstream, slope), stacked, chosen, offsets)
        uses = order.flatten().argsort(stable=True)
        drives, sources = (  # (move, use, units)
            each.flatten(0, 1).index_select(0, uses).unflatten(0, (len(matrices), -1))
            for each in (grad_drive, path[:-1])
        )
        return drives.mT @ sources, None, grad[0] + upstream
