"""Tasks made of token sequences, learnt by predicting each token from those before it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...component import Invalid
from ...native.objectives import NextToken, Objective
from ..base import Batch, Losses, Observation, Task, to_device

if TYPE_CHECKING:
    from ...models.language import LanguageNetwork

RECURRENCE_DRAWS = 4096  # At a share of 1%, they show a training set of up to 200,000 documents.
MOST_RECURRING = 0.01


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


def _fingerprints(tokens: Tensor) -> np.ndarray:
    """A number for each document. Its last token counts once, since batches differ in how far they pad."""
    found = []
    for row in tokens.cpu().numpy():
        end = np.flatnonzero(row != row[-1]).max(initial=-1) + 2
        found.append(int.from_bytes(sha256(row[:end].tobytes()).digest()[:7]))
    return np.array(found)


class LanguageTask(Task["LanguageNetwork"]):
    """Write `interface`, and a `sample` that returns a `document_batch`.

    If `sample` draws from a fixed set of documents, write `test_sample` too.
    """

    latents: ClassVar[tuple[str, ...]] = ("next_token",)
    roles: ClassVar[tuple[str, ...]] = ()  # Kinds of token that attention may rest on.

    def loss(self, network: "LanguageNetwork", batch: Batch) -> Losses:
        tokens, mask = batch["tokens"], batch["mask"]
        logits = network.readout(network.features_at(tokens[:, :-1], mask))
        return {"loss": cross_entropy(logits, tokens[:, 1:][mask])}

    def native_objective(self) -> Objective | None:
        """`loss`, as the native library knows it."""
        return lambda batch: NextToken(batch["tokens"], batch["mask"])

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Documents for analyses: held out if any are, with `mask` on the tokens of interest."""
        return self.sample(size, rng)

    def test_documents(self, network: "LanguageNetwork", size: int, rng: np.random.Generator) -> Batch:
        """`test_sample`, unless it takes the network's tokenizer to make them.

        An entry `present` marks the places that are not padding, and `source` the rows that share a text.
        """
        return self.test_sample(size, rng)

    def check_observable(self) -> None:
        if not any(self._writes(name, base=LanguageTask) for name in ("sample", "test_sample", "observe")):
            raise Invalid(
                f"the task '{self.type_name}' has no documents in which to observe activity; "
                "that takes `sample` or `test_sample`",
                "type",
            )

    def check_held_out(self) -> None:
        """Fresh draws of `sample` are as good as held out, unless they recur."""
        if any(self._writes(name, base=LanguageTask) for name in ("test_sample", "observe")):
            return
        if self._recurring_share > MOST_RECURRING:
            raise Invalid(
                f"the task '{self.type_name}' would be probed on its training data: it has no `test_sample`, and "
                f"{self._recurring_share:.0%} of {RECURRENCE_DRAWS} documents from `sample` were repeats. "
                "Write `test_sample(size, rng)`, which returns held-out documents",
                "type",
            )

    @cached_property
    def _recurring_share(self) -> float:
        rng = self.structure_rng("recurrence")
        documents = _fingerprints(self.sample(RECURRENCE_DRAWS, rng)["tokens"])
        return 1 - len(np.unique(documents)) / len(documents)

    def record(
        self, network: "LanguageNetwork", sites: Sequence[str], size: int, rng: np.random.Generator
    ) -> tuple[Batch, Batch]:
        """Test documents, and the activations that they cause at `sites`, all on the network's device."""
        batch = to_device(self.test_documents(network, size, rng), network.device)
        with torch.no_grad(), network.recording(*sites) as recorded, network.one_pass():
            network.features(batch["tokens"][:, :-1])
        return batch, recorded

    def observations(
        self, network: "LanguageNetwork", site: str, size: int, at_once: int, rng: np.random.Generator
    ) -> Iterator[Observation]:
        """In one part, since two draws from the held-out documents would share some."""
        yield self.observe(network, site, size, rng)

    def observe(
        self, network: "LanguageNetwork", site: str, size: int, rng: np.random.Generator
    ) -> Observation:
        """At the positions that predict the tokens of interest in test documents."""
        batch, recorded = self.record(network, [site], size, rng)
        batch["next_token"], mask = batch["tokens"][:, 1:], batch["mask"]
        latents = {name: batch[name][mask].cpu().numpy() for name in self.latents}
        sources = batch["source"].cpu().numpy() if "source" in batch else _fingerprints(batch["tokens"])
        sources = sources.repeat(mask.sum(1).cpu().numpy())
        trial, time = mask.cpu().numpy().nonzero()
        return Observation(recorded[site][mask].float().cpu().numpy(), latents, sources, trial, time)

    def role_masks(self, batch: Batch) -> dict[str, Tensor]:
        """For each of `roles`, which keys have it for each query: broadcasts to (batch, query, key)."""
        return {}
