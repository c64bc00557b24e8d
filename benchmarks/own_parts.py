"""What it costs to train a plain torch module through `torch_module`."""

from collections.abc import Iterator

import numpy as np
import torch
from harness import Comparison, cpu_seconds, show
from torch import Tensor, nn

from modelsys.parts import Dataset, Gradient, TorchModule

STEPS, TIME, BATCH, CHANNELS = 100, 50, 64, 8


class Fused(nn.Module):
    def __init__(self, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.gru, self.out = nn.GRU(inputs, hidden), nn.Linear(hidden, outputs)

    def forward(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        activity, state = self.gru(x, state)
        return self.out(activity), state


class Looped(nn.Module):
    def __init__(self, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.cell, self.out = nn.RNNCell(inputs, hidden), nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        states = [None]
        for now in x:
            states.append(self.cell(now, states[-1]))
        return self.out(torch.stack(states[1:]))


def compare(module: type[nn.Module], hidden: int, name: str) -> Comparison:
    items = [(torch.randn(TIME, CHANNELS), torch.randint(3, (TIME,))) for _ in range(500)]
    task, model = Dataset(name=lambda: items), TorchModule(name=module, args={"hidden": hidden})
    model.check(task)

    def bare() -> None:
        network, rng = module(CHANNELS, 3, hidden), np.random.default_rng(0)
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        for _ in range(STEPS):
            batch = task.sample(BATCH, rng)
            output = network(batch["inputs"])
            logits = output[0] if isinstance(output, tuple) else output
            loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch["targets"].flatten())
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()

    def ours() -> None:
        Gradient(steps=STEPS, batch_size=BATCH).train(task, model)

    # By turns, so that a busy spell of the machine falls on both.
    costs = np.min([[cpu_seconds(work, repeats=1) for work in (ours, bare)] for _ in range(5)], 0)
    return Comparison(
        name=f"An update of a `torch_module`: {name} of {hidden} units, {TIME} × {BATCH} steps",
        ours=1e3 * costs[0] / STEPS,
        baseline=1e3 * costs[1] / STEPS,
        unit="ms",
        against="a bare loop over the same module and batches",
        target=0.91,
    )


def comparisons() -> Iterator[Comparison]:
    yield compare(Fused, 32, "`nn.GRU`")
    yield compare(Looped, 128, "a loop over an `nn.RNNCell`")


if __name__ == "__main__":
    show(comparisons())
