import attrs
import numpy as np
import pytest

from modelsys.analyses.base import Run
from modelsys.analyses.stepwise.steering import Primacy, Steering
from modelsys.registry.component import Invalid
from modelsys.registry.tasks.language.rows import join
from modelsys.registry.tasks.stepwise.graphs import BernoulliDag
from modelsys.registry.tasks.stepwise.motifs import MotifChains

TASK = MotifChains(test_chains=20)


def rng():
    return np.random.default_rng(0)


@attrs.define
class Reader:
    """Leaves each motif by the first, or the last, ghost edge that the exemplars show."""

    task: MotifChains
    trusts: str = "first"

    def generate(self, prompts, steps, stop):
        return np.array([(self.path(prompt) + [stop] * steps)[:steps] for prompt in prompts])

    def path(self, prompt):
        mark, (goal, here) = self.task.marks.goal, prompt[-2:]
        steps = zip(prompt, prompt[1:], prompt[2:], strict=False)
        ghosts = [(a, b) for before, a, b in steps if mark not in (before, a, b) and a // 6 != b // 6]
        leaves = {a // 6: (a, b) for a, b in (ghosts[::-1] if self.trusts == "first" else ghosts)}
        nodes = []
        while here is not None:
            target, following = leaves.get(here // 6, (goal, None))
            nodes += [
                node
                for node in self.task.dag.paths(np.array([here]), np.array([target]), rng())[0]
                if node >= 0
            ]
            here = following
        return nodes[1:]


def test_every_source_of_a_motif_reaches_each_of_its_sinks():
    dag = TASK.dag
    same_motif = dag.sources[:, None] // 6 == dag.sinks // 6
    assert np.array_equal(dag.counts[np.ix_(dag.sources, dag.sinks)] > 0, same_motif)
    assert min(np.bincount(dag.sources // 6).min(), np.bincount(dag.sinks // 6).min()) >= 2


@pytest.mark.parametrize("held_out", [False, True])
def test_only_test_chains_have_held_out_neighbours(held_out):
    motifs = TASK.chains(200, 4, rng(), held_out).motifs
    assert (TASK.held_out_pairs[motifs[:, :-1], motifs[:, 1:]].any(1) == held_out).all()
    assert all(len(set(chain)) == 4 for chain in motifs)
    assert TASK.held_out_pairs.sum() == 11


def test_the_loss_counts_the_querys_path_alone():
    batch = TASK.sample(16, rng())
    for tokens, mask in zip(batch["tokens"].numpy(), batch["mask"].numpy(), strict=True):
        query, scored = np.flatnonzero(tokens == TASK.marks.goal)[-1], np.flatnonzero(mask) + 1
        assert scored[0] == query + 3
        assert tokens[scored[-2:]].tolist() == [tokens[query + 1], TASK.marks.end]


def test_a_path_that_skips_a_motif_is_not_steered():
    chains = TASK.chains(10, 3, rng(), held_out=True)
    parts = [TASK.dag.paths(chains.entries[:, n], chains.exits[:, n], rng()) for n in range(3)]
    assert TASK.is_steered(join(*parts), chains).all()
    assert not TASK.is_steered(join(parts[0], parts[2]), chains).any()
    assert not TASK.is_steered(join(*parts[:2], chains.entries[:, 2]), chains).any()


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_reader_of_exemplars_is_steered_only_with_them(shuffled):
    task = attrs.evolve(TASK, shuffle_exemplars=shuffled)
    results = Steering()(Run(task=task, model=Reader(task)))
    assert results["chain"].values.tolist() == [2, 3, 4, 5, 6]
    assert (results["success"] == 1).all()
    assert (results["without_exemplars"] == 0).all()
    chains = task.chains(50, 5, rng(), held_out=False)
    assert (join(task.exemplars(chains, rng()))[:, 2] // 6 == chains.motifs[:, 0]).all() != shuffled


@pytest.mark.parametrize(("trusts", "first"), [("first", 1), ("last", 0)])
def test_primacy_of_readers_with_known_bias(trusts, first):
    results = Primacy(cases=20)(Run(task=TASK, model=Reader(TASK, trusts)))
    assert (results["first"], results["second"]) == (first, 1 - first)


def test_impossible_chains_are_refused():
    with pytest.raises(Invalid, match="4 motifs make no chains of 2 to 5"):
        MotifChains(motifs=4)
    with pytest.raises(
        Invalid, match="55 pairs of motifs held out, too few chains of 5 are left for training"
    ):
        MotifChains(held_out_share=0.99).check()
    with pytest.raises(Invalid, match="2 or more sources"):
        MotifChains(graph=BernoulliDag(nodes=3)).check()
