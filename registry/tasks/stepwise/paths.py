"""The task of finding, or denying, a path between two nodes of one graph."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ...component import Invalid, param, register
from ...models.language import LanguageNetwork
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch
from ..language import LanguageTask, Tokens, document_batch
from ..language.rows import BLANK, join
from .dag import Dag
from .graphs import BernoulliDag, Graph, HierarchicalDag
from .writing import Marks, navigate

PROMPT_LENGTH = 3  # GOAL g s


@register("graph_paths")
class GraphPaths(LanguageTask):
    """Say whether a path leads from a start to a goal, with or without writing it (Khona et al., 2024).

    After the prompt `GOAL g s`, the `direct` format has `PATH END` or `NOPATH END`. The `stepwise` format
    first writes a path if there is one. `walk` also writes a random walk to a sink if there is none.
    `filler` is `stepwise` with every node replaced by s: as many tokens, but no route. Pairs, never
    paths, are split into training and test. Every edge is a training path.
    """

    split_fields = {"train_share": "at_least", "train_span": "at_least"}
    roles = ("goal", "current_node")
    metrics = {
        "accuracy": Variable("classification accuracy on test pairs, both classes weighted equally"),
        "correct_paths": Variable("share of greedy paths that follow edges to the goal"),
        "missteps": Variable("share of greedy paths with a step that is no edge"),
        "planning_failures": Variable("share of greedy paths that do not end at the goal"),
        "edge_accuracy": Variable("share of a greedy path's steps that are edges"),
    }

    graph: Graph = param(BernoulliDag(), "The law that the run's graph is drawn from.")
    format: Literal["direct", "stepwise", "walk", "filler"] = param("stepwise", "What follows the prompt.")
    train_share: float = param(0.2, "Share of each class's pairs that is trained on.", above=0, below=1)
    negatives: Literal["forward", "all", "none"] = param(
        "forward", "Pairs without a path. `forward` leaves out those that the order of nodes gives away."
    )
    weighting: Literal["pair", "path"] = param("pair", "Whether training pairs, or their paths, are uniform.")
    edge_share: float = param(0.1, "Share of the training paths that are single edges.", at_least=0, below=1)
    train_span: int | None = param(None, "Train only on pairs at most so many layers apart.", at_least=2)
    test_span: int | None = param(None, "Test only on pairs at least so many layers apart.", at_least=2)
    documents: int = param(50_000, "Documents in the training corpus.", at_least=2, at_most=5_000_000)
    loss_on: Literal["completion", "all"] = param("completion", "The tokens that the loss counts.")
    test_pairs: int = param(500, "Most pairs of each class behind a metric.", at_least=1)

    @property
    def version(self) -> int:  # type: ignore[override]
        """In version 1, `train_span` left the pairs without a path unlimited."""
        return 2 if self.train_span and self.negatives != "none" else 1

    def __attrs_post_init__(self) -> None:
        for name in ("train_span", "test_span"):
            if getattr(self, name) is not None and not isinstance(self.graph, HierarchicalDag):
                raise Invalid(f"{name} counts layers, so it needs a hierarchical_dag", name)

    def check(self) -> None:
        for connected in [True] if self.negatives == "none" else [True, False]:
            training, test = (len(self.pairs(connected, held_out)) for held_out in (False, True))
            if not (training and test):
                raise Invalid(
                    f"the graph leaves {training} training and {test} test pairs "
                    f"{'with' if connected else 'without'} a path, and each needs at least 1",
                    "graph",
                )

    @cached_property
    def dag(self) -> Dag:
        return self.graph.draw(self.structure_rng("graph"))

    @cached_property
    def marks(self) -> Marks:
        return Marks.after(self.graph.size())

    def pairs(self, connected: bool, held_out: bool) -> np.ndarray:
        """Rows of (start, goal) from one class and one side of the split. No edge is among them."""
        spans, counts = self.graph.spans(), self.dag.counts
        in_training = self.structure_rng("split").random(spans.shape) < self.train_share
        # Were only paths kept short, every distant training pair would teach that there is none.
        in_training &= abs(spans) <= (self.train_span or np.inf)
        if connected:
            chosen = (counts > 0) & (spans > 0) & ~self.dag.adjacency
        else:
            chosen = (counts == 0) & ((spans > 0) | (self.negatives == "all"))
        if held_out:
            return np.argwhere(chosen & ~in_training & (abs(spans) >= (self.test_span or 0)))
        return np.argwhere(chosen & in_training)

    def test_set(self, size: int, rng: np.random.Generator, connected: bool = True) -> np.ndarray:
        """Up to `size` different test pairs, as starts and goals: (2, pairs)."""
        return rng.permutation(self.pairs(connected, held_out=True))[:size].T

    def write(self, starts: np.ndarray, goals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The pairs' documents, filled out with blanks."""
        connected = self.dag.counts[starts, goals] > 0
        paths = self.dag.paths(starts, goals, rng)
        if self.format == "direct":
            paths = starts
        elif self.format == "filler":
            paths = np.where(paths == BLANK, BLANK, starts[:, None])
        elif self.format == "walk":
            paths[~connected] = self.dag.random_walks(starts[~connected], rng)
        labels = np.where(connected, self.marks.path, self.marks.no_path)
        return join(self.marks.goal, goals, paths, labels, self.marks.end)

    @cached_property
    def corpus(self) -> np.ndarray:
        rng = self.structure_rng("corpus")
        negatives = 0 if self.negatives == "none" else self.documents // 2
        edges = round((self.documents - negatives) * self.edge_share)
        positive = self.pairs(connected=True, held_out=False)
        weights = self.dag.counts[*positive.T] if self.weighting == "path" else np.ones(len(positive))
        drawn = [
            rng.choice(positive, self.documents - negatives - edges, p=weights / weights.sum()),
            np.resize(rng.permutation(np.argwhere(self.dag.adjacency)), (edges, 2)),
            rng.choice(self.pairs(connected=False, held_out=False), negatives),
        ]
        starts, goals = np.concatenate(drawn).T
        return self.write(starts, goals, rng).astype(np.int16)

    def interface(self) -> Tokens:
        return Tokens(self.marks.vocabulary, PROMPT_LENGTH + self._most_steps)

    @property
    def _most_steps(self) -> int:
        """The longest path's nodes, then the label."""
        return 1 + (self.dag.longest if self.format != "direct" else 0)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        documents = join(rng.choice(self.corpus, size))
        scored = documents != BLANK
        scored[:, :PROMPT_LENGTH] = self.loss_on == "all"
        return document_batch(self.marks.padded(documents), scored)

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Paths between test pairs, masked to the steps."""
        starts, goals = self.test_set(size, rng)
        documents = self.marks.padded(self.write(starts, goals, rng))
        is_step = (documents < self.marks.goal) & (np.arange(documents.shape[1]) >= PROMPT_LENGTH)
        return document_batch(documents, is_step if self.format != "direct" else documents == self.marks.path)

    def role_masks(self, batch: Batch) -> dict[str, Tensor]:
        keys = torch.arange(batch["mask"].shape[1], device=batch["mask"].device)
        return {"goal": keys == 1, "current_node": keys == keys[:, None]}

    def navigate(
        self, network: LanguageNetwork, starts: np.ndarray, goals: np.ndarray, **decoding: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """The model's path and its label for each pair."""
        prompts = join(self.marks.goal, goals, starts)
        return navigate(network, prompts, self._most_steps, self.marks, **decoding)

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        starts, goals = self.test_set(self.test_pairs, rng)
        paths, labels = self.navigate(network, starts, goals)
        scores, accuracy = self.dag.score(paths, goals), np.nan
        if self.negatives != "none":
            _, denials = self.navigate(network, *self.test_set(self.test_pairs, rng, connected=False))
            accuracy = ((labels == self.marks.path).mean() + (denials == self.marks.no_path).mean()) / 2
        return {
            "accuracy": accuracy,
            "correct_paths": scores.correct.mean(),
            "missteps": scores.misstep.mean(),
            "planning_failures": 1 - scores.at_goal.mean(),
            "edge_accuracy": scores.edge_accuracy.mean(),
        }
