"""A one-layer navigator reduced to a rule about two tokens."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from ...registry.component import Invalid, param, register
from ...registry.models.language.transformer import Block, Transformer, TransformerNetwork
from ...registry.tasks.language.rows import BLANK, join
from ...registry.tasks.stepwise.dag import Dag
from ...registry.tasks.stepwise.paths import GraphPaths
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Run
from .sampling import PathAnalysis

FARTHEST = 5  # The goal's score is reported for nodes up to this many edges from it.


@register("navigation_rule")
class NavigationRule(PathAnalysis):
    """Replace a single attention head by fixed attention on the goal and the current node.

    With e a token's embedding, v what the head writes when it attends to that token, and w the head's
    mean attention on the goal, the next node is the best under the readout of

        reduced      e(current) + w·v(goal) + (1 - w)·v(current)
        no_goal      e(current) + (1 - w)·v(current)
        values_only  v(goal) + v(current)

    A rule's path stops at the goal. The model's own greedy path is scored beside them.
    """

    needs_model = Transformer
    outputs = {
        "rule": Variable("what chooses the next node", "rule"),
        "correct_paths": Variable("share of paths that follow edges to the goal", "rule"),
        "same_as_model": Variable("share of paths that equal the model's", "rule"),
        "goal_attention": Variable("mean attention on the goal"),
        "distance": Variable("shortest path from a node to the goal", "distance", "edges"),
        "goal_score": Variable(
            "logit that v(goal) gives a node, less that of nodes with no path", "distance"
        ),
    }

    pairs: int = param(500, "Most test pairs.", at_least=1)

    def check(self, task: Any, model: Any) -> None:
        super().check(task, model)
        if (model.layers, model.heads, model.mlp_width, model.position_encoding) != (1, 1, 0, "learned"):
            raise Invalid(
                "the rule describes a transformer with layers: 1, heads: 1 and mlp_width: 0, and learned positions",
                "type",
            )

    @undefined_results()
    def measure(self, run: Run[GraphPaths, TransformerNetwork]) -> Results:
        task, network, dag = run.task, run.model, run.task.dag
        weight = self._goal_attention(run)
        embedding = network.embedding.weight[: len(dag)]
        as_goal = _written(
            cast(Block, network.blocks[0]), embedding + network.position.weight[1:2].sum(0)
        )  # Zero if it has none.
        as_current = _written(cast(Block, network.blocks[0]), embedding)
        rules = {  # The part of the stream that comes from the current node, and that from the goal.
            "reduced": (embedding + (1 - weight) * as_current, weight * as_goal),
            "no_goal": (embedding + (1 - weight) * as_current, 0 * as_goal),
            "values_only": (as_current, as_goal),
        }
        starts, goals = task.test_set(self.pairs, run.rng)
        paths = {"model": task.navigate(network, starts, goals)[0]}
        paths |= {name: _follow(network, *parts, dag, starts, goals) for name, parts in rules.items()}
        scores = network.unembed(as_goal)[:, : len(dag)].T.cpu().numpy()  # (node, goal)
        distance = np.arange(1, min(FARTHEST, int(dag.distances[dag.counts > 0].max())) + 1)
        return {
            "rule": list(paths),
            "correct_paths": [dag.score(each, goals).correct.mean() for each in paths.values()],
            "same_as_model": [_same(each, paths["model"]).mean() for each in paths.values()],
            "goal_attention": weight,
            "distance": distance,
            "goal_score": [
                scores[dag.distances == d].mean() - scores[dag.counts == 0].mean() for d in distance
            ],
        }

    def _goal_attention(self, run: Run[GraphPaths, TransformerNetwork]) -> float:
        batch, recorded = run.task.record(run.model, ["block0.pattern"], self.pairs, run.rng)
        return recorded["block0.pattern"][:, 0, :, 1][batch["mask"]].mean().item()


def _written(block: Block, stream: Tensor) -> Tensor:
    """What the head adds to the stream when all its attention is on a token that holds `stream`."""
    return block.attention_out(block.qkv(block.attention_norm(stream)).chunk(3, -1)[2])


def _follow(
    network: TransformerNetwork,
    current: Tensor,
    goal: Tensor,
    dag: Dag,
    starts: np.ndarray,
    goals: np.ndarray,
) -> np.ndarray:
    nodes, arrived = [starts], np.zeros(len(starts), bool)
    for _ in range(dag.longest):
        logits = network.unembed(current[torch.from_numpy(nodes[-1])] + goal[torch.from_numpy(goals)])
        nodes.append(np.where(arrived, BLANK, logits[:, : len(dag)].argmax(-1).cpu().numpy()))
        arrived |= nodes[-1] == goals
    return join(*nodes)


def _same(paths: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.array(
        [np.array_equal(a[a != BLANK], b[b != BLANK]) for a, b in zip(paths, others, strict=True)]
    )
