"""Where a network's state moves least, and its linearised dynamics there (Sussillo and Barak, 2013)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import attrs
import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from ...errors import in_a_line
from ...registry.component import Invalid, param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RNN
from ...registry.models.sequence import SequenceNetwork
from ...registry.periods import Timing
from ...registry.streams import global_streams
from ...registry.tasks.base import Signals, Task
from ...registry.variables import Results, Variable, stack
from ..base import Analysis, Run

Map = Callable[[Tensor], Tensor]  # States (points, size) to the states a step later, each by itself.
STILL, SAME = 1e-8, 1e-3  # How far a fixed point may move in a step, and how far two points must lie apart.
ENTRIES_AT_ONCE = 2**22  # Of Jacobians, to bound memory.


def jacobians(step: Map, states: Tensor) -> Tensor:
    """(points, to, from). One backward pass over copies of each state, which any torch module allows."""
    size, found = states.shape[1], []
    for part in states.detach().split(max(1, ENTRIES_AT_ONCE // size**2)):
        with torch.enable_grad():
            copies = part.repeat_interleave(size, 0).requires_grad_()
            rows = torch.eye(size, dtype=states.dtype, device=states.device).repeat(len(part), 1)
            found.append(torch.autograd.grad(step(copies), copies, rows)[0].view(-1, size, size))
    return torch.cat(found)


@torch.no_grad()
def slow_points(
    step: Map, starts: Tensor, iterations: int = 100, tolerance: float = STILL
) -> tuple[Tensor, Tensor]:
    """Descend the speed |step(h) - h| from each start, until it is below `tolerance` or at a local minimum.

    Returns the points and their speeds. The method is Levenberg-Marquardt, with damping in proportion to the
    speed. A point then falls onto a slow manifold nearby before it slides along it.
    """
    states, identity = starts.clone(), torch.eye(starts.shape[1], dtype=starts.dtype, device=starts.device)
    motion = step(states) - states
    caution = torch.ones_like(states[:, 0])
    for _ in range(iterations):
        speed = motion.norm(dim=1)
        if not len(moving := ((speed > tolerance) & (caution < 1e8)).nonzero()[:, 0]):
            break
        slope = jacobians(step, states[moving]) - identity
        damping = (caution * speed)[moving, None, None] * identity + 1e-14 * identity
        change = torch.linalg.solve(slope.mT @ slope + damping, slope.mT @ motion[moving, :, None])
        tried = states[moving] - change[..., 0]
        tried_motion = step(tried) - tried
        is_better = tried_motion.norm(dim=1) < speed[moving]
        states[moving[is_better]], motion[moving[is_better]] = tried[is_better], tried_motion[is_better]
        caution[moving] *= torch.where(is_better, 0.5, 8.0)
    return states, motion.norm(dim=1)


def distinct(points: Tensor, speeds: Tensor, apart: float) -> Tensor:
    """The numbers of the points that lie `apart` from every slower one that is kept, slowest first."""
    near, kept = (torch.cdist(points, points) < apart).numpy(), list[int]()
    for each in speeds.argsort(stable=True).tolist():
        if not near[each, kept].any():
            kept.append(each)
    return torch.tensor(kept, dtype=torch.long)


def modes(jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues, largest in modulus first, and the right and left eigenvectors (mode, coordinate).

    Both have length 1. A right vector's largest entry is positive, and so is its product with the left one.
    """
    values, left, right = linalg.eig(jacobian, left=True)
    order = np.lexsort((-values.imag, -np.abs(values).round(12)))
    values, right, left = values[order], right.T[order], left.T[order].conj()
    largest = np.take_along_axis(right, np.abs(right).argmax(1)[:, None], 1)
    right = right * np.exp(-1j * np.angle(largest))
    return values, right, left * np.exp(-1j * np.angle((left * right).sum(1, keepdims=True)))


