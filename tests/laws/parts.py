"""The plug-in of the state machine. It keeps state in every place that a store could lose."""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import torch

import modelsys as ms

FLOOR = 0.0  # An edit changes this.


@cache
def goal():
    return float(Path("goal.txt").read_text())


class Dial(ms.Network):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(()))
        self.turns = 0

    def forward(self):
        self.turns += self.training
        return self.weight * (1 + self.turns / 10) + self.training * np.random.normal(0, 0.01)


@ms.register("dial")
class DialModel(ms.NeuralModel):
    accepts = (ms.Signals,)

    def build(self, task):
        return Dial()


@ms.register("guess")
class Guess(ms.Task):
    """The goal in the data file decides which guess is best."""

    guess: int = 0

    def interface(self):
        return ms.Signals(1, 1)

    def training_loss(self, network, step):
        sys.on_update()  # The machine's way in, which is no input.
        return {"loss": (network() - 1).square() + abs(self.guess - goal()) + goal() / 2 + FLOOR}


@ms.register("reading")
class Reading(ms.Analysis):
    outputs = {"value": ms.Variable("the dial's reading"), "both": ms.Variable("it and the goal", "which")}

    def measure(self, run):
        value = run.model().item()
        return {"value": value, "both": [value, goal()]}
