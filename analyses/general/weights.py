"""The weights themselves."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RecurrentNetwork
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run

SIZES = {
    "parameter": Variable("parameter", "parameter"),
    "norm": Variable("Frobenius norm", "parameter"),
    "change": Variable("norm of the change from the start of training", "parameter"),
    "relative_change": Variable("change over the norm at the start", "parameter"),
    "total_norm": Variable("norm of all chosen weights"),
    "total_change": Variable("change of all chosen weights"),
    "total_relative_change": Variable("change of all chosen weights, over their norm at the start"),
}
SPECTRA = {
    "singular_value": Variable("singular value", "parameter mode_number"),
    "stable_rank": Variable("stable rank", "parameter"),
    "eigenvalue_real": Variable("real part of an eigenvalue", "parameter mode_number"),
    "eigenvalue_imaginary": Variable("imaginary part of an eigenvalue", "parameter mode_number"),
    "spectral_radius": Variable("largest modulus of an eigenvalue", "parameter"),
}
FOURIER = {
    "frequency": Variable("cycles in one period", "frequency"),
    "power": Variable("share of the power", "frequency"),
    "frequencies_used": Variable("effective number of frequencies"),
}


@schema
class Fourier:
    """A Fourier transform down the rows of a matrix, such as an embedding of the numbers modulo p."""

    period: int = param(REQUIRED, "How many of its first rows make one cycle: p.", at_least=2)
    of: str = param("embedding.weight", "The matrix.")


def weights_in_use(network: nn.Module) -> dict[str, Tensor]:
    """The parameters by name. A layer that computes its `weight` gives that in place of its free parameters."""
    weights: dict[str, Tensor] = dict(network.named_parameters())
    for path, module in network.named_modules():
        if path and isinstance(getattr(type(module), "weight", None), property):
            computed = module.weight
            if isinstance(computed, Tensor) and not isinstance(computed, nn.Parameter):
                free = {f"{path}.{name}" for name, _ in module.named_parameters() if "bias" not in name}
                weights = {name: each for name, each in weights.items() if name not in free}
                weights[f"{path}.weight"] = computed
    if isinstance(network, RecurrentNetwork):  # Its free parameter includes the synapses that do not exist.
        weight = network.recurrent_weight()  # Where units reach only themselves, it is each gate's diagonal.
        if weight.ndim == 1:
            weight = weight.view(-1, network.options.units).diag_embed().flatten(0, 1)
        weights["recurrent.weight"] = weight
    return weights


def fourier_power(rows: np.ndarray) -> np.ndarray:
    """The share of the variance of `rows` (period, units) at each frequency from 1 to period / 2."""
    power = (np.abs(np.fft.rfft(rows, axis=0)[1:]) ** 2).sum(1)
    if len(rows) % 2 == 0:
        power[-1] /= 2  # The highest frequency has a cosine and no sine.
    return _ratio(power, power.sum())


@register("weights")
class WeightStatistics(Analysis):
    """Norms of a network's weights, their change from the start of its training, and their spectra.

    Singular values are those of each matrix, and eigenvalues those of each square one, from the largest down. The
    stable rank is ‖W‖² / σ₁². With `fourier`, the effective number of frequencies is 1 / Σ power².
    """

    needs_task = None
    needs_model = NeuralModel

    parameters: tuple[str, ...] = param(
        (), "Parameters or submodules by name, where `*` stands for any text. If unset, all."
    )
    spectra: bool = param(
        True, "Whether to find singular values and eigenvalues, which is slow in a large model."
    )
    fourier: Fourier | None = param(None, "Also give the Fourier spectrum of one matrix.")

    def variables(self, task: None) -> Variables:
        return SIZES | (SPECTRA if self.spectra else {}) | (FOURIER if self.fourier else {})

    def check(self, task: Any, model: NeuralModel) -> None:
        if self.parameters or self.fourier:
            weights = weights_in_use(model.create(task))
            self._chosen(weights)
            if self.fourier:
                _cycle(weights, self.fourier)

    def _chosen(self, weights: Mapping[str, Tensor]) -> list[str]:
        def matches(name: str, pattern: str) -> bool:
            return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}.*")

        for pattern in self.parameters:
            if not any(matches(name, pattern) for name in weights):
                raise Invalid(
                    f"the model has no parameter '{pattern}'. {suggest(pattern, weights)}", "parameters"
                )
        return [name for name in weights if any(matches(name, each) for each in self.parameters or ["*"])]

    def measure(self, run: Run[None, nn.Module]) -> Results:
        weights, initial = weights_in_use(run.model), run.initial_model()
        before, names = weights_in_use(initial) if initial is not None else {}, self._chosen(weights)
        sizes = np.full((3, len(names)), np.nan)  # The norm now, at the start, and of the change.
        for index, name in enumerate(names):
            now = _exact(weights[name])
            start = _exact(before[name]) if name in before else np.full_like(now, np.nan)
            sizes[:, index] = [np.linalg.norm(each) for each in (now, start, now - start)]
        totals = np.linalg.norm(sizes, axis=1)
        results: dict[str, Any] = {"parameter": names}
        for prefix, (norm, start, change) in (("", sizes), ("total_", totals)):
            results |= {
                f"{prefix}norm": norm,
                f"{prefix}change": change,
                f"{prefix}relative_change": _ratio(change, start),
            }
        if self.spectra:
            results |= _spectra([weights[name] for name in names])
        if self.fourier:
            power = fourier_power(_exact(_cycle(weights, self.fourier)))
            results |= {
                "frequency": np.arange(1, len(power) + 1),
                "power": power,
                "frequencies_used": 1 / (power @ power),
            }
        return results


def _exact(weight: Tensor) -> np.ndarray:
    return weight.detach().cpu().to(torch.promote_types(weight.dtype, torch.float64)).numpy()


def _ratio(above: Any, below: Any) -> Any:
    return above / np.where(below > 0, below, np.nan)


def _cycle(weights: Mapping[str, Tensor], fourier: Fourier) -> Tensor:
    matrices = [name for name, each in weights.items() if each.ndim == 2]
    if fourier.of not in matrices:
        raise Invalid(
            f"the model has no matrix '{fourier.of}'. {suggest(fourier.of, matrices)}", "fourier.of"
        )
    if len(matrix := weights[fourier.of]) < fourier.period:
        raise Invalid(f"'{fourier.of}' has {len(matrix)} rows, fewer than one period", "fourier.period")
    return matrix[: fourier.period]


def _spectra(weights: list[Tensor]) -> dict[str, np.ndarray]:
    """A convolution's kernel counts as the matrix (out, all the rest)."""
    matrices = {
        index: each.flatten(1) for index, each in enumerate(weights) if each.ndim > 1 and each.numel()
    }
    shape = len(weights), max((min(each.shape) for each in matrices.values()), default=1)
    singular, eigen = np.full(shape, np.nan), np.full(shape, complex(np.nan, np.nan))
    for index, weight in matrices.items():
        if not np.isfinite(matrix := _exact(weight)).all():
            continue
        singular[index, : min(matrix.shape)] = np.linalg.svdvals(matrix)
        if weights[index].shape == (len(matrix), len(matrix)):
            values = np.linalg.eigvals(matrix)
            eigen[index, : len(values)] = values[np.lexsort([-values.imag, -np.abs(values)])]
    return {
        "singular_value": singular,
        "stable_rank": _ratio(np.nansum(singular**2, 1), singular[:, 0] ** 2),
        "eigenvalue_real": eigen.real,
        "eigenvalue_imaginary": eigen.imag,
        "spectral_radius": np.abs(eigen[:, 0]),
    }
