"""Editors that spread a change over several layers."""

from collections.abc import Iterator

import torch
from torch import Tensor

from ..component import Invalid, param, register, schema
from ..models.language import LanguageNetwork
from .editor import Editor, Metrics, Update, applied
from .requests import Requests
from .search import ValueSearch


@schema
class SpreadingEditor(Editor):
    """Find the output wanted of the last edited block, and let each layer write its share of what is missing.

    With keys K, shares E and the layer's metric M, the update is E (I + KᵀMK)⁻¹ KᵀM. This equals the
    published forms by the push-through identity, and solves for facts instead of for hidden units.
    """

    layers: tuple[int, ...] = param((0,), "The blocks to edit, from 0.", at_least=0)
    search: ValueSearch = param(ValueSearch(clamp=0.75), "How the new value is found.")

    def __attrs_post_init__(self) -> None:
        if not self.layers or list(self.layers) != sorted(set(self.layers)):
            raise Invalid(f"layers must be one or more in rising order, not {list(self.layers)}", "layers")

    def edited_layers(self) -> tuple[int, ...]:
        return self.layers

    def updates(
        self, network: LanguageNetwork, requests: Requests, metrics: Metrics, together: int = 1
    ) -> Iterator[Update]:
        """One update for each run of `together` requests."""
        site = f"block{self.layers[-1]}"
        wanted = requests.read(network, site)[:, 0] + self.search.run(network, requests, site).offsets
        for group, outputs in zip(requests.groups(together), wanted.split(together), strict=True):
            yield self._spread(network, group, outputs.double(), metrics)

    def _spread(
        self, network: LanguageNetwork, requests: Requests, wanted: Tensor, metrics: Metrics
    ) -> Update:
        update: dict[int, Tensor] = {}
        for done, layer in enumerate(self.layers):
            with applied(network, update):
                each = requests.read(network, f"block{layer}.mlp_hidden").double()  # (fact, prompt, units)
                missing = wanted - requests.read(network, f"block{self.layers[-1]}")[:, 0]
            keys = (each[:, 0] + each[:, 1:].mean(1)) / 2 if each.shape[1] > 1 else each[:, 0]
            directions = keys @ metrics[layer]
            overlaps = directions @ keys.T
            overlaps.diagonal().add_(1)
            update[layer] = missing.T / (len(self.layers) - done) @ torch.linalg.solve(overlaps, directions)
        return update


@register("memit")
class MEMIT(SpreadingEditor):
    """Add E Kᵀ (λC + KKᵀ)⁻¹ to each of several matrices in turn (Meng et al., 2023)."""

    preservation: float = param(10.0, "λ, the weight of old keys against new. GPT-2 XL takes 20000.", above=0)

    def metric(self, moment: Tensor) -> Tensor:
        return super().metric(moment) / self.preservation


@register("alphaedit")
class AlphaEdit(SpreadingEditor):
    """MEMIT within the directions that ordinary keys hardly use (Fang et al., 2025).

    The update is the transpose of (PKKᵀ + aI)⁻¹ PKEᵀ, where P projects onto the eigenvectors of C with small
    eigenvalues. Each update is made to the unedited model, so there are no keys of earlier edits to keep.
    """

    null_below: float = param(0.02, "Eigenvalues of C under this count as zero.", above=0)
    damping: float = param(10.0, "a, the penalty on the update's size.", above=0)

    def metric(self, moment: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(moment)
        null = vectors[:, values < self.null_below]
        if not null.numel():
            raise Invalid(
                f"no eigenvalue of C is below {self.null_below}; the least is {values[0]:.3g}", "editor"
            )
        return null @ null.T / self.damping
