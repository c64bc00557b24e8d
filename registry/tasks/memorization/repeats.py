"""Counting the documents of a tokenised corpus that hold a passage."""

from collections import defaultdict

import numpy as np

from ..language.corpus import CHUNK, TokenFile

HASHED = 8  # A place is looked at closely only if so many tokens from there on hash as a passage's do.


def _hashes(tokens: np.ndarray, width: int) -> np.ndarray:
    """Of each run of `width` tokens along the last axis."""
    count, total = tokens.shape[-1] - width + 1, np.zeros(1, np.int64)
    for offset in range(width):
        total = total * 1_000_003 + tokens[..., offset : offset + count]  # It may overflow.
    return total


def documents_holding(passages: np.ndarray, corpus: TokenFile, end: int | None) -> np.ndarray:
    """For each row of `passages`. The token `end` closes a document; without one, each occurrence counts."""
    length, hashed = passages.shape[1], min(HASHED, passages.shape[1])
    wanted, rows = _hashes(passages[:, :hashed].astype(np.int64), hashed)[:, 0], defaultdict(list)
    for row, passage in enumerate(passages.astype(np.int64)):
        rows[passage.tobytes()].append(row)
    counts, latest, closed = np.zeros(len(passages)), np.full(len(passages), -1), 0
    for chunk in corpus.chunks(length - 1):
        ends = np.flatnonzero(chunk[:CHUNK] == end)
        places = (
            np.flatnonzero(np.isin(_hashes(chunk, hashed)[:CHUNK], wanted)) if len(chunk) >= length else ()
        )
        for place in places:
            document = closed + np.searchsorted(ends, place)
            for row in rows.get(chunk[place : place + length].tobytes(), ()):
                counts[row] += end is None or latest[row] != document
                latest[row] = document
        closed += len(ends)
    return counts
