from itertools import pairwise

import attrs
import numpy as np
import pytest
import torch
import xarray as xr

from modelsys.analyses.base import Run
from modelsys.analyses.shattering.geometry import (
    distances,
    isomap,
    neighbour_score,
    ring_gaps,
    ring_score,
    shattering,
)
from modelsys.analyses.shattering.ring_edits import RingEdits
from modelsys.analyses.shattering.rings import RingGeometry
from modelsys.analyses.shattering.trends import EditTrends
from modelsys.registry.component import Invalid
from modelsys.registry.editors.rome import ROME
from modelsys.registry.editors.search import ValueSearch
from modelsys.registry.models.language.mamba import Mamba
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.knowledge.rings import KnowledgeRings
from modelsys.registry.tasks.language.rows import BLANK

TASK = KnowledgeRings(entities=40, reach=2)


def rng():
    return np.random.default_rng(0)


def segments_of(task, row):
    """(subject, relations, entity reached) for each whole segment of a walk."""
    entities = np.flatnonzero((row < task.entities) & (row != BLANK))
    return [(row[a], tuple(row[a + 1 : b] - task.entities), row[b]) for a, b in pairwise(entities)]


def follow(task, subject, relations):
    for relation in relations:
        subject = task.facts[subject, relation]
    return subject


@attrs.define
class Oracle:
    """Knows every fact, and places the subject on a circle in the order of the ring that is asked about."""

    task: KnowledgeRings

    def read(self, prompts, site):
        task = self.task
        answers = [follow(task, row[2], row[3:][row[3:] != BLANK] - task.entities) for row in prompts]
        angle = (
            2
            * np.pi
            * task.places[task.subgraph_of(prompts[:, 3] - task.entities), prompts[:, 2]]
            / task.entities
        )
        return torch.eye(task.entities)[answers], torch.from_numpy(
            np.column_stack([np.cos(angle), np.sin(angle)])
        )


def test_relations_step_round_their_ring():
    steps = (TASK.places[1][TASK.facts[:, 4:8]] - TASK.places[1][:, None]) % 40
    assert (steps == [1, 2, 39, 38]).all()


@pytest.mark.parametrize("structure", ["rings", "random"])
def test_a_third_of_the_facts_is_held_out_but_never_with_its_inverse(structure):
    task = KnowledgeRings(structure=structure)
    back = task.facts, task.inverse(np.arange(24))
    assert (task.facts[back] == np.arange(96)[:, None]).all()
    assert not (task.is_held_out & task.is_held_out[back]).any()
    assert task.is_held_out.mean() == pytest.approx(1 / 3, abs=0.03)


