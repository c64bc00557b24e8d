"""Single edits of distilgpt2 with their scores, beside a plain loop over transformers. It downloads the model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from harness import Comparison, cpu_seconds, show
from torch import Tensor

import modelsys as ms
from modelsys.analyses.language.fact_edits import ANCHOR, PREFIXES
from modelsys.parts import CounterFact, FactEdits, KeyStatistics, Pretrained
from modelsys.registry.editors.editor import SLACK
from modelsys.registry.tasks.language.facts import KINDS, Fact

NAME, LAYER = "distilbert/distilgpt2", 0
FACTS = Path(__file__).parents[1] / "examples" / "fact-editing" / "facts.jsonl"
SEARCH = FactEdits.editors["rome"].search


class PlainLoop:
    """ROME with the same prompts, search and statistics, and one prompt in each pass."""

    def __init__(self, moment: Tensor) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(NAME).requires_grad_(False)
        self.encode = transformers.AutoTokenizer.from_pretrained(NAME).encode
        self.matrix = self.model.transformer.h[LAYER].mlp.c_proj
        self.metric = FactEdits.editors["rome"].changed(layer=LAYER).metrics_from({LAYER: moment})[LAYER]

    def log_p(self, tokens: list[int], kept: int, place: int = 0, offset: Tensor | float = 0.0) -> Tensor:
        """After each of the last `kept` tokens. `seen` gets the matrix's inputs, and its output at `place`."""

        def add(_: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
            self.seen = inputs[0][0].double(), output[0, place]
            return output + (torch.arange(len(tokens)) == place)[:, None] * offset

        with self.matrix.register_forward_hook(add):
            return (
                self.model(torch.tensor([tokens]), use_cache=False, logits_to_keep=kept)
                .logits[0]
                .log_softmax(-1)
            )

    def cost(self, prompt: str, answer: str, *edit: Any) -> Tensor:
        tokens = self.encode(f"{prompt} {answer}")
        reply = tokens[len(self.encode(prompt)) :]
        return -self.log_p(tokens[:-1], len(reply), *edit)[range(len(reply)), reply].mean()

    def scores(self, fact: Fact) -> list[float]:
        new, again, other = (
            np.mean([self.cost(each, fact.new) < self.cost(each, fact.old) for each in prompts])
            for prompts in ([fact.prompt], fact.paraphrases, fact.neighbours)
        )
        return [new, again, 1 - other]

    def update(self, fact: Fact) -> Tensor:
        def filled(template: str) -> tuple[str, int]:
            return template.format(fact.subject), len(
                self.encode(template.partition("{}")[0] + fact.subject)
            ) - 1

        prompts = [
            filled(each) for each in (fact.template, *(f"{prefix} {fact.template}" for prefix in PREFIXES))
        ]
        seen, (anchor, anchor_place) = [], filled(ANCHOR)
        for prompt, place in prompts:
            self.log_p(self.encode(prompt), 1, place)
            seen.append(self.seen)
        key = torch.stack([keys[place] for (keys, _), (_, place) in zip(seen, prompts, strict=True)]).mean(0)
        (bare, value), place = seen[0], prompts[0][1]
        others, scale = torch.cat([bare[:place], bare[place + 1 :]]), value.norm()
        offset, unedited = (
            torch.zeros_like(value, requires_grad=True),
            self.log_p(self.encode(anchor), 1),
        )
        optimizer = torch.optim.Adam([offset], SEARCH.lr * scale.item() / len(offset) ** 0.5)
        for _ in range(SEARCH.evaluations - 1):
            loss = sum(self.cost(prompt, fact.new, place, offset) for prompt, place in prompts) / len(prompts)
            log_p = self.log_p(self.encode(anchor), 1, anchor_place, offset)
            loss = loss + SEARCH.kl_weight * (log_p.exp() * (log_p - unedited)).sum()
            if loss < SEARCH.stop_below:
                break
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            offset.data *= min(1, SEARCH.clamp * scale / offset.data.norm())
        direction = key @ self.metric
        overlaps = (spared := others @ self.metric) @ others.T
        direction -= (
            torch.linalg.solve(overlaps + SLACK * overlaps.diag().diag(), others @ direction) @ spared
        )
        return torch.outer(direction / (direction @ key), offset.data).float()

    def __call__(self, facts: list[Fact]) -> np.ndarray:
        """The mean scores (before and after, kind)."""
        found, original = [], self.matrix.weight.clone()
        for fact in facts:
            before = self.scores(fact)
            self.matrix.weight += self.update(fact)
            found.append([before, self.scores(fact)])
            self.matrix.weight.copy_(original)
        return np.mean(found, 0)


def comparisons() -> Iterator[Comparison]:
    """Both are given the key statistics, which are made once. Their size does not bear on the time."""
    task, model = CounterFact(file=FACTS, first=20), Pretrained(name=NAME)
    run = ms.Run(task=task, model=model.create(task), architecture=model)
    keys = KeyStatistics(layers=(LAYER,), tokens=2048)(run)
    run.results, plain, found = {"keys": keys}, PlainLoop(torch.from_numpy(keys["moment"].values[0])), []
    ours = cpu_seconds(lambda: found.append(FactEdits(statistics="keys")(run)), repeats=1)
    baseline = cpu_seconds(lambda: found.append(plain(task.facts)), repeats=1)
    scores = [[found[0][kind + when].item() for kind in KINDS] for when in ("_before", "")]
    np.testing.assert_allclose(scores, found[1], atol=0.03)  # One prompt of a close call may differ.
    yield Comparison(
        name="20 ROME edits of distilgpt2 with their scores; ours also measures shattering and drift",
        ours=ours,
        baseline=baseline,
        unit="s",
        against="a loop over transformers that edits and scores one prompt at a time",
        target=2,
    )


if __name__ == "__main__":
    show(comparisons())
