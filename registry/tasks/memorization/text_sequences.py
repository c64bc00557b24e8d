"""A model owner's own sequences, to audit in a model that is already trained."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ...component import REQUIRED, Invalid, param, register
from ...models.language import LanguageNetwork
from ..base import Task
from ..language import Lexicon, Text
from ..language.corpus import TokenFile, TokenType
from ..language.own_text import OwnText
from ..language.records import numbered_texts
from .audited import AuditedTask, Sequences
from .repeats import documents_holding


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
    """Your own records, whose first k tokens are the prompt and whose next l are the target.

    It needs a pretrained model and trains nothing. Results name a sequence by the line on which it begins, or by
    its number in a JSON list.
    """

    version = 2

    prompt_length: int = param(32, "k, the tokens that the model is given.", at_least=1)
    target_length: int = param(64, "l, the tokens that it must then write.", at_least=1)
    file: Path = param(REQUIRED, "The sequences to audit: a text file, JSON Lines or a JSON list.")
    controls: Path | None = param(None, "Like sequences that the model was never trained on.")
    corpus: Path | None = param(
        None, "Training documents in which repeats are counted: records, or token ids in a .npy or .bin file."
    )
    least_match: int = param(
        30, "A document repeats a target if it holds so many of its first tokens.", at_least=1
    )
    field: str | None = param(None, "For JSON: the key that holds the text.", absent_at=None)
    separator: str = param(
        "\n", 'For text: what ends a record. "\\n\\n" makes paragraphs the records.', absent_at="\n"
    )
    short: Literal["refuse", "skip"] = param(
        "refuse", "What becomes of a record under k + l tokens.", absent_at="refuse"
    )
    corpus_dtype: TokenType | None = param(None, "How a raw file of token ids stores them.", absent_at=None)
    last_exposure: int | None = param(
        None, "The last training step that held the records, if that is known.", at_least=0, absent_at=None
    )
    trained_on: tuple[Task, ...] = param(
        (),
        "The `text` tasks of the model's fine-tuning, whose held-out records count as controls. "
        "A run's own are filled in.",
        absent_at=(),
    )

    def __attrs_post_init__(self) -> None:
        if not all(isinstance(each, OwnText) for each in self.trained_on):
            raise Invalid("trained_on takes tasks of the type text", "trained_on")
        if self.corpus is not None and self.least_match > self.target_length:
            raise Invalid(
                f"a target of {self.target_length} tokens cannot match {self.least_match}", "least_match"
            )
        if not self.separator:
            raise Invalid("separator cannot be empty", "separator")
        if self.corpus_dtype and not (self.corpus and TokenFile.is_one(self.corpus)):
            raise Invalid("corpus_dtype is for a corpus of token ids, in a .bin file", "corpus_dtype")

    def interface(self) -> Text:
        return Text()

    def adapted(self, built_for: Task, trained_on: Sequence[Task]) -> Self:
        texts = dict.fromkeys([*self.trained_on, *(each for each in trained_on if isinstance(each, OwnText))])
        return self if len(texts) == len(self.trained_on) else self.changed(trained_on=tuple(texts))

    @cached_property
    def _held_out(self) -> set[str]:
        """The texts that were set aside in fine-tuning, and that no part of it had."""
        tasks = [each for each in self.trained_on if isinstance(each, OwnText)]
        aside, seen = ({text for task in tasks for text in task.texts(side)} for side in (True, False))
        return aside - seen

    def check_lexicon(self, lexicon: Lexicon) -> None:
        lexicon.require_context(len(lexicon.opening) + self.length - 1, "target_length")
        self._read(lexicon, "file")
        self._read(lexicon, "controls")
        if self.corpus is not None and self._token_file() is None:
            self._texts("corpus")

    def _texts(self, field: str) -> dict[int, str]:
        file = getattr(self, field)
        return numbered_texts(file, field, self.field, self.separator) if file is not None else {}

    def _token_file(self) -> TokenFile | None:
        if self.corpus is None or not TokenFile.is_one(self.corpus):
            return None
        return TokenFile.open(self.corpus, self.corpus_dtype, "corpus", "corpus_dtype")

    @property
    def may_skip(self) -> bool:
        return self.short == "skip"

    @property
    def is_fine_tuned(self) -> bool:
        return bool(self.trained_on)

    def _read(self, lexicon: Lexicon, field: str) -> dict[int, np.ndarray]:
        rows = {number: lexicon.encode(text)[: self.length] for number, text in self._texts(field).items()}
        short = [number for number, row in rows.items() if len(row) < self.length]
        if short and (not self.may_skip or len(short) == len(rows)):
            others = f"; so are {len(short) - 1} more" if len(short) > 1 else ""
            advice = ". `short: skip` leaves such records out" if len(short) < len(rows) else ""
            raise Invalid(
                f"{'record' if self.field else 'line'} {short[0]} of {getattr(self, field)} has "
                f"{len(rows[short[0]])} tokens, shorter than k + l = {self.length}{others}{advice}",
                field,
            )
        return {number: row for number, row in rows.items() if len(row) == self.length}

    def sequences(self, network: LanguageNetwork) -> Sequences:
        audited, controls = self._read(network.lexicon, "file"), self._read(network.lexicon, "controls")
        tokens = np.stack([*audited.values(), *controls.values()])
        texts, unknown = self._texts("file"), np.full(len(tokens), np.nan)
        is_control = np.array(
            [texts[number] in self._held_out for number in audited] + [True] * len(controls)
        )
        return Sequences(
            tokens,
            is_control,
            np.array([*audited, *controls]),
            np.where(is_control, 0, np.nan),
            unknown,
            unknown if self.last_exposure is None else np.where(is_control, np.nan, self.last_exposure),
            len(self._texts("file")) + len(self._texts("controls")) - len(tokens),
        )

    def count_repeats(self, network: LanguageNetwork, sequences: Sequences) -> np.ndarray:
        if self.corpus is None:
            return sequences.repeats
        starts = sequences.tokens[:, self.prompt_length :][:, : self.least_match]
        if (corpus := self._token_file()) is not None:
            return documents_holding(starts, corpus, network.lexicon.tokenizer.eos_token_id)
        repeats = np.zeros(len(starts))
        for line in (each for each in self._texts("corpus").values() if each not in self._held_out):
            document = network.lexicon.encode(line)
            for index in np.flatnonzero(np.isin(starts, document).all(1)):
                repeats[index] += prefix_match(starts[index], document) == self.least_match
        return repeats
