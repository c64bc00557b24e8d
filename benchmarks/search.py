"""Search beside a full grid over the same ranges, and what a training's reports cost."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from unittest.mock import patch

from harness import Comparison, show

import modelsys as ms
from modelsys.engine.watching import Watch

STEPS, SIDE, SEEDS = 270, 9, range(5)
TRAINING = {"steps": STEPS, "batch_size": 32, "log_every": 30, "optimizer": {"type": "adam"}}
PROBLEMS = {
    "path integration": (
        {
            "task": {
                "type": "path_integration",
                "steps": 8,
                "dt": 0.04,
                "readout": {"type": "gaussian", "cells": 64},
            },
            "model": {"type": "rnn", "units": 64},
        },
        {"training.optimizer.lr": [1e-4, 1], "task.velocity_gain": [0.1, 100]},
    ),
    "a transformer on compositions": (
        {
            "task": {"type": "compositions", "length": 3},
            "model": {"type": "transformer", "layers": 1, "heads": 2, "width": 32},
        },
        {"training.optimizer.lr": [1e-4, 1], "model.init_std": [0.003, 3]},
    ),
}


def outcome(spec: dict) -> tuple[list[float], int]:
    """The final losses, lowest first, and all the updates that were made. Each call has an empty store."""
    with tempfile.TemporaryDirectory() as store:
        ms.run(spec | {"training": TRAINING}, store=store, executor="local", progress=False)
        curves = ms.open_store(store).load("experiment", "training", layout="runs")
    updates = curves["step"].where(curves["loss"].notnull()).max("step").sum()
    return sorted(curves["final_loss"].dropna("run").values), int(updates)


def against_a_grid(name: str, spec: dict, ranges: dict) -> Iterator[Comparison]:
    grid, grid_updates = outcome(
        spec | {"sweep": {path: {"logspace": [*ends, SIDE]} for path, ends in ranges.items()}}
    )
    search = {
        "over": {path: {"loguniform": ends} for path, ends in ranges.items()},
        "minimize": "training.loss",
        "samples": 36,
        "stopping": {"type": "asha", "first": 30, "factor": 3},
    }
    searches = [outcome(spec | {"search": search | {"seed": seed}}) for seed in SEEDS]
    best, near = [losses[0] for losses, _ in searches], sum(loss <= 1.05 * grid[0] for loss in grid)
    yield Comparison(
        name=f"Search on {name}: best loss, mean of {len(best)} seeds (the worst is {max(best):.3g})",
        ours=statistics.mean(best),
        baseline=grid[0],
        unit="nats",
        against=f"the best of a {SIDE**2}-point grid, of which {near} are within 5%",
        target=round(1 / 1.05, 3),
    )
    yield Comparison(
        name="The most updates that one of those searches made",
        ours=max(updates for _, updates in searches),
        baseline=grid_updates,
        unit="updates",
        against="that grid's",
        target=4,
    )


def reporting() -> Comparison:
    """Timed from within, since so small a difference between two runs would be lost in a machine's drift."""
    spent, pass_on = [], Watch._pass_on

    def timed(*arguments: object) -> None:
        start = time.process_time()
        pass_on(*arguments)
        spent.append(time.process_time() - start)

    with tempfile.TemporaryDirectory() as store, patch.object(Watch, "_pass_on", timed):
        ms.run(
            "no-free-lunch/readouts", scale="quick", set={"sweep.seed": [0]}, store=store, executor="local"
        )
        whole = float(ms.open_store(store).runs()["cpu_seconds"].sum())
    return Comparison(
        name=f"One seed of the demo, whose {len(spent)} reports take {sum(spent) / whole:.2%}",
        ours=whole,
        baseline=whole - sum(spent),
        unit="s",
        against="the same, less the time spent in reporting",
        target=round(1 / 1.03, 3),
    )


def comparisons() -> Iterator[Comparison]:
    for name, problem in PROBLEMS.items():
        yield from against_a_grid(name, *problem)
    yield reporting()


if __name__ == "__main__":
    show(comparisons())
