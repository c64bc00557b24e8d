"""A fact to rewrite, from a record in any of the layouts that editing benchmarks come in."""

import re
from typing import Any

import attrs
import numpy as np

from ...component import Invalid
from .lexicon import Lexicon, answered
from .records import Record

REWRITE = "requested_rewrite"
Question = tuple[str, tuple[str, ...]]  # A prompt, and the answers that are right.


@attrs.frozen
class Keys:
    prompt: str
    subject: str
    old: str
    new: str


NESTED = Keys(*(f"{REWRITE}.{key}" for key in ("prompt", "subject", "target_true.str", "target_new.str")))
FLAT = Keys("prompt", "subject", "ground_truth", "target_new")  # CounterFact's flat form, and KnowEdit.
ZSRE = Keys("src", "subject", "answers", "alt")


@attrs.frozen
class Fact:
    record: Record
    keys: Keys
    case_id: int
    template: str  # With {} for the subject.
    subject: str
    old: str
    new: str
    paraphrases: tuple[str, ...]
    neighbours: tuple[str, ...]
    locality: tuple[Question, ...]  # Whose answers an edit should leave.
    portability: tuple[Question, ...]  # Whose answers follow from the new fact.
    space: bool | None

    @classmethod
    def read(cls, record: Record, space: bool | None = None) -> "Fact":
        data = record.data
        keys = NESTED if REWRITE in data else ZSRE if "src" in data else FLAT if "prompt" in data else NESTED
        case_id, subject = data.get("case_id", record.number), record.text(keys.subject).strip()
        if type(case_id) is not int or abs(case_id) >= 2**63:
            raise record.fault("case_id", "must be a whole number")
        old, new = (_answers(record, key, record.get(key))[0] for key in (keys.old, keys.new))
        if old == new:
            raise record.fault(keys.new, "is the same as the true answer")
        if "neighbourhood_prompts" in data:
            raise record.fault("neighbourhood_prompts", "is spelt neighborhood_prompts in this format")
        paraphrases = [
            x for key in ("paraphrase_prompts", "rephrase_prompt", "rephrase") for x in _prompts(record, key)
        ]
        locality = _paired(record, "locality_prompt", "locality_ground_truth") + _paired(
            record, "loc", "loc_ans"
        )
        return cls(
            record,
            keys,
            case_id,
            _template(record, keys, subject),
            subject,
            old,
            new,
            tuple(paraphrases),
            _prompts(record, "neighborhood_prompts"),
            locality + _by_kind(record, "locality"),
            _by_kind(record, "portability"),
            space,
        )

    @property
    def prompt(self) -> str:
        return self.template.replace("{}", self.subject)

    def asked(self, lexicon: Lexicon, prompt: str, answer: str, key: str) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of a prompt and of its answer, as the tokenizer cuts the two together."""
        try:
            text = answered(prompt, answer, self.space)
        except Invalid as error:
            raise self.record.fault(key, f"has an answer that {error}") from None
        question, whole = (lexicon.encode(each, opening=True) for each in (prompt, text))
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
            ("efficacy", self.keys.prompt, (self.prompt,), self.new, self.old),
            ("paraphrase", "paraphrase_prompts", self.paraphrases, self.new, self.old),
            ("neighbourhood", "neighborhood_prompts", self.neighbours, self.old, self.new),
        ]
        return [
            (kind, *self.asked(lexicon, prompt, wanted, key), self.asked(lexicon, prompt, other, key)[1])
            for kind, key, prompts, wanted, other in kinds
            for prompt in prompts
        ]

    def side_questions(self, lexicon: Lexicon) -> list[tuple[str, list[tuple[np.ndarray, np.ndarray]]]]:
        """For each prompt with answers of its own: its kind, and its tokens with those of each answer."""
        return [
            (kind, [self.asked(lexicon, prompt, answer, kind) for answer in answers])
            for kind in ("locality", "portability")
            for prompt, answers in getattr(self, kind)
        ]


def _template(record: Record, keys: Keys, subject: str) -> str:
    prompt = record.text(keys.prompt).rstrip()
    if keys is not NESTED and "{}" not in prompt:
        whole = re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", prompt)
        if (place := whole.start() if whole else prompt.find(subject)) < 0:
            raise record.fault(keys.prompt, "does not hold the subject")
        prompt = f"{prompt[:place]}{{}}{prompt[place + len(subject) :]}"
    if prompt.count("{}") != 1:
        raise record.fault(keys.prompt, "must hold {} once, where the subject goes")
    return prompt


def _answers(record: Record, key: str, value: Any) -> tuple[str, ...]:
    """One answer, or its aliases in lists of any depth."""
    if isinstance(value, list) and value:
        return tuple(dict.fromkeys(answer for each in value for answer in _answers(record, key, each)))
    value = value.get("str") if isinstance(value, dict) else value
    if not isinstance(value, str) or not value.strip():
        raise record.fault(key, "must be text that is not blank")
    return (value.strip(),)


def _prompts(record: Record, key: str) -> tuple[str, ...]:
    prompts = record.data.get(key, [])
    prompts = [prompts] if isinstance(prompts, str) and not key.endswith("prompts") else prompts
    if not isinstance(prompts, list) or not all(isinstance(each, str) and each.strip() for each in prompts):
        raise record.fault(
            key, "must be a list of prompts" if key.endswith("prompts") else "must be a prompt"
        )
    if any("{}" in each for each in prompts):
        raise record.fault(key, "must be whole prompts, with the subject written out in place of {}")
    return tuple(each.rstrip() for each in prompts)


def _paired(record: Record, prompt: str, answer: str) -> tuple[Question, ...]:
    if prompt not in record.data:
        return ()
    return ((record.text(prompt).rstrip(), _answers(record, answer, record.get(answer))),)


def _by_kind(record: Record, key: str) -> tuple[Question, ...]:
    """KnowEdit's form: for each kind of question, a list of prompts with their `ground_truth`."""
    kinds, questions = record.data.get(key) or {}, []
    for each in (x for kind in kinds.values() for x in _listed(kind)) if isinstance(kinds, dict) else [None]:
        if not (isinstance(each, dict) and isinstance(each.get("prompt"), str) and each["prompt"].strip()):
            raise record.fault(key, "must hold, for each kind, a list of a `prompt` with its `ground_truth`")
        questions.append((each["prompt"].rstrip(), _answers(record, key, each.get("ground_truth"))))
    return tuple(questions)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
