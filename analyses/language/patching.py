"""Which activations carry the difference between two prompts (Vig et al., 2020; Meng et al., 2022)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...registry.component import REQUIRED, Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.base import Task
from ...registry.tasks.language import Lexicon, Tokens
from ...registry.tasks.language.lexicon import lexicon_for
from ...registry.tasks.language.records import Record, read_records
from ...registry.tasks.language.rows import lengths, stacked_rows
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run

Part = Literal["stream", "attention", "mlp", "heads"]
SUFFIXES = {"stream": "", "attention": ".attention_output", "mlp": ".mlp_output"}


class Pairs(NamedTuple):
    clean: np.ndarray  # (pair, time), filled out with blanks
    corrupted: np.ndarray
    answers: np.ndarray  # (pair, right and wrong)


def _ids(record: Record, key: str, limits: Tokens) -> np.ndarray:
    tokens = record.get(key)
    tokens = tokens if isinstance(tokens, list) else [tokens]
    if not tokens or not all(type(each) is int and 0 <= each < limits.vocabulary for each in tokens):
        raise record.fault(
            key, f"must be token numbers below {limits.vocabulary}, since the task has no tokenizer"
        )
    return np.array(tokens)


def _answer(record: Record, key: str, lexicon: Lexicon, space: bool | None) -> np.ndarray:
    prompt, answer = record.text("clean"), record.text(key)
    try:
        return lexicon.continuation(prompt, answer, space)
    except Invalid as error:
        raise record.fault(key, str(error)) from None


def _pair(
    record: Record, codes: Lexicon | Tokens, space: bool | None
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    if isinstance(codes, Tokens):
        clean, corrupted, *answers = (
            _ids(record, key, codes) for key in ("clean", "corrupted", "answer", "wrong")
        )
    else:
        clean, corrupted = (codes.encode(record.text(key), opening=True) for key in ("clean", "corrupted"))
        answers = [_answer(record, key, codes, space) for key in ("answer", "wrong")]
    if len(clean) != len(corrupted):
        raise record.fault("corrupted", f"has {len(corrupted)} tokens, and the clean prompt has {len(clean)}")
    if codes.context is not None and len(clean) > codes.context:
        raise record.fault("clean", f"does not fit the context of {codes.context} tokens")
    for key, tokens in zip(("answer", "wrong"), answers, strict=True):
        if len(tokens) != 1:
            raise record.fault(key, f"must be one token after the prompt, and is {len(tokens)}")
    if np.array_equal(clean, corrupted) or answers[0] == answers[1]:
        raise record.fault("corrupted", "and 'wrong' must differ from 'clean' and 'answer'")
    return clean, corrupted, [each.item() for each in answers]


@register("activation_patching")
class ActivationPatching(Analysis):
    """Copy one activation from a clean prompt's pass into a corrupted one's, and see how much of the answer returns.

    The measure is the logit of `answer` minus that of `wrong` at the last token, averaged over the pairs. An effect
    is 0 if the patch changes nothing, and 1 if it moves that measure all the way to the other prompt's. If pairs
    differ in length, positions count back from -1, and a pair that is too short adds no effect.
    """

    version = 2
    needs_model = LanguageModel

    pairs: Path = param(REQUIRED, "JSON or JSON Lines, with the keys clean, corrupted, answer and wrong.")
    parts: tuple[Part, ...] = param(("stream", "attention", "mlp", "heads"), "What to patch in each block.")
    direction: Literal["restore", "corrupt"] = param("restore", "`corrupt` copies the other way.")
    heads_by_position: bool = param(
        False, "Also patch each head at each position alone, which costs much more."
    )
    keep_text: bool = param(False, "Whether to store the first clean prompt's tokens, which may be private.")
    space: bool | None = param(
        None,
        "Whether a space comes before the answers. If unset it does, unless they continue a number.",
        absent_at=None,
    )

    def __attrs_post_init__(self) -> None:
        if not self.parts or len(set(self.parts)) < len(self.parts):
            raise Invalid("parts must be one or more, all different", "parts")
        if self.heads_by_position and "heads" not in self.parts:
            raise Invalid("heads_by_position needs `heads` among the parts", "heads_by_position")

    def variables(self, task: Any) -> Variables:
        declared = {
            "clean": Variable("logit difference after the clean prompts"),
            "corrupted": Variable("logit difference after the corrupted prompts"),
            "position": Variable("position of the token", "position"),
        }
        for part in self.parts:
            dims = "layer head" if part == "heads" else "layer position"
            declared[part] = Variable(f"effect of patching the {'head' if part == 'heads' else part}", dims)
        if self.heads_by_position:
            declared["heads_by_position"] = Variable("effect of patching the head", "layer head position")
        return declared | (
            {"token": Variable("token of the first clean prompt", "position")} if self.keep_text else {}
        )

    def check(self, task: Task, model: LanguageModel) -> None:
        self._read(lexicon_for(task, model) or task.interface())
        for part in self.parts:
            if not any(self._sites(model, part)):
                having = [each for each in (*SUFFIXES, "heads") if any(self._sites(model, each))]
                raise Invalid(
                    f"this model has no '{part}' to patch. Give `parts: [{', '.join(having)}]`", "parts"
                )

    def _read(self, codes: Lexicon | Tokens) -> Pairs:
        clean, corrupted, answers = zip(
            *(_pair(each, codes, self.space) for each in read_records(self.pairs, "pairs")), strict=True
        )
        return Pairs(stacked_rows([*clean]), stacked_rows([*corrupted]), np.array(answers))

    def _sites(self, model: LanguageModel, part: str) -> Iterator[tuple[tuple[int, ...], str]]:
        """Each with its place in the result."""
        sites = model.sites()
        if part == "heads":
            for layer, count in model.head_counts().items():
                yield from (((layer, head), f"block{layer}.head{head}") for head in range(count))
        else:
            names = (f"block{layer}{SUFFIXES[part]}" for layer in range(model.block_count()))
            yield from (((layer,), name) for layer, name in enumerate(names) if name in sites)

    def measure(self, run: Run[Task, LanguageNetwork]) -> Results:
        network, model, lexicon = run.model, run.architecture, lexicon_for(run.task, run.architecture)
        pairs = self._read(lexicon or run.task.interface())
        clean, corrupted = (_difference(network, rows, pairs.answers).mean() for rows in pairs[:2])
        if np.isclose(clean, corrupted, rtol=0, atol=1e-4):
            raise Invalid(
                "the model prefers the answers equally after both prompts, so there is nothing to trace"
            )
        source, target = pairs[:2] if self.direction == "restore" else pairs[1::-1]
        start, end = (corrupted, clean) if self.direction == "restore" else (clean, corrupted)
        sizes, time = lengths(source), source.shape[1]
        # (position, pair, time): the one place of each pair that is patched.
        single = np.arange(time) == (np.arange(-time, 0)[:, None] + sizes)[..., None]
        masks = {"heads": np.ones((1, *source.shape), bool)}
        positions = np.arange(time) - (time if np.ptp(sizes) else 0)
        results: dict[str, Any] = {"clean": clean, "corrupted": corrupted, "position": positions}
        for name in [*self.parts, *(["heads_by_position"] if self.heads_by_position else [])]:
            sites, where = dict(self._sites(model, name.partition("_")[0])), masks.get(name, single)
            heads = [max(model.head_counts().values())] if name.startswith("heads") else []
            effects = np.full((model.block_count(), *heads, len(where)), np.nan)
            for place, site in sites.items():
                patched = _patched(network, site, source, target, pairs.answers, where)
                effects[place] = (patched - start) / (end - start)
            results[name] = effects[..., 0] if name == "heads" else effects
        if self.keep_text:
            words = [
                lexicon.decode(each[None]) if lexicon else str(each) for each in pairs.clean[0, : sizes[0]]
            ]
            results["token"] = [""] * (time - len(words)) + words
        return results


def _difference(network: LanguageNetwork, rows: np.ndarray, answers: np.ndarray) -> np.ndarray:
    right, wrong = np.take_along_axis(network.next_logits(rows).float().cpu().numpy(), answers, 1).T
    return right.astype(float) - wrong


def _patched(
    network: LanguageNetwork,
    site: str,
    source: np.ndarray,
    target: np.ndarray,
    answers: np.ndarray,
    masks: np.ndarray,
) -> np.ndarray:
    """The mean logit difference for each of `masks` (patch, pair, time), which say where the source is copied."""
    donated = torch.cat([network.activation(tokens, site) for tokens in network.passes(source)])
    pair, where = np.tile(np.arange(len(target)), len(masks)), masks.reshape(-1, target.shape[1])
    found = []
    for rows in network.pass_slices(len(pair)):
        edit = partial(_copied, torch.from_numpy(where[rows]).to(donated.device), donated[pair[rows]])
        with network.editing({site: edit}):
            found.append(_difference(network, target[pair[rows]], answers[pair[rows]]))
    return np.concatenate(found).reshape(len(masks), -1).mean(1)


def _copied(where: Tensor, donated: Tensor, activation: Tensor) -> Tensor:
    return torch.where(where[..., None], donated, activation)