@schema
class HeldInputs(Analysis):
    """An analysis of the map from one state to the next, while the input stays as it is."""

    needs_model = NeuralModel

    inputs: dict[str, tuple[float, ...]] = param(
        attrs.Factory(dict), "Inputs to hold, by name, each with a value a channel. Default: all zero."
    )
    trials: int = param(500, "Trials whose states are sampled.", at_least=2)

    def check(self, task: Task, model: NeuralModel) -> None:
        if not isinstance(signals := task.interface(), Signals):
            raise Invalid(
                f"'{self.type_name}' needs a task that gives signals, not '{task.type_name}'", "type"
            )
        task.check_observable()
        model.require_contract(task, f"'{self.type_name}'", state=True)
        for name, values in self.inputs.items():
            if len(values) != signals.inputs:
                raise Invalid(
                    f"'{name}' has {len(values)} values, but the task has {signals.inputs} inputs", "inputs"
                )
        if not isinstance(model, RNN):
            self._check_map(model.create(task), signals)

    def check_under(self, intervention: Any) -> None:
        if intervention.is_noisy or (isinstance(intervention, Timing) and intervention.is_timed):
            raise Invalid(
                f"'{self.type_name}' needs one map from each state to the next, so a change under it can neither be "
                "noisy nor act at some steps alone"
            )

    @torch.no_grad()
    def _check_map(self, built: SequenceNetwork, signals: Signals) -> None:
        """Try the search's own steps on a network from elsewhere, before it is trained."""
        assert built.state_size is not None
        try:
            with in_double(built) as network, global_streams(0, "trial pass"):
                step = partial(network.advance, inputs=torch.zeros(signals.inputs))
                first, second = step(states := torch.rand(2, built.state_size)), step(states)
                jacobians(step, states[:1])
        except Exception as error:
            raise Invalid(
                f"'{self.type_name}' needs the gradient of a step in double precision, and the network gave "
                f"{in_a_line(error)}",
                "type",
            ) from error
        if not torch.allclose(first, second, rtol=0, atol=1e-12, equal_nan=True):
            raise Invalid(
                "the network adds noise to its state even in evaluation mode, so no state stays still. Add "
                "the noise only `if self.training`",
                "type",
            )

    def visited(self, run: Run[Task, SequenceNetwork]) -> np.ndarray:
        return run.task.observe(run.model, "state", self.trials, run.rng).activity.astype(float)

    def held(self, run: Run[Task, SequenceNetwork]) -> dict[str, Tensor]:
        """Each input by its name."""
        held = self.inputs or {"zero": (0,) * run.task.interface().inputs}
        return {
            name: torch.tensor(values, dtype=torch.float64, device="cpu") for name, values in held.items()
        }

    def undefined(self, run: Run[Task, SequenceNetwork]) -> Results:
        """For a network whose states are not finite."""
        held = self.held(run)
        counts = {
            name: np.full(len(held), np.nan) for name, each in self.outputs.items() if each.dims == ("input",)
        }
        return counts | {"input": list(held)}


@contextmanager
def in_double(network: SequenceNetwork) -> Iterator[SequenceNetwork]:
    """A copy in double precision on the CPU, with the tensors that it keeps as attributes or makes in a pass."""

    def doubled(value: Tensor) -> Tensor:
        wide = (
            torch.complex128 if value.is_complex() else torch.float64 if value.is_floating_point() else None
        )
        return value.detach().to("cpu", wide)

    kept = (value for part in network.modules() for value in vars(part).values() if isinstance(value, Tensor))
    copy, usual = deepcopy(network, {id(each): doubled(each) for each in kept}), torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield copy._apply(doubled).requires_grad_(False)
    finally:
        torch.set_default_dtype(usual)


def _vectors(side: str, meaning: str) -> dict[str, Variable]:
    return {
        f"{side}_{part}": Variable(f"{meaning}, {word} part", "input point mode coordinate")
        for part, word in (("real", "real"), ("imag", "imaginary"))
    }


