"""An update of each study at laptop size, as a share of the rate at which this machine multiplies matrices."""

import statistics
from collections.abc import Callable, Iterator

import torch
from devices import EXPERIMENTS, first_training
from harness import Share, cpu_seconds, show
from torch.utils import flop_counter

from modelsys.registry.native.choice import without_native
from modelsys.registry.training.base import Fitting

UPDATES, ROUNDS, SIDE = 40, 3, 1024  # So many updates that the check of the first counts for little.
aten = torch.ops.aten
UNCOUNTED = {  # By torch's own counter.
    aten.addmm_: lambda _, first, second, **__: 2 * first.numel() * second[1],
    aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, v, *_, **__: flop_counter.sdpa_flop_count(
        q, k, v
    ),
    aten._scaled_dot_product_flash_attention_for_cpu_backward: (
        lambda grad, q, k, v, *_, **__: 2 * flop_counter.sdpa_flop_count(q, k, v)
    ),
}


def updates_of(name: str) -> Callable[[], object]:
    task, architecture, training = first_training(name, "laptop")
    short = training.changed(steps=UPDATES, checkpoints=(), evaluate_every=None, phases=())
    fitting = Fitting(task=task, model=architecture.create(task))
    return lambda: short.fit(fitting)


def share(name: str) -> Share:
    """The two take turns, so that a machine's drift affects both alike."""
    work, matrix = updates_of(name), torch.rand(SIDE, SIDE)
    work()
    with without_native(), flop_counter.FlopCounterMode(display=False, custom_mapping=UNCOUNTED) as counter:
        work()
    turns = [(cpu_seconds(work, 1), cpu_seconds(lambda: matrix @ matrix, 2)) for _ in range(ROUNDS)]
    seconds, product = map(statistics.median, zip(*turns, strict=True))
    return Share(
        name=f"`{name}`",
        seconds=seconds / UPDATES,
        operations=counter.get_total_flops() / UPDATES,
        rate=2 * SIDE**3 / product,
    )


def comparisons() -> Iterator[Share]:
    return map(share, EXPERIMENTS)


if __name__ == "__main__":
    show(comparisons())
