"""Random streams, derived from a seed and a purpose.

No stream depends on how much another was used. So runs with one seed share their task structure and
test data, and a resumed training needs no saved generator: each step derives its own.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b

import numpy as np
import torch


def _entropy(seed: int, purpose: tuple[str | int, ...]) -> int:
    text = "/".join(map(str, (seed, *purpose)))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(_entropy(seed, purpose))


def _torch_generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]


@contextmanager
def torch_stream(seed: int, *purpose: str | int) -> Iterator[None]:
    """Seed torch's global generators for a block (initialisers, dropout), then put them back."""
    generators = _torch_generators()
    saved = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(_entropy(seed, purpose))
    try:
        yield
    finally:
        for generator, state in zip(generators, saved, strict=True):
            generator.set_state(state)


@contextmanager
def global_streams(seed: int, *purpose: str | int) -> Iterator[None]:
    """As `torch_stream`, with NumPy's and Python's global generators too: for code written elsewhere."""
    saved = np.random.get_state(), random.getstate()
    try:
        with torch_stream(seed, *purpose):
            seed_globals(seed, *purpose)
            yield
    finally:
        np.random.set_state(saved[0])
        random.setstate(saved[1])


def seed_globals(seed: int, *purpose: str | int) -> None:
    """For a loop inside `global_streams`, which then need not save the generators at every turn."""
    entropy = _entropy(seed, purpose)
    np.random.seed(entropy % 2**32)
    random.seed(entropy)
    for generator in _torch_generators():
        generator.manual_seed(entropy)
