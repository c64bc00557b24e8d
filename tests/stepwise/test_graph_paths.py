import attrs
import numpy as np
import pytest

from modelsys.analyses.base import Run
from modelsys.analyses.stepwise.mechanism import NavigationRule
from modelsys.analyses.stepwise.sampling import PathDiversity, PathLengths
from modelsys.registry.component import Invalid
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.language.rows import BLANK
from modelsys.registry.tasks.stepwise.graphs import BernoulliDag, HierarchicalDag
from modelsys.registry.tasks.stepwise.paths import GraphPaths
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import AdamW

TASK = GraphPaths(graph=HierarchicalDag(layers=6, width=6, edge_probability=0.35), documents=3000)


def rng():
    return np.random.default_rng(0)


@attrs.define
class Oracle:
    """Writes true documents: a fresh uniform path each time it is warm, and one fixed path when greedy."""

    task: GraphPaths

    def generate(self, prompts, steps, stop, temperature=0, rng=None):
        pairs, rows = (prompts, ...) if temperature else np.unique(prompts, axis=0, return_inverse=True)
        documents = self.task.write(pairs[:, 2], pairs[:, 1], np.random.default_rng(rng))[rows]
        return self.task.marks.padded(np.pad(documents, ((0, 0), (0, steps)), constant_values=BLANK))[
            :, 3 : 3 + steps
        ]


@pytest.mark.parametrize(
    ("format", "positive", "negative"),
    [
        ("direct", "G 2 0 P E", "G 0 1 N E"),
        ("stepwise", "G 2 0 1 2 P E", "G 0 1 N E"),
        ("walk", "G 2 0 1 2 P E", "G 0 1 2 N E"),
        ("filler", "G 2 0 0 0 P E", "G 0 1 N E"),
    ],
)
def test_formats_on_a_line_of_three_nodes(format, positive, negative):
    task = GraphPaths(graph=HierarchicalDag(layers=3, width=1, edge_probability=1), format=format)
    documents = task.write(np.array([0, 1]), np.array([2, 0]), rng())
    assert [" ".join("012GPNE"[token] for token in row[row != BLANK]) for row in documents] == [
        positive,
        negative,
    ]
    assert documents.shape[1] - 1 == task.interface().context


def test_no_test_pair_is_in_the_corpus_and_every_edge_is():
    trained = set(zip(TASK.corpus[:, 2], TASK.corpus[:, 1], strict=True))
    for connected in (True, False):
        pairs = TASK.pairs(connected, held_out=True)
        assert trained.isdisjoint(map(tuple, pairs))
        assert ((TASK.dag.counts[*pairs.T] > 0) == connected).all()
    assert trained >= set(map(tuple, np.argwhere(TASK.dag.adjacency)))
    assert (TASK.corpus == TASK.marks.no_path).sum() == 1500


def test_formats_share_their_graph_and_split():
    assert np.array_equal(attrs.evolve(TASK, format="direct").pairs(True, True), TASK.pairs(True, True))


def test_the_stitching_split_trains_short_and_tests_long():
    task, spans = attrs.evolve(TASK, train_span=2, test_span=4), TASK.graph.spans()
    assert set(spans[*task.pairs(True, held_out=False).T]) == {2}
    assert set(spans[*task.pairs(False, held_out=False).T]) == {1, 2}
    assert (task.version, TASK.version) == (2, 1)
    assert set(spans[*task.pairs(True, held_out=True).T]) == {4, 5}


def test_path_weighting_favours_pairs_with_many_paths():
    task = attrs.evolve(TASK, weighting="path", negatives="none", edge_share=0)
    counts = task.dag.counts[*task.pairs(True, held_out=False).T]
    drawn = task.dag.counts[task.corpus[:, 2], task.corpus[:, 1]]
    assert drawn.mean() == pytest.approx((counts**2).sum() / counts.sum(), rel=0.05)


def test_the_loss_counts_what_follows_the_prompt():
    batch = attrs.evolve(TASK, format="direct").sample(3, rng())
    assert batch["mask"].tolist() == [[False, False, True, True]] * 3


@pytest.mark.parametrize("format", ["stepwise", "walk"])
def test_an_oracle_scores_perfectly(format):
    task = attrs.evolve(TASK, format=format)
    expected = {"accuracy": 1, "correct_paths": 1, "missteps": 0, "planning_failures": 0, "edge_accuracy": 1}
    assert task.evaluate(Oracle(task), rng()) == expected


def test_a_uniform_sampler_finds_every_path_and_beats_only_the_pooled_baseline():
    task = GraphPaths(graph=BernoulliDag(nodes=50, edge_probability=0.2), negatives="none")
    run = Run(task=task, model=Oracle(task))
    diversity = PathDiversity(temperatures=(0, 1), paths=8)(run)
    assert diversity["diversity"].values.tolist() == [1, 8]
    lengths = PathLengths(temperatures=(1,))(run)
    assert lengths["paired_ratio"].item() == pytest.approx(1, abs=0.03)
    assert lengths["pooled_ratio"].item() < 0.8


def test_one_head_navigates_by_the_goal():
    task = GraphPaths(graph=BernoulliDag(nodes=25, edge_probability=0.2), negatives="none", train_share=0.7)
    model = Transformer(layers=1, heads=1, width=32, mlp_width=0, tied=False, positions=2, init_std=0.1)
    network, _ = Gradient(steps=500, optimizer=AdamW(lr=1e-2, weight_decay=0.1), clip=1.0).train(task, model)
    correct = NavigationRule()(Run(task=task, model=network))["correct_paths"]
    assert correct.sel(rule="model") > 0.8
    assert correct.sel(rule="reduced") > correct.sel(rule="no_goal") + 0.2


def test_impossible_requests_are_refused():
    with pytest.raises(Invalid, match="train_span counts layers"):
        GraphPaths(train_span=3)
    with pytest.raises(Invalid, match="0 test pairs with a path"):
        attrs.evolve(TASK, test_span=9).check()
    with pytest.raises(Invalid, match="0 training and 0 test pairs with a path"):
        GraphPaths(graph=BernoulliDag(nodes=20, edge_probability=0.9999)).check()
    with pytest.raises(Invalid, match="'direct' writes no paths"):
        PathLengths().check(attrs.evolve(TASK, format="direct"), Transformer())
    with pytest.raises(Invalid, match="layers: 1, heads: 1 and mlp_width: 0"):
        NavigationRule().check(TASK, Transformer())
