"""Batched value searches beside one edit at a time."""

from collections.abc import Iterator

import numpy as np
from harness import Comparison, cpu_seconds, show

from modelsys.analyses.shattering.ring_edits import RingEdits
from modelsys.registry.editors.rome import ROME
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.knowledge.rings import KnowledgeRings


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


if __name__ == "__main__":
    show(comparisons())
