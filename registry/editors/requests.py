"""What an editor is asked to do."""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor

from ..models.language import LanguageNetwork
from ..models.language.prefixes import FEATURES, Offsets, activations
from ..tasks.language.rows import BLANK, join, lengths


@attrs.frozen(eq=False)
class Requests:
    """Facts to write. Each has a bare prompt, which comes first, and copies of it with prefixes."""

    prompts: np.ndarray  # (fact, prompt, time), filled out with blanks
    edit_at: np.ndarray  # (fact, prompt): the place of the token at which the fact is stored
    answers: np.ndarray  # (fact,), or (fact, token) with blanks: what should follow each prompt
    opening: np.ndarray = attrs.field(
        factory=lambda: np.zeros(0, int)
    )  # The start token, if prompts have one.
    # (fact, time) and (fact,): a prompt whose next token an edit should leave alone, and its edit token's place.
    anchors: tuple[np.ndarray, np.ndarray] | None = None
    offsets: np.ndarray | None = None  # (fact, units): what the editor's search finds, if that is known.

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, facts: slice | np.ndarray) -> Self:
        anchors = self.anchors and (self.anchors[0][facts], self.anchors[1][facts])
        offsets = None if self.offsets is None else self.offsets[facts]
        return type(self)(
            self.prompts[facts], self.edit_at[facts], self.answers[facts], self.opening, anchors, offsets
        )

    @property
    def answer_tokens(self) -> np.ndarray:
        """(fact, token), with no more blanks than the longest answer needs."""
        tokens = self.answers.reshape(len(self), -1)
        return tokens[:, : lengths(tokens).max()]

    def groups(self, size: int) -> Iterator[Self]:
        return (self[first : first + size] for first in range(0, len(self), size))

    def passes(self, network: LanguageNetwork) -> Iterator[Self]:
        """Groups small enough for one pass of `network`."""
        return self.groups(max(1, network.rows_at_once // self.prompts.shape[1]))

    def with_lone_edit_token(self) -> Self:
        """One more prompt for each fact, last: its edit token with nothing before it but the opening."""
        lone = np.full_like(self.prompts[:, :1], BLANK)
        place = len(self.opening)
        lone[:, 0, :place] = self.opening
        lone[:, 0, place] = self.prompts[np.arange(len(self)), 0, self.edit_at[:, 0]]
        prompts = np.concatenate([self.prompts, lone], 1)
        edit_at = np.pad(self.edit_at, ((0, 0), (0, 1)), constant_values=place)
        return type(self)(prompts, edit_at, self.answers, self.opening)

    def with_anchors(self) -> Self:
        """One more prompt for each fact, last: its anchor, or else its edit token alone."""
        if self.anchors is None:
            return self.with_lone_edit_token()
        both, width = (
            (self.prompts, self.anchors[0][:, None]),
            max(self.prompts.shape[2], self.anchors[0].shape[1]),
        )
        filled = [
            np.pad(each, [(0, 0), (0, 0), (0, width - each.shape[2])], constant_values=BLANK) for each in both
        ]
        edit_at = np.column_stack([self.edit_at, self.anchors[1]])
        return type(self)(np.concatenate(filled, 1), edit_at, self.answers, self.opening)

    def read(self, network: LanguageNetwork, site: str) -> Tensor:
        """The activation at each prompt's edit token: (fact, prompt, units)."""
        rows, places = self.prompts.reshape(self.edit_at.size, -1), self.edit_at
        with torch.no_grad():
            return activations(network, rows, {site: (np.arange(len(rows)).reshape(places.shape), places)})[
                site
            ]

    @torch.no_grad()
    def read_others(self, network: LanguageNetwork, site: str) -> Tensor:
        """The bare prompts' activations (fact, time, units), with zeros at the edit token and at blanks."""
        rows = self.prompts[:, 0, : lengths(self.prompts[:, 0]).max()]
        found = torch.cat([network.activation(tokens, site) for tokens in network.passes(rows)])
        is_other = (rows != BLANK) & (np.arange(rows.shape[1]) != self.edit_at[:, :1])
        return found * torch.from_numpy(is_other).to(found)[..., None]

    def logits(self, network: LanguageNetwork, site: str, offsets: Tensor) -> Tensor:
        """(fact, prompt, token, vocabulary) for each token of the answer, given those before it.

        Each fact's offset is added at the edit token. Entries past the end of an answer mean nothing.
        """
        prompts, count = self.prompts.reshape(self.edit_at.size, -1), self.prompts.shape[1]
        answers = self.answer_tokens.repeat(count, 0)
        rows = join(prompts, np.where(answers[:, 1:] == BLANK, BLANK, answers[:, :-1]))
        asked = (
            np.minimum(lengths(prompts)[:, None] + np.arange(answers.shape[1]), lengths(rows)[:, None]) - 1
        )
        added = Offsets(site, self.edit_at.ravel(), offsets.repeat_interleave(count, 0))
        features = activations(network, rows, {FEATURES: (np.arange(len(rows))[:, None], asked)}, added)[
            FEATURES
        ]
        return network.readout(features).unflatten(0, self.edit_at.shape)
