"""Supervised path integration."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...component import Invalid, param, register
from ...models.sequence import SequenceNetwork, Trace
from ...native.objectives import Objective, Targets
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch, Losses, Signals, Step, in_full, to_device
from .base import Navigation
from .place_cells import DifferenceOfSoftmaxes, PlaceCode
from .readouts import AffineCode, Code, PolarCode, Readout, as_tensor
from .state_losses import DistancePreservation, capacity_loss
from .walks import forage, lattice


def mean_distance(first: Tensor, second: Tensor) -> float:
    return (first - second).norm(dim=-1).mean().item()


@register("path_integration")
class PathIntegration(Navigation):
    """Given the code of a start position and then displacements, output the code of each new position."""

    terms = {
        "readout_loss": Variable("loss on the readout"),
        "capacity": Variable("capacity term"),
        "negativity": Variable("squared norm of negative activity"),
    }
    metrics = {"error": Variable("decoding error", units="m")}

    steps: int = param(20, "Displacements in a trial.", at_least=1)
    dt: float = param(0.02, "Seconds a step.", above=0)
    readout: Readout = param(DifferenceOfSoftmaxes(), "How positions are written as targets.")
    velocity_gain: float = param(
        3.0, "Multiplies the displacements (metres) at the input; 1 as published.", above=0
    )
    rescale_start: bool = param(True, "Centre the start code and give it unit norm; false as published.")
    capacity: float = param(0.0, "Weight of a loss that draws normalised states together.", at_least=0)
    negativity: float = param(0.0, "Weight of a loss on negative activity.", at_least=0)
    distances: DistancePreservation | None = param(
        None, "If set, a loss that makes the states preserve short distances.", absent_at=None
    )
    readout_weight: float = param(
        1.0,
        "Weight of the loss on the readout. At 0 the readout only encodes the start.",
        at_least=0,
        absent_at=1.0,
    )

    def __attrs_post_init__(self) -> None:
        if not (self.readout_weight or self.distances or self.capacity or self.negativity):
            raise Invalid("with no other loss, a weight of 0 leaves nothing to learn", "readout_weight")

    @cached_property
    def code(self) -> Code:
        return self.readout.draw(self.box, self.structure_rng())

    @cached_property
    def _on_device(self) -> dict[torch.device, tuple[Code, Tensor, Tensor]]:
        return {}

    @cached_property
    def _start_scaling(self) -> tuple[Tensor, Tensor]:
        """A place code is nearly uniform and tiny. Unscaled, a short training never learns to read it."""
        if not self.rescale_start:
            return as_tensor(np.zeros(())), as_tensor(np.ones(()))
        codes = self.code.encode(as_tensor(lattice(self.box, 48)).flatten(0, 1))
        return codes.mean(0), codes.var(0, correction=0).sum().sqrt()

    def interface(self) -> Signals:
        return Signals(inputs=2, outputs=self.readout.size(), start=self.readout.size())

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return self._batch(size, rng, torch.device("cpu"))

    def training_loss(self, network: SequenceNetwork, step: Step) -> Losses:
        """Place-cell targets are far larger than the walks, so they are made where they are used."""
        if type(self).sample is not PathIntegration.sample or not isinstance(self.code, PlaceCode):
            return super().training_loss(network, step)
        return self.loss(network, self._batch(step.batch_size, step.rng, network.device))

    def _batch(self, size: int, rng: np.random.Generator, device: torch.device) -> Batch:
        positions = as_tensor(forage(self.box, self.steps, self.dt, size, rng)).to(device)
        with torch.autocast("cpu", enabled=False), torch.autocast(device.type, enabled=False):
            if device not in self._on_device:
                code = self.code.to(device) if isinstance(self.code, PlaceCode) else self.code
                mean, scale = self._start_scaling
                self._on_device[device] = code, mean.to(device), scale.to(device)
            code, mean, scale = self._on_device[device]
            codes = code.encode(positions)
        return {
            "start": (codes[0] - mean) / scale,
            "displacement": positions.diff(dim=0),
            "target": codes[1:],
            "position": positions[1:],
        }

    def integrate(self, network: SequenceNetwork, batch: Batch) -> Trace:
        return network(self.velocity_gain * batch["displacement"], batch["start"])

    def loss(self, network: SequenceNetwork, batch: Batch) -> Losses:
        trace = self.integrate(network, batch)
        terms = {"readout_loss": self.code.loss(trace.output, batch["target"])}
        total = self.readout_weight * terms["readout_loss"]
        if self.distances:
            total = total + self.distances.loss(trace.hidden.flatten(0, 1), batch["position"].flatten(0, 1))
        if self.capacity:
            terms["capacity"] = capacity_loss(normalize(in_full(trace.hidden), dim=-1))
            total = total + self.capacity * terms["capacity"]
        if self.negativity:
            terms["negativity"] = in_full(trace.hidden).clamp(max=0).square().sum(-1).mean()
            total = total + self.negativity * terms["negativity"]
        return {"loss": total, **terms}

    def native_objective(self) -> Objective | None:
        """`loss`, as the native library knows it, if that is the readout's loss alone."""
        kind: Any = {PlaceCode: "distribution", AffineCode: "squares", PolarCode: "squares"}.get(
            type(self.code)
        )
        if not kind or self.distances or self.capacity or self.negativity or self.readout_weight != 1:
            return None

        def objective(batch: Batch) -> Targets:
            moves, targets = self.velocity_gain * batch["displacement"], batch["target"].flatten(0, 1)
            sizes = [moves.shape[1]] * len(moves)
            return Targets(kind, moves.flatten(0, 1), sizes, targets, batch["start"], "readout_loss")

        return objective

    def outputs(self, network: SequenceNetwork, size: int, rng: np.random.Generator) -> tuple[Tensor, Batch]:
        """The network's outputs on a fresh batch, and that batch, all on the CPU."""
        batch = self.sample(size, rng)
        return self.integrate(network, to_device(batch, network.device)).output.cpu(), batch

    @undefined_metrics
    def evaluate(self, network: SequenceNetwork, rng: np.random.Generator) -> Results:
        output, batch = self.outputs(network, 512, rng)
        return {"error": mean_distance(self.code.decode(output), batch["position"])}
