"""The native library beside release 0.2.0 and beside JAX, with each set of instructions that this processor has."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs
from harness import Comparison, another_python, last_release, show

from modelsys.registry.native.library import load, runnable_builds

MOST_UPDATES = int(os.environ.get("UPDATES", 10**9))  # Whole trainings take ten minutes.
NAMES = {"avx512": "AVX-512", "avx2": "AVX2"}
HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
# Experiment, the labels of one run, and the targets with AVX-512 and with AVX2.
TRAININGS = [
    ("shattering/learning", {}, (6, 5)),
    ("stepwise/gap", {"format": "direct"}, (2.7, 2)),
    ("stepwise/gap", {"format": "stepwise"}, (2.7, 2)),
    ("compositional/generalisation", {}, (2.7, 2)),
    ("stepwise/motifs", {}, (2, 1.5)),
    ("mod-cog/sparsity", {"wiring": "four_percent_clipped"}, (3, 3)),
    ("no-free-lunch/widths", {}, (1, 1)),
]


def rows(ours: Callable[..., Any], theirs: Callable[..., Any], build: str) -> Iterator[Comparison]:
    def row(name: str, costs: list[float], unit: str, against: str, target: float | None) -> Comparison:
        name = f"{NAMES[build]}: {name}"
        return Comparison(
            name=name, ours=costs[0], baseline=costs[1], unit=unit, against=against, target=target
        )

    for experiment, labels, targets in TRAININGS:
        new, old = (side("training", experiment, labels, MOST_UPDATES) for side in (ours, theirs))
        updates = f"{new['updates']:,} of {new['of']:,} updates, to a loss of {new['loss']:.3g}"
        name = ", ".join([*(f"`{each}`" for each in (experiment, *labels.values())), updates])
        against = f"release 0.2.0, to a loss of {old['loss']:.3g}"
        timed = row(name, [new["seconds"], old["seconds"]], "s", against, targets[build == "avx2"])
        is_equal = math.isclose(new["loss"], old["loss"], rel_tol=0.15, abs_tol=0.02)
        yield timed if is_equal else attrs.evolve(timed, fault="the losses differ by over 15%")
    costs = [1e3 * side("ring_answers") for side in (ours, theirs)]
    yield row("the answers of `ring_edits`", costs, "ms", "release 0.2.0", 4 if build == "avx2" else 6)
    for name, *costs, target in ours("peers") if find_spec("jax") else ():
        yield row(f"an update of {name}", costs, "ms", "JAX with `jit` and `scan`, once compiled", target)
    name, *costs = min(edges := ours("edges"), key=lambda each: each[2] / each[1])
    yield row(
        f"the least gain of {len(edges)} sizes at the rule's edge: {name}", costs, "ms", "`native: false`", 1
    )


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        release = last_release(Path(folder))
        for build in (load(each).build for each in runnable_builds() if each in NAMES):
            held = HELD_TO_AVX2 if build == "avx2" else {}
            with another_python(**held) as ours, another_python(**held, **release) as theirs:
                yield from rows(ours, theirs, build)


if __name__ == "__main__":
    show(comparisons())
