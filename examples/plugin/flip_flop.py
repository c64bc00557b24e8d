"""A task of your own: hold the sign of the latest pulse on each channel (Sussillo and Barak, 2013)."""

import numpy as np
import torch

import modelsys as ms


@ms.register("flip_flop")
class FlipFlop(ms.Task):
    """Each channel gets rare pulses of either sign; the output must hold the last one."""

    metrics = {"accuracy": ms.Variable("share of outputs with the right sign")}
    latents = ("memory",)

    bits: int = ms.param(2, "Channels to remember.", at_least=1)
    steps: int = ms.param(30, "Steps in a trial.", at_least=1)
    pulse_rate: float = ms.param(0.1, "Chance of a pulse on each step.", above=0, at_most=1)

    def interface(self):
        return ms.Signals(inputs=self.bits, outputs=self.bits)

    def sample(self, size, rng):
        shape = (self.steps, size, self.bits)
        signs, is_pulse = rng.choice([-1.0, 1.0], shape), rng.random(shape) < self.pulse_rate
        is_pulse[0] = True
        latest = np.maximum.accumulate(is_pulse * np.arange(self.steps)[:, None, None])
        arrays = {"pulses": signs * is_pulse, "memory": np.take_along_axis(signs, latest, 0)}
        return {name: torch.from_numpy(array).float() for name, array in arrays.items()}

    def loss(self, network, batch):
        return {"loss": (network(batch["pulses"]).output - batch["memory"]).square().mean()}

    def evaluate(self, network, rng):
        batch = self.sample(256, rng)
        output = network(batch["pulses"].to(network.device)).output.cpu()
        return {"accuracy": (output.sign() == batch["memory"]).float().mean()}
