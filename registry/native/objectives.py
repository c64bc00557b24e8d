"""The losses that a kernel can compute by itself. A shipped task says which of them its own loss is."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from torch import Tensor


class NextToken(NamedTuple):
    """The mean cross-entropy of each token that follows a place in `mask`."""

    tokens: Tensor  # (batch, time + 1)
    mask: Tensor  # (batch, time)


class Targets(NamedTuple):
    """A mean over the rows of packed sequences: of a cross-entropy, or of the squared errors."""

    kind: Literal["labels", "distribution", "squares"]
    inputs: Tensor  # (row, channel)
    sizes: list[int]  # The rows of each step.
    targets: Tensor  # (row,) for labels, and otherwise (row, output)
    start: Tensor | None = None
    term: str | None = None  # The name under which it is logged, without the network's penalty.


Objective = Callable[[dict[str, Tensor]], NextToken | Targets]  # Of a batch.


def objective_of(task: Any) -> Objective | None:
    """None unless the task's loss is still that of the class that wrote its `native_objective`."""
    kind = type(task)
    author = next((each for each in kind.__mro__ if "native_objective" in vars(each)), None)
    methods = ("training_loss", "counted_loss", "loss", "integrate", "logits")
    if author is None or any(
        getattr(kind, name, None) is not getattr(author, name, None) for name in methods
    ):
        return None
    return task.native_objective()


def side_by_side(task: Any, trials: int) -> int:
    """The sequences in a batch of so many trials. Mod-Cog may play several `in_a_row`."""
    return -(-trials // task.in_a_row) if objective_of(task) and hasattr(task, "in_a_row") else trials
