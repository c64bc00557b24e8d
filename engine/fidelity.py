"""Storing a model so that it comes back as it was, and checking that it does."""

from collections.abc import Callable, Iterator
from itertools import starmap
from typing import Any

import numpy as np
import torch

from ..errors import ModelsysError, in_a_line
from ..registry.models.attributes import Attributes, structure, unpack_into
from ..registry.models.base import Model, Weights
from ..registry.models.sequence import SequenceNetwork
from ..registry.streams import global_streams, stream
from ..registry.tasks.base import Signals, Task

ATTRIBUTES = "other attributes"  # An entry among the weights. The space keeps it apart from their names.
STEPS, TRIALS = 6, 2  # Of the passes that compare two models.
REMEDY = (
    "Weights, buffers and attributes that hold numbers, text, arrays or random generators are stored. Anything "
    "else has to be set up by the architecture's `build` (for a `ModelMaker`, by the architecture that `makes` "
    "gives), or be done to the weights."
)


def weights_of(architecture: Model, model: Any, attributes: Attributes | None) -> Weights:
    """With whatever else has changed since `attributes` were taken of a newly built model."""
    weights = dict(architecture.weights(model))
    if attributes is not None and len(packed := attributes.packed(model, weights.keys())):
        weights[ATTRIBUTES] = packed
    return weights


def restore(architecture: Model, model: Any, weights: Weights) -> None:
    architecture.restore(model, {name: each for name, each in weights.items() if name != ATTRIBUTES})
    unpack_into(model, weights.get(ATTRIBUTES, np.empty(0)))


def require_same(architecture: Model, task: Task, live: Any, weights: Weights, fresh: Any) -> None:
    """Raise unless `fresh`, a newly built model, computes what `live` does once it has been given `weights`."""
    is_network = isinstance(live, torch.nn.Module)
    try:
        restore(architecture, fresh, weights)
    except Exception as error:
        fault = f"its weights do not fit ({in_a_line(error)})"
    else:
        verdict = _agree(task, live.eval(), fresh) if is_network else None
        if verdict or (verdict is None and not _differences(architecture, live, fresh)):
            return
        fault = "it would compute something else"
    lost = _differences(architecture, live, fresh)
    cause = f"It would lack the change to {lost[0]}" if lost else "It depends on something outside itself"
    raise ModelsysError(f"this model cannot be stored, because {fault}. {cause}. {REMEDY}")


def _differences(architecture: Model, live: Any, fresh: Any) -> list[str]:
    lost = [f"the attribute '{name}'" for name in Attributes(fresh).unstorable(live)]
    if not isinstance(live, torch.nn.Module):  # Its own `weights` knows best what counts.
        return lost if type(architecture).weights is Model.weights else []
    built = structure(fresh)
    return [name for name, each in structure(live).items() if built.get(name) != each] + lost


def _agree(task: Task, live: torch.nn.Module, fresh: torch.nn.Module) -> bool | None:
    """None if there is no pass to compare them on."""
    verdict = None
    for trial_pass in (_on_a_batch, _on_noise):
        try:
            expected = _outputs(trial_pass, task, live)
        except Exception:  # Not every task has batches, and not every network takes any length.
            continue
        try:
            if not all(starmap(_is_close, zip(_outputs(trial_pass, task, fresh), expected, strict=True))):
                return False
        except Exception:
            return False
        verdict = True
    return verdict


def _is_close(found: torch.Tensor, expected: torch.Tensor) -> bool:
    """`torch.testing` would import most of `torch.distributed`, which takes nearly a second."""
    found, expected = found.to_dense(), expected.to_dense()
    return found.shape == expected.shape and torch.allclose(found, expected, 1e-4, 1e-6, equal_nan=True)


def _outputs(trial_pass: Callable[[Task, Any], Any], task: Task, network: Any) -> list[torch.Tensor]:
    with torch.no_grad(), global_streams(0, "comparison"):
        return list(_tensors(trial_pass(task, network)))


def _on_a_batch(task: Task, network: Any) -> Any:
    return dict(task.loss(network, task.sample(TRIALS, stream(0, "comparison"))))


def _on_noise(task: Task, network: Any) -> Any:
    signals = task.interface()
    if not (isinstance(signals, Signals) and isinstance(network, SequenceNetwork)):
        raise TypeError("it takes no signals")
    inputs = torch.randn(STEPS, TRIALS, signals.inputs, device="cpu").to(network.device)
    start = torch.rand(TRIALS, signals.start, device="cpu").to(network.device) if signals.start else None
    return network(inputs, start).output


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    for each in value.values() if isinstance(value, dict) else [value]:
        yield torch.as_tensor(each).cpu()
