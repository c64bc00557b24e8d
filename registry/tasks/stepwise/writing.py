"""How paths are written as tokens, and read back from what a model writes."""

from typing import Any, NamedTuple

import numpy as np

from ...models.language import LanguageNetwork
from ..language.rows import BLANK, join, lengths


class Marks(NamedTuple):
    """The special tokens. They follow the nodes, so any token from `goal` up is no node."""

    goal: int
    path: int
    no_path: int
    end: int

    @classmethod
    def after(cls, nodes: int) -> "Marks":
        return cls(*range(nodes, nodes + 4))

    @property
    def vocabulary(self) -> int:
        return self.end + 1

    def padded(self, documents: np.ndarray) -> np.ndarray:
        return np.where(documents == BLANK, self.end, documents)


def navigate(
    network: LanguageNetwork, prompts: np.ndarray, steps: int, marks: Marks, **decoding: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Continue `prompts`, which end with the start node and may differ in length, by up to `steps` tokens.

    Returns the path up to the first special token, and that token, or a blank if none came.
    """
    sizes = lengths(prompts)
    written = np.full((len(prompts), steps + 2), BLANK)
    for length in np.unique(sizes):
        rows = sizes == length
        written[rows, 0] = prompts[rows, length - 1]
        written[rows, 1:-1] = network.generate(prompts[rows, :length], steps, stop=marks.end, **decoding)
    ends = ((written >= marks.goal) | (written == BLANK)).argmax(1)
    paths = join(np.where(np.arange(steps + 2) < ends[:, None], written, BLANK))
    return paths, written[np.arange(len(written)), ends]
