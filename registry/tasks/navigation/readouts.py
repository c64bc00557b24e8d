"""Readouts: how a position is written as a target. Those here are coordinates, scored by squared error."""

from typing import Protocol

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ...component import Component, Invalid, param, register
from ...unwritten import unwritten
from ..base import in_full


class Code(Protocol):
    """A readout with its random parameters drawn. Positions are (..., 2), and codes (..., size)."""

    def encode(self, position: Tensor) -> Tensor: ...

    def decode(self, output: Tensor) -> Tensor: ...

    def loss(self, output: Tensor, target: Tensor) -> Tensor: ...

    def predicted(self, output: Tensor) -> Tensor:
        """A network's output on the scale of `encode`."""


class Readout(Component, kind="readout"):
    def size(self) -> int:
        raise unwritten(self, "size")

    def draw(self, box: float, rng: np.random.Generator) -> Code:
        raise unwritten(self, "draw")


def as_tensor(array: np.ndarray) -> Tensor:
    return in_full(torch.from_numpy(array))


class _Regressed:
    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return mse_loss(in_full(output), target)

    def predicted(self, output: Tensor) -> Tensor:
        return output


@attrs.frozen
class AffineCode(_Regressed):
    slopes: Tensor  # (inputs, size)
    intercepts: Tensor

    def encode(self, position: Tensor) -> Tensor:
        return position @ self.slopes + self.intercepts

    def decode(self, output: Tensor) -> Tensor:
        return (output - self.intercepts) @ torch.linalg.pinv(self.slopes)


def _random_affine(inputs: int, size: int, rng: np.random.Generator) -> AffineCode:
    return AffineCode(as_tensor(rng.uniform(-1, 1, (inputs, size))), as_tensor(rng.uniform(-1, 1, size)))


@attrs.frozen
class PolarCode(_Regressed):
    radial: AffineCode
    angles: Tensor  # Each angle cell's preferred bearing.

    def encode(self, position: Tensor) -> Tensor:
        bearing = torch.atan2(position[..., 1:], position[..., :1])
        radius = position.norm(dim=-1, keepdim=True)
        return torch.cat([self.radial.encode(radius), (bearing - self.angles).cos().exp()], -1)

    def decode(self, output: Tensor) -> Tensor:
        radial, angular = output.tensor_split([-len(self.angles)], -1)
        bearing = self.angles[angular.argmax(-1)]
        return self.radial.decode(radial) * torch.stack([bearing.cos(), bearing.sin()], -1)


@register("cartesian")
class Cartesian(Readout):
    """The two coordinates themselves."""

    def size(self) -> int:
        return 2

    def draw(self, box: float, rng: np.random.Generator) -> Code:
        return AffineCode(as_tensor(np.eye(2)), as_tensor(np.zeros(2)))


@register("affine")
class Affine(Readout):
    """High-dimensional Cartesian: xA + b, with the entries of A and b uniform on ±1."""

    cells: int = param(256, "Outputs.", at_least=2)

    def size(self) -> int:
        return self.cells

    def draw(self, box: float, rng: np.random.Generator) -> Code:
        return _random_affine(2, self.cells, rng)


@register("polar")
class Polar(Readout):
    """Half the cells are affine in the radius; the others are tuned to the bearing, as exp(cos(θ − θ_j))."""

    cells: int = param(256, "Outputs.", at_least=2)

    def __attrs_post_init__(self) -> None:
        if self.cells % 2:
            raise Invalid(f"the cells form two halves, so {self.cells} must be even", "cells")

    def size(self) -> int:
        return self.cells

    def draw(self, box: float, rng: np.random.Generator) -> Code:
        half = self.cells // 2
        return PolarCode(_random_affine(1, half, rng), as_tensor(rng.uniform(-np.pi, np.pi, half)))
