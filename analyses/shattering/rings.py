"""The geometry of a model that has learnt the ring graph."""

from typing import Any

import numpy as np
from torch import Tensor

from ...registry.component import param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.knowledge.rings import SUBGRAPH, SUBGRAPHS, KnowledgeRings, Questions
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from ..general.sites import SITE
from .geometry import distances, isomap, neighbour_score, ring_score


def respond(
    task: KnowledgeRings, network: LanguageNetwork, questions: Questions, site: str
) -> tuple[np.ndarray, Tensor]:
    """The model's answers, and the distances (relation, entity, entity) at the end of the facts' prompts."""
    given, activity = task.answer(network, questions.prompts, site)
    return given, distances(activity[: task.facts.size].unflatten(0, task.facts.shape).transpose(0, 1))


def by_ring(distance: Tensor) -> np.ndarray:
    """The root mean square over each ring's relations: (subgraph, entity, entity)."""
    return distance.unflatten(0, (len(SUBGRAPHS), -1)).square().mean(1).sqrt().cpu().numpy()


@register("ring_geometry")
class RingGeometry(Analysis):
    """Whether the entities' activations lie in each ring's order, when a relation of that ring is asked.

    The control scores the same points against the next ring's order.
    """

    needs_task = KnowledgeRings
    needs_model = LanguageModel
    outputs = {
        **SITE,
        "subgraph": SUBGRAPH,
        "neighbour_score": Variable("share of 2 nearest points within 2 places", "subgraph"),
        "ring_score": Variable("agreement of the Isomap angle with the place", "subgraph"),
        "neighbour_score_control": Variable("neighbour score against another order", "subgraph"),
        "ring_score_control": Variable("ring score against another order", "subgraph"),
        "isomap": Variable("Isomap coordinate", "subgraph place axis"),
    }

    site: str | None = param(None, "Where activations are read. If unset, after the last block.")

    def check(self, task: Any, model: Any) -> None:
        model.site_named(self.site)

    @undefined_results()
    def measure(self, run: Run[KnowledgeRings, LanguageNetwork]) -> Results:
        task, site = run.task, run.architecture.site_named(self.site)
        rings = by_ring(respond(task, run.model, task.questions(run.rng), site)[1])
        embeddings = np.stack([isomap(ring) for ring in rings])
        results: dict[str, Any] = {
            "site_read": site,
            "subgraph": SUBGRAPHS,
            "isomap": np.take_along_axis(embeddings, task.places.argsort(1)[..., None], 1),
        }
        for suffix, places in {"": task.places, "_control": np.roll(task.places, -1, 0)}.items():
            results[f"neighbour_score{suffix}"] = list(map(neighbour_score, rings, places))
            results[f"ring_score{suffix}"] = list(map(ring_score, embeddings, places))
        return results
