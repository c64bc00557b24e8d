"""Batched value searches beside one edit at a time, and trees of prefixes beside rows. It downloads SmolLM2-135M."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Comparison, another_python, cpu_seconds, last_release, show

from modelsys.analyses.shattering.ring_edits import RingEdits
from modelsys.registry.editors.rome import ROME
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.knowledge.rings import KnowledgeRings


def months() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        costs = []
        for environment in ({}, last_release(Path(folder))):
            with another_python(**environment) as call:
                costs.append(call("month_edits"))
    for part, name, target in [
        ("measuring", "Measuring after an edit of `months`", 3),
        ("search", "Three evaluations of its search, for 24 facts", 2.3),
    ]:
        ours, theirs = (each[part] for each in costs)
        yield Comparison(
            name=name, ours=ours, baseline=theirs, unit="s", against="release 0.2.0", target=target
        )


def comparisons() -> Iterator[Comparison]:
    """The study's model, untrained, so that every search takes its 20 evaluations either way."""
    task, editor, rng = KnowledgeRings(), ROME(), np.random.default_rng(0)
    network = Transformer(heads=12, width=24, bias=True, init_std="fan_in").create(task)
    requests, _ = RingEdits(edits=100).plan(task, np.ones(task.facts.shape, bool), 2, rng)
    metrics = editor.metrics(network, task.walks(1000, rng)[:, :-1])
    yield Comparison(
        name="100 ROME edits, 9 prompts each",
        ours=cpu_seconds(lambda: list(editor.updates(network, requests, metrics))),
        baseline=cpu_seconds(
            lambda: [list(editor.updates(network, one, metrics)) for one in requests.groups(1)], 2
        ),
        unit="s",
        against="one at a time",
        target=5,
    )
    yield from months()


if __name__ == "__main__":
    show(comparisons())
