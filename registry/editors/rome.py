"""Rank-one model editing."""

from collections.abc import Iterator
from typing import Literal, Self

import torch
from torch import Tensor

from ..component import param, register
from ..models.language import LanguageModel, LanguageNetwork
from .editor import Editor, Metrics, Update, default_layers, unplaced
from .requests import Requests


@register("rome")
class ROME(Editor):
    """Add δ uᵀ / (u·k) to one matrix, where u = C⁻¹k̄ and k̄ is the prompts' mean key (Meng et al., 2022).

    The `consistent` form has k = k̄. The `published` one has the bare prompt's key, which can make u·k tiny
    and the update huge. Several facts are written together by solving for all their keys at once.
    """

    layer: int | None = param(0, "The block to edit, from 0. In `fact_edits`, null chooses one.", at_least=0)
    form: Literal["consistent", "published"] = param("consistent", "Which key the update is scaled by.")

    def placed(self, model: LanguageModel) -> Self:
        return self.changed(layer=default_layers(model)[0]) if self.layer is None else self

    def edited_layers(self) -> tuple[int, ...]:
        if self.layer is None:
            raise unplaced()
        return (self.layer,)

    def value_site(self) -> str:
        return f"block{self.edited_layers()[0]}.mlp_output"

    def updates(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Iterator[Update]:
        (layer,), (offsets, directions, keys) = self.edited_layers(), self._parts(network, requests, metrics)
        directions /= (directions * keys).sum(1, keepdim=True)
        return ({layer: torch.outer(*pair)} for pair in zip(offsets, directions, strict=True))

    def together(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Update:
        (layer,), (offsets, directions, keys) = self.edited_layers(), self._parts(network, requests, metrics)
        # Two facts about one subject can have one key, and then get the mean of their offsets.
        return {layer: offsets.T @ torch.linalg.pinv(directions @ keys.T, rtol=1e-6) @ directions}

    def _parts(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> tuple[Tensor, ...]:
        """δ, u and k, with a row for each fact."""
        (layer,) = self.edited_layers()
        offsets = self.offsets(network, requests).double()
        keys = requests.read(network, f"block{layer}.mlp_hidden").double()  # (fact, prompt, units)
        directions = self.directions(network, requests, layer, keys.mean(1), metrics[layer])
        return offsets, directions, keys.mean(1) if self.form == "consistent" else keys[:, 0]
