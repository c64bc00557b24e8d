"""The task of crossing a chain of small graphs whose links only the context reveals."""

from functools import cached_property
from itertools import permutations

import attrs
import numpy as np
from scipy.linalg import block_diag

from ...component import Invalid, param, register
from ...models.language import LanguageNetwork
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch
from ..language import LanguageTask, Tokens, document_batch
from ..language.rows import BLANK, join, last_tokens, lengths
from .dag import Dag
from .graphs import BernoulliDag, Graph
from .writing import Marks, navigate

MOST_ROUNDS = 200  # Of drawing chains, before those asked for are taken not to exist.


@attrs.frozen(eq=False)
class Chains:
    """Motifs in a row, (batch, motifs). The query enters each at a source and leaves it at a sink.

    A ghost edge runs from each exit to the next motif's entry.
    """

    motifs: np.ndarray
    entries: np.ndarray
    exits: np.ndarray


def _is_motif(dag: Dag) -> bool:
    has_choices = len(dag.sources) >= 2 and len(dag.sinks) >= 2
    return has_choices and bool(dag.counts[np.ix_(dag.sources, dag.sinks)].all())


@register("motif_chains")
class MotifChains(LanguageTask):
    """Follow exemplars through a chain of motifs (after Khona et al., 2024).

    Motifs are small fixed graphs. Each document joins some of them by fresh ghost edges, shows one
    exemplar `GOAL g path` across each ghost edge, and then asks for a path from the first motif to the
    last. No training chain has a held-out pair of motifs as neighbours; every test chain has.
    """

    split_fields = {"held_out_share": "at_most", "motifs": "equal"}
    metrics = {"steering": Variable("share of held-out chains crossed by every ghost edge to the goal")}

    motifs: int = param(8, "Motifs.", at_least=3, at_most=100)
    graph: Graph = param(BernoulliDag(nodes=6, edge_probability=0.5), "The law of one motif.")
    shortest: int = param(2, "Fewest motifs in a training chain.", at_least=2)
    longest: int = param(5, "Most motifs in a training chain.", at_least=2)
    held_out_share: float = param(0.2, "Share of the ordered pairs of motifs held out.", above=0, below=1)
    shuffle_exemplars: bool = param(False, "Whether exemplars come in random order, not the chain's.")
    test_chains: int = param(200, "Chains of each length behind the metric.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if not self.shortest <= self.longest <= self.motifs:
            raise Invalid(
                f"{self.motifs} motifs make no chains of {self.shortest} to {self.longest} different ones",
                "longest",
            )

    def check(self) -> None:
        for held_out in (False, True):
            self.chains(1, self.longest, self.structure_rng("check"), held_out)

    @cached_property
    def dag(self) -> Dag:
        """All motifs side by side. Node n belongs to motif n // graph.size()."""
        wanted = "connected, with 2 or more sources that each reach each of 2 or more sinks"
        drawn = [
            self.graph.draw(self.structure_rng("motif", n), _is_motif, wanted) for n in range(self.motifs)
        ]
        return Dag(block_diag(*(motif.adjacency for motif in drawn)))

    @cached_property
    def marks(self) -> Marks:
        return Marks.after(self.motifs * self.graph.size())

    @cached_property
    def held_out_pairs(self) -> np.ndarray:
        """Whether (earlier motif, later motif) is held out."""
        pairs = self.structure_rng("split").permutation(list(permutations(range(self.motifs), 2)))
        held_out = np.zeros((self.motifs, self.motifs), bool)
        held_out[*pairs[: max(1, round(self.held_out_share * len(pairs)))].T] = True
        return held_out

    def chains(self, size: int, length: int, rng: np.random.Generator, held_out: bool) -> Chains:
        found = np.empty((0, length), int)
        for _ in range(MOST_ROUNDS):
            drawn = rng.random((4 * size + 32, self.motifs)).argsort(1)[:, :length]
            is_held_out = self.held_out_pairs[drawn[:, :-1], drawn[:, 1:]].any(1)
            found = np.concatenate([found, drawn[is_held_out == held_out]])
            if len(found) >= size:
                return self.link(found[:size], rng)
        raise Invalid(
            f"with {self.held_out_pairs.sum()} pairs of motifs held out, too few chains of {length} are left "
            f"for {'testing' if held_out else 'training'}",
            "held_out_share",
        )

    def link(self, motifs: np.ndarray, rng: np.random.Generator) -> Chains:
        return Chains(
            motifs, self._pick(self.dag.sources, motifs, rng), self._pick(self.dag.sinks, motifs, rng)
        )

    def _pick(self, nodes: np.ndarray, motifs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each of `motifs`, a uniform choice among its members of the sorted `nodes`."""
        bounds = np.searchsorted(nodes, np.arange(self.motifs + 1) * self.graph.size())
        return nodes[rng.integers(bounds[motifs], bounds[motifs + 1])]

    def exemplars(self, chains: Chains, rng: np.random.Generator) -> np.ndarray:
        """For each ghost edge, a path over it from a source of one motif to a sink of the next."""
        size, ends = len(chains.motifs), self.link(chains.motifs, rng)
        starts = np.stack([ends.entries[:, :-1], chains.entries[:, 1:]], 2)  # (batch, ghost edge, 2 motifs)
        goals = np.stack([chains.exits[:, :-1], ends.exits[:, 1:]], 2)
        paths = self.dag.paths(starts.ravel(), goals.ravel(), rng).reshape(*starts.shape[:2], -1)
        written = np.concatenate([np.full_like(goals[..., 1:], self.marks.goal), goals[..., 1:], paths], 2)
        if self.shuffle_exemplars:
            written = np.take_along_axis(written, rng.random(goals[..., 1:].shape).argsort(1), 1)
        return written.reshape(size, -1)

    def prompts(self, chains: Chains, *exemplars: np.ndarray) -> np.ndarray:
        return join(*exemplars, self.marks.goal, chains.exits[:, -1], chains.entries[:, 0])

    def most_steps(self, length: int) -> int:
        """The nodes after the start of the longest path through `length` motifs, then the end token."""
        return length * (self.dag.longest + 1)

    def interface(self) -> Tokens:
        """There is room for a chain one longer than those in training, and for two rival chains of 3."""
        length = self.longest + 1
        exemplars = max(length - 1, 4) * (2 + self.most_steps(2))
        return Tokens(self.marks.vocabulary, exemplars + 2 + self.most_steps(length))

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        chains = self.chains(size, int(rng.integers(self.shortest, self.longest + 1)), rng, held_out=False)
        prompts = self.prompts(chains, self.exemplars(chains, rng))
        paths = self.dag.paths(chains.entries.ravel(), chains.exits.ravel(), rng).reshape(size, -1)
        documents = join(prompts, paths[:, 1:], self.marks.end)
        after_prompt = np.arange(documents.shape[1]) >= lengths(prompts)[:, None]
        return document_batch(self.marks.padded(documents), after_prompt & (documents != BLANK))

    def navigate(self, network: LanguageNetwork, chains: Chains, *exemplars: np.ndarray) -> np.ndarray:
        """The model's greedy path for each chain's query."""
        steps = self.most_steps(chains.motifs.shape[1])
        return navigate(network, self.prompts(chains, *exemplars), steps, self.marks)[0]

    def is_steered(self, paths: np.ndarray, chains: Chains) -> np.ndarray:
        """Whether a path reaches the goal by edges and by every one of its chain's ghost edges."""
        leaves = paths[:, :-1, None] == chains.exits[:, None, :-1]  # (batch, step, ghost edge)
        crosses = leaves & (paths[:, 1:, None] == chains.entries[:, None, 1:])
        is_valid = self.dag.follows_edge(paths) | crosses.any(2) | (paths[:, 1:] == BLANK)
        return is_valid.all(1) & crosses.any(1).all(1) & (last_tokens(paths) == chains.exits[:, -1])

    def steering(
        self, network: LanguageNetwork, length: int, rng: np.random.Generator, shown: bool = True
    ) -> float:
        """The share of held-out chains that the model crosses, with the exemplars `shown` or not."""
        chains = self.chains(self.test_chains, length, rng, held_out=True)
        exemplars = [self.exemplars(chains, rng)] if shown else []
        return self.is_steered(self.navigate(network, chains, *exemplars), chains).mean()

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        trained = range(self.shortest, self.longest + 1)
        return {"steering": np.mean([self.steering(network, length, rng) for length in trained])}
