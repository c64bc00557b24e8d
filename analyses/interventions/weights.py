"""Noise in a network's weights."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch

from ...registry.component import REQUIRED, param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Task
from ...registry.training.freezing import parameters_named
from ..base import Run
from .base import Intervention


class Perturbation:
    """Sets weights to what they are now plus fresh Gaussian noise, as often as it is asked. `with` undoes that."""

    def __init__(self, weights: Iterable[torch.Tensor], rng: np.random.Generator) -> None:
        self._weights = [weight.detach() for weight in weights]
        self._originals = [weight.clone() for weight in self._weights]
        self._generator = torch.Generator(self._weights[0].device).manual_seed(int(rng.integers(2**63)))

    def draw(self, sd: float, is_relative: bool = False) -> None:
        for weight, original in zip(self._weights, self._originals, strict=True):
            size = float(original.abs().square().mean().sqrt()) if is_relative else 1
            weight.normal_(0, sd * size, generator=self._generator).add_(original)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for weight, original in zip(self._weights, self._originals, strict=True):
            weight.copy_(original)


@register("weight_noise")
class WeightNoise(Intervention):
    """Add Gaussian noise to the weights, once for the whole stage."""

    sd: float = param(REQUIRED, "Its standard deviation.", at_least=0)
    relative: bool = param(False, "Multiply `sd` by each parameter's root mean square.")
    parameters: tuple[str, ...] = param(
        (), "Parameters or submodules, by name; `*` stands for any text. If unset, all."
    )

    def check(self, task: Task, model: NeuralModel) -> None:
        if self.parameters:
            parameters_named(model.create(task), self.parameters, "parameters")

    def apply(self, run: Run[Any, Any]) -> None:
        chosen = parameters_named(run.model, self.parameters or ("*",), "parameters")
        Perturbation(chosen, run.rng).draw(self.sd, self.relative)
