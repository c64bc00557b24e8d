"""Scores of a network whose outputs are NaN are NaN too. Left alone, `argmax` would take such outputs for class 0."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from .component import Invalid
from .variables import Results, Variables

F = TypeVar("F", bound=Callable[..., Results])
REFUSALS = (ValueError, IndexError, torch.linalg.LinAlgError)  # What solvers and samplers make of NaN.


class Outputs:
    """What a network has put out. A value is undefined if it is NaN, or has overflowed upwards."""

    def __init__(self) -> None:
        self._passes: list[Tensor] = []  # For each: whether all of its rows are defined, and whether any is.

    def note(self, module: nn.Module, inputs: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, Tensor) and output.is_floating_point() and output.ndim and output.numel():
            is_defined = output.detach().amax(-1) < torch.inf
            self._passes.append(torch.stack([is_defined.all(), is_defined.any()]))

    @property
    def some_undefined(self) -> bool:
        return bool(self._passes) and not torch.stack(self._passes)[:, 0].all()

    @property
    def all_undefined(self) -> bool:
        return bool(self._passes) and not torch.stack(self._passes)[:, 1].any()


@contextmanager
def watching(network: Any) -> Iterator[Outputs]:
    """Decoding and packed passes go round a network's own call, so its last linear layer is watched too."""
    outputs = Outputs()
    with ExitStack() as stack:
        if isinstance(network, nn.Module):
            layers = [each for each in network.modules() if isinstance(each, nn.Linear)]
            for module in (network, *layers[-1:]):
                stack.enter_context(module.register_forward_hook(outputs.note))
        yield outputs


def blanked(results: Results, variables: Variables, kept: Collection[str] = ()) -> Results:
    """With NaN for every number, apart from labels and the results in `kept`."""

    def blank(name: str, value: Any) -> Any:
        is_text = not isinstance(value, Tensor) and np.asarray(value).dtype.kind in "USO"
        is_label = name in variables and variables[name].dims == (name,)
        return value if is_text or is_label or name in kept else np.full(np.shape(value), np.nan)

    return {name: blank(name, value) for name, value in results.items()}


def undefined_metrics(evaluate: F) -> F:
    """For a task's `evaluate`: its metrics are NaN if any output was."""

    @wraps(evaluate)
    def guarded(task: Any, network: Any, rng: np.random.Generator) -> Results:
        with watching(network) as outputs:
            results = evaluate(task, network, rng)
        return blanked(results, task.metrics) if outputs.some_undefined else results

    return cast(F, guarded)


def undefined_results(*kept: str) -> Callable[[F], F]:
    """For an analysis's `measure`: its results, but for `kept`, are NaN if every output was."""

    def decorate(measure: F) -> F:
        @wraps(measure)
        def guarded(analysis: Any, run: Any) -> Results:
            variables = analysis.variables(run.task)
            with watching(run.model) as outputs:
                try:
                    results = measure(analysis, run)
                except REFUSALS:
                    if not outputs.all_undefined:
                        raise
                    return {
                        name: np.nan
                        for name, each in variables.items()
                        if not each.dims and name != "site_read"
                    }
            return blanked(results, variables, kept) if outputs.all_undefined else results

        return cast(F, guarded)

    return decorate


def require_finite(network: nn.Module) -> None:
    """For a stage that makes a model from this one, which it could not do with NaN."""
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise Invalid("the model's weights are not all finite, so nothing can be made from it")
