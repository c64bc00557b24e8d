"""Whether a model gives away which records it was trained on."""

import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from ...registry.component import Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.models.language.pretrained import Pretrained
from ...registry.tasks.base import Task
from ...registry.tasks.language import Lexicon
from ...registry.tasks.language.own_text import OwnText
from ...registry.tasks.language.rows import stacked_rows
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run

ATTACKS = ("loss", "zlib", "min_k", "reference")


def token_losses(
    network: LanguageNetwork, lexicon: Lexicon, texts: Sequence[str], length: int
) -> list[np.ndarray]:
    """-log p of each text's tokens, read as the task `text` trains on them: in rows of `length`, with an end token."""
    end, room = lexicon.tokenizer.eos_token_id, length - len(lexicon.opening)
    rows, owners = [], []
    for number, text in enumerate(texts):
        tokens = np.append(lexicon.encode(text), [] if end is None else end).astype(int)
        for first in range(0, max(len(tokens) - 1, 1), room):
            rows.append(np.append(lexicon.opening, tokens[first : first + room + 1]))
            owners.append(number)
    pieces: list[list[np.ndarray]] = [[] for _ in texts]
    for part in network.pass_slices(len(rows)):
        losses = network.surprisals(stacked_rows(rows[part]), max(1, len(lexicon.opening)))
        for row, owner, found in zip(rows[part], owners[part], losses, strict=True):
            # After a start token, a later row's first token has been scored already, at the end of the row before.
            repeated = 1 if pieces[owner] and len(lexicon.opening) else 0
            pieces[owner].append(found[repeated : len(row) - max(1, len(lexicon.opening))])
    return [np.concatenate(each).astype(float) for each in pieces]


def detection(is_member: np.ndarray, scores: np.ndarray, false_positives: float) -> tuple[float, float]:
    """The area under the ROC curve, and the most true positives at no more than this rate of false ones."""
    if not np.isfinite(scores).all():
        return np.nan, np.nan
    false, true, _ = roc_curve(is_member, scores, drop_intermediate=False)
    return roc_auc_score(is_member, scores), true[false <= false_positives].max()


@register("membership")
class Membership(Analysis):
    """How well four attacks tell the records that were trained on from those that were held out.

    Each gives a record a score that is higher for a likely member. With L the mean loss of its tokens, they are:
    `loss`, −L (Yeom et al., 2018); `zlib`, −L over the bytes of its compressed text (Carlini et al., 2021); `min_k`,
    minus the mean loss of its least likely tokens (Shi et al., 2024); and `reference`, how far its loss lies below
    that of a reference model, for each token. Equal records count once.
    """

    needs_task = OwnText
    needs_model = LanguageModel
    outputs = {
        "attack": Variable("attack", "attack"),
        "auc": Variable("area under the ROC curve", "attack"),
        "true_positive_rate": Variable("share of members found at the rate of false positives", "attack"),
        "members": Variable("training records that were scored"),
        "non_members": Variable("held-out records that were scored"),
        "is_member": Variable("whether the record is for training", "record"),
        "score": Variable("score of membership", "attack record"),
    }

    records: int = param(1000, "The most records of each kind.", at_least=1)
    false_positives: float = param(0.01, "The rate at which true positives are counted.", above=0, below=1)
    min_k: float = param(0.2, "The share of a record's tokens that Min-K% takes.", above=0, at_most=1)
    reference: Pretrained | None = param(
        None, "The reference model. If unset, the model as it was before this run's training."
    )

    def pinned(self) -> Self:
        return self.changed(reference=self.reference and self.reference.pinned())

    def check(self, task: OwnText, model: Any) -> None:
        if not task.texts(held_out=False):
            raise Invalid("every record is held out, so there are no members to find", "task")
        if self.reference is not None:
            try:
                self.reference.check(task.changed(tokenizer="model"))
            except Invalid as error:
                raise Invalid(str(error), "reference") from error

    def check_history(self, task: OwnText, trained_on: Sequence[Task]) -> None:
        """A test may hold out less than the training did. Here the difference would pass for members."""
        shares = [
            each.held_out for each in trained_on if isinstance(each, OwnText) and task.has_source_of(each)
        ]
        if shares and task.held_out != min(shares):
            raise Invalid(f"an audit must hold out what the training did: {min(shares)}", "task")

    @undefined_results("members", "non_members", "is_member")
    def measure(self, run: Run[OwnText, LanguageNetwork]) -> Results:
        task = run.task
        members, others = (self._chosen(sorted(task.texts(held_out)), run.rng) for held_out in (False, True))
        texts, is_member = members + others, np.repeat([True, False], [len(members), len(others)])
        lexicon = task.own_lexicon or run.model.lexicon
        losses = token_losses(run.model, lexicon, texts, task.length)
        counts, totals = np.array([[len(each), each.sum()] for each in losses]).T
        scores = [
            -totals / counts,
            -totals / counts / [len(zlib.compress(text.encode(errors="replace"))) for text in texts],
            np.array([-np.sort(each)[-max(1, int(self.min_k * len(each))) :].mean() for each in losses]),
            (self._reference_totals(run, lexicon, texts) - totals) / counts,
        ]
        auc, found = np.array([detection(is_member, each, self.false_positives) for each in scores]).T
        return {
            "attack": ATTACKS,
            "auc": auc,
            "true_positive_rate": found,
            "members": len(members),
            "non_members": len(others),
            "is_member": is_member,
            "score": scores,
        }

    def _chosen(self, texts: list[str], rng: np.random.Generator) -> list[str]:
        return [texts[index] for index in np.sort(rng.permutation(len(texts))[: self.records])]

    def _reference_totals(
        self, run: Run[OwnText, LanguageNetwork], lexicon: Lexicon, texts: list[str]
    ) -> np.ndarray:
        """Sums over whole records, which can be compared even if the tokenizers differ."""
        if self.reference is not None:
            network, lexicon = self.reference.create(run.task, run.model.device), self.reference.lexicon()
        elif (network := run.initial_model()) is None:
            return np.full(len(texts), np.nan)
        return np.array([each.sum() for each in token_losses(network, lexicon, texts, run.task.length)])
