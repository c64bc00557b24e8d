"""What to tell the author of a module whose `forward` does not take or give what a task needs."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from .conventions import required
from .submodules import OUTPUT_KEYS, leading

SHAPES = "The model's `batch_first` and `each_step` say which shape it takes."


def _subclass(body: str) -> str:
    return f"Name a subclass of it that has `def forward(self, x): {body}`."


def for_failure(module: nn.Module) -> str:
    if len(needed := required(module.forward)) < 2:
        return SHAPES
    return (
        f"`forward` is given only the inputs, unless `init_hidden(batch_size)` makes its second argument. Name a "
        f"subclass of it that has `def forward(self, x, {needed[1]}=None)`, which makes the starting value where "
        f"that is None, and returns `super().forward(x, {', '.join(needed[1:])})`."
    )


def for_result(returned: Any, steps: int, trials: int, outputs: int) -> str:
    if isinstance(returned, Mapping):
        return (
            f"It returns the keys {list(returned)}, and the outputs are under one of {list(OUTPUT_KEYS)} only if "
            f"there is no other. {_subclass('return super().forward(x)[KEY]')}"
        )
    fitting = [(steps, trials, outputs), (trials, steps, outputs)]
    for place, each in enumerate(returned if isinstance(returned, tuple | list) else ()):
        if place and isinstance(each, Tensor) and each.shape in fitting:
            return f"The outputs must come first in its tuple. {_subclass(f'return super().forward(x)[{place}]')}"
    if isinstance(first := leading(returned), Tensor) and first.shape in (
        (trials, outputs),
        (steps, outputs),
    ):
        return (
            "It gives one output for a whole trial. Apply its readout to every step, as in `self.out(activity)` "
            "for `self.out(activity[-1])`. A trial with one target is then scored at its own last step."
        )
    return SHAPES
