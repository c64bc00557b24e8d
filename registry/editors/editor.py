"""What an editor promises."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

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
SLACK = 0.02  # The share of an update that a spared token may keep, in case its key is like the edited one.
DEPTH = 0.25  # How far through a model the last of the default layers lies.


def default_layers(model: LanguageModel) -> tuple[int, ...]:
    """The two that are edited if none is named. An editor of one layer takes the earlier."""
    layers = mlp_layers(model) or [0]
    return tuple(layers[: int(DEPTH * len(layers)) + 1][-2:])


def unplaced() -> Invalid:
    return Invalid("only `fact_edits` chooses layers by itself; name them here", "editor")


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


def key_moments(network: LanguageNetwork, layers: Sequence[int], corpus: np.ndarray) -> dict[int, Tensor]:
    """C, the mean of k kᵀ over every position of `corpus` (rows, time), where k is the matrix's input."""
    sites = {layer: f"block{layer}.mlp_hidden" for layer in sorted(layers)}
    *earlier, last = sites.values()
    totals: dict[int, Any] = dict.fromkeys(sites, 0)
    for tokens in network.passes(corpus):
        with torch.no_grad(), network.recording(*earlier) as recorded, network.one_pass():
            recorded[last] = network.activation(tokens, last)
        for layer, site in sites.items():
            keys = recorded[site].flatten(0, 1).double()
            totals[layer] += keys.T @ keys
    return {layer: total / corpus.size for layer, total in totals.items()}


def key_moment(network: LanguageNetwork, layer: int, corpus: np.ndarray) -> Tensor:
    return key_moments(network, [layer], corpus)[layer]


def check_layers(model: LanguageModel, layers: Sequence[int], field: str) -> None:
    having = mlp_layers(model)
    if lacking := [layer for layer in layers if layer not in having]:
        has = (
            f"MLPs in layers {having[0]} to {having[-1]}"
            if having
            else "no MLP that every token goes through"
        )
        raise Invalid(f"layer {lacking[-1]} cannot be edited: the model has {has}", field)


def mlp_layers(model: LanguageModel) -> list[int]:
    return [int(site[5:].partition(".")[0]) for site in model.sites() if site.endswith(".mlp_hidden")]


@schema
class Editor(Component, kind="editor"):
    """Write `edited_layers` and `updates`. An editor leaves the network as it finds it."""

    search: ValueSearch = param(ValueSearch(), "How the new value is found.")
    ridge: float = param(0.0, "Added to the diagonal of C, as a share of the diagonal's mean.", at_least=0)
    spare_prompt: bool = param(
        False,
        "Keep the update away from the prompt's other tokens, which like prompts share.",
        absent_at=False,
    )

    def edited_layers(self) -> tuple[int, ...]:
        raise unwritten(self, "edited_layers")

    def value_site(self) -> str:
        """Where its search adds an offset."""
        raise unwritten(self, "value_site")

    def offsets(self, network: LanguageNetwork, requests: Requests) -> Tensor:
        """What its search finds: (fact, units)."""
        if requests.offsets is None or np.isnan(requests.offsets).any():
            return self.search.run(network, requests, self.value_site()).offsets
        return torch.as_tensor(requests.offsets, device=network.device)

    def updates(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Iterator[Update]:
        """One update for each request, each to be applied to the unedited network."""
        raise unwritten(self, "updates")

    def together(self, network: LanguageNetwork, requests: Requests, metrics: Metrics) -> Update:
        """One update that writes all the requests."""
        raise unwritten(self, "together")

    def after(self, network: LanguageNetwork, done: Requests, metrics: Metrics) -> Metrics:
        """The metrics for the next edit of a sequence, once `done` has been written."""
        return metrics

    def placed(self, model: LanguageModel) -> Self:
        """With any layers that were left open chosen for this model."""
        return self

    def check(self, model: LanguageModel) -> None:
        check_layers(model, self.edited_layers(), "editor")

    def metrics(self, network: LanguageNetwork, corpus: np.ndarray) -> Metrics:
        """What `updates` needs to know of ordinary text, whose keys it should disturb least."""
        return self.metrics_from(key_moments(network, self.edited_layers(), corpus))

    def metrics_from(self, moments: Mapping[int, Tensor]) -> Metrics:
        found = {}
        for layer in self.edited_layers():
            moment = moments[layer].to(torch.float64, copy=True)
            moment.diagonal().add_(self.ridge * moment.diagonal().mean())
            found[layer] = self.metric(moment)
        return found

    def directions(
        self, network: LanguageNetwork, requests: Requests, layer: int, keys: Tensor, metric: Tensor
    ) -> Tensor:
        """For each fact's key, the direction (fact, units) that an update responds to."""
        found = keys @ metric
        if not self.spare_prompt:
            return found
        spared = []
        for rows in network.pass_slices(len(requests)):
            others = requests[rows].read_others(network, f"block{layer}.mlp_hidden").double()
            overlaps = (theirs := others @ metric) @ others.mT
            own = overlaps.diagonal(dim1=1, dim2=2)
            own += SLACK * own + (own == 0)
            weights = torch.linalg.solve(overlaps, others @ found[rows, :, None])
            spared.append(found[rows] - (weights * theirs).sum(1))
        return torch.cat(spared)

    def metric(self, moment: Tensor) -> Tensor:
        factor, failed = torch.linalg.cholesky_ex(moment)
        if failed:
            raise Invalid(
                f"the text's keys do not span all {len(moment)} units; use more, or a ridge", "editor"
            )
        return torch.cholesky_inverse(factor)
