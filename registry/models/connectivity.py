"""Which recurrent synapses exist. A mask is fixed before training and knows nothing of the task."""

import math

import torch
from torch import Tensor

from ..component import Component, Invalid, param, register
from ..unwritten import unwritten


class Connectivity(Component, kind="connectivity"):
    """Which recurrent synapses exist. Write `mask`."""

    def check(self, units: int) -> None:
        """Raise `Invalid` if a network of this size cannot be wired this way."""

    def mask(self, units: int) -> Tensor | None:
        """Booleans of shape (to, from), or None if every synapse exists.

        Shape (units,) says that no unit feeds another. The network then holds its weights as a vector.
        """
        raise unwritten(self, "mask")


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


@register("random")
class Random(Local):
    """The control for `local`: its autapses, with its other synapses placed at random."""

    def mask(self, units: int) -> Tensor:
        mask, lateral = super().mask(units), ~torch.eye(units, dtype=torch.bool)
        mask[lateral] = mask[lateral][torch.randperm(units * (units - 1))]
        return mask


@register("autapses")
class Autapses(Connectivity):
    """Each unit feeds only itself. It is `local` at radius 0, for any size and at a fraction of the cost."""

    def mask(self, units: int) -> Tensor:
        return torch.ones(units, dtype=torch.bool)


@register("feedforward")
class Feedforward(Connectivity):
    """No recurrent synapses: a plain cell then has no memory."""

    def mask(self, units: int) -> Tensor:
        return torch.zeros(units, dtype=torch.bool)
