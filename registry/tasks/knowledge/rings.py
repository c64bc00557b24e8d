"""A knowledge graph made of several cyclic orders of the same entities."""

from functools import cached_property
from typing import Literal

import attrs
import numpy as np
from torch import Tensor

from ...component import Invalid, param, register
from ...models.language import LanguageNetwork
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch
from ..language import LanguageTask, Tokens, document_batch
from ..language.rows import BLANK, join

SUBGRAPHS = ("edit", "retain", "test")
INFERENCES = ("direct", "logical", "compositional")
SUBGRAPH = Variable("cyclic order", "subgraph")
INFERENCE = Variable("kind of question: trained fact, held-out fact, held-out pair of relations", "inference")


@attrs.frozen(eq=False)
class Questions:
    """Prompts (question, context, time) with their answers. The other arrays have one entry a question."""

    prompts: np.ndarray
    subjects: np.ndarray
    answers: np.ndarray
    subgraphs: np.ndarray
    inferences: np.ndarray

    def accuracy(self, given: np.ndarray, without: int = BLANK) -> np.ndarray:
        """The share of `given` answers that is right, (inference, subgraph), leaving out one subject."""
        kept = self.subjects != without
        cells, size = (
            (self.inferences * len(SUBGRAPHS) + self.subgraphs)[kept],
            len(INFERENCES) * len(SUBGRAPHS),
        )
        with np.errstate(invalid="ignore"):
            shares = np.bincount(cells, (given == self.answers)[kept], size) / np.bincount(cells, None, size)
        return shares.reshape(len(INFERENCES), -1)


