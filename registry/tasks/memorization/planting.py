"""Planting canaries in a training stream, each an exact number of times."""

from collections import defaultdict
from functools import cached_property
from itertools import product

import numpy as np

from ...component import Invalid, param, schema
from ...models.language import LanguageNetwork
from ...unwritten import unwritten
from ...variables import Variable
from ..base import Losses, Step
from ..language import document_batch
from .audited import AuditedTask, Sequences

MOST_SHUFFLES = 1000


@schema
class PlantedTask(AuditedTask):
    """Each canary has an unseen control of the same period.

    There are `canaries` for each pair of `repeats` and `periods`. Write `background` and `motifs`.
    """

    # With other values, the sequences would not be those that were planted, nor the controls unseen.
    split_fields = dict.fromkeys(
        ("canaries", "repeats", "periods", "start", "window", "pool", "source"), "equal"
    )
    terms = {"planted": Variable("canaries in a batch")}

    canaries: int = param(128, "Canaries of each kind.", at_least=1, at_most=100_000)
    repeats: tuple[int, ...] = param((1,), "Batches that a canary enters.", at_least=1)
    periods: tuple[int, ...] = param(  # type: ignore[assignment, misc]
        (), "Lengths of the motif that a canary tiles. If none, k + l.", at_least=1
    )
    start: int = param(200, "Updates before the first exposure.", at_least=0)
    window: int = param(256, "Updates over which each canary's exposures are evenly spread.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if not self.repeats or max(self.repeats) > self.window:
            raise Invalid(
                f"repeats must be one or more counts up to the window of {self.window} updates", "repeats"
            )
        if max(self.periods, default=0) > self.length:
            raise Invalid(
                f"a period of {max(self.periods)} is longer than a canary's {self.length} tokens", "periods"
            )

    def background(self, network: LanguageNetwork, size: int, step: Step) -> np.ndarray:
        """Rows of ordinary training text, (size, k + l)."""
        raise unwritten(self, "background")

    def motifs(self, network: LanguageNetwork) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """A motif of each length in `self.kinds[1]` for the canaries, and another for their controls."""
        raise unwritten(self, "motifs")

    def least_steps(self) -> int:
        return self.start + self.window

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each canary's repeats and period: (2, canary)."""
        return np.repeat(list(product(self.repeats, self.periods or [self.length])), self.canaries, axis=0).T

    @cached_property
    def exposures(self) -> list[np.ndarray]:
        """For each canary, the updates that hold it, counted from 0. Kinds take turns within the window."""
        count = self.kinds.shape[1]
        turns = np.arange(count).reshape(self.canaries, -1).T.ravel()
        return [
            self.start + (np.arange(repeats) * count + turn) * self.window // (repeats * count)
            for repeats, turn in zip(self.kinds[0], turns, strict=True)
        ]

    @cached_property
    def _due(self) -> dict[int, list[int]]:
        due = defaultdict(list)
        for canary, updates in enumerate(self.exposures):
            for update in updates:
                due[update].append(canary)
        return dict(due)

    def unique_motifs(self, pool: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Cut the canaries from `pool`. Controls reshuffle the same tokens, so none is unfamiliar."""
        cuts, rng = self.kinds[1].cumsum(), self.structure_rng("controls")
        tokens = pool[: cuts[-1]]
        motifs = np.split(tokens, cuts[:-1])
        taken = set(map(frozenset, motifs))
        for _ in range(MOST_SHUFFLES):
            controls = np.split(rng.permutation(tokens), cuts[:-1])
            if taken.isdisjoint(map(frozenset, controls)):
                return motifs, controls
        raise Invalid("no reshuffling of the canaries' tokens gives controls unlike every canary", "periods")

    def require_tokens(self, available: int) -> None:
        if self.kinds[1].sum() > available:
            raise Invalid(
                f"the canaries need {self.kinds[1].sum()} different tokens of {available}", "canaries"
            )

    def sequences(self, network: LanguageNetwork) -> Sequences:
        motifs, controls = self.motifs(network)
        (repeats, periods), count = self.kinds, len(motifs)
        return Sequences(
            tokens=np.stack([np.resize(motif, self.length) for motif in motifs + controls]),
            is_control=np.arange(2 * count) >= count,
            row=np.arange(2 * count) % count,
            repeats=np.pad(repeats, (0, count)),
            period=np.tile(periods, 2),
            last_exposure=np.pad(
                [updates[-1] + 1.0 for updates in self.exposures], (0, count), constant_values=np.nan
            ),
        )

    def training_loss(self, network: LanguageNetwork, step: Step) -> Losses:
        # An update may average several batches; only its first holds canaries.
        due = self._due.get(step.index, []) if step.carry.get("planted_at") != step.index else []
        step.carry["planted_at"] = step.index
        rows = self.background(network, max(step.batch_size - len(due), 0), step)
        if due:
            motifs = self.motifs(network)[0]
            rows = np.concatenate([rows, [np.resize(motifs[canary], self.length) for canary in due]])
        losses = self.counted_loss(network, document_batch(self.opened(network, rows)[0]), step)
        return {**losses, "planted": losses["loss"].new_tensor(len(due))}
