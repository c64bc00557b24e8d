"""Two small fast paths, each beside the plain form that it stands for. It prints its rows, and writes no page."""

import statistics
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch

from harness import Comparison, cpu_seconds, show
from torch import Tensor
from torch.nn.functional import embedding_bag

from modelsys.engine.restore import seeded_task
from modelsys.registry.models import transition
from modelsys.registry.models.base import Model
from modelsys.registry.models.language import LanguageNetwork
from modelsys.registry.models.language.transformer import TransformerNetwork
from modelsys.registry.native.choice import without_native
from modelsys.registry.training.base import Fitting, Training
from modelsys.specs.experiment import load_experiments
from modelsys.specs.structure import rebuild

UPDATES, ROUNDS = 8, 30


def compare(experiment: str, plain: AbstractContextManager, against: str) -> Comparison:
    """On the experiment's first run. The forms take turns, since gains this small are lost in a machine's drift."""
    stage = next(iter(load_experiments(experiment)[0].stages.values()))
    task, training = seeded_task(stage.task, 0), rebuild(stage.component, Training).changed(steps=UPDATES)
    fitting = Fitting(task=task, model=rebuild(stage.architecture, Model).create(task))

    def update_ms(form: AbstractContextManager) -> float:
        with form, without_native():
            return 1000 * cpu_seconds(lambda: training.fit(fitting), 1) / UPDATES

    turns = [(update_ms(nullcontext()), update_ms(plain)) for _ in range(ROUNDS)]
    ours, baseline = map(statistics.median, zip(*turns, strict=True))
    return Comparison(
        name=f"An update of `{experiment}`", ours=ours, baseline=baseline, unit="ms", against=against
    )


def checked_products(vectors: Tensor, stacked: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    return embedding_bag(rows.view(vectors.shape), stacked, mode="sum", per_sample_weights=vectors)


def gains() -> Iterator[Comparison]:
    yield compare(
        "compositional/direct",
        patch.object(TransformerNetwork, "features_at", LanguageNetwork.features_at),
        "the same, with the last block run at unscored places too",
    )
    yield compare(
        "self-supervised-grids/emergence",
        patch.object(transition, "_products", checked_products),
        "the same, through `torch.nn.functional.embedding_bag`",
    )


if __name__ == "__main__":
    show(gains())
