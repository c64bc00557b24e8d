"""Rows that are merged into trees give what they do apart, and a model that cannot read a tree is given none."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny_models import ARCHITECTURES, MIXTURE, save_tiny

from modelsys.registry.models.language.prefixes import FEATURES, Offsets, activations
from modelsys.registry.models.language.pretrained import Pretrained
from modelsys.registry.tasks.language.rows import lengths, stacked_rows

# Of three tokens, so that many have a prefix in common, and some are equal.
ROWS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=9), min_size=1, max_size=12)


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    folders = {name: save_tiny(tmp_path_factory.mktemp(name), name) for name in ARCHITECTURES | MIXTURE}
    return {name: Pretrained(name=folder).build(None) for name, folder in folders.items()}


def tokens_read(network, *arguments):
    """By each pass of `activations`."""
    assert network.largest_tree is not None  # Its own trial passes come first.
    counts, embedding = [], network.model.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel())):
        activations(network, *arguments)
    return counts


@pytest.mark.parametrize("architecture", ARCHITECTURES | MIXTURE)
@settings(max_examples=5)
@given(ROWS, st.sampled_from([1, 32]), st.integers(0, 99))
def test_activations_and_gradients_are_those_of_each_row_alone(networks, architecture, lists, at_once, seed):
    network, rng, rows = (
        networks[architecture],
        np.random.default_rng(seed),
        stacked_rows(list(map(np.array, lists))),
    )
    network.rows_at_once = at_once
    numbers, (edited, read) = np.arange(len(rows)), rng.integers(lengths(rows), size=(2, len(rows)))
    offsets = torch.tensor(rng.normal(size=(len(rows), 16)), dtype=torch.float32, requires_grad=True)

    def alone(row):
        is_edited = torch.arange(len(lists[row]))[:, None] == edited[row]
        with (
            network.editing({"block0": lambda x: x + is_edited * offsets[row]}),
            network.recording("block1") as seen,
        ):
            return network.features(torch.tensor([lists[row]]))[0, -1], seen["block1"][0, read[row]]

    def with_gradient(features, activity):
        return features, activity, torch.autograd.grad(features.sin().sum() + activity.sin().sum(), offsets)

    wanted = {FEATURES: (numbers, lengths(rows) - 1), "block1": (numbers, read)}
    found = activations(network, rows, wanted, Offsets("block0", edited, offsets))
    expected = map(torch.stack, zip(*map(alone, numbers), strict=True))
    torch.testing.assert_close(with_gradient(*found.values()), with_gradient(*expected), atol=2e-3, rtol=1e-3)


def test_each_prefix_is_read_once_unless_the_model_or_a_watcher_needs_rows(networks):
    rows = stacked_rows(list(map(np.array, [[1, 2, 3, 4], [5], [1, 2, 3, 6], [1, 2]])))
    asked = rows, {FEATURES: (np.arange(4), lengths(rows) - 1)}
    for name, network in networks.items():
        network.rows_at_once = 32
        expected = {"mamba": [16], "gemma2": [4, 4, 1]}.get(name, [6])  # gemma2's window holds 4 tokens.
        assert tokens_read(network, *asked) == expected, name
    with networks["llama"].editing({"block0": torch.neg}):
        assert tokens_read(networks["llama"], *asked) == [16]


def test_a_model_that_ignores_the_mask_is_given_no_tree(tmp_path):
    network = Pretrained(name=save_tiny(tmp_path, "llama")).build(None)
    network.model.register_forward_pre_hook(
        lambda _, args, options: (args, options | {"attention_mask": None}), with_kwargs=True
    )
    assert network.largest_tree == 0
