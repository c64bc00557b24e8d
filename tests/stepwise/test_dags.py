from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelsys.registry.component import Invalid
from modelsys.registry.tasks.language.rows import BLANK, join
from modelsys.registry.tasks.stepwise.dag import Dag
from modelsys.registry.tasks.stepwise.graphs import BernoulliDag, HierarchicalDag

COMPLETE = Dag(np.triu(np.ones((5, 5), bool), 1))


def every_path(adjacency, start, goal):
    if start == goal:
        return [(goal,)]
    return [
        (start, *rest)
        for child in np.flatnonzero(adjacency[start])
        for rest in every_path(adjacency, child, goal)
    ]


@given(st.integers(0, 10**6))
def test_counts_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(7)
    dag = Dag(np.triu(rng.random((7, 7)) < 0.5, 1)[order][:, order])
    for start, goal in np.ndindex(7, 7):
        lengths = [len(path) - 1 for path in every_path(dag.adjacency, start, goal)]
        assert (dag.counts[start, goal], dag.length_sums[start, goal]) == (len(lengths), sum(lengths))
        assert dag.distances[start, goal] == min(lengths, default=np.inf)


def test_paths_are_uniform_where_walks_are_not():
    starts, rng = np.zeros(16_000, int), np.random.default_rng(0)
    paths = Counter(tuple(path[path != BLANK]) for path in COMPLETE.paths(starts, starts + 4, rng))
    assert set(paths) == set(every_path(COMPLETE.adjacency, 0, 4))
    np.testing.assert_allclose(list(paths.values()), 2000, rtol=0.07)
    assert (COMPLETE.random_walks(starts, rng)[:, 1] == 4).mean() == pytest.approx(1 / 4, abs=0.02)


def test_scores_worked_by_hand():
    paths = np.array([[0, 2, 4, BLANK], [0, 3, 1, 4], [0, 1, BLANK, BLANK], [0, BLANK, BLANK, BLANK]])
    scores = COMPLETE.score(paths, np.full(4, 4))
    assert scores.edge_accuracy.tolist() == [1, 2 / 3, 1, 0]
    assert scores.misstep.tolist() == [False, True, False, False]
    assert scores.correct.tolist() == [True, False, False, False]


def test_join_closes_gaps():
    joined = join(9, np.array([[1, BLANK], [2, 3]]), np.array([4, 5]))
    assert joined.tolist() == [[9, 1, 4, BLANK], [9, 2, 3, 5]]


def test_edges_of_a_hierarchy_join_successive_layers():
    dag = HierarchicalDag(layers=6, width=20, edge_probability=0.3).draw(np.random.default_rng(0))
    starts, ends = np.nonzero(dag.adjacency)
    assert (ends // 20 - starts // 20 == 1).all()
    assert len(starts) == pytest.approx(0.3 * 5 * 400, rel=0.1)


def test_hopeless_graphs_are_refused_with_the_numbers():
    with pytest.raises(Invalid, match=r"100 nodes was connected.*0\.002 they have about 10 edges"):
        BernoulliDag(edge_probability=0.002).draw(np.random.default_rng(0))
    with pytest.raises(Invalid, match="2000 nodes at most, not 1000000"):
        BernoulliDag(nodes=10**6)


@pytest.mark.reference
def test_counts_and_scores_match_the_published_ones(reference):
    data = np.load(reference / "stepwise-inference/paths.npz")
    dag = Dag(data["adjacency"])
    apart = ~np.eye(len(dag), dtype=bool)
    np.testing.assert_array_equal(dag.counts * apart, data["path_count"])
    np.testing.assert_array_equal(dag.length_sums, data["path_length_sum"])
    np.testing.assert_array_equal(np.where(dag.counts * apart, dag.distances, -1), data["shortest_length"])
    scores = dag.score(data["walks"], data["goal"])
    np.testing.assert_allclose(scores.edge_accuracy, data["edge_accuracy"], atol=1e-12)
    np.testing.assert_array_equal(scores.at_goal, data["ends_at_goal"])