@register("slow_points")
class SlowPoints(HeldInputs):
    """Fixed and slow points in the whole state space, with the Jacobian's eigenvalues and eigenvectors.

    The search starts from states that the task visits, and descends the speed |F(h) - h|. By default it ends
    at fixed points, where that is under 10⁻⁸, and at local minima. To trace a line or ring of slow points, raise
    `tolerance`. Points are listed slowest first, and padded with NaN. The search costs the cube of the state's size.

    The eigenvalues are those of one step. So a mode grows if its modulus is above 1, integrates if it is 1, and
    otherwise has a time constant of −1 / ln modulus steps. Its left eigenvector says which inputs it takes up
    (Mante et al., 2013).
    """

    outputs = {
        "input": Variable("held input", "input"),
        "typical_speed": Variable("median speed of the starting states", "input"),
        "found": Variable("slow points found", "input"),
        "fixed": Variable("fixed points among the slow ones", "input"),
        "location": Variable("slow point", "input point coordinate"),
        "speed": Variable("distance moved in one step", "input point"),
        "output": Variable("the network's output there", "input point channel"),
        "unstable": Variable("modes that grow", "input point"),
        "modulus": Variable("modulus of the eigenvalue", "input point mode"),
        "eigenvalue_real": Variable("eigenvalue, real part", "input point mode"),
        "eigenvalue_imag": Variable("eigenvalue, imaginary part", "input point mode"),
        **_vectors("right", "direction of the mode"),
        **_vectors("left", "left eigenvector, which selects what drives the mode"),
        "line_share": Variable("share of the points' variance along their first component", "input"),
        "line_length": Variable("length of the slow line, over the activity's extent", "input"),
        "line_alignment": Variable("mean |cosine| of that line with the leading mode", "input"),
    }

    starts: int = param(64, "Visited states to search from.", at_least=1)
    iterations: int = param(100, "The most steps of each search.", at_least=1)
    tolerance: float = param(0.0, "A search ends at this share of the typical speed.", at_least=0, below=1)
    slow: float = param(0.1, "A point is kept if it is below this share of the typical speed.", above=0)
    apart: float = param(SAME, "Points nearer than this count as one.", above=0)
    modes: int = param(3, "The modes to keep at each point, largest modulus first.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if self.tolerance > self.slow:
            raise Invalid(
                "searches would end before a point is slow enough to keep; raise `slow`", "tolerance"
            )

    def measure(self, run: Run[Task, SequenceNetwork]) -> Results:
        if not np.isfinite(visited := self.visited(run)).all():
            return self.undefined(run)
        starts = torch.from_numpy(run.rng.choice(visited, self.starts, replace=self.starts > len(visited)))
        held = self.held(run)
        with in_double(run.model) as network:
            rows = [self._search(network, inputs, starts, visited) for inputs in held.values()]
        return {"input": list(held), **stack([*rows], {})}

    def _search(
        self, network: SequenceNetwork, inputs: Tensor, starts: Tensor, visited: np.ndarray
    ) -> Results:
        step = partial(network.advance, inputs=inputs)
        typical = (step(starts) - starts).norm(dim=1).median().item()
        points, speeds = slow_points(step, starts, self.iterations, max(self.tolerance * typical, STILL))
        is_slow = speeds <= max(self.slow * typical, STILL)
        kept = distinct(points[is_slow], speeds[is_slow], self.apart)
        points, speeds = points[is_slow][kept], speeds[is_slow][kept]
        size = starts.shape[1]
        count = min(self.modes, size)
        values, unstable = np.empty((len(points), count), complex), np.empty(len(points))
        right, left = np.empty((2, len(points), count, size), complex)
        for place, point in enumerate(points):
            found = modes(jacobians(step, point[None])[0].numpy())
            values[place], right[place], left[place] = (each[:count] for each in found)
            unstable[place] = (np.abs(found[0]) > 1 + 1e-9).sum()
        # The starts follow the points, so that the network is never given an empty batch.
        states = torch.cat([points, starts])
        per_point: dict[str, Any] = {
            "location": points,
            "speed": speeds,
            "output": network.step(inputs.expand(len(states), -1), states)[0][: len(points)],
            "unstable": unstable,
            "modulus": np.abs(values),
        }
        for name, each in {"eigenvalue": values, "right": right, "left": left}.items():
            per_point |= {f"{name}_real": each.real, f"{name}_imag": each.imag}
        return {
            "typical_speed": typical,
            "found": len(points),
            "fixed": int((speeds <= STILL).sum()),
            **{name: padded(np.asarray(each), self.starts) for name, each in per_point.items()},
            **_line(points.numpy(), right[:, 0], visited),
        }


def padded(per_point: np.ndarray, count: int) -> np.ndarray:
    missing = np.full((count - len(per_point), *per_point.shape[1:]), np.nan)
    return np.concatenate([per_point, missing])


def _line(points: np.ndarray, leading: np.ndarray, visited: np.ndarray) -> Results:
    """How well the points form a line. Any two do, so it takes three."""
    if len(points) < 3:
        return {
            "line_share": np.nan,
            "line_length": np.nan if not len(points) else 0.0,
            "line_alignment": np.nan,
        }
    _, spreads, directions = np.linalg.svd(points - points.mean(0), full_matrices=False)
    return {
        "line_share": spreads[0] ** 2 / np.square(spreads).sum(),
        "line_length": np.ptp(points @ directions[0]) / np.ptp(visited @ directions[0]),
        "line_alignment": np.abs(leading @ directions[0]).mean(),
    }
