"""Judging one of two features, as a context says."""

from functools import cached_property

import numpy as np
import torch

from ...component import param, register
from ..base import Batch, Signals
from .trials import Supervised, Trial


@register("context_features")
class ContextFeatures(Supervised):
    """Report a blob's column in one context and its row in the other, as in Flesch et al. (2022).

    A trial is one step. Its inputs are a square image with a Gaussian blob on one pixel, and then a one-hot
    context. The conditions `relevant` and `irrelevant` are the blob's two coordinates, from -1 to 1, and the
    target is the relevant one.
    """

    has_classes = False
    trial_conditions = ("context", "relevant", "irrelevant")

    side: int = param(5, "Pixels along each side.", at_least=2, at_most=64)
    width: float = param(1.0, "SD of the blob, in pixels.", above=0)
    noise: float = param(0.0, "SD of the noise on each input.", at_least=0)
    test_trials: int = param(1000, "Trials in an evaluation.", at_least=1)

    def interface(self) -> Signals:
        return Signals(self.side**2 + 2, 1)

    @cached_property
    def _profiles(self) -> np.ndarray:
        """(place of the blob, pixel), along one side."""
        pixels = np.arange(self.side)
        return np.exp(-0.5 * ((pixels[:, None] - pixels) / self.width) ** 2)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Each stimulus in each context as often as the others, as far as `size` allows."""
        shape = (2, self.side, self.side)
        context, column, row = np.unravel_index(np.resize(rng.permutation(np.prod(shape)), size), shape)
        images = self._profiles[row, :, None] * self._profiles[column, None]
        inputs = np.hstack([images.reshape(size, -1), np.eye(2)[context]])[None]
        relevant, irrelevant = 2 * np.where(context, [row, column], [column, row]) / (self.side - 1) - 1
        batch = {
            "inputs": (inputs + self.noise * rng.normal(size=inputs.shape)).astype(np.float32),
            "targets": relevant[None, :, None].astype(np.float32),
            "mask": np.ones((1, size), bool),
            "context": context,
            "relevant": relevant,
            "irrelevant": irrelevant,
        }
        return {name: torch.from_numpy(each) for name, each in batch.items()}

    def test_set(self, rng: np.random.Generator) -> list[Trial]:
        batch = {name: each.numpy() for name, each in self.sample(self.test_trials, rng).items()}
        return [
            Trial(
                batch["inputs"][:, n], batch["targets"][:, n], {x: batch[x][n] for x in self.trial_conditions}
            )
            for n in range(self.test_trials)
        ]
