"""Canaries in a synthetic stream, for a model trained from scratch."""

from functools import cached_property
from typing import Literal

import numpy as np

from ...component import Invalid, param, register
from ...models.language import LanguageNetwork
from ..base import Batch, Step
from ..language import Tokens, document_batch
from ..language.rows import distinct_rows
from .planting import PlantedTask


@register("canaries")
class Canaries(PlantedTask):
    """Random canaries among walks of a Markov chain on common tokens.

    Canaries of `rare` tokens are like unique identifiers: no token is in two of them. Fillers, cut from the
    other rare tokens, keep such text in the stream after the canaries end.
    """

    common: int = param(128, "Tokens of the Markov chain.", at_least=2)
    successors: int = param(4, "Equally likely successors of each.", at_least=1)
    rare: int = param(4096, "Tokens that the chain never writes.", at_least=0)
    pool: Literal["rare", "common"] = param("rare", "The tokens that canaries are made of.")
    filler_every: int | None = param(10, "Updates between fillers, if there are any.", at_least=1)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.successors > self.common:
            raise Invalid(
                f"a token cannot have {self.successors} successors among {self.common}", "successors"
            )
        if self.pool == "rare":
            self.require_tokens(self.rare)
        for period, count in zip(*np.unique_counts(self.kinds[1]), strict=True):
            if self.pool == "common" and 2 * count > self.common ** int(period):
                raise Invalid(
                    f"{count} canaries and as many controls need different motifs of period {period}, "
                    f"and only {self.common ** int(period)} exist",
                    "canaries",
                )
        if self.filler_every and len(self._spare) < self.length:
            raise Invalid(
                f"a filler needs {self.length} spare rare tokens of {len(self._spare)}", "filler_every"
            )

    def check(self) -> None:
        _ = self._motifs  # Drawing them shows whether there are enough.

    def interface(self) -> Tokens:
        return Tokens(self.common + self.rare, self.length - 1)

    @cached_property
    def _rare_tokens(self) -> np.ndarray:
        return self.common + self.structure_rng("rare tokens").permutation(self.rare)

    @property
    def _spare(self) -> np.ndarray:
        return self._rare_tokens[self.kinds[1].sum() if self.pool == "rare" else 0 :]

    @cached_property
    def _motifs(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        if self.pool == "rare":
            return self.unique_motifs(self._rare_tokens)
        rng, periods = self.structure_rng("motifs"), self.kinds[1]

        def supply(period: int) -> np.ndarray:
            count, none = 2 * int((periods == period).sum()), np.empty((0, period), int)
            return distinct_rows(lambda size: rng.integers(self.common, size=(size, period)), count, none)

        supplies = {period: iter(supply(period)) for period in np.unique(periods)}
        return [next(supplies[each]) for each in periods], [next(supplies[each]) for each in periods]

    def motifs(self, network: LanguageNetwork) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self._motifs

    @cached_property
    def _chain(self) -> np.ndarray:
        return self.structure_rng("chain").random((self.common, self.common)).argsort(1)[:, : self.successors]

    def _walks(self, size: int, rng: np.random.Generator) -> np.ndarray:
        tokens = [rng.integers(self.common, size=size)]
        for choice in rng.integers(self.successors, size=(self.length - 1, size)):
            tokens.append(self._chain[tokens[-1], choice])
        return np.stack(tokens, 1)

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return document_batch(self._walks(size, rng))

    def background(self, network: LanguageNetwork, size: int, step: Step) -> np.ndarray:
        rows = self._walks(size, step.rng)
        if size and self.filler_every and step.index % self.filler_every == 0:
            # Each pass through the spare tokens cuts them afresh, so that no filler comes twice.
            lap, place = divmod(step.index // self.filler_every, len(self._spare) // self.length)
            spare = self.structure_rng("fillers", lap).permutation(self._spare)
            rows[0] = spare[place * self.length :][: self.length]
        return rows
