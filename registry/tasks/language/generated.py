"""Finite token tasks whose rows are made by a rule."""

from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from ...component import Invalid, param, register
from ...streams import stream
from .finite import FiniteTask
from .table import TokenRows, scoring_at

MOST_TOKENS = 10**8


def _require_room(tokens: int, field: str) -> None:
    if tokens > MOST_TOKENS:
        raise Invalid(f"the table would have {tokens:,} tokens, and the limit is {MOST_TOKENS:,}", field)


@register("modular_arithmetic")
class ModularArithmetic(FiniteTask):
    """Every row `a b = c` of an operation modulo p, with c scored (Power et al., 2022; Nanda et al., 2023).

    Tokens 0 to p − 1 are the numbers, and token p is the equals sign. The conditions are `a` and `b`.
    """

    modulus: int = param(97, "p.", at_least=2, at_most=5000)
    operation: Literal["add", "subtract", "multiply", "divide", "add_squares"] = param(
        "add", "`divide` leaves out each b that has no inverse."
    )

    @cached_property
    def rows(self) -> TokenRows:
        return _equations(self.modulus, self.operation)


@lru_cache(maxsize=4)
def _equations(modulus: int, operation: str) -> TokenRows:
    a, b = np.indices((modulus, modulus), np.int32).reshape(2, -1)
    if operation == "divide":
        c, b = (each[np.gcd(b, modulus) == 1] for each in (a, b))
        a = b * c % modulus
    else:
        c = {"add": a + b, "subtract": a - b, "multiply": a * b, "add_squares": a**2 + b**2}[operation]
    return TokenRows(
        tokens=np.column_stack([a, b, np.full_like(a, modulus), c % modulus]),
        scoring=scoring_at("last"),
        symbols=(*map(str, range(modulus)), "="),
        conditions={"a": a, "b": b},
    )


@register("repeated_sequences")
class RepeatedSequences(FiniteTask):
    """Rows that begin with different random tokens, and then repeat them to the end (after Olsson et al., 2022).

    The condition `distance`, from a token to its repeat, varies by row, so looking a fixed way back does not
    serve. Tokens are scored from the second of the first repeat, which is the first that can be foreseen.
    """

    vocabulary: int = param(64, "Tokens to draw from.", at_least=2)
    length: int = param(32, "Tokens in a row.", at_least=3)
    distances: tuple[int, int] = param((6, 24), "The least and the greatest distance.", at_least=1)
    size: int = param(50_000, "Rows in the table.", at_least=2)

    def __attrs_post_init__(self) -> None:
        least, greatest = self.distances
        if not least <= greatest <= min(self.vocabulary, self.length - 2):
            raise Invalid(
                f"distances must rise, to at most the vocabulary ({self.vocabulary}) and to two less than "
                f"the length ({self.length})",
                "distances",
            )
        _require_room(self.size * self.length, "size")

    @cached_property
    def rows(self) -> TokenRows:
        return _repeats(self.vocabulary, self.length, self.distances, self.size, self.split_seed)


@lru_cache(maxsize=4)
def _repeats(vocabulary: int, length: int, distances: tuple[int, int], size: int, seed: int) -> TokenRows:
    rng, places = stream(seed, "repeats"), np.arange(length)
    distance = rng.integers(distances[0], distances[1] + 1, size)
    firsts = np.array([rng.choice(vocabulary, distances[1], replace=False) for _ in range(size)], np.int32)
    return TokenRows(
        tokens=np.take_along_axis(firsts, places % distance[:, None], 1),
        scoring=lambda _, indices: places > distance[indices, None],
        vocabulary=vocabulary,
        conditions={"distance": distance},
    )


@register("zipf_facts")
class ZipfFacts(FiniteTask):
    """Rows that ask for arbitrary facts, a few of them often and most of them rarely, as text does.

    Each key of `key_length` tokens has one random answer, which is scored. The key of `rank` r, a condition, comes
    with a frequency in proportion to r^−skew (Hutter, 2021). Random tokens lead each row, so that a held-out row
    can ask for a fact that training showed.
    """

    vocabulary: int = param(16, "Tokens to draw from.", at_least=2)
    key_length: int = param(4, "Tokens in a key.", at_least=1, at_most=24)
    lead: int = param(2, "Random tokens before the key.", at_least=0)
    skew: float = param(1.3, "At 0, all facts are equally frequent.", at_least=0)
    size: int = param(500_000, "Rows in the table.", at_least=2)

    def __attrs_post_init__(self) -> None:
        _require_room(self.vocabulary**self.key_length * self.key_length, "key_length")
        _require_room(self.size * (self.lead + self.key_length + 1), "size")

    @cached_property
    def rows(self) -> TokenRows:
        return _facts(self.vocabulary, self.key_length, self.lead, self.skew, self.size, self.split_seed)


@lru_cache(maxsize=4)
def _facts(vocabulary: int, key_length: int, lead: int, skew: float, size: int, seed: int) -> TokenRows:
    rng, count = stream(seed, "facts"), vocabulary**key_length
    keys, answers = rng.permutation(count), rng.integers(vocabulary, size=count)
    frequency = np.arange(1.0, count + 1) ** -skew
    asked = rng.choice(count, size, p=frequency / frequency.sum())
    key = np.unravel_index(keys[asked], (vocabulary,) * key_length)
    return TokenRows(
        tokens=np.column_stack([rng.integers(vocabulary, size=(size, lead)), *key, answers[asked]]).astype(
            np.int32
        ),
        scoring=scoring_at("last"),
        vocabulary=vocabulary,
        conditions={"rank": asked + 1},
    )
