"""Editors that spread a change over several layers."""

import math
from collections.abc import Iterator
from typing import Self

import torch
from torch import Tensor

from ..component import Invalid, param, register, schema
from ..models.language import LanguageModel, LanguageNetwork
from .editor import Editor, Metrics, Update, applied, default_layers, unplaced
from .requests import Requests
from .search import ValueSearch

NULL_BELOW = 0.02


def _keys(network: LanguageNetwork, requests: Requests, layer: int) -> Tensor:
    """(fact, units). The bare prompt weighs as much as the others together."""
    each = requests.read(network, f"block{layer}.mlp_hidden").double()
    return (each[:, 0] + each[:, 1:].mean(1)) / 2 if each.shape[1] > 1 else each[:, 0]


@schema
class SpreadingEditor(Editor):
    """Find the output wanted of the last edited block, and let each layer write its share of what is missing.

    With keys K, shares E and the layer's metric M, the update is E (I + KᵀMK)⁻¹ KᵀM. This equals the
    published forms by the push-through identity, and solves for facts instead of for hidden units.
    """

    layers: tuple[int, ...] | None = param(
        (0,), "The blocks to edit, from 0. In `fact_edits`, null chooses them.", at_least=0
    )
    search: ValueSearch = param(ValueSearch(clamp=0.75), "How the new value is found.")

    def __attrs_post_init__(self) -> None:
        if self.layers is not None and (not self.layers or list(self.layers) != sorted(set(self.layers))):
            raise Invalid(f"layers must be one or more in rising order, not {list(self.layers)}", "layers")

    def placed(self, model: LanguageModel) -> Self:
        return self.changed(layers=default_layers(model)) if self.layers is None else self

    def edited_layers(self) -> tuple[int, ...]:
        if self.layers is None:
            raise unplaced()
        return self.layers

    def value_site(self) -> str:
        return f"block{self.edited_layers()[-1]}"

    def updates(
        self, network: LanguageNetwork, requests: Requests, metrics: Metrics, together: int = 1
    ) -> Iterator[Update]:
        """One update for each run of `together` requests."""
        wanted = requests.read(network, self.value_site())[:, 0] + self.offsets(network, requests)
        for group, outputs in zip(requests.groups(together), wanted.split(together), strict=True):
            yield self._spread(network, group, outputs.double(), metrics)

    def together(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Update:
        return next(self.updates(network, requests, metrics, len(requests)))

    def _spread(
        self, network: LanguageNetwork, requests: Requests, wanted: Tensor, metrics: Metrics
    ) -> Update:
        update: dict[int, Tensor] = {}
        layers = self.edited_layers()
        for done, layer in enumerate(layers):
            with applied(network, update):
                keys = _keys(network, requests, layer)
                missing = wanted - requests.read(network, f"block{layers[-1]}")[:, 0]
                directions = self.directions(network, requests, layer, keys, metrics[layer])
            overlaps = directions @ keys.T
            overlaps.diagonal().add_(1)
            update[layer] = missing.T / (len(layers) - done) @ torch.linalg.solve(overlaps, directions)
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
    eigenvalues. In a sequence, the keys of earlier edits are kept as well.
    """

    null_below: float = param(NULL_BELOW, "Eigenvalues of C under this count as zero.", above=0)
    damping: float = param(10.0, "a, the penalty on the update's size.", above=0)
    null_share: float | None = param(
        None,
        "In place of null_below: this share of the eigenvalues count as zero.",
        above=0,
        at_most=1,
        absent_at=None,
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.null_share is not None and self.null_below != NULL_BELOW:
            raise Invalid("null_below has no effect unless null_share is null", "null_below")

    def after(self, network: LanguageNetwork, done: Requests, metrics: Metrics) -> Metrics:
        """Adding KKᵀ to the matrix that is inverted, by the Woodbury identity."""
        later = {}
        for layer, metric in metrics.items():
            directions = (keys := _keys(network, done, layer)) @ metric
            overlaps = directions @ keys.T
            overlaps.diagonal().add_(1)
            later[layer] = metric - directions.T @ torch.linalg.solve(overlaps, directions)
        return later

    def metric(self, moment: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(moment)
        count = (
            math.ceil(self.null_share * len(values))
            if self.null_share
            else int((values < self.null_below).sum())
        )
        null = vectors[:, :count]
        if not null.numel():
            raise Invalid(
                f"no eigenvalue of C is below {self.null_below}; the least is {values[0]:.3g}", "editor"
            )
        return null @ null.T / self.damping
