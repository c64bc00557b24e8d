"""Fixed points and flow fields of any recurrent network, with its input held still."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..registry.component import Invalid, param, register
from ..registry.models.base import NeuralModel
from ..registry.models.recurrent import RNN
from ..registry.models.sequence import SequenceNetwork
from ..registry.tasks.base import Task
from ..registry.variables import Results, Variable, stack
from .base import Run
from .general.dimensionality import principal_components
from .general.slow_points import SAME, STILL, HeldInputs, Map, in_double, jacobians, padded


@register("fixed_points")
class FixedPoints(HeldInputs):
    """Solve h = F(h) from states that the task visits, and draw F(h) - h in their first two components.

    A point is stable if its Jacobian's eigenvalues all lie inside the unit circle. Points are listed with
    the slowest first, and padded with NaN. The search costs the cube of the state's size.
    `slow_points` gives the points in the whole state space, with their eigenvectors.
    """

    outputs = {
        "input": Variable("held input", "input"),
        "found": Variable("fixed points found", "input"),
        "attractors": Variable("stable fixed points found", "input"),
        "eigenvalue": Variable("modulus of the largest eigenvalues", "input point mode"),
        "slowest": Variable("largest modulus of an eigenvalue at any fixed point", "input"),
        "next_slowest": Variable("largest modulus of a second eigenvalue at any fixed point", "input"),
        "location": Variable("fixed point in the plane", "input point component"),
        "grid": Variable("where the flow is measured", "row column component"),
        "flow": Variable("movement in one step", "input row column component"),
    }

    starts: int = param(40, "Visited states to search from.", at_least=1)
    iterations: int = param(40, "Damped Newton steps from each.", at_least=1)
    grid: int = param(15, "Points along each side of the flow field.", at_least=2)

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        if (model.units if isinstance(model, RNN) else model.create(task).state_size) < 2:
            raise Invalid("a flow field needs a network of at least 2 units", "type")

    def measure(self, run: Run[Task, SequenceNetwork]) -> Results:
        if not np.isfinite(visited := self.visited(run)).all():
            return self.undefined(run)
        with in_double(run.model) as network:
            return self._search(run, network, visited)

    def _search(
        self, run: Run[Task, SequenceNetwork], network: SequenceNetwork, visited: np.ndarray
    ) -> Results:
        held = self.held(run)
        pca = principal_components(visited, 2)
        starts, plane = torch.from_numpy(run.rng.choice(visited, self.starts)), pca.transform(visited)
        grid = np.stack(np.meshgrid(*np.linspace(plane.min(0), plane.max(0), self.grid).T), -1)
        on_grid = torch.from_numpy(grid @ pca.components_ + pca.mean_)
        rows = []
        for inputs in held.values():
            step = partial(network.advance, inputs=inputs)
            points, moduli = fixed_points(step, starts, self.iterations)
            rows.append(
                {
                    "found": len(points),
                    "attractors": (moduli[:, 0] < 1).sum(),
                    "eigenvalue": padded(moduli[:, :2], self.starts),
                    "slowest": max(moduli[:, 0], default=np.nan),
                    "next_slowest": max(moduli[:, 1], default=np.nan),
                    "location": padded((points - pca.mean_) @ pca.components_.T, self.starts),
                    "flow": (step(on_grid) - on_grid).numpy() @ pca.components_.T,
                }
            )
        return {"input": list(held), "grid": grid, **stack([*rows], {})}


def fixed_points(step: Map, starts: Tensor, iterations: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """Distinct solutions of h = step(h), and the moduli of the eigenvalues there, in falling order.

    Newton's method is damped by the squared residual (Levenberg-Marquardt), so that it also converges
    where the Jacobian is singular, as it is along a continuous attractor.
    """
    jacobian = partial(jacobians, step)
    states, identity = starts, starts.new_ones(starts.shape[1]).diag()
    for _ in range(iterations):
        residual, slope = (step(states) - states)[..., None], jacobian(states) - identity
        damping = (residual.mT @ residual + 1e-12) * identity
        states = states - torch.linalg.solve(slope.mT @ slope + damping, slope.mT @ residual)[..., 0]
    is_fixed = (step(states) - states).norm(dim=1) < STILL
    repeats = ((torch.cdist(states, states) < SAME) & is_fixed).tril(-1).any(1)
    kept = is_fixed & ~repeats
    moduli = torch.linalg.eigvals(jacobian(states)[kept]).abs().sort(descending=True).values
    order = moduli[:, 0].argsort(descending=True)
    return states[kept][order].detach().numpy(), moduli[order].detach().numpy()
