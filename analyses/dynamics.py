"""Fixed points and flow fields of any recurrent network, with its input held still."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor

from ..registry.component import Invalid, param, register
from ..registry.models.recurrent import RNN, RecurrentNetwork
from ..registry.variables import Results, Variable, stack
from .base import Analysis, Run
from .general.dimensionality import principal_components

Map = Callable[[Tensor], Tensor]
STILL, SAME = 1e-8, 1e-3  # How far a fixed point may move in a step, and how far two must lie apart.


@register("fixed_points")
class FixedPoints(Analysis):
    """Solve h = F(h) from states that the task visits, and draw F(h) - h in their first two components.

    A point is stable if its Jacobian's eigenvalues all lie inside the unit circle. Points are listed with
    the slowest first, and padded with NaN. The search costs the cube of the state's size.
    """

    needs_model = RNN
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

    inputs: dict[str, tuple[float, ...]] = param(
        attrs.Factory(dict), "Inputs to hold, by name, each with a value a channel. Default: all zero."
    )
    starts: int = param(40, "Visited states to search from.", at_least=1)
    iterations: int = param(40, "Damped Newton steps from each.", at_least=1)
    trials: int = param(500, "Trials whose states are sampled.", at_least=2)
    grid: int = param(15, "Points along each side of the flow field.", at_least=2)

    def check(self, task: Any, model: RNN) -> None:
        channels = task.interface().inputs
        if model.units < 2:
            raise Invalid("a flow field needs a network of at least 2 units", "type")
        for name, values in self.inputs.items():
            if len(values) != channels:
                raise Invalid(
                    f"'{name}' has {len(values)} values, but the task has {channels} inputs", "inputs"
                )

    def measure(self, run: Run[Any, RecurrentNetwork]) -> Results:
        visited = run.task.observe(run.model, "state", self.trials, run.rng).activity.astype(float)
        network, pca = deepcopy(run.model).double().cpu(), principal_components(visited, 2)
        starts, plane = torch.from_numpy(run.rng.choice(visited, self.starts)), pca.transform(visited)
        grid = np.stack(np.meshgrid(*np.linspace(plane.min(0), plane.max(0), self.grid).T), -1)
        on_grid = torch.from_numpy(grid @ pca.components_ + pca.mean_)
        held, rows = self.inputs or {"zero": (0,) * network.input.in_features}, []
        for values in held.values():
            step = partial(network.advance, inputs=starts.new_tensor(values))
            points, moduli = fixed_points(step, starts, self.iterations)
            rows.append(
                {
                    "found": len(points),
                    "attractors": (moduli[:, 0] < 1).sum(),
                    "eigenvalue": self._padded(moduli[:, :2]),
                    "slowest": max(moduli[:, 0], default=np.nan),
                    "next_slowest": max(moduli[:, 1], default=np.nan),
                    "location": self._padded((points - pca.mean_) @ pca.components_.T),
                    "flow": (step(on_grid) - on_grid).numpy() @ pca.components_.T,
                }
            )
        return {"input": list(held), "grid": grid, **stack([*rows], {})}

    def _padded(self, per_point: np.ndarray) -> np.ndarray:
        return np.pad(per_point, [(0, self.starts - len(per_point)), (0, 0)], constant_values=np.nan)


def fixed_points(step: Map, starts: Tensor, iterations: int = 40) -> tuple[np.ndarray, np.ndarray]:
    """Distinct solutions of h = step(h), and the moduli of the eigenvalues there, in falling order.

    Newton's method is damped by the squared residual (Levenberg-Marquardt), so that it also converges
    where the Jacobian is singular, as it is along a continuous attractor.
    """
    jacobian = torch.func.vmap(torch.func.jacrev(step))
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
