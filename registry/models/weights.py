"""Recurrent weights with a structure: a low rank, Dale's law, or both."""

import torch
from torch import Tensor, nn


class StructuredWeights(nn.Module):
    """Stands where a linear layer would. `weight` (to, from) is made from free parameters at each use.

    With a rank those are `left` and `right` (unit, rank), and otherwise `magnitude`. Under Dale's law their
    absolute values count, and each column takes the sign of its unit. The excitatory units come first.
    """

    signs: Tensor | None

    def __init__(self, initial: Tensor, rank: int | None, excitatory: int | None) -> None:
        """`initial` is an unstructured matrix, or a diagonal. With a rank, its largest modes are kept."""
        super().__init__()
        units, self.has_rank = len(initial), rank is not None
        signs = None if excitatory is None else torch.where(torch.arange(units) < excitatory, 1.0, -1.0)
        self.register_buffer("signs", signs)
        # The fewer units' synapses start larger, so that excitation and inhibition balance.
        scale = torch.ones(units)
        if excitatory is not None and 0 < excitatory < units and initial.ndim == 2:
            scale[:excitatory], scale[excitatory:] = units - excitatory, excitatory
            scale /= scale.min()
        if rank is None:
            self.magnitude = nn.Parameter(initial.abs() * scale)
        else:
            left, values, right = torch.linalg.svd(initial)
            root = values[:rank].sqrt()
            self.left = nn.Parameter(left[:, :rank] * root)
            self.right = nn.Parameter(right[:rank].T * root * scale[:, None])

    @property
    def weight(self) -> Tensor:
        if self.signs is None:
            return self.left @ self.right.T
        return self.signs * (self.left.abs() @ self.right.abs().T if self.has_rank else self.magnitude.abs())
