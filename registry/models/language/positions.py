"""Position encodings that have no weights."""

import torch
from torch import Tensor


def _angles(like: Tensor, start: int, base: float) -> Tensor:
    """(time, size / 2) for `like` (..., time, size), which begins at position `start`."""
    time, size = like.shape[-2:]
    dtype = torch.promote_types(like.dtype, torch.float32)  # bfloat16 cannot count past 256.
    rates = base ** -(torch.arange(0, size, 2, dtype=dtype, device=like.device) / size)
    return torch.outer(torch.arange(start, start + time, dtype=dtype, device=like.device), rates)


def sinusoids(stream: Tensor, start: int, base: float) -> Tensor:
    """What Vaswani et al. (2017) add to `stream` (batch, time, width): sines in even units, cosines in odd."""
    angles = _angles(stream, start, base)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, : stream.shape[-1]].to(stream.dtype)


def rotated(vectors: Tensor, start: int, base: float) -> Tensor:
    """Queries or keys (batch, heads, time, size), turned by their positions (Su et al., 2021).

    Unit i turns with unit i + size / 2, as in transformers' Llama and GPT-NeoX.
    """
    angles = _angles(vectors, start, base)
    cos, sin = angles.cos().to(vectors.dtype), angles.sin().to(vectors.dtype)
    first, second = vectors.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)
