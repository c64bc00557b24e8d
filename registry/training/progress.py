"""How far a gradient training has come: its curves, and the state that lets it go on."""

import math
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch

from ..component import is_shipped
from ..models.attributes import unpack_into
from ..models.language import LanguageNetwork
from ..models.network import Network
from ..states import read_state, write_state
from ..variables import Results, Variables, stack
from .base import Report, State

ATTRIBUTES = "own attributes"  # An entry in the state of an optimizer.


class Diverged(ArithmeticError):
    """The loss is no longer a finite number."""


def is_intact(file: Path) -> bool:
    """Whether a resume file is there, and matches the checksums in it."""
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception:  # Damage to an archive's index shows as almost any error.
        return False


@attrs.define
class Progress:
    """Everything but the weights, as values that can be stored without pickles."""

    step: int = 0
    trials: float = math.nan  # Trained on so far. A state that an older release left has neither count.
    tokens: float = math.nan
    path: str = "torch"  # The identity of the path that made the updates. Another would give other bits.
    carry: dict[str, Any] = attrs.Factory(dict)
    schedule_memory: dict[str, float] = attrs.Factory(dict)
    window: list[dict[str, float]] = attrs.Factory(list)  # Updates since the last logged point.
    curve: list[dict[str, float]] = attrs.Factory(list)
    evaluations: list[dict[str, Any]] = attrs.Factory(list)
    optimizer: dict[str, Any] | None = None  # Its state at `step`, until it is taken up again.
    # Updates whose losses still lie on the device: the step, each batch's terms, and the learning rate.
    unread: list[tuple[int, list[dict[str, Any]], float]] = attrs.field(factory=list, init=False)

    def read_losses(self) -> None:
        unread, self.unread = self.unread, []
        for step, batches, rate in unread:
            means: dict[str, float] = defaultdict(float)
            for name, value in (term for batch in batches for term in batch.items()):
                means[name] += float(value) / len(batches)
            if not math.isfinite(means["loss"]):
                self.step = step - 1  # The curves end before it.
                raise Diverged(f"the loss is {means['loss']} at step {step}")
            self.window.append({**means, "learning_rate": rate})

    def close_window(self, report: Report) -> None:
        self.read_losses()
        if self.window:
            means = {name: float(np.mean([row[name] for row in self.window])) for name in self.window[0]}
            self.curve.append({"step": self.step, **means})
            self.window = []
            report(self.step, means)

    def add_evaluation(self, metrics: Results, report: Report) -> None:
        plain = {name: np.asarray(value).tolist() for name, value in metrics.items()}
        self.evaluations.append({"evaluation_step": self.step, **plain})
        report(self.step, _numbers(plain))

    def recall(self, report: Report) -> None:
        rows = [(row["step"], row) for row in self.curve]
        rows += [(row["evaluation_step"], row) for row in self.evaluations]
        for step, row in sorted(rows, key=lambda each: each[0]):
            report(int(step), _numbers(row))

    def results(self, metrics: Variables) -> dict[str, Any]:
        return stack([*self.curve], {}) | stack([*self.evaluations], metrics)

    def state(self, optimizer: torch.optim.Optimizer) -> State:
        """Later points of the curves do not reach it."""
        self.read_losses()
        lists = {name: list(getattr(self, name)) for name in ("window", "curve", "evaluations")}
        return (
            attrs.asdict(self, recurse=False, filter=lambda field, _: field.init)
            | lists
            | {"optimizer": optimizer.state_dict() | {ATTRIBUTES: _own_attributes(optimizer)}}
        )

    def take_up(self, optimizer: torch.optim.Optimizer) -> None:
        state, self.optimizer = dict(self.optimizer or {}), None
        vars(optimizer).update(state.pop(ATTRIBUTES, {}))
        optimizer.load_state_dict(state)

    def save(
        self, file: Path, network: Network, optimizer: torch.optim.Optimizer, attributes: np.ndarray
    ) -> None:
        unfinished = file.with_suffix(".part")
        weights = network.state_dict()
        for name in _fixed(network):
            del weights[name]
        with unfinished.open("wb") as handle:
            write_state(handle, [self.state(optimizer), weights, attributes])
        unfinished.replace(file)

    @classmethod
    def load(cls, file: Path, network: Network, path: str = "torch") -> "Progress | None":
        """This restores the network too. None if the file was left by another path."""
        state, weights, attributes = read_state(file, network.device)
        if state.get("path", "torch") != path:
            return None
        network.load_state_dict(weights, strict=not _fixed(network))
        unpack_into(network, attributes)
        return cls(**state)


def _own_attributes(optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    """What a subclass keeps beside its `state`, such as a count of steps, unless it sees to that itself."""
    kind = type(optimizer)
    if is_shipped(kind) or kind.__module__.startswith("torch.") or "state_dict" in vars(kind):
        return {}
    return {
        name: value
        for name, value in vars(optimizer).items()
        if not (
            name in ("defaults", "state", "param_groups") or name.startswith("_optimizer_") or callable(value)
        )
    }


def _fixed(network: torch.nn.Module) -> set[str]:
    return network.fixed_weights() if isinstance(network, LanguageNetwork) else set()


def _numbers(row: dict[str, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in row.items()
        if isinstance(value, int | float) and name not in ("step", "evaluation_step")
    }
