"""What an editor promises."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..component import Component, Invalid, param, schema
from ..models.language import LanguageModel, LanguageNetwork
from ..unwritten import unwritten
from .requests import Requests
from .search import ValueSearch

Update = Mapping[int, Tensor]  # Layer -> what to add to its MLP's last matrix.
Metrics = Mapping[int, Tensor]  # Layer -> the matrix that turns a key into the direction to write along.


@contextmanager
def applied(network: LanguageNetwork, update: Update) -> Iterator[None]:
    """Add `update` for the length of a block, then put copies of the old weights back."""
    originals = {layer: network.mlp_matrix(layer).clone() for layer in update}
    try:
        for layer, change in update.items():
            network.mlp_matrix(layer).add_(change.to(originals[layer]))
        yield
    finally:
        for layer, original in originals.items():
            network.mlp_matrix(layer).copy_(original)


def key_moment(network: LanguageNetwork, layer: int, corpus: np.ndarray) -> Tensor:
    """C, the mean of k kᵀ over every position of `corpus` (rows, time), where k is the matrix's input."""
    site, units = f"block{layer}.mlp_hidden", network.mlp_matrix(layer).shape[1]
    total = torch.zeros(units, units, dtype=torch.float64, device=network.device)
    for tokens in network.passes(corpus):
        with torch.no_grad(), network.recording(site) as recorded, network.one_pass():
            network.features(tokens)
        keys = recorded[site].flatten(0, 1).double()
        total.addmm_(keys.T, keys)
    return total / corpus.size


@schema
class Editor(Component, kind="editor"):
    """Write `edited_layers` and `updates`. An editor leaves the network as it finds it."""

    search: ValueSearch = param(ValueSearch(), "How the new value is found.")
    ridge: float = param(0.0, "Added to the diagonal of C, as a share of the diagonal's mean.", at_least=0)

    def edited_layers(self) -> tuple[int, ...]:
        raise unwritten(self, "edited_layers")

    def updates(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Iterator[Update]:
        """One update for each request, each to be applied to the unedited network."""
        raise unwritten(self, "updates")

    def check(self, model: LanguageModel) -> None:
        layers = sum(site.endswith(".mlp_hidden") for site in model.sites())
        if max(self.edited_layers()) >= layers:
            has = f"MLPs in layers 0 to {layers - 1}" if layers else "no MLP"
            raise Invalid(
                f"layer {max(self.edited_layers())} cannot be edited: the model has {has}", "editor"
            )

    def metrics(self, network: LanguageNetwork, corpus: np.ndarray) -> Metrics:
        """What `updates` needs to know of ordinary text, whose keys it should disturb least."""
        found = {}
        for layer in self.edited_layers():
            moment = key_moment(network, layer, corpus)
            moment.diagonal().add_(self.ridge * moment.diagonal().mean())
            found[layer] = self.metric(moment)
        return found

    def metric(self, moment: Tensor) -> Tensor:
        factor, failed = torch.linalg.cholesky_ex(moment)
        if failed:
            raise Invalid(
                f"the text's keys do not span all {len(moment)} units; use more, or a ridge", "editor"
            )
        return torch.cholesky_inverse(factor)
