"""The battery as a torch dataset, for training loops other than ours."""

import attrs
import numpy as np
from torch import Tensor
from torch.utils.data import Dataset

from ...streams import stream
from .rendering import render
from .task import ModCog

SHORTEST_TRIAL = 9


@attrs.frozen
class ModCogDataset(Dataset[tuple[Tensor, Tensor]]):
    """Batches of inputs (steps, streams, channels) and labels (steps, streams), with trials end to end.

    Every stream starts with a trial. Batch i depends on the task's seed and on i alone, so it is the same
    in any order and in any worker of `DataLoader(dataset, batch_size=None)`.
    """

    task: ModCog
    streams: int = 4
    steps: int = 350
    batches: int = 10_000

    def __len__(self) -> int:
        return self.batches

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        rng = stream(self.task.seed, "dataset", range(self.batches)[index])
        which = self.task.schedule(self.streams, self.steps // SHORTEST_TRIAL + 1, rng).ravel()
        trials = self.task.draw(which, rng)
        lengths = trials.epochs.sum(1).reshape(self.streams, -1)
        begun = lengths.cumsum(1) - lengths < self.steps
        filled = (lengths * begun).sum(1)
        rows = np.arange(self.steps)[:, None] + filled.cumsum() - filled  # (step, stream)
        steps = render(trials.select(begun.ravel()), self.task.style, rng)
        batch = self.task.gather(steps, which[begun.ravel()], rows.ravel())
        return batch["inputs"].unflatten(0, rows.shape), batch["labels"].view(rows.shape)
