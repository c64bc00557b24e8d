"""Random directed acyclic graphs."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from ...component import Component, Invalid, param, register, schema
from ...unwritten import unwritten
from .dag import Dag

MOST_DRAWS = 2000
MOST_NODES = 2000  # Paths are counted in dense tables of nodes × nodes.


@schema
class Graph(Component, kind="graph"):
    """A law for graphs in which each permitted edge is present independently."""

    edge_probability: float = param(0.1, "Chance that a permitted edge is present.", above=0, at_most=1)

    def __attrs_post_init__(self) -> None:
        if self.size() > MOST_NODES:
            raise Invalid(f"a graph may have {MOST_NODES} nodes at most, not {self.size()}")

    def size(self) -> int:
        raise unwritten(self, "size")

    def ranks(self) -> np.ndarray:
        """A number for each node that rises along every edge."""
        raise unwritten(self, "ranks")

    def permits(self, spans: np.ndarray) -> np.ndarray:
        """Whether an edge may join nodes whose ranks are so far apart."""
        raise unwritten(self, "permits")

    def spans(self) -> np.ndarray:
        """The goal's rank less the start's: (start, goal)."""
        return self.ranks() - self.ranks()[:, None]

    def draw(
        self,
        rng: np.random.Generator,
        suits: Callable[[Dag], bool] = lambda dag: True,
        wanted: str = "connected",
    ) -> Dag:
        """Redraw until the graph is weakly connected and `suits`; `wanted` says that in words."""
        permitted = self.permits(self.spans())
        edges = np.zeros_like(permitted)
        # The larger the graph, the fewer the draws, so that a hopeless one is refused in about a second.
        draws = min(MOST_DRAWS, 10**8 // permitted.size)
        for _ in range(draws):
            edges[permitted] = rng.random(permitted.sum()) < self.edge_probability
            has_no_loner = (edges.any(0) | edges.any(1)).all()
            if has_no_loner and connected_components(edges, connection="weak")[0] == 1 and suits(Dag(edges)):
                return Dag(edges)
        raise Invalid(
            f"none of {draws} graphs of {self.size()} nodes was {wanted}: at an edge_probability of "
            f"{self.edge_probability} they have about {permitted.sum() * self.edge_probability:.0f} edges",
            "graph",
        )


@register("bernoulli_dag")
class BernoulliDag(Graph):
    """An edge may run from any node to any later one."""

    nodes: int = param(100, "Nodes.", at_least=3)

    def size(self) -> int:
        return self.nodes

    def ranks(self) -> np.ndarray:
        return np.arange(self.nodes)

    def permits(self, spans: np.ndarray) -> np.ndarray:
        return spans > 0


@register("hierarchical_dag")
class HierarchicalDag(Graph):
    """Edges run only from one layer to the next."""

    layers: int = param(10, "Layers.", at_least=3)
    width: int = param(10, "Nodes in a layer.", at_least=1)

    def size(self) -> int:
        return self.layers * self.width

    def ranks(self) -> np.ndarray:
        return np.arange(self.size()) // self.width

    def permits(self, spans: np.ndarray) -> np.ndarray:
        return spans == 1
