"""A task whose update takes a tenth of a second. It sleeps, which leaves the cores to the server."""

import time

import torch

import modelsys as ms


@ms.register("waiting")
class Waiting(ms.Task):
    metrics = {"error": ms.Variable("squared error")}

    def interface(self):
        return ms.Signals(1, 1)

    def sample(self, size, rng):
        return {"signal": torch.from_numpy(rng.normal(size=(3, size, 1))).float()}

    def loss(self, network, batch):
        time.sleep(0.1 * network.training)
        return {"loss": (network(batch["signal"]).output - batch["signal"]).square().mean()}

    def evaluate(self, network, rng):
        return {"error": self.loss(network, self.sample(8, rng))["loss"].item()}
