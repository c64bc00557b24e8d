"""Holding a kernel's numbers against those of the torch network, which is the definition."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ...errors import ModelsysError

Tensors = Sequence[Tensor | None]
TOLERANCE = 1e-3  # Of a tensor's norm. Rounding usually leaves 1e-6.
FLOOR = 1e-5  # Of the largest norm, for a gradient that is 0 but for rounding.
ABSOLUTE = 1e-5  # Once a probability is 1 to the last bit, the loss and every gradient are only rounding.
NUDGE = 1e-5


class Disagreement(ModelsysError):
    """The native library does not compute what the torch network does."""


def require_agreement(native: Tensors, by_torch: Callable[[], Tensors], weights: Sequence[Tensor]) -> None:
    """In a chaotic network, or with a ReLU on the edge, rounding alone can part the two.

    So a gap is also allowed if torch's own numbers move about as far when the weights are nudged.
    """
    expected = by_torch()
    sizes = _gaps(expected, [None] * len(expected))
    if not sizes.isfinite().all():  # The training has diverged, and will say so itself.
        return
    gaps, allowed = _gaps(native, expected), TOLERANCE * sizes + FLOOR * sizes.max() + ABSOLUTE
    if (gaps <= allowed).all():
        return
    for nudge in (NUDGE, -NUDGE):
        allowed += 10 * _gaps(_nudged(by_torch, weights, nudge), expected).nan_to_num(torch.inf)
    if not (gaps <= allowed).all():
        worst = (gaps / allowed).nan_to_num(torch.inf).argmax()
        raise Disagreement(
            f"the native library and torch disagree on their first pass: an output or gradient of size "
            f"{sizes[worst]:.3g} differs by {gaps[worst]:.3g}. If your code changes how the model or the loss "
            "computes, set `resources: {native: false}`. Otherwise do the same, and report this as a fault."
        )


def _gaps(first: Tensors, second: Tensors) -> Tensor:
    zero = torch.zeros((), dtype=torch.float64)
    pairs = (
        [zero if each is None else each.detach().double() for each in pair]
        for pair in zip(first, second, strict=True)
    )
    return torch.stack([(a - b).norm() for a, b in pairs])


def _nudged(compute: Callable[[], Tensors], weights: Sequence[Tensor], nudge: float) -> Tensors:
    generator, originals = torch.Generator().manual_seed(0), [each.data.clone() for each in weights]
    try:
        for each in weights:
            each.data.mul_(1 + nudge * torch.randn(each.shape, generator=generator))
        return compute()
    finally:
        for each, original in zip(weights, originals, strict=True):
            each.data.copy_(original)