def test_walks_are_true_and_show_exactly_what_is_not_held_out():
    seen = {segment for row in TASK.walks(20_000, rng()) for segment in segments_of(TASK, row)}
    assert all(follow(TASK, subject, relations) == end for subject, relations, end in seen)
    allowed = {
        (x, tuple(r for r in TASK.segments[s] if r != BLANK)) for x, s in np.argwhere(~TASK.is_forbidden)
    }
    assert {segment[:2] for segment in seen} == allowed
    assert all(relations[0] // 4 == relations[-1] // 4 for _, relations, _ in seen)


def test_a_questions_context_is_a_trained_fact_that_does_not_hold_the_answer():
    questions = attrs.evolve(TASK, test_contexts=3).questions(rng())
    origin, relation, subject = questions.prompts[..., :3].transpose(2, 0, 1)
    assert (TASK.facts[origin, relation - 40] == subject).all()
    assert not TASK.is_held_out[origin, relation - 40].any()
    assert (origin != questions.answers[:, None]).all()
    assert np.bincount(questions.inferences)[1] == TASK.is_held_out.sum()


def test_accuracy_can_leave_out_a_subject():
    questions = TASK.questions(rng())
    given = np.where(questions.subjects == 7, BLANK, questions.answers)
    assert (questions.accuracy(given, without=7) == 1).all()
    assert (questions.accuracy(given)[0] < 1).all()


def test_an_oracle_has_full_accuracy_and_perfect_rings():
    assert (TASK.evaluate(Oracle(TASK), rng())["accuracy"] == 1).all()
    geometry = RingGeometry()(Run(task=TASK, model=Oracle(TASK), architecture=Transformer()))
    assert (geometry["neighbour_score"] == 1).all()
    np.testing.assert_allclose(geometry["ring_score"], 1, atol=1e-6)
    assert max(geometry["neighbour_score_control"].max(), geometry["ring_score_control"].max()) < 0.4


def test_shattering_ignores_rigid_motion_but_not_scale_or_swaps():
    points = torch.from_numpy(rng().normal(size=(12, 3)))
    before, rotation = distances(points), torch.linalg.qr(points[:3])[0]
    assert shattering(before, distances(points @ rotation + 5)) == pytest.approx(0, abs=1e-9)
    assert shattering(before, distances(3 * points)) == pytest.approx(2)
    assert shattering(before, distances(3 * points), scale_free=True) == pytest.approx(0, abs=1e-9)
    assert shattering(before, distances(points[[1, 0, *range(2, 12)]])) > 0.01


def test_scattered_points_score_at_chance():
    distance = distances(torch.from_numpy(rng().normal(size=(300, 5)))).numpy()
    assert neighbour_score(distance, np.arange(300)) == pytest.approx(4 / 299, abs=0.015)
    assert ring_score(isomap(distance), np.arange(300)) < 0.2


@pytest.mark.parametrize("token", ["relation", "subject"])
@pytest.mark.parametrize("distance", [0, 3])
def test_planned_edits_have_their_distance(distance, token):
    is_right = rng().random(TASK.facts.shape) < 0.5
    requests, subjects = RingEdits(edits=30, token=token).plan(TASK, is_right, distance, rng())
    relations = requests.prompts[:, 0, 1] - 40
    places = TASK.places[0]
    assert (
        ring_gaps(places[requests.answers], places[TASK.facts[subjects, relations]], 40) == distance
    ).all()
    assert (is_right[subjects, relations] == (distance > 0)).all()
    edited = np.take_along_axis(requests.prompts, requests.edit_at[..., None], 2)[..., 0]
    assert (edited == (relations + 40 if token == "relation" else subjects)[:, None]).all()


@pytest.mark.parametrize("model", [Transformer(width=16, init_std=0.4), Mamba(width=16, init_std=0.4)])
def test_edits_move_the_geometry_and_leave_no_trace(model):
    editor = ROME(
        layer=1,
        ridge=0.01,
        search=ValueSearch(lr=1.0, kl_weight=0, norm_penalty=0, clamp=None),
    )
    analysis = RingEdits(editor=editor, distances=(0, 1), edits=12, corpus_tokens=800)
    results = analysis(Run(task=TASK, model=model.create(TASK), architecture=model))
    corrective = results.sel(distance=0)
    assert corrective["success"].any()
    assert (corrective["shattering"] > 0).all()
    assert results["harm"].sel(distance=1).isnull().any()  # An untrained model has few facts right.
    assert (results["null_harm"], results["null_shattering"]) == (0, 0)
    sham = analysis.changed(sham=True)(Run(task=TASK, model=model.create(TASK), architecture=model))
    assert sham["success"].sel(distance=0).mean() < corrective["success"].mean()
    assert (sham["shattering"].sel(distance=0) > 0).all()


def test_trends_of_a_known_line():
    distance = np.arange(5)[:, None] + np.zeros(50)
    harm = np.where(distance == 0, 99, 3 * distance)
    harm[2, 10:] = np.nan
    dims = ("distance", "edit")
    edits = xr.Dataset(
        {"harm": (dims, harm), "shattering": (dims, distance / 10)}, {"distance": np.arange(5)}
    )
    trends = EditTrends()(Run(results={"edits": edits}))
    np.testing.assert_allclose(
        [trends[name] for name in ("harm_slope", "shattering_slope", "r_squared")], [3, 0.1, 1]
    )
    assert trends["harm_slope_shuffled"] < 0.4
    assert trends["r_squared_shuffled"] < 0.02


def test_impossible_requests_are_refused():
    with pytest.raises(Invalid, match="need over 8 entities"):
        KnowledgeRings(entities=8)
    with pytest.raises(Invalid, match="no two of 40 places on a ring are 21 apart"):
        RingEdits(distances=(21,)).check(TASK, Transformer())
    with pytest.raises(Invalid, match="no site 'block5'"):
        RingEdits(site="block5").check(TASK, Transformer())
