"""Both paths on sizes that no study uses: for each batch, the largest model that the rule gives to the library."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product

import attrs
import numpy as np
import torch

import modelsys as ms
from modelsys.parts import RNN, Gradient, ModCog, Transformer
from modelsys.registry.models.connectivity import Local
from modelsys.registry.native.choice import without_native


@attrs.frozen(kw_only=True)
class Documents(ms.LanguageTask):
    length: int

    def interface(self):
        return ms.Tokens(50, self.length)

    def sample(self, size, rng):
        return ms.document_batch(rng.integers(50, size=(size, self.length + 1)))


class OwnLoss(Documents):
    def loss(self, network, batch):
        return super().loss(network, batch)


class Signals(ms.Task):
    def interface(self):
        return ms.Signals(3, 3)

    def sample(self, size, rng):
        return {"signal": torch.from_numpy(rng.random((30, size, 3), np.float32))}

    def loss(self, network, batch):
        return {"loss": (network(batch["signal"]).output - batch["signal"]).square().mean()}


def update_ms(task: ms.Task, model: ms.Model, training: Gradient) -> float:
    """The median, which leaves out the first and its check."""
    times: list[float] = []
    fitting = ms.Fitting(
        task=task, model=model.create(task), report=lambda *_: times.append(time.process_time())
    )
    training.changed(log_every=1).fit(fitting)
    return 1e3 * np.median(np.diff(times))


def races() -> Iterator[tuple[str, float, float]]:
    transformers = {f"a transformer of {width}": Transformer(width=width) for width in range(16, 257, 16)}
    dense = {f"{units} units": RNN(units=units) for units in range(16, 513, 16)}
    masked = {f"576 units at radius {r}": RNN(units=576, connectivity=Local(radius=r)) for r in range(1, 9)}
    families = {
        "8 tokens": (Documents(length=8), transformers),
        "64 tokens": (Documents(length=64), transformers),
        "16 tokens and an own loss": (OwnLoss(length=16), transformers),
        "Mod-Cog": (ModCog(), dense),
        "Mod-Cog and a mask": (ModCog(), masked),
        "signals and an own loss": (Signals(), dense),
    }
    for (work, (task, models)), batch in product(families.items(), (4, 20, 48)):
        training = Gradient(steps=6, batch_size=batch)
        if name := next(
            (each for each in reversed(models) if training.path(task, models[each]).library), None
        ):
            costs = []
            for path in (nullcontext, without_native) * 2:
                with path():
                    costs.append(update_ms(task, models[name], training))
            yield f"{name}, {work}, batches of {batch}", min(costs[::2]), min(costs[1::2])
