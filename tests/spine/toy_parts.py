"""Components small enough to sweep in a test, with faults that can be switched on."""

import os
import time
from pathlib import Path

import attrs
import numpy as np
import torch

import modelsys as ms

OFFSET = 0.0


@ms.register("toy")
class Toy(ms.Task):
    """Scale the input. The hidden state is carried from batch to batch, as in a closed loop."""

    metrics = {"error": ms.Variable("squared error")}
    latents = ("signal", "sign")

    gain: float = 1.0
    tag: str | float | bool | tuple[int, ...] | None = None
    method: str = "a"
    drop: bool = False
    data: Path | None = None
    fault: str | None = None  # At step 5, while the file `faulty` is in `scratch`: raise, nan or die.
    scratch: str | None = None  # Each step is logged here, and step 12 waits while the file `hold` is.

    def interface(self):
        return ms.Signals(1, 1)

    def sample(self, size, rng):
        signal = torch.from_numpy(rng.normal(size=(3, size, 1))).float()
        gain = self.gain * (float(self.data.read_text()) if self.data else 1) + OFFSET
        return {"signal": signal, "sign": signal[..., 0] > 0, "target": gain * signal}

    def loss(self, network, batch, carry=None):
        carry = {} if carry is None else carry
        trace = network(batch["signal"], state=carry.get("state"))
        carry["state"] = trace.state.detach().clone()
        return {"loss": (trace.output - batch["target"]).square().mean()}

    def training_loss(self, network, step):
        loss = self.loss(network, self.sample(step.batch_size, step.rng), step.carry)["loss"]
        if self.scratch:
            scratch = Path(self.scratch)
            with (scratch / "steps").open("a") as log:
                log.write(f"{self.seed} {step.index} {os.getpid()}\n")
            while step.index == 12 and self.seed > 0 and (scratch / "hold").exists():
                time.sleep(0.02)
            if step.index == 5 and self.fault and (scratch / "faulty").exists():
                if self.fault == "die":
                    os._exit(9)
                if self.fault == "raise":
                    raise KeyError("the toy broke")
                loss = loss * np.nan
        return {"loss": loss}

    def evaluate(self, network, rng):
        return {"error": self.loss(network, self.sample(64, rng))["loss"].item()}


@ms.register("toy_score")
class ToyScore(ms.Analysis):
    outputs = {
        "value": ms.Variable("gain times factor", units="m"),
        "weight": ms.Variable("readout weight", "unit"),
        "total": ms.Variable("sum of the readout weights"),
        "draw": ms.Variable("a random number"),
    }

    factor: float = 1.0
    fails: bool = False

    def measure(self, run):
        if self.fails:
            raise ValueError("the score broke")
        weight = run.model.readout.weight[0].numpy()
        value = run.task.gain * self.factor if self.factor else np.nan
        return {"value": value, "weight": weight, "total": weight.sum(), "draw": run.rng.random()}


@ms.register("toy_double")
class ToyDouble(ms.Analysis):
    needs_task = needs_model = None
    outputs = {"doubled": ms.Variable("twice the total")}

    source: str = ms.reads("score", "A toy score.", needs=("total",))

    def measure(self, run):
        return {"doubled": 2 * run.results[self.source]["total"].values}


@ms.register("toy_student")
class ToyStudent(ms.ModelMaker):
    """Makes a network of two units whose readout weights are 3."""

    def makes(self, task, model):
        return attrs.evolve(model, units=2)

    def make(self, run):
        student = self.makes(run.task, run.architecture).create(run.task)
        student.readout.weight.fill_(3)
        return {}, student


@ms.register("toy_sum")
class ToySum(ms.GroupAnalysis):
    needs_task = needs_model = None
    outputs = {"summed": ms.Variable("sum of the values"), "count": ms.Variable("runs")}

    source: str = ms.reads("score", "A toy score.", needs=("value",))

    def compare(self, group):
        return {
            "summed": sum(run.results[self.source]["value"].item() for _, run in group),
            "count": len(group.labels),
        }
