"""A model owner's own sequences, to audit in a model that is already trained."""

from pathlib import Path
from typing import Any

import numpy as np

from ...component import REQUIRED, Invalid, param, register
from ..language import Lexicon, Text, numbered_lines
from .audited import AuditedTask, Sequences


def prefix_match(query: np.ndarray, document: np.ndarray) -> int:
    """The length of the longest start of `query` that occurs anywhere in `document`."""
    starts = np.arange(len(document))
    for offset, token in enumerate(query):
        starts = starts[starts + offset < len(document)]
        starts = starts[document[starts + offset] == token]
        if not len(starts):
            return offset
    return len(query)


@register("text_sequences")
class TextSequences(AuditedTask):
    """Lines of a text file, whose first k tokens are the prompt and whose next l are the target.

    It needs a pretrained model and trains nothing. Results name a sequence by its line number.
    """

    version = 2

    prompt_length: int = param(32, "k, the tokens that the model is given.", at_least=1)
    target_length: int = param(64, "l, the tokens that it must then write.", at_least=1)
    file: Path = param(REQUIRED, "The sequences to audit, one a line.")
    controls: Path | None = param(None, "Like sequences that the model was never trained on.")
    corpus: Path | None = param(None, "Training documents, one a line, in which repeats are counted.")
    least_match: int = param(
        30, "A document repeats a target if it holds so many of its first tokens.", at_least=1
    )

    def __attrs_post_init__(self) -> None:
        if self.corpus is not None and self.least_match > self.target_length:
            raise Invalid(
                f"a target of {self.target_length} tokens cannot match {self.least_match}", "least_match"
            )

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        lexicon.require_context(len(lexicon.opening) + self.length - 1, "target_length")
        self._read(lexicon, "file")
        self._read(lexicon, "controls")
        if self.corpus is not None:
            numbered_lines(self.corpus, "corpus")

    def _read(self, lexicon: Lexicon, field: str) -> dict[int, np.ndarray]:
        file = getattr(self, field)
        lines = numbered_lines(file, field) if file is not None else {}
        rows = {number: lexicon.encode(line)[: self.length] for number, line in lines.items()}
        if short := [number for number, row in rows.items() if len(row) < self.length]:
            others = f"; so are {len(short) - 1} more" if len(short) > 1 else ""
            raise Invalid(
                f"line {short[0]} of {file} has {len(rows[short[0]])} tokens, "
                f"shorter than k + l = {self.length}{others}",
                field,
            )
        return rows

    def sequences(self, network: Any) -> Sequences:
        audited, controls = self._read(network.lexicon, "file"), self._read(network.lexicon, "controls")
        tokens = np.stack([*audited.values(), *controls.values()])
        is_control, unknown = np.arange(len(tokens)) >= len(audited), np.full(len(tokens), np.nan)
        return Sequences(
            tokens,
            is_control,
            np.array([*audited, *controls]),
            np.where(is_control, 0, np.nan),
            unknown,
            unknown,
        )

    def count_repeats(self, network: Any, sequences: Sequences) -> np.ndarray:
        if self.corpus is None:
            return sequences.repeats
        starts = sequences.tokens[:, self.prompt_length :][:, : self.least_match]
        repeats = np.zeros(len(starts))
        for line in numbered_lines(self.corpus, "corpus").values():
            document = network.lexicon.encode(line)
            for index in np.flatnonzero(np.isin(starts, document).all(1)):
                repeats[index] += prefix_match(starts[index], document) == self.least_match
        return repeats
