"""The torch module that neural models build: one with named sites to read and to edit."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

Edit = Callable[[Tensor], Tensor]


class Network(nn.Module):
    """A module whose forward pass sends activations, shaped (..., units), through `site`."""

    def __init__(self) -> None:
        super().__init__()
        self.edits: dict[str, Edit] = {}
        self._wanted: tuple[str, ...] = ()
        self._recorded: dict[str, Tensor] = {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def penalty(self) -> Tensor | float:
        """A term on the weights that training adds to the task's loss."""
        return 0.0

    def site(self, name: str, activation: Tensor) -> Tensor:
        """Apply any edit in force at `name`, and record the outcome if asked."""
        if name in self.edits:
            activation = self.edits[name](activation)
        self.record(name, activation)
        return activation

    def record(self, name: str, activation: Tensor) -> None:
        if name in self._wanted:
            self._recorded[name] = activation

    def is_watched(self, name: str | None = None) -> bool:
        """Whether a fast path has to give way, because someone reads or edits `name`, or any site."""
        watched = (*self._wanted, *self.edits)
        return name in watched if name else bool(watched)

    @contextmanager
    def recording(self, *names: str) -> Iterator[dict[str, Tensor]]:
        """Yield a dict that holds the latest forward pass's activations at these sites."""
        outer = self._wanted, self._recorded
        self._wanted, self._recorded = names, {}
        try:
            yield self._recorded
        finally:
            self._wanted, self._recorded = outer

    @contextmanager
    def editing(self, edits: Mapping[str, Edit]) -> Iterator[None]:
        """Replace the activation at each site by a function of it, for the length of a block."""
        outer = self.edits
        self.edits = {**outer, **edits}
        try:
            yield
        finally:
            self.edits = outer
