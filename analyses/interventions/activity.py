"""Silencing units, pushing them, and adding noise to them."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...registry.component import REQUIRED, Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.models.clock import Edit
from ...registry.tasks.base import Task
from ...registry.variables import Variables
from ..base import Run, reads_result
from ..general.observing import selected
from .base import SiteIntervention, width_at
from .slices import Slice


@register("silence")
class Silence(SiteIntervention):
    """Hold units at zero, or each at its mean over those steps of the task's trials."""

    to: Literal["zero", "mean"] = param("zero", "The value that they are held at.")
    trials: int = param(256, "Trials that a mean is taken over.", at_least=1)

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        if self.to == "mean":
            task.check_observable()

    def edit(self, run: Run[Any, Any], site: str) -> Edit:
        if self.to == "zero":
            return torch.zeros_like
        seen = selected(run.task.observe(run.model, site, self.trials, run.rng), self)
        mean = seen.activity.mean(0, dtype=float)
        held = torch.from_numpy(mean).to(run.model.device)
        return lambda activity: held.to(activity.dtype).expand_as(activity).clone()


@register("push")
class Push(SiteIntervention, Slice):
    """Add `scale` times a direction to the activity."""

    direction: tuple[float, ...] | str = reads_result(
        "random", "A number for each unit of the site; `random`, of length 1; or a result, as stage.variable."
    )
    normalise: bool = param(False, "Give the direction a length of 1 first.")
    scale: float = param(1.0, "What the direction is multiplied by.")

    def __attrs_post_init__(self) -> None:
        if isinstance(self.direction, str) and self.direction != "random" and not self._is_read:
            raise Invalid("give numbers, `random`, or a result as stage.variable", "direction")
        if (self.where or self.minus) and not self._is_read:
            raise Invalid("this is only for a direction that an earlier stage gives", "where")

    @property
    def _is_read(self) -> bool:
        return isinstance(self.direction, str) and "." in self.direction

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        if isinstance(self.direction, tuple) and (
            width := width_at(task, model, site := model.site_named(self.site))
        ):
            _require_width(len(self.direction), width, site)

    def check_readings(self, variables: dict[str, Variables]) -> None:
        super().check_readings(variables)
        if self._is_read:
            stage, _, name = str(self.direction).partition(".")
            if len(dims := self.dims_left(str(self.direction), variables[stage][name].dims)) != 1:
                raise Invalid(
                    f"{self.direction} is left with the dimensions {list(dims)}; give a label for all but the units'",
                    "where",
                )

    def apply(self, run: Run[Any, Any]) -> None:
        """Without a `site`, a direction is pushed where its stage found it."""
        source = run.results[str(self.direction).partition(".")[0]] if self._is_read and not self.site else {}
        read = [
            str(source[name].item())
            for name in ("site_read", "site")
            if name in source and source[name].size == 1
        ]
        SiteIntervention.apply(self.changed(site=read[0]) if read else self, run)

    def edit(self, run: Run[Any, Any], site: str) -> Edit:
        steps: list[Tensor] = []  # It is made at the first step, which shows the width.

        def pushed(activity: Tensor) -> Tensor:
            if not steps:
                direction = self._direction(run, activity.shape[-1])
                direction = direction / (np.linalg.norm(direction) or np.nan) if self.normalise else direction
                _require_width(len(direction), activity.shape[-1], site)
                steps.append(torch.from_numpy(self.scale * direction).to(activity))
            return activity + steps[0]

        return pushed

    def _direction(self, run: Run[Any, Any], width: int) -> np.ndarray:
        if self._is_read:
            stage, _, name = str(self.direction).partition(".")
            return self.sliced(run.results[stage][name]).values.astype(float)
        if self.direction != "random":
            return np.array(self.direction)
        drawn = run.rng.normal(size=width)
        return drawn / np.linalg.norm(drawn)


def _require_width(numbers: int, width: int, site: str) -> None:
    if numbers != width:
        raise Invalid(
            f"the site '{site}' has {width} units, and the direction has {numbers} numbers", "direction"
        )


@register("activity_noise")
class ActivityNoise(SiteIntervention):
    """Add Gaussian noise to the activity, afresh for each unit, trial and step."""

    is_noisy = True

    sd: float = param(REQUIRED, "Its standard deviation.", at_least=0)

    def edit(self, run: Run[Any, Any], site: str) -> Edit:
        # Not the global generator, from which the trials may be drawn.
        generator = torch.Generator().manual_seed(int(run.rng.integers(2**63)))
        return lambda each: (
            each + self.sd * torch.randn(each.shape, generator=generator, device="cpu").to(each)
        )
