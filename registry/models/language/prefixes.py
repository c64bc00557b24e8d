"""Reading many rows of tokens with each distinct prefix computed once, and no padding.

Rows are merged into a tree, which a model that takes a mask reads as one sequence: each token sees only its
ancestors, and has its place in its own row. Any other model reads the rows as they are.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ...tasks.language.rows import BLANK
from .causal import Branches, LanguageNetwork

FEATURES = "features"  # As a site: the readout's input.
TREE = 256  # Tokens in a tree. Attention costs their square.
LONGEST_BRANCH = 48  # A row with more tokens of its own gains nothing from a tree.
LOGITS = 512  # Places whose logits are held at once.

Places = tuple[np.ndarray, np.ndarray]  # Rows, and places in them. They broadcast against each other.


class Offsets(NamedTuple):
    """What to add at one site, to one token of each row."""

    site: str
    places: np.ndarray  # (row,)
    values: Tensor  # (row, units)


class _Pass(NamedTuple):
    rows: np.ndarray  # The numbers of those that it reads.
    tokens: np.ndarray  # (batch, time)
    nodes: np.ndarray  # (row, place): where each of their tokens is in `tokens.ravel()`
    branches: Branches | None = None


def activations(
    network: LanguageNetwork, rows: np.ndarray, wanted: Mapping[str, Places], offsets: Offsets | None = None
) -> dict[str, Tensor]:
    """For each site, (..., units) at the places wanted of it. `rows` may be filled out with blanks."""
    asked = {site: np.broadcast_arrays(*places) for site, places in wanted.items()}
    ends = np.zeros(len(rows), int) if offsets is None else offsets.places + 1
    for numbers, places in asked.values():
        np.maximum.at(ends, numbers, places + 1)
    parts: dict[str, list[tuple[np.ndarray, Tensor]]] = {site: [] for site in wanted}
    for each in _passes(network, rows, ends, ends if offsets is None else offsets.places):
        seen, slots = _read(network, each, list(wanted), offsets), np.full(len(rows), -1)
        slots[each.rows] = np.arange(len(each.rows))
        for site, (numbers, places) in asked.items():
            here = slots[numbers] >= 0
            nodes = each.nodes[slots[numbers[here]], places[here]]
            parts[site].append((np.flatnonzero(here), seen[site].flatten(0, 1)[nodes]))
    found = {}
    for site, pieces in parts.items():
        order, values = zip(*pieces, strict=True)
        found[site] = torch.cat(values)[np.concatenate(order).argsort()].unflatten(0, asked[site][0].shape)
    return found


def scored(network: LanguageNetwork, features: Tensor, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """After each of `features` (place, width): -log p of its token, and the top token."""
    costs, top, given = [], [], torch.as_tensor(tokens, dtype=torch.long, device=features.device)
    for part, wanted in zip(features.split(LOGITS), given.split(LOGITS), strict=True):
        logits = network.readout(part).float()
        costs.append(cross_entropy(logits, wanted, reduction="none"))
        top.append(logits.argmax(1))
    return torch.cat(costs).cpu().numpy(), torch.cat(top).cpu().numpy()


def _read(
    network: LanguageNetwork, one: _Pass, sites: list[str], offsets: Offsets | None
) -> dict[str, Tensor]:
    tokens = torch.as_tensor(one.tokens, dtype=torch.long, device=network.device).clamp(min=0)
    with ExitStack() as stack:
        if one.branches:
            stack.enter_context(network.branching(one.branches))
        if offsets is not None:
            nodes = tokens.new_tensor(one.nodes[np.arange(len(one.rows)), offsets.places[one.rows]])
            stack.enter_context(
                network.editing({offsets.site: partial(_add, nodes, offsets.values[one.rows])})
            )
        if len(sites) == 1 and sites != [FEATURES]:
            return {sites[0]: network.activation(tokens, sites[0])}
        recorded = stack.enter_context(network.recording(*(site for site in sites if site != FEATURES)))
        with network.one_pass():
            features = network.features(tokens)
    return recorded | {FEATURES: features}


def _add(nodes: Tensor, values: Tensor, activation: Tensor) -> Tensor:
    return activation.flatten(0, 1).index_add(0, nodes, values.to(activation.dtype)).view_as(activation)


def _passes(
    network: LanguageNetwork, rows: np.ndarray, ends: np.ndarray, private: np.ndarray
) -> Iterator[_Pass]:
    """Of each row as far as its end. From the place `private` on, it shares no token with another."""
    plain = np.flatnonzero(ends)
    # Whoever records or edits a site expects (batch, time), and dropout should differ between rows.
    if not (network.is_any_watched or network.training) and (largest := network.largest_tree):
        cut = np.where(np.arange(rows.shape[1]) < ends[:, None], rows, BLANK)[:, : ends.max()]
        order = plain[np.lexsort(cut[plain].T[::-1])]  # Rows with a common prefix are then neighbours.
        shared = _shared(cut[order], private[order])
        own = ends[order] - np.maximum(shared, np.append(shared[1:], 0))
        is_merged = (own <= LONGEST_BRANCH) & (ends[order] <= largest)
        plain, order = np.sort(order[~is_merged]), order[is_merged]
        if len(order):
            longest = ends[order].max()
            size = min(largest, max(TREE, 2 * longest), network.rows_at_once * longest)
            yield from _trees(cut, order, ends[order], _shared(cut[order], private[order]), size)
    for part in network.pass_slices(len(plain)):
        tokens = rows[plain[part], : ends[plain[part]].max()]
        yield _Pass(plain[part], tokens, np.arange(tokens.size).reshape(tokens.shape))


def _shared(rows: np.ndarray, private: np.ndarray) -> np.ndarray:
    """How many leading tokens each row can take from the one before it."""
    common = np.logical_and.accumulate((rows[1:] == rows[:-1]) & (rows[1:] != BLANK), 1).sum(1)
    return np.append(0, np.minimum(common, np.minimum(private[1:], private[:-1])))


def _trees(
    rows: np.ndarray, order: np.ndarray, ends: np.ndarray, shared: np.ndarray, size: int
) -> Iterator[_Pass]:
    first = 0
    while first < len(order):
        totals = shared[first] + (ends - shared)[first:].cumsum()  # A tree's first row shares nothing.
        part = slice(first, first + int(np.searchsorted(totals, size, "right")))
        yield _tree(rows, order[part], ends[part], np.append(0, shared[part][1:]))
        first = part.stop


def _tree(rows: np.ndarray, order: np.ndarray, ends: np.ndarray, shared: np.ndarray) -> _Pass:
    time = np.arange(rows.shape[1])
    is_new = (shared[:, None] <= time) & (time < ends[:, None])
    owners, places = is_new.nonzero()
    nodes = np.zeros(is_new.shape, int)
    nodes[is_new] = np.arange(len(places))
    nodes = np.maximum.accumulate(nodes)  # A shared token is the latest that was made at its place.
    sees = (nodes[owners][:, places] == np.arange(len(places))) & (places <= places[:, None])
    return _Pass(order, rows[order[owners], places][None], nodes, Branches(places, sees))
