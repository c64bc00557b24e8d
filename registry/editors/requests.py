"""What an editor is asked to do."""

from collections.abc import Iterator
from functools import partial
from typing import Self

import attrs
import numpy as np
import torch
from torch import Tensor

from ..models.language import LanguageNetwork
from ..tasks.language.rows import BLANK


@attrs.frozen(eq=False)
class Requests:
    """Facts to write. Each has a bare prompt, which comes first, and copies of it with prefixes."""

    prompts: np.ndarray  # (fact, prompt, time), filled out with blanks
    edit_at: np.ndarray  # (fact, prompt): the place of the token at which the fact is stored
    answers: np.ndarray  # (fact,): the token that should follow each prompt
    opening: np.ndarray = attrs.field(
        factory=lambda: np.zeros(0, int)
    )  # The start token, if prompts have one.

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, facts: slice | np.ndarray) -> Self:
        return type(self)(self.prompts[facts], self.edit_at[facts], self.answers[facts], self.opening)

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

    def read(self, network: LanguageNetwork, site: str) -> Tensor:
        """The activation at each prompt's edit token: (fact, prompt, units)."""
        _, found = network.read(self.prompts.reshape(self.edit_at.size, -1), site, self.edit_at.ravel())
        return found.unflatten(0, self.edit_at.shape)

    def logits(self, network: LanguageNetwork, site: str, offsets: Tensor) -> Tensor:
        """(fact, prompt, vocabulary) after each prompt, with each fact's offset added at the edit token."""
        is_edited = torch.from_numpy(np.arange(self.prompts.shape[2]) == self.edit_at[..., None])
        added = (is_edited.to(offsets)[..., None] * offsets[:, None, None]).flatten(0, 1)
        prompts, logits = self.prompts.reshape(self.edit_at.size, -1), []
        for rows in network.pass_slices(len(prompts)):
            with network.editing({site: partial(_add, added[rows])}):
                logits.append(network.next_logits(prompts[rows]))
        return torch.cat(logits).unflatten(0, self.edit_at.shape)


def _add(offsets: Tensor, activation: Tensor) -> Tensor:
    return activation + offsets.to(activation.dtype)
