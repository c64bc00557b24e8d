"""A cycle of words, such as the months, that a pretrained model already knows."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor

from ...component import REQUIRED, Invalid, param, register
from ...models.language import LanguageNetwork
from ...models.language.prefixes import FEATURES, Places, activations, scored
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Task
from ..language import Lexicon, Text, numbered_lines
from ..language.rows import join, lengths, stacked_rows

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
SLOT = " {word}"
PROSE_ROW = 64  # Prose is scored in rows of so many tokens.


@register("word_cycle")
class WordCycle(Task):
    """Ask for the word that follows each word of a cycle, and measure what else the model knows.

    It needs a pretrained model and trains nothing. Each word of the cycle must be a single token.
    A fact counts as known if every token of its answer is the top one.
    """

    metrics = {
        "accuracy": Variable("share of the cycle's words whose successor is the top token"),
        "facts_accuracy": Variable("share of unrelated facts whose answer is the top token"),
        "prose_loss": Variable("cross-entropy of the prose", units="nats"),
    }

    words: tuple[str, ...] = param(MONTHS, "The cycle, in order.")
    prompt: str = param(
        "The day after Monday is Tuesday. The month after {word} is", "Asks for the successor of `{word}`."
    )
    prefixes: tuple[str, ...] = param((), "Texts put before the prompt, as further examples for an editor.")
    facts: Path = param(REQUIRED, "A text file of unrelated facts, one a line, each ending with its answer.")
    prose: Path = param(REQUIRED, "A text file of prose.")
    prose_tokens: int = param(256, "Most tokens of the prose that are scored.", at_least=2)

    def __attrs_post_init__(self) -> None:
        if len(set(self.words)) < max(4, len(self.words)):
            raise Invalid(f"a cycle needs 4 or more words, all different, not {list(self.words)}", "words")
        if self.prompt.count(SLOT) != 1:
            raise Invalid("the prompt must hold {word} once, after a space", "prompt")

    @cached_property
    def _facts(self) -> list[list[str]]:
        lines = numbered_lines(self.facts, "facts")
        for number, line in lines.items():
            if len(line.split()) < 2:
                raise Invalid(f"line {number} of {self.facts} needs a prompt before its answer", "facts")
        return [line.strip().removesuffix(".").rsplit(maxsplit=1) for line in lines.values()]

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        self.word_tokens(lexicon)
        lexicon.require_context(self.prompts(lexicon)[0].shape[2], "prompt")
        lexicon.require_context(self._fact_questions(lexicon)[0].shape[1], "facts")
        self._prose_rows(lexicon)

    def word_tokens(self, lexicon: Lexicon) -> np.ndarray:
        return np.array([lexicon.single_token(word, "words") for word in self.words])

    def prompts(self, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray]:
        """Tokens (word, prompt, time), the bare prompt first, and the word's place in each (word, prompt)."""
        before, after = self.prompt.split(SLOT)
        openings = [
            lexicon.encode(f"{prefix} {before}".lstrip(), opening=True) for prefix in ("", *self.prefixes)
        ]
        words, count = self.word_tokens(lexicon), len(openings)
        heads = np.tile(stacked_rows(openings), (len(words), 1))
        tokens = join(heads, words.repeat(count), np.tile(lexicon.encode(after), (len(heads), 1)))
        places = np.tile([len(each) for each in openings], (len(words), 1))
        return tokens.reshape(len(words), count, -1), places

    def _fact_questions(self, lexicon: Lexicon) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each token of each answer: all that comes before it, the token, and its fact's number."""
        prompts, answers, facts = [], [], []
        for fact, (prompt, answer) in enumerate(self._facts):
            asked, whole = (lexicon.encode(text, opening=True) for text in (prompt, f"{prompt} {answer}"))
            if not 0 < len(asked) < len(whole) or (whole[: len(asked)] != asked).any():
                raise Invalid(f"the tokenizer does not cut '{prompt} {answer}' before its answer", "facts")
            for place in range(len(asked), len(whole)):
                prompts.append(whole[:place])
                answers.append(whole[place])
                facts.append(fact)
        return stacked_rows(prompts), np.array(answers), np.array(facts)

    def _prose_rows(self, lexicon: Lexicon) -> np.ndarray:
        width = min(PROSE_ROW, self.prose_tokens, lexicon.context or PROSE_ROW)
        return lexicon.opened(lexicon.rows(self.prose, width, "prose")[: self.prose_tokens // width])

    def quiz(self, lexicon: Lexicon) -> "Quiz":
        (prompts, word_at), (questions, answers, facts) = self.prompts(lexicon), self._fact_questions(lexicon)
        prose, asked = self._prose_rows(lexicon), [*prompts[:, 0], *questions]
        in_prose = np.indices(prose[:, 1:].shape).reshape(2, -1)
        return Quiz(
            rows=stacked_rows([*asked, *prose]),
            scored=(
                np.append(np.arange(len(asked)), len(asked) + in_prose[0]),
                np.append(lengths(stacked_rows(asked)) - 1, in_prose[1]),
            ),
            answers=np.concatenate([np.roll(self.word_tokens(lexicon), -1), answers, prose[:, 1:].ravel()]),
            word_at=word_at[:, 0],
            facts=facts,
        )

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        reply = self.quiz(network.lexicon).put(network)
        return {
            "accuracy": reply.is_right.mean(),
            "facts_accuracy": reply.facts_accuracy,
            "prose_loss": reply.prose_loss,
        }


class Reply(NamedTuple):
    given: np.ndarray  # (word,): the top token after its prompt
    is_right: np.ndarray
    facts_accuracy: float
    prose_loss: float
    activity: dict[str, Tensor]  # Site -> (word, 2, units): at the word, and at its prompt's last token


@attrs.frozen(kw_only=True, eq=False)
class Quiz:
    """All that the task asks, to be read at once: the words' prompts, the facts' questions, and the prose."""

    rows: np.ndarray
    scored: Places
    answers: np.ndarray  # The token that should follow each scored place.
    word_at: np.ndarray
    facts: np.ndarray  # For each question, its fact's number.

    @torch.no_grad()
    def put(self, network: LanguageNetwork, *sites: str) -> Reply:
        words, prose = len(self.word_at), len(self.word_at) + len(self.facts)
        watched = np.arange(words)[:, None], np.column_stack([self.word_at, self.scored[1][:words]])
        seen = activations(network, self.rows, {FEATURES: self.scored, **dict.fromkeys(sites, watched)})
        costs, top = scored(network, seen.pop(FEATURES), self.answers)
        is_right = top == self.answers
        facts_accuracy = (np.bincount(self.facts, ~is_right[words:prose]) == 0).mean()
        return Reply(top[:words], is_right[:words], facts_accuracy, costs[prose:].mean(), seen)
