"""The verbatim test beside greedy decoding, at the paper's k = 32 and l = 64."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Comparison, cpu_seconds, show

from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.memorization.canaries import Canaries


def comparisons() -> Iterator[Comparison]:
    """The test's cost grows with the share that is verbatim. In the paper's table that is under 1%."""
    task, rng = Canaries(prompt_length=32, target_length=64, canaries=1), np.random.default_rng(0)
    network = Transformer(heads=4, width=128, mlp_width=256, tied=False).create(task)
    rows = rng.integers(task.interface().vocabulary, size=(200, task.length))
    decode = partial(network.generate, rows[:, :32], 64)
    written, baseline = decode(), cpu_seconds(decode)
    for verbatim, target in [(10, 5), (200, None)]:
        rows[:verbatim, 32:] = written[:verbatim]
        yield Comparison(
            name=f"Verbatim test of 200 sequences, {verbatim} of them verbatim",
            ours=cpu_seconds(partial(network.is_verbatim, rows, 32)),
            baseline=baseline,
            unit="s",
            against="cached greedy decoding",
            target=target,
        )


if __name__ == "__main__":
    show(comparisons())
