"""A finite table of token rows: which tokens are scored, and which rows are held out."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import attrs
import numpy as np

from ...component import Invalid
from ...streams import stream
from .rows import BLANK, lengths

CHUNK = 2**20  # Tokens that are read at a time when all are.
MOST_TOKENS = 1_000_000  # Unless `vocabulary` says more. A larger number is likely a date or an identifier.
# From rows of tokens and their indices in the table, to the tokens that count. Blanks are taken out afterwards.
Scoring = Callable[[np.ndarray, np.ndarray], np.ndarray]


def scoring_at(positions: Literal["all", "last"] | tuple[int, ...]) -> Scoring:
    """A negative position counts from each row's own end."""

    def scoring(tokens: np.ndarray, _: np.ndarray) -> np.ndarray:
        if positions == "all":
            return np.ones(tokens.shape, bool)
        places, ends = np.arange(tokens.shape[1]), lengths(tokens)[:, None]
        scored = np.zeros(tokens.shape, bool)
        for position in (-1,) if isinstance(positions, str) else positions:
            scored |= places == (position if position >= 0 else ends + position)
        return scored

    return scoring


class Extent(NamedTuple):
    vocabulary: int
    longest: int
    scored_positions: np.ndarray  # Those that count in at least one row.


@attrs.frozen(eq=False, slots=False, kw_only=True)
class TokenRows:
    """`tokens` (row, position) may be a memory map. Nothing here copies it whole."""

    tokens: np.ndarray
    scoring: Scoring
    vocabulary: int | None = None  # If unset, it ends with the largest token.
    symbols: tuple[str, ...] = ()  # What the tokens stand for, if they were numbered here.
    conditions: Mapping[str, np.ndarray] = attrs.Factory(dict)  # A number or a word for each row.
    is_test: np.ndarray | None = None  # The split, if the table brings its own.
    name_row: Callable[[int], str] = "row {}".format

    @cached_property
    def condition_words(self) -> dict[str, np.ndarray]:
        """The different values, in order, of each condition that is text."""
        return {
            name: np.unique(values) for name, values in self.conditions.items() if values.dtype.kind == "U"
        }

    @cached_property
    def numbered_conditions(self) -> dict[str, np.ndarray]:
        """With each word as its place in `condition_words`, since a batch holds numbers."""
        numbered = {
            name: words.searchsorted(self.conditions[name]) for name, words in self.condition_words.items()
        }
        return {**self.conditions, **numbered}

    def take(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those rows, and which of their tokens are scored. Nothing predicts a first token, so none is."""
        tokens = np.asarray(self.tokens[indices], np.int64)
        scored = self.scoring(tokens, indices) & (tokens != BLANK)
        scored[:, 0] = False
        return tokens, scored

    def chunks(self) -> Iterator[np.ndarray]:
        count, size = len(self.tokens), max(1, CHUNK // self.tokens.shape[1])
        return (np.arange(first, min(first + size, count)) for first in range(0, count, size))

    @cached_property
    def extent(self) -> Extent:
        """Finding it checks every row."""
        largest, is_used = 0, np.zeros((2, self.tokens.shape[1]), bool)
        for indices in self.chunks():
            tokens, scored = self.take(indices)
            self._check(indices, tokens, scored)
            largest = max(largest, int(tokens.max()))
            is_used |= [(tokens != BLANK).any(0), scored.any(0)]
        return Extent(self.vocabulary or largest + 1, int(is_used[0].sum()), np.flatnonzero(is_used[1]))

    def _check(self, indices: np.ndarray, tokens: np.ndarray, scored: np.ndarray) -> None:
        def refuse(row: np.integer, problem: str, field: str) -> Invalid:
            return Invalid(f"{self.name_row(indices[row])} {problem}", field)

        if (strays := (tokens < BLANK) | (tokens >= (self.vocabulary or MOST_TOKENS))).any():
            row = strays.any(1).argmax()
            allowed = f"0 to {(self.vocabulary or MOST_TOKENS) - 1}"
            raise refuse(
                row, f"has the token {tokens[row][strays[row]][0]}, and tokens are {allowed}", "file"
            )
        if (gaps := (tokens[:, :-1] == BLANK) & (tokens[:, 1:] != BLANK)).any():
            raise refuse(gaps.any(1).argmax(), f"has a gap; {BLANK} may only fill out a row's end", "file")
        if not (has_any := scored.any(1)).all():
            raise refuse(has_any.argmin(), "has nothing to score after its first token", "scored")

    def fingerprints(self, seed: int) -> np.ndarray:
        """64 bits for each row, which are equal for equal rows and otherwise as if drawn at random."""
        factors = stream(seed, "fingerprints").integers(2**64, size=self.tokens.shape[1], dtype=np.uint64) | 1
        found = np.empty(len(self.tokens), np.uint64)
        for indices in self.chunks():
            mixed = (np.asarray(self.tokens[indices], np.int64) - BLANK).view(np.uint64) @ factors
            # SplitMix64's last step. Without it, the held-out rows of a regular table would form a lattice.
            for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
                mixed = (mixed ^ (mixed >> shift)) * np.uint64(factor)
            found[indices] = mixed
        return found


@lru_cache(maxsize=4)
def split_rows(rows: TokenRows, held_out: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the rows for training and for testing, each shuffled. The runs of a process share them."""
    prints, is_test = rows.fingerprints(seed), rows.is_test
    if is_test is None:
        ordered = np.sort(prints)
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        count = round(held_out * len(distinct))
        if count == len(distinct) or (held_out and not count):
            raise Invalid(
                f"{len(distinct)} different rows are too few to hold out {held_out:.0%}", "held_out"
            )
        is_test = prints < distinct[count]
    elif len(shared := np.intersect1d(prints[is_test], prints[~is_test])):
        test, train = (
            rows.name_row(int(((prints == shared[0]) & side).argmax())) for side in (is_test, ~is_test)
        )
        raise Invalid(f"{test} is for testing, but equals {train}, which is for training", "split")
    rng, dtype = stream(seed, "split"), np.min_scalar_type(len(prints))
    train_rows, test_rows = (
        rng.permutation(np.flatnonzero(side).astype(dtype)) for side in (~is_test, is_test)
    )
    return train_rows, test_rows
