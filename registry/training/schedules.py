"""Learning-rate schedules: the share of the optimizer's rate at each update, counted from 1."""

import math
from typing import ClassVar, Self

from ..component import Component, Invalid, param, register, schema
from ..unwritten import unwritten

Memory = dict[str, float]  # What a schedule has learnt from the loss; saved with the training.


@schema
class Schedule(Component, kind="schedule"):
    """A schedule writes `after_warmup`."""

    is_open_ended: ClassVar[bool] = False  # True if it ignores `total`. A subclass has to say so again.

    warmup: int = param(0, "Updates over which the rate rises linearly from 0.", at_least=0)
    horizon: int | None = param(
        None,
        "Updates that a decay spans, by default the training's. With it, more steps go on from fewer.",
        at_least=1,
        absent_at=None,
    )

    def __attrs_post_init__(self) -> None:
        if self.horizon and self._ignores_total():
            raise Invalid(f"a {self.type_name} schedule has no end, so it takes no horizon", "horizon")
        if self.warmup and {"warmup", "factor"}.isdisjoint(type(self).factor.__code__.co_names):
            raise Invalid(
                "this schedule's own `factor` has no warm-up. Write `after_warmup` in its place", "warmup"
            )

    def _ignores_total(self) -> bool:
        return bool(vars(type(self)).get("is_open_ended"))

    def spanning(self, steps: int) -> Self:
        """With the rates that it gives a training of `steps`, whatever the length of the one that uses it."""
        return self if self._ignores_total() else self.changed(horizon=self.horizon or steps)

    def factor(self, step: int, total: int, memory: Memory) -> float:
        if step < self.warmup:
            return step / self.warmup
        return self.after_warmup(step, self.horizon or total, memory)

    def observe(self, loss: float, memory: Memory) -> None:
        """Take note of an update's loss."""

    def after_warmup(self, step: int, total: int, memory: Memory) -> float:
        raise unwritten(self, "after_warmup")


@register("constant")
class Constant(Schedule):
    """The full rate throughout."""

    is_open_ended = True

    def after_warmup(self, step: int, total: int, memory: Memory) -> float:
        return 1.0


@register("linear_decay")
class LinearDecay(Schedule):
    """The full rate, then a straight line that meets `floor` just after the last update."""

    start: float = param(0.0, "Share of training that passes before the decay.", at_least=0, below=1)
    floor: float = param(0.0, "Final share of the rate.", at_least=0, at_most=1)

    def after_warmup(self, step: int, total: int, memory: Memory) -> float:
        left = min(1.0, max(0, total - step + 1) / (total * (1 - self.start)))
        return self.floor + (1 - self.floor) * left


@register("cosine")
class Cosine(Schedule):
    """Half a cosine from the end of the warm-up to `floor` at the last update."""

    floor: float = param(0.0, "Final share of the rate.", at_least=0, at_most=1)

    def after_warmup(self, step: int, total: int, memory: Memory) -> float:
        progress = min(1.0, (step - self.warmup) / max(1, total - self.warmup))
        return self.floor + (1 - self.floor) * (1 + math.cos(math.pi * progress)) / 2


@register("plateau")
class Plateau(Schedule):
    """Cut the rate when the training loss has set no new low for `patience` updates."""

    is_open_ended = True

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

    def after_warmup(self, step: int, total: int, memory: Memory) -> float:
        return max(self.floor, self.cut ** memory.get("cuts", 0))
