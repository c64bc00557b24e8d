"""Edits to a model of the ring graph."""

from typing import Any, Literal

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.editors import Requests
from ...registry.models.language import LanguageNetwork
from ...registry.native.choice import reading
from ...registry.tasks.knowledge.rings import INFERENCE, INFERENCES, SUBGRAPH, SUBGRAPHS, KnowledgeRings
from ...registry.tasks.language.rows import BLANK, join
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Run
from .edits import EditAnalysis
from .geometry import isomap, neighbour_score, ring_score, shattering
from .rings import by_ring, respond

EDITED = SUBGRAPHS.index("edit")


@register("ring_edits")
class RingEdits(EditAnalysis):
    """Rewrite one fact of the `edit` ring at a time, and measure the side effects on all three rings.

    A counterfactual edit takes a fact that the model has right and moves its answer round the ring. A
    corrective edit writes the true answer of one that it has wrong. Accuracy leaves out the edited subject.
    """

    version = 2
    needs_task = KnowledgeRings
    per_edit = {
        "harm": Variable("fall in direct recall, mean of the rings", units="points"),
        "shattering": Variable("shattering R, mean of the rings"),
        "change": Variable("change in accuracy", "inference subgraph", "points"),
        "ring_shattering": Variable("shattering R", "subgraph"),
        "scale_free_shattering": Variable("shattering R of distances scaled to a norm of 1", "subgraph"),
        "neighbour_score": Variable("neighbour score after the edit", "subgraph"),
        "ring_score": Variable("ring score of the edited ring after the edit"),
        "isomap": Variable("Isomap coordinate of the edited ring after the edit", "place axis"),
    }
    outputs = {
        "inference": INFERENCE,
        "subgraph": SUBGRAPH,
        "ring_score_before": Variable("ring score of the edited ring before any edit"),
        "isomap_before": Variable("Isomap coordinate of the edited ring before any edit", "place axis"),
    }

    token: Literal["relation", "subject"] = param("relation", "The token at which the fact is stored.")
    contexts: int = param(8, "Prefixed copies of the prompt that the editor sees.", at_least=1)

    def check(self, task: Any, model: Any) -> None:
        self.check_ring(model, task.entities)
        if task.structure != "rings":
            raise Invalid(
                "the distance of an edit is measured round a ring, so it needs structure: rings", "type"
            )

    @undefined_results()
    def measure(self, run: Run[KnowledgeRings, LanguageNetwork]) -> Results:
        with reading(run.architecture, run.model, run.task.interface(), run.model.rows_at_once):
            return self._measure(run)

    def _measure(self, run: Run[KnowledgeRings, LanguageNetwork]) -> Results:
        task, network, site = run.task, run.model, run.architecture.site_named(self.site)
        questions, in_order = task.questions(run.rng), task.places[EDITED].argsort()
        given, before = respond(task, network, questions, site)
        is_right = given[: task.facts.size].reshape(task.facts.shape) == task.facts

        def inspect(subject: int) -> dict[str, Any]:
            now, after = respond(task, network, questions, site)
            change = 100 * (questions.accuracy(now, subject) - questions.accuracy(given, subject))
            raw, free = (
                shattering(before, after, flag).reshape(len(SUBGRAPHS), -1).mean(1) for flag in (False, True)
            )
            rings = by_ring(after)
            embedding = isomap(rings[EDITED])
            return {
                "harm": -change[INFERENCES.index("direct")].mean(),
                "shattering": raw.mean(),
                "change": change,
                "ring_shattering": raw,
                "scale_free_shattering": free,
                "neighbour_score": list(map(neighbour_score, rings, task.places)),
                "ring_score": ring_score(embedding, task.places[EDITED]),
                "isomap": embedding[in_order],
            }

        corpus = task.walks(-(-self.corpus_tokens // task.context), run.rng)[:, :-1]
        results = self.edit_all(network, corpus, lambda d: self.plan(task, is_right, d, run.rng), inspect)
        labels = {"inference": INFERENCES, "subgraph": SUBGRAPHS}
        intact = isomap(by_ring(before)[EDITED])
        unedited = {
            "ring_score_before": ring_score(intact, task.places[EDITED]),
            "isomap_before": intact[in_order],
        }
        return results | labels | unedited | {"site_read": site}

    def plan(
        self, task: KnowledgeRings, is_right: np.ndarray, distance: int, rng: np.random.Generator
    ) -> tuple[Requests, np.ndarray]:
        """Requests at one distance, and their subjects. `is_right` is (entity, relation)."""
        in_ring = task.subgraph_of(np.arange(task.relations)) == EDITED
        eligible = np.argwhere((is_right == (distance > 0)) & in_ring)
        subjects, relations = rng.permutation(eligible)[: self.edits].T
        if not len(subjects):
            return Requests(subjects, subjects, subjects), subjects
        steps = distance * rng.choice([-1, 1], len(subjects))
        bare = np.pad(join(subjects, relations + task.entities), ((0, 0), (0, 2)), constant_values=BLANK)
        prompts = np.concatenate([bare[:, None], task.prompts(subjects, relations, self.contexts, rng)], 1)
        edit_at = (prompts != BLANK).sum(2) - (1 if self.token == "relation" else 2)
        answers = task.shifted(EDITED, task.facts[subjects, relations], steps)
        return Requests(prompts, edit_at, answers), subjects
