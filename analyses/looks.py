"""How much wider intervals must be, if results are looked at several times."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy  # Its submodules load on first use, so validating a spec does not wait for `stats`.

from .intervals import MISS

POINTS = 401  # Of the grid on which the density is carried from look to look.


def miss_at_each_look(looks: Sequence[int]) -> float:
    """The one level at which all looks together miss as often as one 95% interval (Pocock, 1977).

    `looks` are the numbers of seeds. The chance of a miss is found by numerical integration over the sum of
    normal seeds, as Armitage, McPherson and Rowe (1969) describe.
    """
    if len(looks) == 1:
        return MISS
    normal = scipy.stats.norm
    limit = scipy.optimize.brentq(lambda each: _staying(looks, each) - (1 - MISS), 1.9, 4, xtol=1e-6)
    return round(float(2 * normal.sf(limit)), 5)


def _staying(looks: Sequence[int], limit: float) -> float:
    """The chance that the sum stays within `limit` standard errors of 0 at every look."""
    sums, mass = np.zeros(1), np.ones(1)
    for before, seeds in pairwise([0, *looks]):
        edges = np.linspace(-1, 1, POINTS + 1) * limit * np.sqrt(seeds)
        mass = np.diff(scipy.special.ndtr((edges[:, None] - sums) / np.sqrt(seeds - before)), axis=0) @ mass
        sums = (edges[1:] + edges[:-1]) / 2
    return float(mass.sum())
