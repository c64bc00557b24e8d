"""How far a gradient training has come: its curves, and the file that lets it resume."""

import zipfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import torch

from ..variables import Results, Variables, stack


def is_intact(file: Path) -> bool:
    """Whether a resume file is there, and matches the checksums in it. `torch.load` does not look at those."""
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception:  # Damage to an archive's index shows as almost any error.
        return False


@attrs.define
class Progress:
    """Everything but weights and optimizer state, as values that load with `weights_only=True`."""

    step: int = 0
    carry: dict[str, Any] = attrs.Factory(dict)
    schedule_memory: dict[str, float] = attrs.Factory(dict)
    window: list[dict[str, float]] = attrs.Factory(list)  # Updates since the last logged point.
    curve: list[dict[str, float]] = attrs.Factory(list)
    evaluations: list[dict[str, Any]] = attrs.Factory(list)

    def close_window(self) -> None:
        if self.window:
            means = {name: float(np.mean([row[name] for row in self.window])) for name in self.window[0]}
            self.curve.append({"step": self.step, **means})
            self.window = []

    def add_evaluation(self, metrics: Results) -> None:
        plain = {name: np.asarray(value).tolist() for name, value in metrics.items()}
        self.evaluations.append({"evaluation_step": self.step, **plain})

    def results(self, metrics: Variables) -> dict[str, Any]:
        return stack([*self.curve], {}) | stack([*self.evaluations], metrics)

    def save(self, file: Path, network: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        state = [attrs.asdict(self, recurse=False), network.state_dict(), optimizer.state_dict()]
        unfinished = file.with_suffix(".part")
        with unfinished.open("wb") as handle:
            torch.save(state, handle)
        unfinished.replace(file)

    @classmethod
    def load(cls, file: Path, network: torch.nn.Module) -> tuple["Progress", dict[str, Any]]:
        """Restore the network's weights; return the progress and the optimizer's state."""
        fields, weights, optimizer_state = torch.load(file, map_location="cpu", weights_only=True)
        network.load_state_dict(weights)
        return cls(**fields), optimizer_state
