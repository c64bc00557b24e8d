"""Losses on hidden states alone. Separation, invariance, capacity and isometry are from Schaeffer et al. (2023)."""

from typing import NamedTuple

import scipy  # Its submodules load on first use.
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...component import param, schema
from ..base import in_full

BLOCK_PAIRS = 2**20  # Held in memory at once. A batch at the paper's size has 61 million.


class PairTerms(NamedTuple):
    """Sums over ordered pairs of different states, with D their squared distance."""

    separation: Tensor  # Of exp(−D / 2σ_g²), over pairs further apart in space than σ_x.
    invariance: Tensor  # Of D, over pairs nearer than σ_x.
    far: Tensor
    near: Tensor

    def means(self) -> tuple[Tensor, Tensor]:
        """As sums, millions of pairs would swamp the capacity term, which lies between −1 and 0."""
        return self.separation / self.far.clamp(min=1), self.invariance / self.near.clamp(min=1)


def pair_terms(
    states: Tensor, positions: Tensor, sigma_x: float, sigma_g: float, block_pairs: int = BLOCK_PAIRS
) -> PairTerms:
    """For states (sample, units) at positions (sample, 2).

    Each block's gradient is taken on the spot, so that no block outlives its turn.
    """
    fixed, height = states.detach(), max(1, block_pairs // len(states))
    norms = fixed.square().sum(1)
    totals, pulls = fixed.new_zeros(4, dtype=torch.float64), fixed.new_empty(2, *states.shape)
    for top in range(0, len(states), height):
        rows = slice(top, top + height)
        x, y = (along[rows, None] - along for along in positions.T.contiguous())
        side = x.square_().addcmul_(y, y).sub_(sigma_x**2).sign_().to(fixed)  # 1 if far, −1 if near
        side.diagonal(top).zero_()
        far, near = side.relu(), side.neg_().relu_()
        squared = (norms[rows, None] + norms).addmm_(fixed[rows], fixed.T, alpha=-2)
        invariance, far_count = torch.dot(near.flatten(), squared.flatten()), far.sum()
        similar = far.mul_(squared.mul_(-0.5 / sigma_g**2).exp_())
        totals += torch.stack([similar.sum(), invariance, far_count, near.sum()])
        # For symmetric slopes w, the gradient of Σ w_ij D_ij at state i is 4 Σ_j w_ij (g_i − g_j).
        for pull, slopes, scale in zip(pulls, (similar, near), (-2 / sigma_g**2, 4), strict=True):
            pull[rows] = scale * (slopes.sum(1, keepdim=True) * fixed[rows] - slopes @ fixed)
    sums = totals[:2].to(fixed) + ((states - fixed) * pulls).sum((1, 2))  # Adds 0, with that gradient.
    return PairTerms(sums[0], sums[1], totals[2].long(), totals[3].long())


def sampled_pair_means(
    states: Tensor, positions: Tensor, groups: Tensor, sigma_x: float, sigma_g: float
) -> tuple[Tensor, Tensor]:
    """`pair_terms(...).means()` at a cost linear in the states.

    Invariance has every near pair. Separation has the far pairs within each row of the indices `groups`.
    """
    near = scipy.spatial.KDTree(positions.cpu().numpy()).query_pairs(sigma_x, output_type="ndarray")
    first, second = (states.index_select(0, ends) for ends in torch.from_numpy(near).to(states.device).T)
    grouped, places = states.index_select(0, groups.flatten()).unflatten(0, groups.shape), positions[groups]
    norms = grouped.square().sum(2, keepdim=True)
    squared = torch.baddbmm(norms + norms.mT, grouped, grouped.mT, alpha=-2)
    x, y = (along[:, :, None] - along[:, None] for along in places.movedim(2, 0).contiguous())
    far = x.square_().addcmul_(y, y).gt_(sigma_x**2).to(states)
    separation = (torch.exp(squared * (-0.5 / sigma_g**2)) * far).sum() / far.sum().clamp(min=1)
    return separation, (first - second).square().sum() / max(len(near), 1)


def capacity_loss(states: Tensor) -> Tensor:
    """Minus the squared norm of the mean of unit vectors: least when they crowd together."""
    return -states.flatten(0, -2).mean(0).square().sum()


def isometry_loss(path: Tensor, displacements: Tensor, shortest: float, longest: float) -> Tensor:
    """The variance of ‖Δg‖ / ‖v‖ over short steps, or 0 with none. `path` has the first state too."""
    lengths = displacements.norm(dim=-1)
    is_short = (lengths > shortest) & (lengths < longest)
    stretch = path.diff(dim=0)[is_short].norm(dim=-1) / lengths[is_short]
    return stretch.var(correction=0) if len(stretch) else path.new_zeros(())


def isotropy_loss(path: Tensor, displacements: Tensor, shortest: float) -> Tensor:
    """How much a unit's squared slope depends on the step's axis: about 0 if not at all, and 1/4 for bands.

    It is the mean over units of |Σ s·exp(2iθ) / Σ s|², for steps of bearing θ and squared slope s. Square
    lattices, hexagonal ones and round blobs all score 0. This term is not in the paper.
    """
    steps = torch.view_as_complex(displacements.flatten(0, 1))
    is_long = steps.abs() > shortest
    if not is_long.any():
        return path.new_zeros(())
    steps, changes = steps[is_long], path.diff(dim=0).flatten(0, 1)[is_long]
    slopes, axes = (changes / steps.abs()[:, None]).square(), torch.view_as_real(steps.sgn().square())
    # Centring the axes keeps a batch's own uneven bearings from counting against the units.
    return ((axes - axes.mean(0)).T.to(slopes) @ slopes / (slopes.sum(0) + 1e-6)).square().sum(0).mean()


@schema
class DistancePreservation:
    """Keep nearby places' states as far apart as the places are, and many units active (Pettersen et al., 2024).

    For states g of unit norm, and places d metres apart, the loss is the mean over pairs of
    exp(−d² / 2·reach²)·(stretch·d − ‖g − g′‖)², less `activity` times the mean of g.
    """

    stretch: float = param(5.7, "Distance between states for each metre between places.", above=0)
    reach: float = param(0.21, "Pairs count less beyond this many metres.", above=0)
    activity: float = param(0.2, "Weight of the reward for many active units.", at_least=0)

    def loss(self, states: Tensor, positions: Tensor) -> Tensor:
        """For states (sample, units) at positions (sample, 2). The cost is quadratic in the samples."""
        with torch.autocast(states.device.type, enabled=False):  # Small distances need full precision.
            states = normalize(in_full(states), dim=1)
            metres, apart = torch.cdist(positions, positions), torch.cdist(states, states)
            nearness = torch.exp(-0.5 * (metres / self.reach).square())
            distortion = (nearness * (self.stretch * metres - apart).square()).mean()
            return distortion - self.activity * states.mean()
