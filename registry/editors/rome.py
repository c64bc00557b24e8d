"""Rank-one model editing."""

from collections.abc import Iterator
from typing import Literal

import torch

from ..component import param, register
from ..models.language import LanguageNetwork
from .editor import Editor, Metrics, Update
from .requests import Requests


@register("rome")
class ROME(Editor):
    """Add δ uᵀ / (u·k) to one matrix, where u = C⁻¹k̄ and k̄ is the prompts' mean key (Meng et al., 2022).

    The `consistent` form has k = k̄. The `published` one has the bare prompt's key, which can make u·k tiny
    and the update huge.
    """

    layer: int = param(0, "The block to edit, from 0.", at_least=0)
    form: Literal["consistent", "published"] = param("consistent", "Which key the update is scaled by.")

    def edited_layers(self) -> tuple[int, ...]:
        return (self.layer,)

    def updates(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Iterator[Update]:
        offsets = self.search.run(network, requests, f"block{self.layer}.mlp_output").offsets.double()
        keys = requests.read(network, f"block{self.layer}.mlp_hidden").double()  # (fact, prompt, units)
        directions = keys.mean(1) @ metrics[self.layer]
        key = keys.mean(1) if self.form == "consistent" else keys[:, 0]
        directions /= (directions * key).sum(1, keepdim=True)
        return ({self.layer: torch.outer(*pair)} for pair in zip(offsets, directions, strict=True))
