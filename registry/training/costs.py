"""What a gradient training has used: trials, parameters, tokens and operations."""

import math
from collections.abc import Iterable

import numpy as np
from torch import nn

from ..models.language import LanguageNetwork
from ..tasks.base import Batch, Step, Task
from ..tasks.language import LanguageTask
from ..variables import Results, Variable, Variables

SIZES = {
    "parameters": Variable("parameters", is_fixed=True),
    "trained_parameters": Variable("parameters that are trained", is_fixed=True),
}
TOKEN_COSTS = {
    "non_embedding_parameters": Variable("parameters outside the embeddings and the readout", is_fixed=True),
    "tokens": Variable("tokens read in training"),
    "flops": Variable("floating-point operations in training"),
}


def cost_variables(task: Task) -> Variables:
    return SIZES | TOKEN_COSTS if isinstance(task, LanguageTask) else SIZES


def trials_in(task: Task, step: Step, accumulate: int) -> float:
    """Of one update. A task that notes no batches is taken to give as many as it was asked for."""
    if not step.batches:
        return step.batch_size * accumulate
    return sum(_trials(task, batch, step.batch_size) for batch in step.batches)


def _trials(task: Task, batch: Batch, asked: int) -> float:
    if isinstance(task, LanguageTask) and "tokens" in batch:
        return len(batch["tokens"])
    shapes = [each.shape for each in batch.values() if hasattr(each, "shape")]
    sizes = {shape[1] for shape in shapes if len(shape) == 3}  # Signals are (time, trial, channel).
    # Trials that are packed end to end cannot be counted from shapes.
    return asked if len(sizes) != 1 or any(asked in shape for shape in shapes) else sizes.pop()


def tokens_in(task: Task, step: Step) -> float:
    """The inputs of one update: each row's tokens but its last, with no padding."""
    if not (
        isinstance(task, LanguageTask) and step.batches and all("tokens" in each for each in step.batches)
    ):
        return math.nan
    return sum(
        int(batch["present"].sum()) if "present" in batch else batch["tokens"][:, 1:].numel()
        for batch in step.batches
    )


def costs(task: Task, network: nn.Module, tokens: float) -> Results:
    """A token costs 2 operations a parameter forwards, 2 backwards, and 2 more if the parameter is trained."""
    total = _size(network.parameters())
    trained = _size(weight for weight in network.parameters() if weight.requires_grad)
    sizes = {"parameters": total, "trained_parameters": trained}
    if not isinstance(task, LanguageTask):
        return sizes
    embeddings = _size(network.embedding_weights()) if isinstance(network, LanguageNetwork) else np.nan
    return sizes | {
        "non_embedding_parameters": total - embeddings,
        "tokens": tokens,
        "flops": (4.0 * total + 2.0 * trained) * tokens,
    }


def _size(weights: Iterable[nn.Parameter]) -> int:
    return sum(weight.numel() for weight in weights)
