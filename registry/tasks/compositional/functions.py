"""A table of functions on token strings, and the documents that show them composed."""

import attrs
import numpy as np

from ..language.rows import distinct_rows


def permutations(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The identity, then `count` other permutations of `size` things, all different."""
    return distinct_rows(lambda rows: rng.random((rows, size)).argsort(1), count, np.arange(size)[None])


@attrs.frozen(eq=False)
class Functions:
    """Function f sends the string x to y, with y[k] = symbol_maps[f, x[position_maps[f, k]]].

    Symbol a has the token a, and function f the token symbols + f. The separator, an unused pad and the
    start token follow.
    """

    symbol_maps: np.ndarray  # (function, symbol)
    position_maps: np.ndarray  # (function, position)

    @property
    def vocabulary(self) -> int:
        return sum(self.symbol_maps.shape) + 3

    def trace(self, compositions: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The inputs (batch, length) and their image after each function: (batch, slots + 1, length)."""
        strings, rows = [inputs], np.arange(len(inputs))[:, None]
        for function in compositions.T:
            strings.append(
                self.symbol_maps[function[:, None], strings[-1][rows, self.position_maps[function]]]
            )
        return np.stack(strings, 1)

    def documents(self, compositions: np.ndarray, inputs: np.ndarray, direct: bool) -> np.ndarray:
        """`S c₁ … c_L _ x⁰ _ x¹ … _ x^L`, or with `direct` only the first and last string."""
        size, separator, start = len(inputs), self.vocabulary - 3, self.vocabulary - 1
        strings = self.trace(compositions, inputs)[:, [0, -1] if direct else slice(None)]
        body = np.concatenate([np.full((*strings.shape[:2], 1), separator), strings], 2).reshape(size, -1)
        return np.concatenate([np.full((size, 1), start), compositions + self.symbol_maps.shape[1], body], 1)
