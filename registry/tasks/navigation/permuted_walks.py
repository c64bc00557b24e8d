"""Learning a code for space with no position targets (Schaeffer et al., 2023)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ...component import Invalid, param, register
from ...models.transition import TransitionNetwork
from ...variables import Variable
from ..base import Batch, Losses, Observation, Step, to_device
from .base import Navigation
from .moves import Continuations, Displacements
from .readouts import as_tensor
from .state_losses import capacity_loss, isometry_loss, isotropy_loss, pair_terms, sampled_pair_means
from .walks import wander


@register("permuted_walks")
class PermutedWalks(Navigation):
    """Each batch is one list of displacements in many orders, so its paths cross often and end together.

    Positions only mark pairs of states as near or far. Analyses see other walks: smooth ones in a box.
    With several `walkers`, each has its own list and its share of the paths. With `restart` below 1 they
    go on from batch to batch, so that a batch holds places a few steps apart and places many metres apart.
    """

    terms = {
        "separation": Variable("separation term"),
        "invariance": Variable("path-invariance term"),
        "capacity": Variable("capacity term"),
        "isometry": Variable("conformal-isometry term"),
        "dead": Variable("share of states that are all zero"),
    }

    box: float = param(3.0, "Side of the box that analyses use, in metres.", above=0.3)
    walk_steps: int = param(40, "Steps in each walk that analyses use.", at_least=1)
    steps: int = param(24, "Displacements in a training path.", at_least=2)
    reach: float = param(0.15, "Half the side, or the radius, of the region of displacements.", above=0)
    region: Literal["square", "disc"] = param("square", "Where displacements are uniform.")
    permute: bool = param(True, "If false, every path has displacements of its own.")
    sigma_x: float = param(0.05, "Positions within this many metres are near.", above=0)
    sigma_g: float = param(0.4, "The distance between states that separation works at.", above=0)
    separation: float = param(1.0, "Weight of keeping far positions' states apart.", at_least=0)
    invariance: float = param(0.1, "Weight of keeping near positions' states together.", at_least=0)
    capacity: float = param(0.5, "Weight of drawing all states together.", at_least=0)
    isometry: float = param(0.003, "Weight of stretching all short steps alike.", at_least=0)
    isotropy: float = param(
        0.0, "Weight of each unit changing alike along all axes. Not in the paper.", at_least=0, absent_at=0.0
    )
    short_steps: int = param(3, "Displacements redrawn between σ_x / 2 and σ_x, for isometry.", at_least=0)
    shortest: float = param(0.02, "Steps under this length are left out of the isometry term.", at_least=0)
    walkers: int = param(1, "Lists of displacements in a batch.", at_least=1, absent_at=1)
    restart: float = param(
        1.0,
        "Chance that a walker returns to the origin before a batch.",
        at_least=0,
        at_most=1,
        absent_at=1.0,
    )
    final_capacity: float | None = param(
        None, "If set, the capacity weight moves geometrically to this.", above=0, absent_at=None
    )
    capacity_steps: int = param(8400, "Updates that this takes.", at_least=1, absent_at=8400)
    group: int | None = param(
        None,
        "If set, separation looks only within random groups of so many states.",
        at_least=2,
        absent_at=None,
    )

    def __attrs_post_init__(self) -> None:
        if self.short_steps > self.steps:
            raise Invalid(
                f"a path of {self.steps} steps cannot have {self.short_steps} short ones", "short_steps"
            )
        if self.final_capacity and not self.capacity:
            raise Invalid("a weight of 0 cannot move geometrically; unset final_capacity", "final_capacity")

    def interface(self) -> Displacements | Continuations:
        return Displacements(self.reach) if self.restart == 1 else Continuations(self.reach)

    def _moves(self, lists: int, rng: np.random.Generator) -> np.ndarray:
        """(list × step, 2)"""
        draws = rng.random((lists, 3 if self.region == "disc" else 4, self.steps))
        bearings = np.exp(2j * np.pi * draws[:, 0])
        if self.region == "disc":
            moves = self.reach * np.sqrt(draws[:, 1]) * bearings
        else:
            moves = (2 * self.reach * draws[:, 1:3].reshape(lists, -1, 2) - self.reach) @ [1, 1j]
        short = self.sigma_x * (0.5 + 0.5 * draws[:, -1]) * bearings
        moves[:, : self.short_steps] = short[:, : self.short_steps]
        return moves.reshape(-1, 1).view(float)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        """A walker's paths stand side by side."""
        if size % self.walkers:
            raise Invalid(f"{self.walkers} walkers cannot share {size} paths equally", "walkers")
        lists = self.walkers if self.permute else size
        order = rng.permuted(np.tile(np.arange(self.steps), (size, 1)), axis=1).T  # (time, path)
        order = order + self.steps * np.arange(lists).repeat(size // lists)
        batch = {"moves": as_tensor(self._moves(lists, rng)), "order": torch.from_numpy(order)}
        if self.group:
            group = min(self.group, order.size)
            shuffled = rng.permutation(order.size)[order.size % group :]
            batch["groups"] = torch.from_numpy(shuffled.reshape(-1, group))
        return batch

    def loss(self, network: TransitionNetwork, batch: Batch) -> Losses:
        """Of paths from the origin."""
        path = network(batch["moves"], batch["order"])
        return self._losses(path, batch["moves"][batch["order"]].cumsum(0), batch, self.capacity)

    def training_loss(self, network: TransitionNetwork, step: Step) -> Losses:
        batch = to_device(self.sample(step.batch_size, step.rng), network.device)
        positions = batch["moves"][batch["order"]].cumsum(0)
        if self.restart == 1:
            path = network(batch["moves"], batch["order"])
        else:
            paths_each = step.batch_size // self.walkers
            start, origin = (
                each.repeat_interleave(paths_each, 0) for each in self._setting_out(network, step)
            )
            path, positions = network.onward(start, batch["moves"], batch["order"]), origin + positions
            step.carry["states"] = path[-1, ::paths_each].detach().clone()
            step.carry["positions"] = positions[-1, ::paths_each].clone()
        capacity = self.capacity
        if self.final_capacity:
            capacity *= (self.final_capacity / capacity) ** min(step.index / self.capacity_steps, 1)
        return self._losses(path, positions, batch, capacity)

    def _setting_out(self, network: TransitionNetwork, step: Step) -> tuple[Tensor, Tensor]:
        """Each walker's state and position. One whose state has died returns to the origin too."""
        first = network.first_state()
        states = step.carry.get("states", first.new_zeros(self.walkers, len(first))).to(first.device)
        positions = step.carry.get("positions", first.new_zeros(self.walkers, 2)).to(first.device)
        returns = torch.from_numpy(step.rng.random(self.walkers) < self.restart).to(first.device)
        returns = (returns | ~states.any(1))[:, None]
        return torch.where(returns, first, states), positions.masked_fill(returns, 0)

    def _losses(self, path: Tensor, positions: Tensor, batch: Batch, capacity: float) -> Losses:
        with torch.autocast(path.device.type, enabled=False):  # Small distances need full precision.
            states, positions = path[1:].flatten(0, 1), positions.flatten(0, 1)
            moves, scales = batch["moves"][batch["order"]], (self.sigma_x, self.sigma_g)
            separation, invariance = (
                sampled_pair_means(states, positions, batch["groups"], *scales)
                if self.group
                else pair_terms(states, positions, *scales).means()
            )
            terms = {
                "separation": separation,
                "invariance": invariance,
                "capacity": capacity_loss(states),
                "isometry": isometry_loss(path, moves, self.shortest, self.sigma_x),
            }
            added = self.isotropy * isotropy_loss(path, moves, self.shortest) if self.isotropy else 0
        weights = self.separation, self.invariance, capacity, self.isometry
        total = torch.stack(
            [weight * term for weight, term in zip(weights, terms.values(), strict=True)]
        ).sum()
        return {"loss": total + added, **terms, "dead": (states.detach().sum(1) == 0).float().mean()}

    def observe(
        self, network: TransitionNetwork, site: str, size: int, rng: np.random.Generator
    ) -> Observation:
        """Every walk starts at the origin, since nothing tells the network of any other start."""
        positions = wander(self.box, self.walk_steps, size, rng)
        moves = as_tensor(np.diff(positions, axis=0)).flatten(0, 1)
        order = torch.arange(len(moves), device=network.device).reshape(self.walk_steps, size)
        with torch.no_grad(), network.recording(site) as recorded:
            network(moves.to(network.device), order)
        latents = {"position": positions[1:].reshape(-1, 2), "displacement": moves.numpy()}
        return Observation(recorded[site].flatten(0, 1).cpu().numpy(), latents)