@register("knowledge_rings")
class KnowledgeRings(LanguageTask):
    """Random walks on a knowledge graph of three rings (Nishi et al., 2025).

    Each ring orders all entities, and has a relation for each step of up to `reach` places either way. A
    walk is `x r x r r x …`: one or two relations, then the entity reached. Some facts never appear alone
    but can be inferred from their inverses, and some pairs of relations never appear for a subject.
    """

    split_fields = {"held_out_facts": "at_most", "held_out_compositions": "at_most", "mix_orders": "equal"}
    metrics = {
        "inference": INFERENCE,
        "subgraph": SUBGRAPH,
        "accuracy": Variable("share of questions answered correctly", "inference subgraph"),
    }

    entities: int = param(96, "Entities.", at_least=5, at_most=10_000)
    reach: int = param(4, "Longest step of a relation.", at_least=1, at_most=8)
    structure: Literal["rings", "random"] = param(
        "rings", "`random` makes each relation an arbitrary bijection."
    )
    context: int = param(8, "Tokens that the model sees at once.", at_least=5)
    held_out_facts: float = param(
        2 / 3, "Chance that a fact or its inverse is held out.", at_least=0, below=1
    )
    held_out_compositions: float = param(0.1, "Share of (x, r₁, r₂) held out.", at_least=0, below=1)
    mix_orders: bool = param(False, "Whether two relations in a row may come from different rings.")
    loss_on: Literal["entities", "all"] = param("entities", "The tokens that the loss counts.")
    test_contexts: int = param(1, "Contexts over which a question's probabilities are averaged.", at_least=1)
    test_compositions: int = param(600, "Most held-out compositions asked.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if self.entities <= 2 * self.reach:
            raise Invalid(
                f"steps of up to {self.reach} each way need over {2 * self.reach} entities", "entities"
            )

    @property
    def relations(self) -> int:
        """Relation r has the token entities + r. Within a ring they step +1 … +reach, then -1 … -reach."""
        return len(SUBGRAPHS) * 2 * self.reach

    @cached_property
    def places(self) -> np.ndarray:
        """Where each entity stands on each ring: (subgraph, entity)."""
        return self.structure_rng("orders").random((len(SUBGRAPHS), self.entities)).argsort(1)

    def shifted(self, subgraph: int, entities: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        places = self.places[subgraph]
        return places.argsort()[(places[entities] + steps) % self.entities]

    @cached_property
    def facts(self) -> np.ndarray:
        """The entity that each (entity, relation) leads to."""
        steps, everyone = np.arange(1, self.reach + 1)[:, None], np.arange(self.entities)
        forward = np.stack([self.shifted(ring, everyone, steps) for ring in range(len(SUBGRAPHS))])
        if self.structure == "random":
            forward = self.structure_rng("bijections").random(forward.shape).argsort(2)
        return np.concatenate([forward, forward.argsort(2)], 1).reshape(self.relations, -1).T

    def inverse(self, relations: np.ndarray) -> np.ndarray:
        return np.where(relations // self.reach % 2, relations - self.reach, relations + self.reach)

    def subgraph_of(self, relations: np.ndarray) -> np.ndarray:
        return relations // (2 * self.reach)

    @cached_property
    def is_held_out(self) -> np.ndarray:
        """(entity, relation). A fact and its inverse are never both held out."""
        relations = np.arange(self.relations)
        draw = self.structure_rng("held-out facts").random(self.facts.shape)
        is_forward = relations < self.inverse(relations)
        # A backward fact takes the other end of its forward fact's draw.
        return (
            np.where(is_forward, draw, 1 - draw[self.facts, self.inverse(relations)])
            < self.held_out_facts / 2
        )

    @cached_property
    def segments(self) -> np.ndarray:
        """Every single relation, as (r, blank), then every permitted pair."""
        relations = np.arange(self.relations)
        rings = self.subgraph_of(relations)
        singles = np.column_stack([relations, np.full_like(relations, BLANK)])
        return np.concatenate([singles, np.argwhere((rings[:, None] == rings) | self.mix_orders)])

    @cached_property
    def ends(self) -> np.ndarray:
        """The entity that each (entity, segment) leads to."""
        first, second = self.segments[self.relations :].T
        return np.concatenate([self.facts, self.facts[self.facts[:, first], second]], 1)

    @cached_property
    def is_forbidden(self) -> np.ndarray:
        """(entity, segment)"""
        draw = self.structure_rng("held-out compositions").random(self.ends[:, self.relations :].shape)
        return np.concatenate([self.is_held_out, draw < self.held_out_compositions], 1)

    @cached_property
    def _cumulative(self) -> np.ndarray:
        """x + P(segment ≤ s | x), flattened, so that one search draws a segment for any entity."""
        is_single = self.segments[:, 1] == BLANK
        weights = ~self.is_forbidden / np.where(is_single, is_single.sum(), (~is_single).sum())
        cumulative = weights.cumsum(1)
        return (cumulative / cumulative[:, -1:] + np.arange(self.entities)[:, None]).ravel()

    def _tokens(self, segments: np.ndarray) -> np.ndarray:
        relations = self.segments[segments]
        return np.where(relations == BLANK, BLANK, relations + self.entities)

    def walks(self, size: int, rng: np.random.Generator) -> np.ndarray:
        parts = [rng.integers(self.entities, size=size)]
        for _ in range(-(-self.context // 2)):
            here = parts[-1]
            segments = self._cumulative.searchsorted(here + rng.random(size), "right") % len(self.segments)
            parts += [self._tokens(segments), self.ends[here, segments]]
        return join(*parts)[:, : self.context + 1]

    def interface(self) -> Tokens:
        return Tokens(self.entities + self.relations, self.context)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        walks = self.walks(size, rng)
        return document_batch(walks, (walks < self.entities) | (self.loss_on == "all"))

    def prompts(
        self, subjects: np.ndarray, segments: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """`x₀ r₀ subject segment` in `count` contexts: (subject, count, time).

        The context is a trained fact, and never starts from the answer, which would give that away.
        """
        origins, back = self.facts[subjects], self.inverse(np.arange(self.relations))
        usable = ~self.is_held_out[origins, back] & (origins != self.ends[subjects, segments][:, None])
        chosen = (rng.random((count, *usable.shape)) + usable).argmax(2).T.ravel()
        rows = np.arange(len(subjects)).repeat(count)
        context = origins[rows, chosen], back[chosen] + self.entities
        return join(*context, subjects[rows], self._tokens(segments[rows])).reshape(len(subjects), count, -1)

    def questions(self, rng: np.random.Generator) -> Questions:
        """Every fact, in the order of `facts.ravel()`, then some held-out compositions."""
        held_out = rng.permutation(np.argwhere(self.is_forbidden & (self.segments[:, 1] != BLANK)))
        subjects, segments = np.concatenate(
            [np.argwhere(self.facts >= 0), held_out[: self.test_compositions]]
        ).T
        return Questions(
            prompts=self.prompts(subjects, segments, self.test_contexts, rng),
            subjects=subjects,
            answers=self.ends[subjects, segments],
            subgraphs=self.subgraph_of(self.segments[segments, 0]),
            inferences=np.where(segments < self.relations, self.is_forbidden[subjects, segments], 2),
        )

    def answer(
        self, network: LanguageNetwork, prompts: np.ndarray, site: str = "block0"
    ) -> tuple[np.ndarray, Tensor]:
        """The entity of highest probability, and the activation at `site`, each averaged over contexts."""
        logits, activity = network.read(prompts.reshape(-1, prompts.shape[2]), site)
        probabilities, activity = (
            each.unflatten(0, prompts.shape[:2]).mean(1) for each in (logits.softmax(1), activity)
        )
        return probabilities[:, : self.entities].argmax(1).cpu().numpy(), activity

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        questions = self.questions(rng)
        accuracy = questions.accuracy(self.answer(network, questions.prompts)[0])
        return {"inference": INFERENCES, "subgraph": SUBGRAPHS, "accuracy": accuracy}
