"""The transformer beside transformers' GPT-2 of the same size, and the cost of making batches."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from harness import Comparison, Growth, cpu_seconds, show
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from modelsys.parts import Gradient, ModularArithmetic, TokenTable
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


def whole_updates() -> Comparison:
    """Updates this small show what the loop adds, with its counting and with every option that is off."""
    task, model, steps = ModularArithmetic(modulus=31), Transformer(layers=1, width=32), 200

    def bare() -> None:
        network, rng = model.create(task), np.random.default_rng(0)
        optimizer = AdamW().build(network)
        for _ in range(steps):
            task.loss(network, task.sample(256, rng))["loss"].backward()
            optimizer.step()
            optimizer.zero_grad()

    training = Gradient(steps=steps, batch_size=256, optimizer=AdamW())
    return Comparison(
        name="An update on 256 sums, 1 layer of 32, counting trials and tokens",
        ours=1000 * cpu_seconds(lambda: training.train(task, model)) / steps,
        baseline=1000 * cpu_seconds(bare) / steps,
        unit="ms",
        against="a bare loop over the same network",
        target=0.9,
    )


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def large_table(folder: Path) -> Iterator[Comparison | Growth]:
    sizes, rng, first, batch = (10**5, 10**7), np.random.default_rng(0), [], []
    for size in sizes:
        np.save(file := folder / f"{size}.npy", rng.integers(1000, size=(size, 16), dtype=np.uint16))
        task = TokenTable(file=file)
        first.append(cpu_seconds(partial(Transformer().check, task), repeats=1))
        batch.append(10 * cpu_seconds(lambda task=task: [task.sample(64, rng) for _ in range(100)]))
    yield Growth(
        name="Checking and splitting rows of 16 tokens, once in a process",
        sizes=sizes,
        costs=tuple(first),
        unit="s",
    )
    yield Growth(name="A batch of 64 from such a `token_table`", sizes=sizes, costs=tuple(batch), unit="ms")

    def further_run() -> None:
        other = TokenTable(file=file, train_size=5 * 10**6, seed=1)
        Transformer().check(other)
        other.sample(64, rng)

    yield Comparison(
        name="Memory that a further run takes to sample a table of ten million rows",
        ours=peak_megabytes(further_run),
        baseline=peak_megabytes(lambda: np.load(file)),
        unit="MB",
        against="loading the array",
        target=100,
    )


def comparisons() -> Iterator[Comparison | Growth]:
    for name, size in SIZES.items():
        yield training(name, size)
        yield from (decoding(name, size, rows) for rows in (100, 500))
    yield batches(Compositions(length=3), Transformer(layers=1), 32)
    yield batches(GraphPaths(graph=BernoulliDag(edge_probability=0.08)), Transformer(heads=1), 64)
    yield batches(MotifChains(), Transformer(), 32)
    yield whole_updates()
    with tempfile.TemporaryDirectory() as folder:
        yield from large_table(Path(folder))


if __name__ == "__main__":
    show(comparisons())
