"""IBL: closed-loop training, beside a plain loop that plays one episode for each update."""

from collections.abc import Iterator

import numpy as np
import torch
from harness import Comparison, cpu_seconds, show

from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.ibl.loop import BLANKS, STEPS, SURE, play
from modelsys.registry.tasks.ibl.networks import any_player, tanh_player
from modelsys.registry.tasks.ibl.task import IBL
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import SGD

TASK, MODEL = IBL(), RNN(units=50, activation="tanh", bias=True, init="uniform")
TRAINING = Gradient(steps=80, batch_size=32, optimizer=SGD(lr=0.1, momentum=0.1), clip=1.0)


def plain_seconds_per_step() -> float:
    cell, readout = torch.nn.RNNCell(3, MODEL.units), torch.nn.Linear(MODEL.units, 2)
    optimizer = torch.optim.SGD([*cell.parameters(), *readout.parameters()], 1e-3, momentum=0.1)
    script, played = TASK.script(1, None, np.random.default_rng(0)), []

    def episode() -> None:
        state, reward, losses, steps = torch.zeros(MODEL.units), 0.0, [], 0
        for observations, side in zip(script.observations[0].tolist(), script.side[0], strict=True):
            for step, observation in enumerate(observations):
                state = cell(torch.tensor([*observation, reward]), state)
                reward, steps = 0.0, steps + 1
                if step >= BLANKS:
                    p_true = readout(state).softmax(0)[int(side > 0)]
                    losses.append(-p_true)
                    chance = p_true.item()
                    reward = (
                        1.0 if chance > SURE else -1.0 if chance < 1 - SURE or step == STEPS - 1 else -0.05
                    )
                    if abs(reward) == 1:
                        break
        (torch.stack(losses).sum() / steps).backward()
        optimizer.step()
        optimizer.zero_grad()
        played.append(steps)

    return cpu_seconds(episode) / np.mean(played)


def comparisons() -> Iterator[Comparison]:
    steps = TRAINING.steps * TRAINING.batch_size * TASK.window
    yield Comparison(
        name="IBL training",
        ours=1e6 * cpu_seconds(lambda: TRAINING.train(TASK, MODEL)) / steps,
        baseline=1e6 * plain_seconds_per_step(),
        unit="µs a task step",
        against="a one-episode closed loop in torch",
        target=30,
    )
    network, script = MODEL.create(TASK), TASK.script(32, 300, np.random.default_rng(0))
    fast, general = (
        cpu_seconds(lambda player=player: play(player(network, torch.zeros(32, MODEL.units)), script, 1000))
        for player in (tanh_player, any_player)
    )
    yield Comparison(
        name="IBL play, 32 streams",
        ours=1e3 * fast,
        baseline=1e3 * general,
        unit="µs a step",
        against="our general player, which calls the torch network",
    )


if __name__ == "__main__":
    show(comparisons())
