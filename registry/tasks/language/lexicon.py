"""Tasks that bring text, and leave it to a pretrained model's tokenizer to cut."""

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ...component import Invalid
from .records import numbered_texts

if TYPE_CHECKING:
    from ..base import Task


@attrs.frozen
class Text:
    """The interface of a task that needs a tokenizer. The task has a method `check_lexicon(lexicon)`."""


def answered(prompt: str, answer: str, space: bool | None = None) -> str:
    """A prompt with its answer. A space comes between them, unless the answer goes on with a number."""
    if space is None and answer[:1].isdigit():
        if re.search(r"\d\.$", prompt):
            space = False
        elif re.search(r"(\d[,:/-]?|[$£€=(+#])$", prompt):
            raise Invalid(
                "could follow its prompt with a space or without one. Say `space: true` or `false`", "space"
            )
    return f"{prompt.rstrip()}{'' if space is False else ' '}{answer.strip()}"


@attrs.frozen(eq=False, slots=False)
class Lexicon:
    """A model's tokenizer, and the longest input that the model takes, if it has a limit."""

    tokenizer: Any
    context: int | None
    start_token: bool = True  # Whether documents begin with the tokenizer's start token, if it adds one.

    @cached_property
    def opening(self) -> np.ndarray:
        """The tokens before a document's text: one for Llama, and none for GPT-2."""
        encoded = self.tokenizer("a", add_special_tokens=self.start_token, return_special_tokens_mask=True)
        is_added = np.array(encoded["special_tokens_mask"], bool)
        return np.array(encoded["input_ids"], int)[np.logical_and.accumulate(is_added)]

    def opened(self, rows: np.ndarray) -> np.ndarray:
        """Token rows (batch, time), each as the start of a document."""
        return np.hstack([np.tile(self.opening, (len(rows), 1)), rows])

    def encode(self, text: str, opening: bool = False) -> np.ndarray:
        """`opening` adds whatever token the model expects at the start of a document."""
        tokens = np.array(self.tokenizer.encode(text, add_special_tokens=False, verbose=False), int)
        return np.append(self.opening, tokens) if opening else tokens

    def continuation(self, prompt: str, answer: str, space: bool | None = None) -> np.ndarray:
        """The tokens that `answer` adds to `prompt`. None at all if the cut is not between them."""
        start, whole = self.encode(prompt), self.encode(answered(prompt, answer, space))
        return whole[len(start) :] if np.array_equal(whole[: len(start)], start) else whole[:0]

    def decode(self, tokens: np.ndarray) -> str:
        return self.tokenizer.decode(tokens.tolist())

    def rows(self, file: Path, width: int, field: str) -> np.ndarray:
        """A file's text cut into rows of `width` tokens."""
        tokens = self.encode("\n".join(numbered_lines(file, field).values()))
        if len(tokens) < width:
            raise Invalid(f"{file} has {len(tokens)} tokens, fewer than the {width} of one row", field)
        return tokens[: len(tokens) // width * width].reshape(-1, width)

    def single_token(self, word: str, field: str) -> int:
        """The token of `word` as it stands after a space."""
        tokens = self.encode(f" {word}")
        if len(tokens) != 1:
            pieces = [self.decode(token[None]) for token in tokens]
            raise Invalid(f"the answer '{word}' must be one token, but is {len(tokens)}: {pieces}", field)
        return int(tokens[0])

    def ordinary_tokens(self) -> np.ndarray:
        added = getattr(self.tokenizer, "added_tokens_decoder", {})
        special = [
            *self.tokenizer.all_special_ids,
            *(number for number, each in added.items() if each.special),
        ]
        return np.setdiff1d(np.arange(self.tokenizer.vocab_size), special)

    def require_context(self, length: int, field: str) -> None:
        if self.context is not None and length > self.context:
            raise Invalid(f"{length} tokens do not fit the model's context of {self.context}", field)


class _Bytes:
    """As much of a tokenizer as a `Lexicon` uses: a token for each byte of UTF-8, and one that ends a text."""

    vocab_size, eos_token_id = 257, 256

    def encode(self, text: str, **_: Any) -> list[int]:
        return list(text.encode(errors="replace"))

    def decode(self, tokens: list[int]) -> str:
        return bytes(each for each in tokens if each != self.eos_token_id).decode(errors="replace")

    def __call__(self, text: str, **_: Any) -> dict[str, list[int]]:
        return {"input_ids": self.encode(text), "special_tokens_mask": [0] * len(self.encode(text))}


BYTES = Lexicon(_Bytes(), None)


def lexicon_for(task: "Task", model: Any) -> Lexicon | None:
    """The task's own tokenizer, or that of the model if the task brings text."""
    if not isinstance(task.interface(), Text):
        return getattr(task, "own_lexicon", None)
    return model.lexicon()


def numbered_lines(file: Path, field: str) -> dict[int, str]:
    """A UTF-8 file's lines that are not blank, by their number from 1."""
    return numbered_texts(file, field)
