"""A user's own text, to train on and to look inside a model with."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ...component import REQUIRED, Invalid, param, register
from ...streams import stream
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch, Losses, Step
from .lexicon import BYTES, Lexicon, Text
from .records import numbered_texts, read_records
from .rows import BLANK, lengths, stacked_rows
from .symbols import Tokens
from .tokens import LanguageTask, document_batch

if TYPE_CHECKING:
    from ...models.language import LanguageNetwork

TEXT_METRICS = {
    "test_loss": Variable("cross-entropy of held-out text", units="nats"),
    "accuracy": Variable("share of held-out tokens that are the top one"),
}


def text_metrics(network: "LanguageNetwork", batch: Batch) -> Results:
    loss = right = 0.0
    for rows in network.pass_slices(len(batch["tokens"])):
        tokens, mask = (batch[name][rows].to(network.device) for name in ("tokens", "mask"))
        logits, targets = (
            network.readout(network.features_at(tokens[:, :-1], mask)).float(),
            tokens[:, 1:][mask],
        )
        loss += cross_entropy(logits, targets, reduction="sum").item()
        right += (logits.argmax(1) == targets).sum().item()
    return {"test_loss": loss / batch["mask"].sum().item(), "accuracy": right / batch["mask"].sum().item()}


@register("text")
class OwnText(LanguageTask):
    """Predict each token of your own records. Some are held out, and metrics and analyses see only those.

    A record begins with any start token and ends with the end-of-text token. A long one is cut into several
    rows. Records with the same text are held out together.
    """

    metrics = TEXT_METRICS
    split_fields = {"held_out": "at_most", "split_seed": "equal", "separator": "equal"}

    file: Path = param(REQUIRED, "A text file, JSON Lines or a JSON list.")
    field: str | None = param(None, "For JSON: the key that holds the text.")
    separator: str = param("\n", 'For text: what ends a record. "\\n\\n" makes paragraphs the records.')
    labels: tuple[str, ...] = param((), "For JSON: keys that hold a number or a word, for probes to decode.")
    tokenizer: Literal["model", "bytes"] = param("model", "`bytes` serves a model that has no tokenizer.")
    length: int = param(64, "The most tokens in a row.", at_least=2)
    held_out: float = param(
        0.1, "The share of records that training never sees; 1 to analyse all.", above=0, at_most=1
    )
    split_seed: int = param(0, "Chooses them. It is not the run's seed, so that runs share their test text.")
    observed: Literal["every", "last"] = param(
        "every", "The tokens of a record at which analyses read activity."
    )
    test_rows: int = param(256, "The most held-out rows in an evaluation.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if not self.separator or (self.field is not None and self.separator != "\n"):
            raise Invalid("separator is some text, and is for files that have no `field`", "separator")
        if self.labels and self.field is None:
            raise Invalid("labels come from JSON records, so they need a `field`", "labels")
        if taken := {*self.labels} & {"tokens", "mask", "present", "source", "next_token"}:
            raise Invalid(f"a label cannot be called '{taken.pop()}'", "labels")

    @property
    def latents(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.labels or ("next_token",)

    def interface(self) -> Text | Tokens:
        return Tokens(BYTES.tokenizer.vocab_size, self.length) if self.tokenizer == "bytes" else Text()

    def check_model(self, model: Any) -> None:
        _ = self._records  # Reading them finds their faults.

    @property
    def own_lexicon(self) -> Lexicon | None:
        return attrs.evolve(BYTES, context=self.length) if self.tokenizer == "bytes" else None

    def _lexicon(self, network: "LanguageNetwork") -> Lexicon:
        return BYTES if self.tokenizer == "bytes" else network.lexicon

    def check_lexicon(self, lexicon: Lexicon) -> None:
        lexicon.require_context(self.length, "length")

    def check_trainable(self) -> None:
        if self._is_held_out.all():
            raise Invalid("every record is held out, which leaves none to train on", "held_out")

    def check_observable(self) -> None:
        """It always is."""

    def check_held_out(self) -> None:
        """Analyses see nothing else."""

    @cached_property
    def _records(self) -> tuple[list[str], dict[str, np.ndarray]]:
        """The texts that are not blank, and their labels: floats as they are, and anything else numbered."""
        texts = numbered_texts(self.file, "file", self.field, self.separator)
        if not (kept := {number: text for number, text in texts.items() if text.strip()}):
            raise Invalid(f"{self.file} has no text", "file")
        records = (
            [each for each in read_records(self.file, "file") if each.number in kept] if self.labels else []
        )
        labels = {}
        for key in self.labels:
            values = [record.get(key) for record in records]
            for record, value in zip(records, values, strict=True):
                if not isinstance(value, str | int | float) or isinstance(value, str) != isinstance(
                    values[0], str
                ):
                    raise record.fault(key, "must be a number in every record, or a word in every record")
            array = np.array(values)
            labels[key] = array if array.dtype.kind == "f" else np.unique(array, return_inverse=True)[1]
        return list(kept.values()), labels

    @cached_property
    def _text_numbers(self) -> np.ndarray:
        """Equal for records whose texts are. Shuffled, since a probe splits them by turns and a file has order."""
        numbers: dict[str, int] = {}
        in_order = [numbers.setdefault(text, len(numbers)) for text in self._records[0]]
        return stream(self.split_seed, "split").permutation(len(numbers))[in_order]

    @cached_property
    def _is_held_out(self) -> np.ndarray:
        return self._text_numbers < max(1, round(self.held_out * (self._text_numbers.max() + 1)))

    def texts(self, held_out: bool) -> set[str]:
        return {self._records[0][each] for each in np.flatnonzero(self._is_held_out == held_out)}

    @cached_property
    def _cut(self) -> dict[tuple[Lexicon, bool], tuple[np.ndarray, np.ndarray]]:
        return {}

    def _rows(self, lexicon: Lexicon, held_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """Rows of up to `length` + 1 tokens, and each one's record. A row's last token is the next row's first."""
        if (lexicon, held_out) not in self._cut:
            rows, owners, end = [], [], lexicon.tokenizer.eos_token_id
            room = self.length - len(lexicon.opening)
            for number in np.flatnonzero(self._is_held_out == held_out):
                tokens = np.append(lexicon.encode(self._records[0][number]), [] if end is None else end)
                for first in range(0, len(tokens) - 1, room):
                    rows.append(np.append(lexicon.opening, tokens[first : first + room + 1]).astype(np.int32))
                    owners.append(number)
            if not rows:
                raise Invalid(f"the records of {self.file} are too short to predict a token of them", "file")
            self._cut[lexicon, held_out] = stacked_rows(rows), np.array(owners)
        return self._cut[lexicon, held_out]

    def _batch(self, rows: np.ndarray, owners: np.ndarray, scored: np.ndarray | None = None) -> Batch:
        rows = rows[:, : lengths(rows).max()]
        scored = rows != BLANK if scored is None else scored[:, : rows.shape[1]]
        labels = {name: values[owners, None] for name, values in self._records[1].items()}
        return document_batch(rows.clip(min=0), scored, present=rows != BLANK, **labels)

    def training_loss(self, network: "LanguageNetwork", step: Step) -> Losses:
        rows, owners = self._rows(self._lexicon(network), held_out=False)
        chosen = step.rng.choice(len(rows), step.batch_size, replace=step.batch_size > len(rows))
        return self.counted_loss(network, self._batch(rows[chosen], owners[chosen]), step)

    def test_documents(self, network: "LanguageNetwork", size: int, rng: np.random.Generator) -> Batch:
        """`size` held-out rows, or all of them, in the file's order."""
        rows, owners = self._rows(self._lexicon(network), held_out=True)
        if self.observed == "last":  # Of a record's last row, the place that reads the text's last token.
            is_last = np.append(np.diff(owners) > 0, True)
            rows, owners = rows[is_last], owners[is_last]
        chosen = np.sort(rng.permutation(len(rows))[:size])
        rows, owners = rows[chosen], owners[chosen]
        scored = np.arange(rows.shape[1]) == lengths(rows)[:, None] - 1 if self.observed == "last" else None
        return self._batch(rows, owners, scored) | {"source": torch.from_numpy(self._text_numbers[owners])}

    @undefined_metrics
    def evaluate(self, network: "LanguageNetwork", rng: np.random.Generator) -> Results:
        rows, owners = self._rows(self._lexicon(network), held_out=True)
        chosen = rng.permutation(len(rows))[: self.test_rows]
        return text_metrics(network, self._batch(rows[chosen], owners[chosen]))
