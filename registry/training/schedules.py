"""Learning-rate schedules: the share of the optimizer's rate at each update, counted from 1."""

import math

from ..component import Component, param, register, schema
from ..unwritten import unwritten

Memory = dict[str, float]  # What a schedule has learnt from the loss; saved with the training.


@schema
class Schedule(Component, kind="schedule"):
    warmup: int = param(0, "Updates over which the rate rises linearly from 0.", at_least=0)

    def factor(self, step: int, total: int, memory: Memory) -> float:
        return step / self.warmup if step < self.warmup else self._after_warmup(step, total, memory)

    def observe(self, loss: float, memory: Memory) -> None:
        """Take note of an update's loss."""

    def _after_warmup(self, step: int, total: int, memory: Memory) -> float:
        raise unwritten(self, "_after_warmup")


@register("constant")
class Constant(Schedule):
    """The full rate throughout."""

    def _after_warmup(self, step: int, total: int, memory: Memory) -> float:
        return 1.0


@register("linear_decay")
class LinearDecay(Schedule):
    """The full rate, then a straight line that meets `floor` just after the last update."""

    start: float = param(0.0, "Share of training that passes before the decay.", at_least=0, below=1)
    floor: float = param(0.0, "Final share of the rate.", at_least=0, at_most=1)

    def _after_warmup(self, step: int, total: int, memory: Memory) -> float:
        left = min(1.0, (total - step + 1) / (total * (1 - self.start)))
        return self.floor + (1 - self.floor) * left


@register("cosine")
class Cosine(Schedule):
    """Half a cosine from the end of the warm-up to `floor` at the last update."""

    floor: float = param(0.0, "Final share of the rate.", at_least=0, at_most=1)

    def _after_warmup(self, step: int, total: int, memory: Memory) -> float:
        progress = (step - self.warmup) / max(1, total - self.warmup)
        return self.floor + (1 - self.floor) * (1 + math.cos(math.pi * progress)) / 2


@register("plateau")
class Plateau(Schedule):
    """Cut the rate when the training loss has set no new low for `patience` updates."""

    cut: float = param(0.5, "What each cut multiplies the rate by.", above=0, below=1)
    patience: int = param(1000, "Updates to wait for a new low.", at_least=1)
    floor: float = param(0.0, "Smallest share of the rate.", at_least=0, at_most=1)

    def observe(self, loss: float, memory: Memory) -> None:
        if loss < memory.get("best", math.inf):
            memory.update(best=loss, waited=0)
        else:
            memory["waited"] += 1
        if memory["waited"] >= self.patience:
            memory.update(cuts=memory.get("cuts", 0) + 1, waited=0)

    def _after_warmup(self, step: int, total: int, memory: Memory) -> float:
        return max(self.floor, self.cut ** memory.get("cuts", 0))
