"""Canaries in prose, for fine-tuning a pretrained model."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...component import REQUIRED, param, register
from ...models.language import LanguageNetwork
from ..base import Step
from ..language import Lexicon, Text
from .planting import PlantedTask


@register("text_canaries")
class TextCanaries(PlantedTask):
    """Canaries of random tokens from the model's own vocabulary, among rows cut from a text file."""

    prose: Path = param(REQUIRED, "A text file to fine-tune on.")

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        lexicon.require_context(len(lexicon.opening) + self.length - 1, "target_length")
        self._prepared(lexicon)

    @cached_property
    def _by_lexicon(self) -> dict[Lexicon, Any]:
        return {}

    def _prepared(self, lexicon: Lexicon) -> tuple[np.ndarray, tuple[list[np.ndarray], list[np.ndarray]]]:
        """The prose's tokens, and the motifs."""
        if lexicon not in self._by_lexicon:
            pool = self.structure_rng("tokens").permutation(lexicon.ordinary_tokens())
            self.require_tokens(len(pool))
            self._by_lexicon[lexicon] = (
                lexicon.rows(self.prose, self.length, "prose").ravel(),
                self.unique_motifs(pool),
            )
        return self._by_lexicon[lexicon]

    def motifs(self, network: LanguageNetwork) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self._prepared(network.lexicon)[1]

    def background(self, network: LanguageNetwork, size: int, step: Step) -> np.ndarray:
        prose = self._prepared(network.lexicon)[0]
        return prose[step.rng.integers(len(prose) - self.length + 1, size=(size, 1)) + np.arange(self.length)]
