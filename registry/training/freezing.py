"""Keeping chosen parameters out of a training."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase

from torch import nn
from torch.nn.modules.batchnorm import _NormBase

from ...errors import suggest
from ..component import Invalid


def parameters_named(network: nn.Module, patterns: Sequence[str], field: str) -> list[nn.Parameter]:
    """Each once, in the network's order. A pattern names a parameter, or a submodule and so all of its parameters."""
    named = dict(network.named_parameters(remove_duplicate=False))
    for pattern in patterns:
        if not any(_matches(name, [pattern]) for name in named):
            raise Invalid(f"the model has no parameter '{pattern}'. {suggest(pattern, named)}", field)
    return list(dict.fromkeys(weight for name, weight in named.items() if _matches(name, patterns)))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*") for pattern in patterns)


def frozen_parameters(network: nn.Module, patterns: Sequence[str]) -> set[nn.Parameter]:
    chosen = {weight for weight in parameters_named(network, patterns, "freeze") if weight.requires_grad}
    if patterns and chosen == {weight for weight in network.parameters() if weight.requires_grad}:
        raise Invalid("this freezes every parameter; to train nothing, use the training type none", "freeze")
    return chosen


@contextmanager
def frozen(network: nn.Module, patterns: Sequence[str]) -> Iterator[None]:
    weights = frozen_parameters(network, patterns)
    for weight in weights:
        weight.requires_grad_(False)
    try:
        with ExitStack() as stack:
            for name, part in network.named_modules():
                if isinstance(part, _NormBase) and _is_named(name, part, patterns, weights):
                    stack.enter_context(part.register_forward_pre_hook(_stop_tracking))
            yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)


def _is_named(name: str, part: nn.Module, patterns: Sequence[str], weights: set[nn.Parameter]) -> bool:
    own = set(part.parameters())
    return bool(own and own <= weights) or _matches(name, patterns)


def _stop_tracking(layer: nn.Module, inputs: object) -> None:
    """A normalisation's running statistics would move, though its parameters are frozen."""
    layer.training = False
