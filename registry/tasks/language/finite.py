"""What all tasks share that are a finite table of token rows."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
import torch
from torch.nn.functional import cross_entropy

from ...component import Invalid, param, schema
from ...undefined import undefined_metrics
from ...unwritten import unwritten
from ...variables import Results, Variable
from ..base import Batch, Observation, Scored
from ..drawing import conditions_in
from .rows import BLANK, lengths
from .symbols import Tokens
from .table import TokenRows, split_rows
from .tokens import LanguageTask, document_batch

if TYPE_CHECKING:
    from ...models.language import LanguageNetwork

HELD_OUT = 0.2
SIDES = {"train": "training", "test": "held-out"}
_MEASURES = {
    "loss": Variable("cross-entropy on {} rows", units="nats"),
    "accuracy": Variable("accuracy on {} rows"),
    "row_accuracy": Variable("share of {} rows with every scored token right"),
    "loss_by_position": Variable("cross-entropy on {} rows", "position", "nats"),
    "accuracy_by_position": Variable("accuracy on {} rows", "position"),
}


@schema
class FiniteTask(LanguageTask):
    """A fixed set of rows, of which some are held out. Write `rows`."""

    metrics = {"position": Variable("position of the scored token", "position")} | {
        f"{side}_{name}": attrs.evolve(variable, long_name=variable.long_name.format(words))
        for name, variable in _MEASURES.items()
        for side, words in SIDES.items()
    }

    held_out: float = param(
        HELD_OUT, "The share of the different rows that training never sees.", at_least=0, below=1
    )
    train_size: int | None = param(
        None, "How many of the other rows are trained on: all, if unset. Fewer are among more.", at_least=1
    )
    split_seed: int = param(
        0, "Chooses both, and any rows that are random. It is not the run's seed, so that runs share them."
    )
    evaluated_rows: int = param(
        20_000, "The most rows of each side in an evaluation. They are always the same ones.", at_least=1
    )

    @property
    def rows(self) -> TokenRows:
        """Equal tasks should give the same object, so that they share its checks and its split."""
        raise unwritten(self, "rows")

    @cached_property
    def sides(self) -> dict[str, np.ndarray]:
        """The indices of the rows under "train" and under "test"."""
        train, test = split_rows(self.rows, self.held_out, self.split_seed)
        if self.train_size is not None and self.train_size > len(train):
            raise Invalid(
                f"train_size is {self.train_size}, but only {len(train)} rows are not held out", "train_size"
            )
        return {"train": train[: self.train_size], "test": test}

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        return tuple(self.rows.conditions)

    @property
    def latents(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("next_token", *self.trial_conditions)

    def interface(self) -> Tokens:
        return Tokens(self.rows.extent.vocabulary, self.rows.extent.longest - 1, self.rows.symbols)

    def check_model(self, model: Any) -> None:
        _ = self.sides  # Splitting finds its faults.

    def check_trainable(self) -> None:
        if not self.training_size():
            raise Invalid("every row is held out, which leaves none to train on", "split")

    def check_held_out(self) -> None:
        if not len(self.sides["test"]):
            raise Invalid("no row is held out, so this would be measured on the training rows", "held_out")

    def training_size(self) -> int:
        return len(self.sides["train"])

    def batch_of(self, indices: np.ndarray) -> Batch:
        tokens, scored = self.rows.take(indices)
        longest = lengths(tokens).max()
        tokens, scored = tokens[:, :longest], scored[:, :longest]
        conditions = {name: values[indices, None] for name, values in self.rows.numbered_conditions.items()}
        return document_batch(tokens.clip(min=0), scored, present=tokens != BLANK, **conditions)

    @cached_property
    def _whole_batch(self) -> Batch:
        return self.batch_of(self.sides["train"])

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        pool = self.sides["train"]
        if size == len(pool):
            return dict(self._whole_batch)
        return self.batch_of(rng.choice(pool, size, replace=size > len(pool)))

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """`size` held-out rows, or all of them; or training rows, if none is held out."""
        pool = self.sides["test"] if len(self.sides["test"]) else self.sides["train"]
        return self.batch_of(np.sort(rng.choice(pool, min(size, len(pool)), replace=False)))

    def observe(
        self, network: "LanguageNetwork", site: str, size: int, rng: np.random.Generator
    ) -> Observation:
        seen, words = super().observe(network, site, size, rng), self.rows.condition_words
        conditions = {
            name: words[name][seen.latents[name]] if name in words else seen.latents[name]
            for name in self.trial_conditions
        }
        return attrs.evolve(seen, conditions=conditions)

    @undefined_metrics
    def evaluate(self, network: "LanguageNetwork", rng: np.random.Generator) -> Results:
        return self._scores(network, {side: rows[: self.evaluated_rows] for side, rows in self.sides.items()})

    def evaluate_by(
        self, network: "LanguageNetwork", by: Sequence[str], rng: np.random.Generator
    ) -> Iterator[Scored]:
        """The count is that of the held-out rows."""
        train, test = (self.sides[side][: self.evaluated_rows] for side in SIDES)
        rows = np.concatenate([train, test])
        for condition, own in conditions_in([self.rows.conditions[name][rows] for name in by]).items():
            sides = {"train": rows[own[own < len(train)]], "test": rows[own[own >= len(train)]]}
            yield condition, len(sides["test"]), self._scores(network, sides)

    def _scores(self, network: "LanguageNetwork", sides: dict[str, np.ndarray]) -> Results:
        results: dict[str, Any] = {"position": self.rows.extent.scored_positions}
        for side, indices in sides.items():
            measured = self._measure(network, indices)
            results |= {f"{side}_{name}": value for name, value in measured.items()}
        return results

    @torch.no_grad()
    def _measure(self, network: "LanguageNetwork", indices: np.ndarray) -> Results:
        totals, right_rows = np.zeros((3, self.rows.extent.longest)), 0
        for part in network.pass_slices(len(indices)):
            batch = self.batch_of(indices[part])
            tokens, mask = (batch[name].to(network.device) for name in ("tokens", "mask"))
            logits = network.readout(network.features_at(tokens[:, :-1], mask))
            logits, targets = logits.to(torch.promote_types(logits.dtype, torch.float32)), tokens[:, 1:][mask]
            losses = cross_entropy(logits, targets, reduction="none").cpu().numpy()
            is_right = (logits.argmax(1) == targets).cpu().numpy()
            row, place = batch["mask"].numpy().nonzero()
            totals += [np.bincount(place + 1, each, totals.shape[1]) for each in (None, losses, is_right)]
            right_rows += len(tokens) - len(np.unique(row[~is_right]))
        count, loss, right = totals[:, self.rows.extent.scored_positions]
        with np.errstate(invalid="ignore"):  # What has no rows behind it is NaN.
            return {
                "loss": loss.sum() / count.sum(),
                "accuracy": right.sum() / count.sum(),
                "row_accuracy": np.float64(right_rows) / len(indices),
                "loss_by_position": loss / count,
                "accuracy_by_position": right / count,
            }
