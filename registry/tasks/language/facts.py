"""A user's own facts, in the format and with the scores of CounterFact (Meng et al., 2022)."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import attrs
import numpy as np
import torch

from ...component import REQUIRED, Invalid, param, register
from ...models.language import LanguageNetwork
from ...variables import Results, Variable
from ..base import Task
from .records import Record, read_records
from .rows import stacked_rows
from .text import Lexicon, Text

KINDS = {
    "efficacy": "rewrite prompts on which the new answer",
    "paraphrase": "paraphrases on which the new answer",
    "neighbourhood": "prompts about other subjects on which the old answer",
}
SCORES = {
    **{name: Variable(f"share of {meaning} is the likelier") for name, meaning in KINDS.items()},
    **{f"strict_{name}": Variable(f"share of {meaning} is the top one") for name, meaning in KINDS.items()},
}
OVERALL = {"score": Variable("harmonic mean of efficacy, paraphrase and neighbourhood")}
REWRITE = "requested_rewrite"


@attrs.frozen
class Fact:
    record: Record
    case_id: int
    template: str  # With {} for the subject.
    subject: str
    old: str
    new: str
    paraphrases: tuple[str, ...]
    neighbours: tuple[str, ...]

    @classmethod
    def read(cls, record: Record) -> "Fact":
        template, case_id = record.text(f"{REWRITE}.prompt"), record.data.get("case_id", record.number)
        if template.count("{}") != 1:
            raise record.fault(f"{REWRITE}.prompt", "must hold {} once, where the subject goes")
        if type(case_id) is not int or abs(case_id) >= 2**63:
            raise record.fault("case_id", "must be a whole number")
        subject, old, new = (
            record.text(f"{REWRITE}.{key}").strip()
            for key in ("subject", "target_true.str", "target_new.str")
        )
        if old == new:
            raise record.fault(f"{REWRITE}.target_new.str", "is the same as the true answer")
        if "neighbourhood_prompts" in record.data:
            raise record.fault("neighbourhood_prompts", "is spelt neighborhood_prompts in this format")
        lists = [_prompts(record, key) for key in ("paraphrase_prompts", "neighborhood_prompts")]
        return cls(record, case_id, template.rstrip(), subject, old, new, *lists)

    @property
    def prompt(self) -> str:
        return self.template.replace("{}", self.subject)

    def asked(self, lexicon: Lexicon, prompt: str, answer: str, key: str) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of a prompt and of its answer, as the tokenizer cuts the two together."""
        question, whole = (lexicon.encode(text, opening=True) for text in (prompt, f"{prompt} {answer}"))
        if not 0 < len(question) < len(whole) or (whole[: len(question)] != question).any():
            raise self.record.fault(key, "is not cut by the tokenizer where its answer begins")
        if lexicon.context is not None and len(whole) - 1 > lexicon.context:
            raise self.record.fault(key, f"does not fit the model's context of {lexicon.context} tokens")
        return question, whole[len(question) :]

    def subject_end(self, lexicon: Lexicon, template: str) -> int:
        """The place of the subject's last token. That token may also hold what follows it."""
        head = template.partition("{}")[0] + self.subject
        start, whole = (
            lexicon.encode(text, opening=True) for text in (head, template.replace("{}", self.subject))
        )
        shared = min(len(start), len(whole))
        return int(np.append(np.flatnonzero(start[:shared] != whole[:shared]), shared - 1)[0])

    def questions(self, lexicon: Lexicon) -> list[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
        """For each prompt: its kind, its tokens, and those of the wanted and of the other answer."""
        kinds = [
            ("efficacy", f"{REWRITE}.prompt", (self.prompt,), self.new, self.old),
            ("paraphrase", "paraphrase_prompts", self.paraphrases, self.new, self.old),
            ("neighbourhood", "neighborhood_prompts", self.neighbours, self.old, self.new),
        ]
        return [
            (kind, *self.asked(lexicon, prompt, wanted, key), self.asked(lexicon, prompt, other, key)[1])
            for kind, key, prompts, wanted, other in kinds
            for prompt in prompts
        ]


def _prompts(record: Record, key: str) -> tuple[str, ...]:
    prompts = record.data.get(key, [])
    if not isinstance(prompts, list) or not all(isinstance(each, str) and each.strip() for each in prompts):
        raise record.fault(key, "must be a list of prompts")
    if any("{}" in each for each in prompts):
        raise record.fault(key, "must be whole prompts, with the subject written out in place of {}")
    return tuple(each.rstrip() for each in prompts)


@torch.no_grad()
def answer_costs(
    network: LanguageNetwork, pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """For each prompt and answer: the mean -log p of the answer's tokens, and whether all are the top ones."""
    sharing: dict[tuple[int, ...], list[int]] = {}  # Answers of one token share their prompt's row.
    for number, (prompt, answer) in enumerate(pairs):
        sharing.setdefault((*prompt, *answer[:-1]), []).append(number)
    rows, costs, is_top = sorted(sharing, key=len), np.empty(len(pairs)), np.empty(len(pairs), bool)
    for part in network.pass_slices(len(rows)):
        (batch,) = network.passes(stacked_rows(list(map(np.array, rows[part]))))
        features = network.features(batch)
        asked = [(row, number) for row, tokens in enumerate(rows[part]) for number in sharing[tokens]]
        spans = [features[row, len(pairs[n][0]) - 1 :][: len(pairs[n][1])] for row, n in asked]
        log_p = network.readout(torch.cat(spans)).float().log_softmax(-1).cpu()
        for (_, number), each in zip(asked, log_p.split(list(map(len, spans))), strict=True):
            answer = pairs[number][1]
            costs[number] = -each[range(len(answer)), answer].mean()
            is_top[number] = (each.argmax(1).numpy() == answer).all()
    return costs, is_top


def fact_scores(network: LanguageNetwork, facts: Sequence[Fact]) -> dict[str, np.ndarray]:
    """Each of `SCORES` for each fact. NaN where it has no prompt of that kind."""
    questions = [
        (place, *each) for place, fact in enumerate(facts) for each in fact.questions(network.lexicon)
    ]
    places, kinds = (np.array([each[column] for each in questions]) for column in (0, 1))
    costs, is_top = answer_costs(network, [(each[2], answer) for each in questions for answer in each[3:]])
    scores = {}
    for prefix, passed in (("", costs[::2] < costs[1::2]), ("strict_", is_top[::2])):
        for kind in KINDS:
            total, count = (np.bincount(places, (kinds == kind) * each, len(facts)) for each in (passed, 1))
            scores[prefix + kind] = total / np.where(count, count, np.nan)
    return scores


def summarised(scores: dict[str, np.ndarray]) -> dict[str, float]:
    """The means over the facts that have each score, and the overall score."""
    means = {name: np.nan if np.isnan(each).all() else np.nanmean(each) for name, each in scores.items()}
    three = np.array([means[kind] for kind in KINDS])
    return means | {"score": 3 / (1 / three).sum() if three.all() else three.prod()}


@register("counterfact")
class CounterFact(Task[LanguageNetwork]):
    """Facts to rewrite in a pretrained model, as JSON or JSON Lines in the format of CounterFact.

    It trains nothing; `fact_edits` makes the edits. An answer's cost is the mean -log p of its tokens.
    Scores are averaged within each record, and then over the records.
    """

    metrics = SCORES | OVERALL

    file: Path = param(REQUIRED, "The records.")
    first: int | None = param(None, "Use only so many of them.", at_least=1)

    @cached_property
    def facts(self) -> list[Fact]:
        records = read_records(self.file, "file")
        if self.first is not None and self.first > len(records):
            raise Invalid(f"{self.file} has only {len(records)} records", "first")
        return [Fact.read(record) for record in records[: self.first]]

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        for fact in self.facts:
            (_, _, new, old), *_ = fact.questions(lexicon)
            if np.array_equal(new, old):
                raise fact.record.fault(f"{REWRITE}.target_new.str", "has the same tokens as the true answer")

    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        return summarised(fact_scores(network, self.facts))
