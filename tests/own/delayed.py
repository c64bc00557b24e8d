"""A user's task with periods, and a user's module, which know nothing of interventions."""

import numpy as np
import torch
from torch import nn

import modelsys as ms

STEPS = 10


@ms.register("delayed")
class Delayed(ms.Task):
    """Report a cue's sign after a delay. Both the cue and the delay begin at varying times."""

    metrics = {"error": ms.Variable("squared error")}
    latents = ("sign", "strength")
    periods = ("cue", "delay", "answer")

    def interface(self):
        return ms.Signals(2, 1)

    def sample(self, size, rng):
        sign, strength = rng.choice([-1, 1], size), rng.choice([0.5, 1.0, 2.0], size)
        time = np.arange(STEPS)[:, None] - rng.integers(0, 3, size)
        cue, answer = (time >= 0) & (time < 2), time >= rng.integers(4, 7, size)
        inputs = np.stack([cue * sign * strength, answer], -1) + 0.1 * rng.normal(size=(STEPS, size, 2))
        batch = {"inputs": inputs.astype(np.float32), "sign": sign, "strength": strength, "cue": cue}
        batch |= {"delay": (time >= 2) & ~answer, "answer": answer}
        return {name: torch.from_numpy(each) for name, each in batch.items()}

    def loss(self, network, batch):
        errors = network(batch["inputs"]).output[..., 0] - batch["sign"]
        return {"loss": errors[batch["answer"]].square().mean()}

    def evaluate(self, network, rng):
        return {"error": self.loss(network, self.sample(64, rng))["loss"]}


class Elman(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.rnn, self.out = nn.RNN(inputs, 4), nn.Linear(4, outputs)

    def forward(self, x, state=None):
        hidden, state = self.rnn(x, state)
        return self.out(hidden), state
