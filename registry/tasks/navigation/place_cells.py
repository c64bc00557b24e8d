"""Place-cell readouts (Sorscher et al., 2019; Schaeffer et al., 2022), scored by cross-entropy.

Throughout, e = |x − centre|² / 2σ² and f = e / surround², and softmax runs over cells.
"""

from collections.abc import Callable

import attrs
import numpy as np
import torch
from torch import Tensor

from ...component import Invalid, param, register, schema
from ...unwritten import unwritten
from ..base import in_full
from .readouts import Code, Readout, as_tensor

Spread = float | tuple[float, float]
FAINTEST = 50.0  # exp(−50) is nothing beside 1, and beyond exp(−87) floats turn subnormal and slow.


@attrs.frozen
class PlaceCode:
    centres: Tensor  # (cell, field, 2); NaN where a cell has fewer fields than the most.
    sigma: Tensor  # (cell, field)
    surround: Tensor  # (cell, field)
    tuning: Callable[[Tensor, Tensor], Tensor]  # (e, f) -> code
    is_inverted: bool = False  # Whether the cells nearest a position are the least active.

    def to(self, device: torch.device) -> "PlaceCode":
        moved = {name: getattr(self, name).to(device) for name in ("centres", "sigma", "surround")}
        return attrs.evolve(self, **moved)

    def encode(self, position: Tensor) -> Tensor:
        # Shapes are (..., cell, field). A cell answers with its nearest field alone.
        x, y = (position[..., axis, None, None] - self.centres[..., axis].contiguous() for axis in (0, 1))
        e = x.square_().addcmul_(y, y).mul_(0.5 / self.sigma**2)
        if self.centres.shape[1] == 1:
            return self.tuning(e[..., 0], e[..., 0] * self.surround[:, 0] ** -2)
        e, nearest = e.nan_to_num_(torch.inf).min(-1)
        return self.tuning(e, e / self.surround[np.arange(len(self.surround)), nearest] ** 2)

    def decode(self, output: Tensor) -> Tensor:
        """The mean centre of the three most active cells, taking the fields that lie closest together."""
        fields = self.centres[output.topk(3, largest=not self.is_inverted).indices.reshape(-1, 3)]
        choices = torch.cartesian_prod(*[torch.arange(fields.shape[2], device=fields.device)] * 3)
        decoded = []
        for chunk in fields.split(max(1, 2**20 // len(choices))):
            triples = chunk[:, np.arange(3), choices]  # (sample, choice, 3, 2)
            tightest = triples.var(-2).sum(-1).nan_to_num(torch.inf).argmin(-1)
            decoded.append(triples[np.arange(len(chunk)), tightest].mean(-2))
        return torch.cat(decoded).reshape(*output.shape[:-1], 2)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        return (
            -torch.dot(target.flatten(), in_full(output).log_softmax(-1).flatten()) / target[..., 0].numel()
        )

    def predicted(self, output: Tensor) -> Tensor:
        return output.softmax(-1)


def _softmin(exponent: Tensor) -> Tensor:
    return (exponent.amin(-1, keepdim=True) - exponent).clamp_(min=-FAINTEST).softmax(-1)


def _shifted(code: Tensor) -> Tensor:
    """Made a distribution over cells, by adding the size of the lowest value and normalising."""
    code = code.add_(code.amin(-1, keepdim=True).abs())
    return code.div_(code.sum(-1, keepdim=True))


@schema
class PlaceCells(Readout):
    cells: int = param(256, "Place cells, with centres uniform in the box.", at_least=3)
    sigma: Spread = param(0.12, "Field width in metres, or [low, high] to draw each field's.", above=0)
    extra_fields: float = param(0.0, "Each cell has 1 + Poisson(this) fields.", at_least=0, at_most=8)

    def __attrs_post_init__(self) -> None:
        for name, spread in (("sigma", self.sigma), ("surround", self._surround())):
            if isinstance(spread, tuple) and spread[0] > spread[1]:
                raise Invalid(f"write the lower end first: {sorted(spread)}", name)

    def tuning(self, e: Tensor, f: Tensor) -> Tensor:
        raise unwritten(self, "tuning")

    def _surround(self) -> Spread:
        return 1.0

    def _is_inverted(self) -> bool:
        return False

    def size(self) -> int:
        return self.cells

    def draw(self, box: float, rng: np.random.Generator) -> Code:
        counts = 1 + rng.poisson(self.extra_fields, self.cells)
        shape = (self.cells, counts.max())
        centres = rng.uniform(-box / 2, box / 2, (*shape, 2))
        centres[np.arange(shape[1]) >= counts[:, None]] = np.nan
        sigma, surround = (
            rng.uniform(np.min(each), np.max(each), shape) for each in (self.sigma, self._surround())
        )
        return PlaceCode(
            as_tensor(centres), as_tensor(sigma), as_tensor(surround), self.tuning, self._is_inverted()
        )


@register("gaussian")
class Gaussian(PlaceCells):
    """Gaussian fields: softmax(−e)."""

    def tuning(self, e: Tensor, f: Tensor) -> Tensor:
        return _softmin(e)


@schema
class CentreSurround(PlaceCells):
    surround: Spread = param(2.0, "The surround's SD over the centre's, or [low, high] to draw it.", above=1)

    def _surround(self) -> Spread:
        return self.surround


@register("difference_of_softmaxes")
class DifferenceOfSoftmaxes(CentreSurround):
    """softmax(−e) − softmax(−f), shifted and normalised. Often miscalled a difference of Gaussians."""

    def tuning(self, e: Tensor, f: Tensor) -> Tensor:
        return _shifted(_softmin(e).sub_(_softmin(f)))


@register("difference_of_gaussians")
class DifferenceOfGaussians(CentreSurround):
    """excitation·exp(−e) − inhibition·exp(−f), shifted and normalised. At unit amplitudes it is a trough."""

    excitation: float = param(1.0, "Amplitude of the centre.", above=0)
    inhibition: float = param(1.0, "Amplitude of the surround.", above=0)

    def tuning(self, e: Tensor, f: Tensor) -> Tensor:
        centre, surround = (each.clamp(max=FAINTEST).neg_().exp_() for each in (e, f))
        return _shifted(self.excitation * centre - self.inhibition * surround)

    def _is_inverted(self) -> bool:
        return self.excitation <= self.inhibition


@register("softmax_of_differences")
class SoftmaxOfDifferences(CentreSurround):
    """softmax(f − e), which is a slightly wider Gaussian."""

    def tuning(self, e: Tensor, f: Tensor) -> Tensor:
        return _softmin(e - f)
