"""Tasks made of token sequences, learnt by predicting each token from those before it."""

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..base import Batch, Losses, Observation, Task, to_device


@attrs.frozen
class Tokens:
    """The interface of a task with its own symbols. `context` is the longest input it gives a model."""

    vocabulary: int
    context: int


def document_batch(documents: np.ndarray, scored: np.ndarray | bool = True, **latents: np.ndarray) -> Batch:
    """A batch from `documents` (batch, length) and the tokens in them that the loss counts.

    `scored` and the latents describe the documents' tokens. They move one place to the left, to the
    positions that predict those tokens.
    """
    aligned = {"mask": scored, **latents}
    return {"tokens": torch.from_numpy(documents).long()} | {
        name: torch.from_numpy(np.broadcast_to(values, documents.shape)[:, 1:].copy())
        for name, values in aligned.items()
    }


class LanguageTask(Task):
    """Write `interface`, and a `sample` that returns a `document_batch`."""

    latents: ClassVar[tuple[str, ...]] = ("next_token",)
    roles: ClassVar[tuple[str, ...]] = ()  # Kinds of token that attention may rest on.

    def loss(self, network: Any, batch: Batch) -> Losses:
        tokens, mask = batch["tokens"], batch["mask"]
        logits = network.readout(network.features_at(tokens[:, :-1], mask))
        return {"loss": cross_entropy(logits, tokens[:, 1:][mask])}

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Documents for analyses: held out if any are, with `mask` on the tokens of interest."""
        return self.sample(size, rng)

    def record(
        self, network: Any, sites: Sequence[str], size: int, rng: np.random.Generator
    ) -> tuple[Batch, Batch]:
        """Test documents, and the activations that they cause at `sites`, all on the network's device."""
        batch = to_device(self.test_sample(size, rng), network.device)
        with torch.no_grad(), network.recording(*sites) as recorded:
            network.features(batch["tokens"][:, :-1])
        return batch, recorded

    def observe(self, network: Any, site: str, size: int, rng: np.random.Generator) -> Observation:
        """At the positions that predict the tokens of interest in test documents."""
        batch, recorded = self.record(network, [site], size, rng)
        batch["next_token"], mask = batch["tokens"][:, 1:], batch["mask"]
        latents = {name: batch[name][mask].cpu().numpy() for name in self.latents}
        return Observation(recorded[site][mask].float().cpu().numpy(), latents)

    def role_masks(self, batch: Batch) -> dict[str, Tensor]:
        """For each of `roles`, which keys have it for each query: broadcasts to (batch, query, key)."""
        return {}
