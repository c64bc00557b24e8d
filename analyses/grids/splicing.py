"""A direct test of whether a module keeps its own place, whatever the other units hold."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...registry.component import param, register
from ...registry.models.continuing import ContinuingRNN
from ...registry.models.transition import TransitionNetwork
from ...registry.tasks.navigation.permuted_walks import PermutedWalks
from ...registry.tasks.navigation.readouts import as_tensor
from ...registry.tasks.navigation.walks import wander
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads

Walk = Callable[[np.ndarray], np.ndarray]  # States (trial, unit) -> the same after each trial's walk.


def splice_score(walk: Walk, first: np.ndarray, second: np.ndarray, is_member: np.ndarray) -> float:
    """Join the members' part of `first` to the rest of `second`, and take all three along the same walks.

    Each part is correlated with where its donor ends, and the worse counts. NaN if there is no rest.
    """
    if is_member.all():
        return np.nan
    spliced = np.where(is_member, first, second)
    ends = walk(spliced / np.linalg.norm(spliced, axis=1, keepdims=True).clip(1e-12))
    parts = (is_member, walk(first)), (~is_member, walk(second))
    return float(np.min([_correlation(ends[:, units], donor[:, units]) for units, donor in parts]))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Over trials and units, each unit being centred."""
    first, second = first - first.mean(0), second - second.mean(0)
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float((first * second).sum() / norms) if norms else np.nan


@register("module_splicing")
class ModuleSplicing(Analysis):
    """Give one module the state of one place and all other units that of another, and walk on.

    Independent parts each go on from their own place. Parts of one lattice pull each other to a common one.
    """

    needs_task = PermutedWalks
    needs_model = ContinuingRNN
    outputs = {
        "score": Variable("correlation of the worse part with its own donor's run", "module"),
        "independent": Variable("modules that go on by themselves"),
    }

    modules: str = reads("modules", "The stage that found the modules.", needs=("membership",))
    trials: int = param(300, "Pairs of places.", at_least=2)
    walk_steps: int = param(30, "Steps of the walks to those places, and of the walk on.", at_least=1)
    threshold: float = param(0.9, "A module goes on by itself if its score is above this.", at_most=1)

    def measure(self, run: Run[PermutedWalks, TransitionNetwork]) -> Results:
        origin = run.model.first_state().cpu().numpy()[None].repeat(self.trials, 0)
        first, second, onward = self._walk(run)(origin), self._walk(run)(origin), self._walk(run)
        membership = run.results[self.modules]["membership"].values
        numbers = np.unique(membership[np.isfinite(membership)])
        scores = np.array([splice_score(onward, first, second, membership == each) for each in numbers])
        is_undefined = not np.isfinite(first).all()
        return {"score": scores, "independent": np.nan if is_undefined else (scores > self.threshold).sum()}

    def _walk(self, run: Run[PermutedWalks, Any]) -> Walk:
        device, positions = run.model.device, wander(run.task.box, self.walk_steps, self.trials, run.rng)
        moves = as_tensor(np.diff(positions, axis=0)).flatten(0, 1).to(device)
        order = torch.arange(len(moves), device=device).reshape(self.walk_steps, self.trials)
        return lambda states: run.model.onward(as_tensor(states).to(device), moves, order)[-1].cpu().numpy()
