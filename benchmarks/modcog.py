"""Mod-Cog: making trials, and one update, beside neurogym and a plain autograd loop."""

from collections.abc import Iterator

import numpy as np
import torch
from harness import Comparison, cpu_seconds, show
from neurogym import Dataset
from neurogym.envs.collections import yang19
from neurogym.utils.scheduler import RandomSchedule
from neurogym.wrappers import ScheduleEnvs

from modelsys.registry.models.connectivity import Local
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.modcog.dataset import ModCogDataset
from modelsys.registry.tasks.modcog.rendering import CHANNELS, CLASSES
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.training.gradient import Gradient

TASK, UNITS, WIRING = ModCog(battery=20), 400, Local(radius=4)
STREAMS, STEPS, BATCHES = 4, 350, 20


def neurogym_battery() -> ScheduleEnvs:
    tasks = [getattr(yang19, name)(dt=100) for name in TASK.names]
    return ScheduleEnvs(tasks, RandomSchedule(len(tasks)), env_input=True)


def trials_in(inputs: np.ndarray) -> int:
    """In a batch (steps, streams, channels), each change of rule starts a trial."""
    return inputs.shape[1] + np.count_nonzero(np.diff(inputs[..., CHANNELS:].argmax(-1), axis=0))


def generation() -> Iterator[Comparison]:
    battery, rng, dataset = neurogym_battery(), np.random.default_rng(0), ModCogDataset(TASK, STREAMS, STEPS)
    battery.reset()
    theirs = cpu_seconds(lambda: [battery.new_trial() for _ in range(2000)]) / 2000
    streamed = sum(trials_in(dataset[index][0].numpy()) for index in range(BATCHES))
    ours = {
        "256 at a time": cpu_seconds(lambda: [TASK.sample(256, rng) for _ in range(40)]) / 10240,
        "as 4 x 350 batches": cpu_seconds(lambda: [dataset[index] for index in range(BATCHES)]) / streamed,
    }
    for name, seconds in ours.items():
        yield Comparison(
            name=f"Mod-Cog trials, {name}",
            ours=1e6 * seconds,
            baseline=1e6 * theirs,
            unit="µs a trial",
            against="neurogym's new_trial on the 20 tasks",
            target=20,
        )


def plain_seconds_per_trial() -> float:
    """A masked network as it is usually written, on neurogym's batches."""
    # One batch of neurogym's cache is never served, so a long cache is the fair setting.
    data = Dataset(neurogym_battery(), batch_size=STREAMS, seq_len=STEPS, cache_len=BATCHES * STEPS)
    feed, readout = torch.nn.Linear(TASK.interface().inputs, UNITS), torch.nn.Linear(UNITS, CLASSES)
    recurrent, mask, seen = torch.nn.Linear(UNITS, UNITS, bias=False), WIRING.mask(UNITS), []
    optimizer = torch.optim.Adam(torch.nn.ModuleList([feed, recurrent, readout]).parameters())

    def update() -> None:
        inputs, labels = data()
        weight, states = recurrent.weight * mask, [torch.zeros(STREAMS, UNITS)]
        for drive in feed(torch.from_numpy(inputs)):
            states.append(torch.relu(drive + states[-1] @ weight.T))
        logits = readout(torch.stack(states[1:])).flatten(0, 1)
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels).flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()
        seen.append(trials_in(inputs))

    for _ in range(BATCHES):  # Use up the cache that was filled at the start, so that its refill is timed.
        data()
    return cpu_seconds(lambda: [update() for _ in range(BATCHES)], repeats=2) / (BATCHES * np.mean(seen))


def comparisons() -> Iterator[Comparison]:
    yield from generation()
    training, model = (
        Gradient(steps=BATCHES),
        RNN(units=UNITS, bias=True, init="uniform", connectivity=WIRING),
    )
    yield Comparison(
        name="Mod-Cog update, 400 units",
        ours=1e3 * cpu_seconds(lambda: training.train(TASK, model)) / (BATCHES * training.batch_size),
        baseline=1e3 * plain_seconds_per_trial(),
        unit="ms a trial",
        against="an autograd loop over 4 x 350 steps of neurogym's data",
        target=3,
    )


if __name__ == "__main__":
    show(comparisons())
