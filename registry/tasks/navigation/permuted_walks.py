"""Learning a code for space with no position targets (Schaeffer et al., 2023)."""

from typing import Any, Literal

import attrs
import numpy as np
import torch

from ...component import Invalid, param, register
from ...variables import Variable
from ..base import Batch, Losses, Observation
from .base import Navigation
from .readouts import as_tensor
from .state_losses import capacity_loss, isometry_loss, pair_terms
from .walks import wander


@attrs.frozen
class Displacements:
    """The interface of a task that gives moves and wants only states. `reach` bounds a move, in metres."""

    reach: float


@register("permuted_walks")
class PermutedWalks(Navigation):
    """Each batch is one list of displacements in many orders, so its paths cross often and end together.

    Positions only mark pairs of states as near or far. Analyses see other walks: smooth ones in a box.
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
    short_steps: int = param(3, "Displacements redrawn between σ_x / 2 and σ_x, for isometry.", at_least=0)
    shortest: float = param(0.02, "Steps under this length are left out of the isometry term.", at_least=0)

    def __attrs_post_init__(self) -> None:
        if self.short_steps > self.steps:
            raise Invalid(
                f"a path of {self.steps} steps cannot have {self.short_steps} short ones", "short_steps"
            )

    def interface(self) -> Displacements:
        return Displacements(self.reach)

    def _moves(self, rng: np.random.Generator) -> np.ndarray:
        bearings = np.exp(2j * np.pi * rng.random(self.steps))
        if self.region == "disc":
            moves = self.reach * np.sqrt(rng.random(self.steps)) * bearings
        else:
            moves = rng.uniform(-self.reach, self.reach, (self.steps, 2)) @ [1, 1j]
        short = self.sigma_x * rng.uniform(0.5, 1, self.steps) * bearings
        moves[: self.short_steps] = short[: self.short_steps]
        return moves[:, None].view(float)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        order = rng.permuted(np.tile(np.arange(self.steps), (size, 1)), axis=1).T  # (time, path)
        moves = np.concatenate([self._moves(rng) for _ in range(1 if self.permute else size)])
        order = order if self.permute else order + self.steps * np.arange(size)
        return {"moves": as_tensor(moves), "order": torch.from_numpy(order)}

    def loss(self, network: Any, batch: Batch) -> Losses:
        path, displacements = network(batch["moves"], batch["order"]), batch["moves"][batch["order"]]
        with torch.autocast(path.device.type, enabled=False):  # Small distances need full precision.
            states, positions = path[1:].flatten(0, 1), displacements.cumsum(0).flatten(0, 1)
            separation, invariance = pair_terms(states, positions, self.sigma_x, self.sigma_g).means()
            terms = {
                "separation": separation,
                "invariance": invariance,
                "capacity": capacity_loss(states),
                "isometry": isometry_loss(path, displacements, self.shortest, self.sigma_x),
            }
        total = torch.stack([getattr(self, name) * term for name, term in terms.items()]).sum()
        return {"loss": total, **terms, "dead": (states.detach().sum(1) == 0).float().mean()}

    def observe(self, network: Any, site: str, size: int, rng: np.random.Generator) -> Observation:
        """Every walk starts at the origin, since nothing tells the network of any other start."""
        positions = wander(self.box, self.walk_steps, size, rng)
        moves = as_tensor(np.diff(positions, axis=0)).flatten(0, 1)
        order = torch.arange(len(moves), device=network.device).reshape(self.walk_steps, size)
        with torch.no_grad(), network.recording(site) as recorded:
            network(moves.to(network.device), order)
        latents = {"position": positions[1:].reshape(-1, 2), "displacement": moves.numpy()}
        return Observation(recorded[site].flatten(0, 1).cpu().numpy(), latents)
