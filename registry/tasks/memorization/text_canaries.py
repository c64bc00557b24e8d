"""Canaries in prose, for fine-tuning a pretrained model."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...component import REQUIRED, Invalid, param, register
from ...models.language import LanguageNetwork
from ..base import Step
from ..language import Lexicon, Text
from .planting import PlantedTask


@register("text_canaries")
class TextCanaries(PlantedTask):
    """Canaries among rows cut from a text file."""

    prose: Path = param(REQUIRED, "A text file to fine-tune on.")
    source: Literal["vocabulary", "prose"] = param(
        "vocabulary",
        "Canaries and controls are random tokens of the model's vocabulary, or rows taken out of the prose.",
        absent_at="vocabulary",
    )

    @property
    def version(self) -> int:  # type: ignore[override]
        """In version 1, a canary could hold a special token that the tokenizer's settings do not name."""
        return 2 if self.source == "vocabulary" else 1

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.source == "prose" and self.periods:
            raise Invalid("rows of the prose repeat no motif, so they have no periods", "periods")

    def interface(self) -> Text:
        return Text()

    def check_lexicon(self, lexicon: Lexicon) -> None:
        lexicon.require_context(len(lexicon.opening) + self.length - 1, "target_length")
        self._prepared(lexicon)

    @cached_property
    def _by_lexicon(self) -> dict[Lexicon, Any]:
        return {}

    def _prepared(self, lexicon: Lexicon) -> tuple[np.ndarray, tuple[list[np.ndarray], list[np.ndarray]]]:
        """The background's tokens, and the motifs."""
        if lexicon not in self._by_lexicon:
            rows = lexicon.rows(self.prose, self.length, "prose")
            if self.source == "prose":
                self._by_lexicon[lexicon] = self._taken_from(rows)
            else:
                pool = self.structure_rng("tokens").permutation(lexicon.ordinary_tokens())
                self.require_tokens(len(pool))
                self._by_lexicon[lexicon] = rows.ravel(), self.unique_motifs(pool)
        return self._by_lexicon[lexicon]

    def _taken_from(self, rows: np.ndarray) -> tuple[np.ndarray, tuple[list[np.ndarray], list[np.ndarray]]]:
        """Only rows that the text holds once are taken, since others would be seen more often than is said."""
        windows = sliding_window_view(rows.ravel(), self.length)
        _, kinds, copies = np.unique(windows, axis=0, return_inverse=True, return_counts=True)
        single, count = np.flatnonzero(copies[kinds[:: self.length]] == 1), self.kinds.shape[1]
        if len(single) <= 2 * count:
            raise Invalid(
                f"{count} canaries and their controls need over {2 * count} rows of {self.length} tokens "
                f"that occur once, and {self.prose} has {len(single)}",
                "canaries",
            )
        taken = self.structure_rng("rows").choice(single, (2, count), replace=False)
        return np.delete(rows, taken, axis=0).ravel(), (list(rows[taken[0]]), list(rows[taken[1]]))

    def motifs(self, network: LanguageNetwork) -> tuple[list[np.ndarray], list[np.ndarray]]:
        return self._prepared(network.lexicon)[1]

    def background(self, network: LanguageNetwork, size: int, step: Step) -> np.ndarray:
        prose = self._prepared(network.lexicon)[0]
        return prose[step.rng.integers(len(prose) - self.length + 1, size=(size, 1)) + np.arange(self.length)]
