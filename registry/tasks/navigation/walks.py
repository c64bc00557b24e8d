"""Walks in a square box centred on 0."""

import numpy as np

SPEED_SCALE = 0.13 * 2 * np.pi  # m/s, of the Rayleigh distribution
TURN_SD = 11.52  # rad/s
WALL_MARGIN = 0.03  # m
WALL_SLOWING = 0.25


def forage(box: float, steps: int, dt: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """Rat-like walks (Sorscher et al., 2019): a start, then each step's end; (1 + steps, size, 2)."""
    return follow(
        box,
        start=rng.uniform(-box / 2, box / 2, (size, 2)),
        heading=rng.uniform(0, 2 * np.pi, size),
        strides=rng.rayleigh(SPEED_SCALE * dt, (1 + steps, size)),
        turns=rng.normal(0, TURN_SD * dt, (1 + steps, size)),
    )


def follow(
    box: float, start: np.ndarray, heading: np.ndarray, strides: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """The position after each stride. Heading into a wall slows the walk and turns it along the wall.

    Nothing clamps the walk, so about one position in 200 lies just outside the box.
    """
    positions = np.empty(strides.shape, complex)  # x + iy
    here = start[:, 0] + 1j * start[:, 1]
    for step, (stride, turn) in enumerate(zip(strides, turns, strict=True)):
        reach = np.array([here.real, here.imag, -here.real, -here.imag])  # Towards each wall.
        off_normal = (heading - reach.argmax(0) * (np.pi / 2) + np.pi) % (2 * np.pi) - np.pi
        is_blocked = (box / 2 - reach.max(0) < WALL_MARGIN) & (np.abs(off_normal) < np.pi / 2)
        length = np.where(is_blocked, WALL_SLOWING * stride, stride)
        here = positions[step] = here + length * np.exp(1j * heading)
        heading = heading + turn + is_blocked * (np.sign(off_normal) * (np.pi / 2) - off_normal)
    return positions[..., None].view(float)


def wander(box: float, steps: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth walks from the origin that bounce off the walls: positions (1 + steps, size, 2)."""
    headings = rng.uniform(0, 2 * np.pi, size) + rng.normal(0, 0.3, (steps, size)).cumsum(0)
    strides = rng.uniform(0.03, 0.12, (steps, size)) * np.exp(1j * headings)
    unbounded = np.concatenate([np.zeros((1, size)), strides.cumsum(0)])[..., None].view(float)
    return box / 2 - np.abs((unbounded + box / 2) % (2 * box) - box)  # Folding the plane makes the bounces.


def bin_centres(box: float, bins: int) -> np.ndarray:
    return ((np.arange(bins) + 0.5 - bins / 2) * box / bins).round(12)


def lattice(box: float, bins: int) -> np.ndarray:
    """The centres of a square grid of bins, shaped (x, y, 2)."""
    centres = bin_centres(box, bins)
    return np.stack(np.meshgrid(centres, centres, indexing="ij"), -1)
