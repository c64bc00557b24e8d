"""A tokenised corpus, which is read from its file as it is needed."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import attrs
import numpy as np

from ...component import REQUIRED, Invalid, param, register
from ...undefined import undefined_metrics
from ...variables import Results
from ..base import Batch
from .own_text import TEXT_METRICS, text_metrics
from .symbols import Tokens
from .tokens import LanguageTask, document_batch

if TYPE_CHECKING:
    from ...models.language import LanguageNetwork

TokenType = Literal["uint16", "uint32", "int32", "int64"]
CHUNK = 2**20  # Tokens that are mapped at a time when all are read.


@attrs.frozen
class TokenFile:
    """Token ids end to end. Each read maps only what it needs, so memory does not grow with the file."""

    file: Path
    dtype: np.dtype
    offset: int
    size: int

    @staticmethod
    def is_one(file: Path) -> bool:
        return file.suffix.lower() in (".npy", ".bin")

    @classmethod
    def open(cls, file: Path, dtype: TokenType | None, field: str, dtype_field: str) -> "TokenFile":
        if file.suffix.lower() != ".npy":
            if dtype is None:
                raise Invalid(
                    f"{file} has no header, so say with `{dtype_field}` how its tokens are stored", field
                )
            size, spare = divmod(file.stat().st_size, np.dtype(dtype).itemsize)
            if spare or not size:
                raise Invalid(f"{file} does not hold a whole number of {dtype} tokens", field)
            return cls(file, np.dtype(dtype), 0, size)
        try:
            mapped = np.load(file, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise Invalid(f"{file} is not a .npy file of numbers: {error}", field) from None
        if (
            mapped.dtype.kind not in "iu"
            or not mapped.flags.c_contiguous
            or dtype not in (None, mapped.dtype)
        ):
            raise Invalid(
                f"{file} must hold {dtype or 'integers'} in C order, and holds {mapped.dtype}", field
            )
        return cls(file, mapped.dtype, mapped.offset, mapped.size)

    def read(self, first: int, count: int) -> np.ndarray:
        offset, count = self.offset + int(first) * self.dtype.itemsize, min(count, self.size - first)
        return np.array(np.memmap(self.file, self.dtype, "r", offset, (count,)), np.int64)

    def chunks(self, overlap: int) -> Iterator[np.ndarray]:
        """Each has the first `overlap` tokens of the next as well."""
        return (self.read(first, CHUNK + overlap) for first in range(0, self.size, CHUNK))


@register("token_corpus")
class TokenCorpus(LanguageTask):
    """Predict each token of windows from a tokenised corpus of any size. The end of the file is held out."""

    metrics = TEXT_METRICS
    split_fields = {"held_out": "at_most"}

    file: Path = param(REQUIRED, "Token ids end to end: a .npy file, or raw integers such as a .bin file.")
    dtype: TokenType | None = param(None, "How a raw file stores them.")
    vocabulary: int = param(REQUIRED, "The number of tokens that its tokenizer has.", at_least=2)
    length: int = param(64, "Tokens in a window.", at_least=1)
    held_out: float = param(0.05, "The share of the file that training never sees.", above=0, below=1)
    test_rows: int = param(256, "Held-out windows in an evaluation.", at_least=1)

    @cached_property
    def _tokens(self) -> TokenFile:
        return TokenFile.open(self.file, self.dtype, "file", "dtype")

    @cached_property
    def _boundary(self) -> int:
        size = self._tokens.size
        boundary = size - round(self.held_out * size)
        if min(boundary, size - boundary) <= self.length:
            raise Invalid(f"{size} tokens are too few for a window of {self.length} on each side", "held_out")
        return boundary

    def interface(self) -> Tokens:
        self._checked(self._tokens.read(0, min(self._boundary, 4096)))
        return Tokens(self.vocabulary, self.length)

    def _checked(self, tokens: np.ndarray) -> np.ndarray:
        if (strays := tokens[(tokens < 0) | (tokens >= self.vocabulary)]).size:
            raise Invalid(
                f"{self.file} has the token {strays[0]}, outside a vocabulary of {self.vocabulary}",
                "vocabulary",
            )
        return tokens

    def _windows(self, firsts: np.ndarray) -> Batch:
        return document_batch(
            self._checked(np.stack([self._tokens.read(each, self.length + 1) for each in firsts]))
        )

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return self._windows(rng.integers(self._boundary - self.length, size=size))

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Windows that do not overlap, so that a probe is never tested on what it was fitted to."""
        count = (self._tokens.size - self._boundary) // (self.length + 1)
        return self._windows(
            self._boundary + (self.length + 1) * rng.choice(count, min(size, count), replace=False)
        )

    @undefined_metrics
    def evaluate(self, network: "LanguageNetwork", rng: np.random.Generator) -> Results:
        return text_metrics(network, self.test_sample(self.test_rows, rng))
