"""What kind of head each attention head is."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...registry.component import Invalid, param, register, schema
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.base import Batch
from ...registry.tasks.language import LanguageTask, Tokens, document_batch
from ...registry.tasks.language.lexicon import lexicon_for
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run

SCORES = {
    "previous_token": Variable("attention on the token before", "layer head"),
    "duplicate_token": Variable("attention on earlier copies of the token", "layer head"),
    "induction": Variable("attention on what followed earlier copies of the token", "layer head"),
}
PICKED = {
    "picked": Variable("whether the head is picked", "layer head"),
    "picked_count": Variable("heads that are picked"),
}


@schema
class Pick:
    """Which heads to mark: those within any limits, and of those the `highest` or `lowest` few."""

    score: Literal["previous_token", "duplicate_token", "induction"] = param(
        "induction", "The score that decides."
    )
    above: float | None = param(None, "Only heads that score more.", at_least=0, below=1)
    below: float | None = param(None, "Only heads that score less.", above=0, at_most=1)
    highest: int | None = param(None, "So many of the highest.", at_least=1)
    lowest: int | None = param(None, "So many of the lowest, as a control.", at_least=1)
    layers: tuple[int, ...] = param((), "Only heads of these blocks. If unset, of any.", at_least=0)

    def __attrs_post_init__(self) -> None:
        if self.highest and self.lowest:
            raise Invalid("give either `highest` or `lowest`", "lowest")
        if (self.above, self.below, self.highest, self.lowest) == (None,) * 4:
            raise Invalid("say which heads, with `above`, `below`, `highest` or `lowest`")

    def among(self, scores: np.ndarray) -> np.ndarray:
        """`scores` and the answer are (layer, head). A head with no score is never picked."""
        fits = (scores > (-np.inf if self.above is None else self.above)) & (scores < (self.below or np.inf))
        if self.layers:
            fits &= np.isin(np.arange(len(scores)), self.layers)[:, None]
        order = np.argsort(scores if self.lowest else -scores, axis=None, kind="stable")
        chosen = order[fits.flat[order]][: self.highest or self.lowest]
        return np.isin(np.arange(scores.size), chosen).reshape(scores.shape)


def target_keys(tokens: Tensor) -> Tensor:
    """For each of `SCORES`, the keys on which such a head would rest: (score, batch, query, key)."""
    duplicate = (tokens[:, :, None] == tokens[:, None]).tril(-1)
    places = torch.arange(tokens.shape[1], device=tokens.device)
    previous = (places[:, None] == places + 1).expand_as(duplicate)
    return torch.stack([previous, duplicate, duplicate.roll(1, -1)])


@register("head_scores")
class HeadScores(Analysis):
    """How far each head is a previous-token, duplicate-token or induction head (Olsson et al., 2022).

    A score is the head's attention on such keys, from 0 to 1, averaged over the queries that have one. It is NaN if
    none has. `site` names each head's output, and `pick` marks heads by a score.
    """

    needs_task = LanguageTask
    needs_model = LanguageModel

    documents: int = param(128, "Test documents.", at_least=1)
    random_tokens: int | None = param(
        None, "In place of the task's documents: so many different random tokens, twice over.", at_least=2
    )
    pick: Pick | None = param(None, "Which heads to mark in `picked`.")

    def variables(self, task: Any) -> Variables:
        return {
            "site": Variable("the head's output", "layer head"),
            **SCORES,
            **(PICKED if self.pick else {}),
        }

    def check(self, task: LanguageTask, model: LanguageModel) -> None:
        counts = model.head_counts()
        if len(counts) < model.block_count() or len(set(counts.values())) != 1:
            raise Invalid("head scores need a model with the same attention heads in every block", "type")
        if self.pick and max(self.pick.layers, default=0) >= len(counts):
            raise Invalid(f"the model has the blocks 0 to {len(counts) - 1}", "pick.layers")
        if self.random_tokens is None:
            task.check_observable()
            return
        pool, opening, context = _supply(task, model)
        if self.random_tokens > len(pool) or len(opening) + 2 * self.random_tokens - 1 > (context or np.inf):
            raise Invalid(
                f"{self.random_tokens} different tokens, twice over, do not fit a vocabulary of {len(pool)} and "
                f"a context of {context}",
                "random_tokens",
            )

    def _documents(self, run: Run[LanguageTask, LanguageNetwork]) -> Batch:
        if self.random_tokens is None:
            return run.task.test_documents(run.model, self.documents, run.rng)
        pool, opening, _ = _supply(run.task, run.architecture)
        drawn = (run.rng.choice(pool, self.random_tokens, replace=False) for _ in range(self.documents))
        return document_batch(np.stack([np.concatenate([opening, each, each]) for each in drawn]))

    def measure(self, run: Run[LanguageTask, LanguageNetwork]) -> Results:
        network, batch = run.model, self._documents(run)
        layers, heads = run.architecture.block_count(), run.architecture.head_counts()[0]
        names = [f"block{layer}.pattern" for layer in range(layers)]
        mass, queries = np.zeros((len(SCORES), layers, heads)), np.zeros(len(SCORES))
        for rows in network.pass_slices(len(batch["tokens"])):
            tokens = batch["tokens"][rows, :-1].to(network.device)
            with network.recording(*names) as recorded, network.one_pass():
                network.features(tokens)
            keys = target_keys(tokens)
            if "present" in batch:  # Padding is all one token, which would look like a repeat.
                keys &= batch["present"][rows, :, None].to(network.device)
            queries += keys.any(-1).sum((1, 2)).cpu().numpy()
            for layer, name in enumerate(names):
                mass[:, layer] += (
                    torch.einsum("sbqk,bhqk->sh", keys.float(), recorded[name].float()).cpu().numpy()
                )
        scores = dict(zip(SCORES, mass / np.where(queries > 0, queries, np.nan)[:, None, None], strict=True))
        results = {
            "site": [[f"block{layer}.head{head}" for head in range(heads)] for layer in range(layers)],
            **scores,
        }
        if self.pick is None:
            return results
        picked, is_scored = (
            self.pick.among(scores[self.pick.score]),
            np.isfinite(scores[self.pick.score]).any(),
        )
        return results | {"picked": picked, "picked_count": picked.sum() if is_scored else np.nan}


def _supply(task: LanguageTask, model: LanguageModel) -> tuple[np.ndarray, np.ndarray, int | None]:
    """The tokens to draw from, those that begin a document, and the longest input."""
    if isinstance(tokens := task.interface(), Tokens):
        return np.arange(tokens.vocabulary), np.empty(0, int), tokens.context
    lexicon = lexicon_for(task, model)
    assert lexicon is not None
    return lexicon.ordinary_tokens(), lexicon.opening, lexicon.context
