"""Producing an interval of time."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...component import Invalid, param, register, require_distinct
from ...variables import Variable
from ..base import Batch, Signals
from .trials import REAL_METRICS, Supervised, Trial, collate

THRESHOLD = 0.5
PULSE = 2  # Steps.


@register("interval_production")
class IntervalProduction(Supervised):
    """Respond a cued number of steps after a pulse, as in the Cue-Set-Go task of Wang et al. (2018).

    One input holds the interval as a level, and the other gives the pulse after a random wait. The response is
    the first moment at which the output passes 0.5. Every trial lasts 1.5 times the longest interval from its
    pulse, so that a late response is seen. The periods are `wait`, `timing` and `response`. The latents
    `elapsed`, in steps, and `progress`, as a share of the interval, are known while the network is timing.
    """

    has_classes = False
    trial_conditions = ("interval",)
    latents = ("interval", "elapsed", "progress")
    periods = ("wait", "timing", "response")
    metrics = {
        **REAL_METRICS,
        "responded": Variable("share of trials with a response after the pulse, and none before"),
        "produced": Variable("mean interval produced in those trials", units="steps"),
        "timing_error": Variable("mean error of those intervals, as a share of the cued one"),
    }

    intervals: tuple[int, ...] = param((12, 16, 20, 24), "The intervals to produce, in steps.", above=PULSE)
    wait: tuple[int, int] = param((5, 12), "The least and the most steps before the pulse.", at_least=1)
    unit: float = param(20.0, "The interval whose cue has the level 1.", above=0)
    target: Literal["step", "ramp"] = param(
        "step", "The output jumps to 1 at the interval's end, or rises until then."
    )
    noise: float = param(0.02, "SD of the noise on each input.", at_least=0)
    test_trials: int = param(256, "Trials in an evaluation.", at_least=1)

    def __attrs_post_init__(self) -> None:
        require_distinct(self.intervals, "intervals")
        if self.wait[0] > self.wait[1]:
            raise Invalid(f"wait must run from least to most, not {list(self.wait)}", "wait")

    def interface(self) -> Signals:
        return Signals(2, 1)

    def _trial(self, interval: int, rng: np.random.Generator) -> Trial:
        pulse = int(rng.integers(self.wait[0], self.wait[1] + 1))
        time = np.arange(-pulse, max(self.intervals) * 3 // 2)
        inputs = np.column_stack([np.full(len(time), interval / self.unit), (time >= 0) & (time < PULSE)])
        # Both pass the threshold at the interval's end.
        targets = (time - interval) / (1 if self.target == "step" else 2 * interval) + THRESHOLD
        periods = {
            "wait": slice(0, pulse),
            "timing": slice(pulse, pulse + interval),
            "response": slice(pulse + interval, len(time)),
        }
        noisy = inputs + self.noise * rng.normal(size=inputs.shape)
        return Trial(noisy, targets.clip(0, 1)[:, None], {"interval": interval}, periods)

    def _trials(self, size: int, rng: np.random.Generator) -> list[Trial]:
        """Each interval as often as the others, as far as `size` allows."""
        return [self._trial(int(each), rng) for each in np.resize(rng.permutation(self.intervals), size)]

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        batch = collate(self._trials(size, rng))
        elapsed = torch.where(batch["timing"], batch["timing"].cumsum(0) - 1.0, torch.nan)
        return batch | {"elapsed": elapsed, "progress": elapsed / batch["interval"]}

    def test_set(self, rng: np.random.Generator) -> list[Trial]:
        return self._trials(self.test_trials, rng)

    def scores(self, output: Tensor, target: Tensor, trials: Sequence[Trial]) -> dict[str, Any]:
        outputs = output[:, 0].split([len(each.inputs) for each in trials])
        produced = np.array(
            [_crossing(x.numpy()) - y.periods["timing"].start for x, y in zip(outputs, trials, strict=True)]
        )
        errors, count = (
            np.abs(produced / [each.conditions["interval"] for each in trials] - 1),
            (produced > 0).sum(),
        )
        return super().scores(output, target, trials) | {
            "responded": count / len(trials),
            "produced": produced[produced > 0].sum() / (count or np.nan),
            "timing_error": errors[produced > 0].sum() / (count or np.nan),
        }


def _crossing(output: np.ndarray) -> float:
    """The moment, between two steps, at which the output first passes the threshold. NaN if it never does."""
    if not (step := int((output > THRESHOLD).argmax())):
        return np.nan
    return step - float((output[step] - THRESHOLD) / (output[step] - output[step - 1]))
