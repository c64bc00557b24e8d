"""Which recurrent synapses exist. A mask is fixed before training and knows nothing of the task."""

import math

import torch
from torch import Tensor

from ..component import Component, Invalid, param, register


class Connectivity(Component, kind="connectivity"):
    def check(self, units: int) -> None:
        """Raise `Invalid` if a network of this size cannot be wired this way."""

    def mask(self, units: int) -> Tensor | None:
        """Booleans of shape (to, from), or None if every synapse exists."""
        raise NotImplementedError


@register("dense")
class Dense(Connectivity):
    """Every unit feeds every unit."""

    def mask(self, units: int) -> None:
        return None


@register("local")
class Local(Connectivity):
    """Units sit on a square lattice with wrapped edges and feed those nearby (Khona et al., 2023)."""

    radius: float = param(4.0, "Longest synapse, in lattice spacings; 0 leaves only autapses.", at_least=0)

    def check(self, units: int) -> None:
        side = math.isqrt(units)
        if side**2 != units:
            raise Invalid(
                f"a lattice needs a square number of units, such as {side**2}, not {units}", "units"
            )

    def mask(self, units: int) -> Tensor:
        side = math.isqrt(units)
        place = torch.cartesian_prod(torch.arange(side), torch.arange(side))  # (unit, row and column)
        offset = (place[:, None] - place).abs()
        return torch.minimum(offset, side - offset).square().sum(-1) <= self.radius**2
