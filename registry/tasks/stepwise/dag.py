"""Counting, sampling and scoring the paths of a directed acyclic graph.

A batch of paths is an array (batch, nodes) whose rows are filled out with `BLANK`.
"""

from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np
from scipy.sparse.csgraph import shortest_path

from ..language.rows import BLANK, join, last_tokens, lengths


@attrs.frozen(eq=False, slots=False)
class Dag:
    """`adjacency` is (from, to). Path counts are floats, since they outgrow integers."""

    adjacency: np.ndarray

    def __len__(self) -> int:
        return len(self.adjacency)

    @cached_property
    def sources(self) -> np.ndarray:
        return np.flatnonzero(~self.adjacency.any(0))

    @cached_property
    def sinks(self) -> np.ndarray:
        return np.flatnonzero(~self.adjacency.any(1))

    @cached_property
    def _census(self) -> tuple[np.ndarray, np.ndarray, int]:
        # The k-th power of the adjacency matrix counts the paths of k edges.
        power, length = np.eye(len(self)), 0
        counts, length_sums = power.copy(), np.zeros_like(power)
        while (power := power @ self.adjacency).any():
            length += 1
            counts += power
            length_sums += length * power
        return counts, length_sums, length

    @property
    def counts(self) -> np.ndarray:
        """Paths from each start to each goal. A node has one path to itself."""
        return self._census[0]

    @property
    def length_sums(self) -> np.ndarray:
        """The edges in all those paths together."""
        return self._census[1]

    @property
    def longest(self) -> int:
        """Edges in the longest path."""
        return self._census[2]

    @cached_property
    def distances(self) -> np.ndarray:
        """Edges in the shortest path; infinite where there is none."""
        return shortest_path(self.adjacency, "D", unweighted=True)

    @cached_property
    def _children(self) -> np.ndarray:
        """(node, most children), filled out with blanks."""
        return join(np.where(self.adjacency, np.arange(len(self)), BLANK))

    def paths(self, starts: np.ndarray, goals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A uniform choice among each pair's paths: children weigh as their paths to the goal."""
        return self._walk(starts, lambda rows, children: self.counts[children, goals[rows, None]], rng)

    def random_walks(self, starts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Uniform steps until a sink."""
        return self._walk(starts, lambda rows, children: 1.0, rng)

    def _walk(
        self,
        starts: np.ndarray,
        weigh: Callable[[np.ndarray, np.ndarray], np.ndarray | float],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Step to children in proportion to their weights, until none has any."""
        walks = np.full((len(starts), self.longest + 1), BLANK)
        walks[:, 0], rows = starts, np.arange(len(starts))
        for step in range(self.longest):
            children = self._children[walks[rows, step]]
            cumulative = (weigh(rows, children) * (children != BLANK)).cumsum(1)
            total = cumulative[:, -1]
            choice = (cumulative > (rng.random(len(rows)) * total)[:, None]).argmax(1)
            moving = total > 0
            rows = rows[moving]
            walks[rows, step + 1] = children[moving, choice[moving]]
        return walks

    def follows_edge(self, paths: np.ndarray) -> np.ndarray:
        """Whether each step is an edge: (batch, nodes - 1). False at blanks."""
        return (paths[:, 1:] != BLANK) & self.adjacency[paths[:, :-1], paths[:, 1:]]

    def score(self, paths: np.ndarray, goals: np.ndarray) -> "PathScores":
        return PathScores(lengths(paths) - 1, self.follows_edge(paths).sum(1), last_tokens(paths) == goals)


@attrs.frozen(eq=False)
class PathScores:
    """For each path: its steps, how many of them are edges, and whether it ends at the goal."""

    steps: np.ndarray
    valid_steps: np.ndarray
    at_goal: np.ndarray

    @property
    def edge_accuracy(self) -> np.ndarray:
        """The share of steps that are edges; 0 for a path without steps."""
        return self.valid_steps / np.maximum(self.steps, 1)

    @property
    def misstep(self) -> np.ndarray:
        return self.valid_steps < self.steps

    @property
    def correct(self) -> np.ndarray:
        return self.at_goal & ~self.misstep
