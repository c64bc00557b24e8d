"""The transformer beside transformers' GPT-2 of the same size, and the cost of making batches."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
import transformers
from harness import Comparison, cpu_seconds, show
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.compositional.task import Compositions
from modelsys.registry.tasks.language import LanguageTask
from modelsys.registry.tasks.stepwise.graphs import BernoulliDag
from modelsys.registry.tasks.stepwise.motifs import MotifChains
from modelsys.registry.tasks.stepwise.paths import GraphPaths
from modelsys.registry.training.optimizers import AdamW

TASK = Compositions(loss_on="all")  # Documents of 48 tokens, of which 14 are the prompt.
SIZES = {"2 layers of 64": Transformer(), "2 layers of 120": Transformer(heads=1, width=120)}
STEPS = 10


def gpt2(size: Transformer) -> nn.Module:
    """Without dropout, which ours lacks; otherwise as the library sets it up."""
    tokens = TASK.interface()
    config = transformers.GPT2Config(
        vocab_size=tokens.vocabulary,
        n_positions=tokens.context + 1,
        n_embd=size.width,
        n_layer=size.layers,
        n_head=size.heads,
        **dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0),
        **dict.fromkeys(["bos_token_id", "eos_token_id"]),
    )
    return transformers.GPT2LMHeadModel(config).eval()


def step_ms(network: nn.Module, loss: Callable[[], Tensor]) -> float:
    optimizer = AdamW().build(network)

    def work() -> None:
        for _ in range(STEPS):
            loss().backward()
            optimizer.step()
            optimizer.zero_grad()

    return 1000 * cpu_seconds(work, 5) / STEPS


def training(name: str, size: Transformer) -> Comparison:
    batch, ours, theirs = TASK.sample(32, np.random.default_rng(0)), size.create(TASK), gpt2(size)
    inputs, targets = batch["tokens"][:, :-1], batch["tokens"][:, 1:].flatten()
    return Comparison(
        name=f"Training step, {name}, 32 × 47 tokens",
        ours=step_ms(ours, lambda: TASK.loss(ours, batch)["loss"]),
        baseline=step_ms(
            theirs, lambda: cross_entropy(theirs(inputs, use_cache=False).logits.flatten(0, 1), targets)
        ),
        unit="ms",
        against="transformers' GPT-2",
        target=1.2,
    )


def decoding(name: str, size: Transformer, rows: int) -> Comparison:
    prompts = TASK.sample(rows, np.random.default_rng(0))["tokens"][:, : TASK.prompt_length]
    theirs = partial(gpt2(size).generate, prompts, attention_mask=torch.ones_like(prompts), max_new_tokens=34)
    return Comparison(
        name=f"Decoding 34 tokens, {name}, {rows} prompts",
        ours=1000 * cpu_seconds(partial(size.create(TASK).generate, prompts.numpy(), 34), 5),
        baseline=1000 * cpu_seconds(theirs, 5),
        unit="ms",
        against="GPT-2's cached `generate`",
        target=2,
    )


def batches(task: LanguageTask, model: Transformer, size: int) -> Comparison:
    rng, network = np.random.default_rng(0), model.create(task)
    ready = iter([task.sample(size, rng) for _ in range(5 * STEPS)])
    return Comparison(
        name=f"Making a batch of `{task.type_name}`",
        ours=10 * cpu_seconds(lambda: [task.sample(size, rng) for _ in range(100)]),
        baseline=step_ms(network, lambda: task.loss(network, next(ready))["loss"]),
        unit="ms",
        against="the training step on it",
        target=10,
    )


def comparisons() -> Iterator[Comparison]:
    for name, size in SIZES.items():
        yield training(name, size)
        yield from (decoding(name, size, rows) for rows in (100, 500))
    yield batches(Compositions(length=3), Transformer(layers=1), 32)
    yield batches(GraphPaths(graph=BernoulliDag(edge_probability=0.08)), Transformer(heads=1), 64)
    yield batches(MotifChains(), Transformer(), 32)


if __name__ == "__main__":
    show(comparisons())
