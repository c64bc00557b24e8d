"""A user's own facts, with the scores of CounterFact (Meng et al., 2022)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from ...component import REQUIRED, Invalid, param, register
from ...models.language import LanguageNetwork
from ...models.language.prefixes import FEATURES, activations, scored
from ...variables import Results, Variable, Variables
from ..base import Task
from .fact_records import Fact
from .lexicon import Lexicon, Text
from .records import Record, read_records
from .rows import stacked_rows

KINDS = {
    "efficacy": "rewrite prompts on which the new answer",
    "paraphrase": "paraphrases on which the new answer",
    "neighbourhood": "prompts about other subjects on which the old answer",
}
SCORES = {
    **{name: Variable(f"share of {meaning} is the likelier") for name, meaning in KINDS.items()},
    **{f"strict_{name}": Variable(f"share of {meaning} is the top one") for name, meaning in KINDS.items()},
    "locality": Variable("share of unrelated prompts whose own answer is the top one"),
    "locality_cost": Variable("cost of those prompts' own answers", units="nats"),
    "portability": Variable("share of prompts that follow from the new fact whose answer is the top one"),
    "portability_cost": Variable("cost of those prompts' answers", units="nats"),
}
SKIPPED = {"skipped": Variable("records that were left out")}
OVERALL = {"score": Variable("harmonic mean of efficacy, paraphrase and neighbourhood")}


@torch.no_grad()
def answer_costs(
    network: LanguageNetwork, pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """For each prompt and answer: the mean -log p of the answer's tokens, and whether all are the top ones."""
    if not pairs:
        return np.empty(0), np.empty(0, bool)
    rows, distinct = np.unique(  # Answers of one token share their prompt's row.
        stacked_rows([np.append(prompt, answer[:-1]) for prompt, answer in pairs]),
        axis=0,
        return_inverse=True,
    )
    answers = [answer for _, answer in pairs]
    owners = np.arange(len(pairs)).repeat(list(map(len, answers)))
    places = np.concatenate([len(prompt) - 1 + np.arange(len(answer)) for prompt, answer in pairs])
    features = activations(network, rows, {FEATURES: (distinct[owners], places)})[FEATURES]
    costs, top = scored(network, features, tokens := np.concatenate(answers))
    return np.bincount(owners, costs) / np.bincount(owners), np.bincount(owners, top != tokens) == 0


def fact_scores(network: LanguageNetwork, facts: Sequence[Fact]) -> dict[str, np.ndarray]:
    """Each of `SCORES` for each fact. NaN where it has no prompt of that kind."""
    questions = [
        (place, *each) for place, fact in enumerate(facts) for each in fact.questions(network.lexicon)
    ]
    places, kinds = (np.array([each[column] for each in questions]) for column in (0, 1))
    costs, is_top = answer_costs(network, [(each[2], answer) for each in questions for answer in each[3:]])
    scores, is_defined = {}, ~np.isnan(costs[::2] + costs[1::2])
    for prefix, passed in (("", costs[::2] < costs[1::2]), ("strict_", is_top[::2])):
        for kind in KINDS:
            values = np.where(is_defined, passed, np.nan)[kinds == kind]
            scores[prefix + kind] = _means(places[kinds == kind], values, len(facts))
    return scores | _side_scores(network, facts)


def _side_scores(network: LanguageNetwork, facts: Sequence[Fact]) -> dict[str, np.ndarray]:
    """Of the prompts that have answers of their own. Among aliases, the best one counts."""
    asked = [
        (place, *each) for place, fact in enumerate(facts) for each in fact.side_questions(network.lexicon)
    ]
    costs, is_top = answer_costs(network, [pair for *_, pairs in asked for pair in pairs])
    ends = np.cumsum([0, *(len(pairs) for *_, pairs in asked)])
    least = np.array([costs[first:last].min() for first, last in pairwise(ends)])
    passed = np.where(np.isnan(least), np.nan, [is_top[first:last].any() for first, last in pairwise(ends)])
    places, scores = np.array([each[0] for each in asked], int), {}
    for kind in ("locality", "portability"):
        chosen = np.array([each[1] == kind for each in asked], bool)
        for name, values in ((kind, passed), (f"{kind}_cost", least)):
            scores[name] = _means(places[chosen], values[chosen], len(facts))
    return scores


