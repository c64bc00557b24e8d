"""Self-supervised grids: the two hand-written backward passes, each beside autograd."""

from collections.abc import Iterator

import numpy as np
import torch
from harness import Comparison, cpu_seconds, show
from torch import Tensor

from modelsys.registry.models.transition import TransitionRNN
from modelsys.registry.tasks.navigation.permuted_walks import PermutedWalks
from modelsys.registry.tasks.navigation.state_losses import pair_terms

TASK, PATHS, REPEATS = PermutedWalks(), 16, 50


def plain_pair_terms(states: Tensor, positions: Tensor) -> Tensor:
    squared, is_far = 2 - 2 * states @ states.T, torch.cdist(positions, positions) > TASK.sigma_x
    is_near = (~is_far).fill_diagonal_(False)
    separation = (torch.exp(-squared / (2 * TASK.sigma_g**2)) * is_far).sum() / is_far.sum()
    return separation + (squared * is_near).sum() / is_near.sum()


def comparisons() -> Iterator[Comparison]:
    network, batch = TransitionRNN().create(TASK), TASK.sample(PATHS, np.random.default_rng(0))
    states = network(**batch)[1:].flatten(0, 1).detach().requires_grad_()
    positions = batch["moves"][batch["order"]].cumsum(0).flatten(0, 1)
    forms = {
        "Self-supervised recurrence": (
            lambda: network.train()(**batch).square().sum(),
            lambda: network.eval()(**batch).square().sum(),
        ),
        "Self-supervised pair losses": (
            lambda: sum(pair_terms(states, positions, TASK.sigma_x, TASK.sigma_g).means()),
            lambda: plain_pair_terms(states, positions),
        ),
    }
    for name, losses in forms.items():
        ours, plain = (
            1e3 * cpu_seconds(lambda loss=loss: [loss().backward() for _ in range(REPEATS)]) / REPEATS
            for loss in losses
        )
        yield Comparison(
            name=f"{name}, laptop size", ours=ours, baseline=plain, unit="ms", against="autograd"
        )


if __name__ == "__main__":
    show(comparisons())
