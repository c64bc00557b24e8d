"""What interventions cost, and the memory of means over many trials."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
import torch
from harness import Comparison, Growth, cpu_seconds, show

import modelsys as ms
from modelsys.parts import RNN, Activity, IntervalProduction, Silence

MODEL = RNN(units=128, activation="tanh", time_constant=5)


def run_of() -> ms.Run:
    task = IntervalProduction()
    return ms.Run(task=task, model=MODEL.create(task), architecture=MODEL)


@torch.no_grad()
def silenced(name: str, silence: Silence) -> Comparison:
    plain, changed = run_of(), run_of()
    silence.apply(changed)
    batch = changed.task.sample(256, np.random.default_rng(0))

    def stepped() -> None:
        states = [torch.zeros(256, MODEL.units)]
        for now in batch["inputs"]:
            states.append(plain.model.advance(states[-1], now))
        plain.model.readout(torch.stack(states[1:]))

    return Comparison(
        name=f"256 trials of 128 units, with ten of them silenced {name}",
        ours=1e3 * cpu_seconds(lambda: changed.model(batch["inputs"]), 30),
        baseline=1e3 * cpu_seconds(stepped, 30),
        unit="ms",
        against="A plain pass, a step at a time",
        target=0.77,
    )


def peak(trials: int) -> float:
    tracemalloc.start()
    Activity(by=("interval",), align="timing", trials=trials)(run_of())
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / 1e6


def comparisons() -> Iterator[Comparison | Growth]:
    yield silenced("throughout", Silence(units=tuple(range(10))))
    yield silenced("in one period", Silence(units=tuple(range(10)), during="timing"))
    sizes = (1000, 10_000)
    yield Growth(
        name="Aligned means of activity, by trials", sizes=sizes, costs=(*map(peak, sizes),), unit="MB"
    )


if __name__ == "__main__":
    show(comparisons())