def _means(places: np.ndarray, values: np.ndarray, facts: int) -> np.ndarray:
    count = np.bincount(places, minlength=facts)
    return np.bincount(places, values, facts) / np.where(count, count, np.nan)


def summarised(scores: dict[str, np.ndarray]) -> dict[str, float]:
    """The means over the facts that have each score, and the overall score."""
    means = {name: np.nan if np.isnan(each).all() else np.nanmean(each) for name, each in scores.items()}
    three = np.array([means[kind] for kind in KINDS])
    return means | {"score": 3 / (1 / three).sum() if three.all() else three.prod()}


@register("counterfact")
class CounterFact(Task[LanguageNetwork]):
    """Facts to rewrite in a pretrained model, as JSON or JSON Lines in a layout of CounterFact, KnowEdit or zsRE.

    It trains nothing; `fact_edits` makes the edits. An answer's cost is the mean -log p of its tokens.
    Scores are averaged within each record, and then over the records.
    """

    version = 2

    file: Path = param(REQUIRED, "The records.")
    first: int | None = param(None, "Use only so many of them.", at_least=1)
    bad: Literal["refuse", "skip"] = param(
        "refuse", "What becomes of a record that cannot be scored. `skipped` counts them.", absent_at="refuse"
    )
    space: bool | None = param(
        None,
        "Whether a space comes before an answer. If unset it does, unless that continues a number.",
        absent_at=None,
    )

    @property
    def metrics(self) -> Variables:  # type: ignore[override]
        return SCORES | OVERALL | (SKIPPED if self.bad == "skip" else {})

    @cached_property
    def _records(self) -> list[Record]:
        records = read_records(self.file, "file")
        if self.first is not None and self.first > len(records):
            raise Invalid(f"{self.file} has only {len(records)} records", "first")
        return records[: self.first]

    @cached_property
    def facts(self) -> list[Fact]:
        """Those that can be read. `usable` also asks the tokenizer."""
        return self._sound(lambda record: Fact.read(record, self.space))

    @cached_property
    def _usable(self) -> dict[Lexicon, list[Fact]]:
        return {}

    def usable(self, lexicon: Lexicon) -> list[Fact]:
        def read(record: Record) -> Fact:
            fact = Fact.read(record, self.space)
            (_, _, new, old), *_ = fact.questions(lexicon)
            if np.array_equal(new, old):
                raise record.fault(fact.keys.new, "has the same tokens as the true answer")
            fact.side_questions(lexicon)
            return fact

        if lexicon not in self._usable:
            self._usable[lexicon] = self._sound(read)
        return self._usable[lexicon]

    def _sound(self, read: Callable[[Record], Fact]) -> list[Fact]:
        facts, faults = [], []
        for record in self._records:
            try:
                facts.append(read(record))
            except Invalid as error:
                faults.append(error)
        if faults and (self.bad == "refuse" or not facts):
            count = f"{len(faults)} of {len(self._records)} records cannot be scored"
            advice = "; `bad: skip` leaves them out" if facts else ""
            raise Invalid(f"{str(faults[0]).rstrip('.')}. {count}{advice}", faults[0].field)
        return facts

    def skipped(self, lexicon: Lexicon) -> dict[str, Any]:
        """The result that counts them, if they may be skipped."""
        return {"skipped": len(self._records) - len(self.usable(lexicon))} if self.bad == "skip" else {}

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        self.usable(lexicon)

    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        return summarised(fact_scores(network, self.usable(network.lexicon))) | self.skipped(network.lexicon)
