"""Clipping and a step of Adam in one call."""

import ctypes
from typing import Any

import torch

from .kernel import is_plain
from .library import Library, address, fields


class _Parameter(ctypes.Structure):
    _fields_ = (
        *fields(ctypes.c_void_p, "weight gradient mean square steps"),
        ("count", ctypes.c_int64),
        *fields(ctypes.c_double, "peak_rate decay"),
    )


class _Options(ctypes.Structure):
    _fields_ = (
        *fields(ctypes.c_double, "first_beta second_beta eps clip factor"),
        *fields(ctypes.c_int, "is_decoupled parameters"),
    )


class NativeAdam:
    """Steps in place of torch's Adam or AdamW. It keeps its state in that optimizer, which saves and loads it."""

    def __init__(
        self, library: Library, optimizer: torch.optim.Optimizer, peaks: list[float], clip: float | None
    ) -> None:
        self.library, self.optimizer = library, optimizer
        self.members = [
            (weight, peak, group["weight_decay"])
            for group, peak in zip(optimizer.param_groups, peaks, strict=True)
            for weight in group["params"]
        ]
        shared = optimizer.defaults
        self.options = _Options(
            *shared["betas"], shared["eps"], clip or 0, 1, shared["decoupled_weight_decay"]
        )
        self._places: list[int] = []  # Of the weights in the table.
        self._table: Any = None

    def step(self, factor: float) -> bool:
        """At `factor` times the peak rates. False if it did nothing, because C cannot read some tensor."""
        pairs = [(weight, gradient) for weight, *_ in self.members if (gradient := weight.grad) is not None]
        if any(gradient.is_sparse or gradient.stride() != weight.stride() for weight, gradient in pairs):
            return False
        if (places := [weight.data_ptr() for weight, _ in pairs]) != self._places:
            if (rows := self._rows()) is None:
                return False
            self._places, self._table = places, (_Parameter * len(rows))(*rows)
        for number, (_, gradient) in enumerate(pairs):  # Autograd makes them anew at each update.
            self._table[number].gradient = gradient.data_ptr()
        self.options.factor, self.options.parameters = factor, len(pairs)
        return bool(pairs) and self.library.call("adam", self.options, self._table)

    def _rows(self) -> list[_Parameter] | None:
        rows = []
        for weight, peak, decay in self.members:
            if weight.grad is None:
                continue
            if not (state := self.optimizer.state[weight]):
                state["step"] = torch.zeros((), dtype=torch.float32)
                state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
            arrays = weight, weight.grad, state["exp_avg"], state["exp_avg_sq"]
            layouts = {(each.shape, each.stride()) for each in arrays}
            if len(layouts) > 1 or not all(map(is_plain, arrays)):
                return None
            rows.append(_Parameter(*map(address, (*arrays, state["step"])), weight.numel(), peak, decay))
        return rows
