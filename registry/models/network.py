"""The torch module that neural models build: one with named sites to read and to edit."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import suggest
from ..component import Invalid
from .clock import Clock, Edit


class Network(nn.Module):
    """A module whose forward pass sends activations, shaped (..., units), through `site`.

    In a loop over time, call `site` at each step, so that edits act, and then `record` the stacked steps.
    """

    def __init__(self) -> None:
        super().__init__()
        self.edits: dict[str, Edit] = {}
        self.clock: Clock | None = None  # Only while an edit acts at some steps and not at others.
        self.idle_sites: set[str] = set()  # Those at which an edit that was to be kept has not acted yet.
        self._recordings: list[tuple[tuple[str, ...], dict[str, Tensor]]] = []
        self._met: dict[
            str, bool
        ] = {}  # Each name that a pass has reached -> whether it went through `site`.
        self._pass: dict[str, list[int]] | None = None  # Recorded name -> dimensions of each value so far.

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._recordings:
            return super().__call__(*args, **kwargs)
        with self.one_pass():
            return super().__call__(*args, **kwargs)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def penalty(self) -> Tensor | float:
        """A term on the weights that training adds to the task's loss."""
        return 0.0

    def site(self, name: str, activation: Tensor) -> Tensor:
        """Apply any edit in force at `name`, and record the outcome if asked."""
        self._met[name] = True
        if name in self.edits:
            activation = self.edits[name](activation)
        self.record(name, activation)
        return activation

    def record(self, name: str, activation: Tensor) -> None:
        self._met.setdefault(name, False)
        takers = [recorded for names, recorded in self._recordings if name in names]
        for recorded in takers:
            recorded[name] = activation
        if takers and self._pass is not None:
            self._pass.setdefault(name, []).append(activation.ndim)

    @property
    def is_any_watched(self) -> bool:
        """Whether someone reads or edits any site."""
        return bool(self.edits) or any(names for names, _ in self._recordings)

    def is_watched(self, name: str) -> bool:
        """Whether a fast path has to give way, because someone reads or edits `name`."""
        return name in self.edits or any(name in names for names, _ in self._recordings)

    @contextmanager
    def one_pass(self) -> Iterator[None]:
        """Count a block as one forward pass, in which a recording must not lose all but a site's last value."""
        if self._pass is not None:
            yield
            return
        reached = self._pass = {}
        try:
            yield
        finally:
            self._pass = None
        for name, (*earlier, last) in reached.items():
            if earlier and last <= max(earlier):  # Stacked steps would have a dimension more.
                raise Invalid(
                    f"the site '{name}' is reached {len(earlier) + 1} times in one pass, and a recording would "
                    f"hold only the last. After a loop over time, give it every step: "
                    f"`record('{name}', torch.stack(steps))`",
                    "site",
                )

    @contextmanager
    def recording(self, *names: str) -> Iterator[dict[str, Tensor]]:
        """Yield a dict that holds the latest forward pass's activations at these sites.

        A site that the block never reached is an error.
        """
        recorded: dict[str, Tensor] = {}
        self._recordings.append((names, recorded))
        try:
            yield recorded
        except KeyError as error:
            if error.args and error.args[0] in names and error.args[0] not in recorded:
                raise self._unreached(error.args[0], "recorded") from error
            raise
        finally:
            self._recordings.pop()
        if missed := [name for name in names if name not in recorded]:
            raise self._unreached(missed[0], "recorded")

    @contextmanager
    def editing(self, edits: Mapping[str, Edit]) -> Iterator[None]:
        """Replace the activation at each site by a function of it, for the length of a block.

        An edit acts after those of enclosing blocks. One that never acted is an error.
        """
        outer, idle = self.edits, dict.fromkeys(edits)

        def apply(name: str, activation: Tensor) -> Tensor:
            idle.pop(name, None)
            return edits[name](outer[name](activation) if name in outer else activation)

        self.edits = outer | {name: partial(apply, name) for name in edits}
        try:
            yield
        finally:
            self.edits = outer
        if idle:
            raise self._unreached(next(iter(idle)), "edited")

    def keep_edited(self, name: str, edit: Edit) -> None:
        """As `editing`, from now on. It acts after any edit that the site has already."""
        earlier = self.edits.get(name)

        def apply(activation: Tensor) -> Tensor:
            self.idle_sites.discard(name)
            return edit(earlier(activation) if earlier else activation)

        self.edits = self.edits | {name: apply}
        self.idle_sites.add(name)

    def _unreached(self, name: str, done: str) -> Invalid:
        if name not in self._met and self._met:
            reason = f"the network has no site '{name}'. {suggest(name, self._met)}"
        elif done == "edited" and self._met.get(name) is False:
            reason = f"'{name}' does not go through `site`, so it can only be recorded"
        else:
            reason = f"no forward pass in the block reached a site '{name}'"
        return Invalid(f"nothing was {done}: {reason}", "site")
