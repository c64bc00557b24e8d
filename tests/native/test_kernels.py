"""Each kernel gives the torch network's outputs, loss and gradients, in every build that this processor runs."""

import copy
import os
from pathlib import Path

import attrs
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, mse_loss

import modelsys as ms
from modelsys.parts import RNN, Transformer
from modelsys.registry.models.connectivity import Autapses, Dense, Feedforward
from modelsys.registry.models.language.transformer import TransformerNetwork
from modelsys.registry.models.recurrent import RecurrentNetwork
from modelsys.registry.native import choice
from modelsys.registry.native.adam import NativeAdam
from modelsys.registry.native.fused import FusedLoss
from modelsys.registry.native.library import Library, load, runnable_builds
from modelsys.registry.native.objectives import NextToken, Targets
from modelsys.registry.streams import torch_stream

SANITIZED = os.environ.get("MODELSYS_SANITIZED")  # A build that test_build.py has made.
SEEDS, TRIALS = st.integers(0, 2**31), st.integers(1, 40)
examples = settings(max_examples=40)


@pytest.fixture(scope="module", params=runnable_builds()[: 1 if SANITIZED else None])
def library(request, native):
    return Library.at(Path(SANITIZED), request.param) if SANITIZED else load(request.param)


@attrs.frozen(kw_only=True)
class Scattered(ms.Connectivity):
    density: float

    def mask(self, units):
        return torch.rand(units, units) < self.density


@attrs.frozen
class Counting:
    library: Library
    calls: list = attrs.Factory(list)

    def call(self, function, *arguments):
        self.calls.append(function)
        return self.library.call(function, *arguments)


def natively(library, network):
    return choice.taking(choice.Path("", library, network.options.native_kernel), network)


def gradients(network):
    named = network.named_parameters()
    return {name: torch.zeros_like(each) if each.grad is None else each.grad for name, each in named}


def assert_close(found, expected):
    """A gradient that is 0 but for rounding is judged by the size of the largest."""
    assert found.keys() == expected.keys()
    sizes = {name: each.detach().norm() for name, each in expected.items()}
    for name in expected:
        gap = (found[name] - expected[name]).detach().norm()
        assert gap <= 2e-4 * sizes[name] + 2e-6 * max(sizes.values()), name


def assert_pass_agrees(library, network, run):
    """Under a loss that the kernel knows nothing of, and with no gradients at all."""

    def results(network):
        with torch_stream(0):
            outputs = run(network)
            sum((each * torch.randn(each.shape)).sin().sum() for each in outputs).backward()
        with torch_stream(0), torch.no_grad():
            return dict(enumerate([*outputs, *run(network)])), gradients(network)

    expected = results(copy.deepcopy(network))
    with natively(counting := Counting(library), network) as kernel:
        kernel.is_checked = True  # The product's own check would hide the numbers.
        found = results(network)
    assert len(counting.calls) == 3
    for pair in zip(found, expected, strict=True):
        assert_close(*pair)


def assert_loss_agrees(library, network, objective, loss):
    twin = copy.deepcopy(network)
    with torch_stream(0):
        expected = loss(twin) + twin.penalty()
    (expected / 2).backward()
    with natively(library, network) as kernel, torch_stream(0):
        kernel.is_checked = True
        fused = FusedLoss.of(
            kernel, None, lambda batch: objective
        )  # With no task, nothing can fall to torch.
        fused.begin()
        found = fused.add({}, 0.5)
    assert found["loss"] == pytest.approx(expected.item(), rel=1e-4, abs=1e-6)
    assert_close(gradients(network), gradients(twin))


@st.composite
def transformers(draw):
    """A network with no weight at 0 or 1, documents, and the places that count."""

    def choose(*options):
        return draw(st.sampled_from(options))

    encoding, heads = choose("learned", "rotary", "sinusoidal", "none"), draw(st.integers(1, 4))
    size = draw(st.integers(3, 13))
    mlp_width = choose(None, 1, 21, 0)
    options = Transformer(
        layers=draw(st.integers(1, 3)),
        heads=heads,
        width=heads * (size + size % 2 if encoding == "rotary" else size),
        mlp_width=mlp_width,
        activation="gelu" if mlp_width == 0 else choose("gelu", "relu", "silu", "swiglu"),
        norm=choose("layer", "rms", "none"),
        position_encoding=encoding,
        position_base=choose(10_000.0, 30.0) if encoding in ("rotary", "sinusoidal") else 10_000.0,
        positions=choose(None, 2) if encoding == "learned" else None,
        tied=choose(True, False),
        bias=choose(True, False),
        init_std="fan_in",
    )
    vocabulary, time, batch = draw(st.integers(2, 40)), choose(1, 2, 3, 4, 5, 7, 18, 35, 70), draw(TRIALS)
    with torch_stream(draw(SEEDS)), torch.no_grad():
        network = TransformerNetwork(options, ms.Tokens(vocabulary, time))
        for weight in network.parameters():
            weight += 0.05 * torch.randn_like(weight)
        first, end = torch.randint(time + 1, (2, batch, 1)).sort(0).values
        places = torch.arange(time)
        wanted = choose(places < end, places == first, (places >= first) & (torch.rand(batch, time) < 0.5))
        wanted[-1, -1] |= ~wanted.any()
        return network, torch.randint(vocabulary, (batch, time + 1)), wanted


@examples
@given(transformers())
def test_a_transformer_under_its_own_loss(library, case):
    network, tokens, wanted = case

    def loss(network):
        return cross_entropy(network(tokens[:, :-1])[wanted], tokens[:, 1:][wanted])

    assert_loss_agrees(library, network, NextToken(tokens, wanted), loss)


@examples
@given(transformers(), st.booleans())
def test_a_transformer_under_any_loss(library, case, is_whole):
    network, tokens, wanted = case
    inputs = tokens[:, :-1]
    assert_pass_agrees(
        library, network, lambda net: [net(inputs) if is_whole else net.features_at(inputs, wanted)]
    )


@settings(max_examples=10)
@given(transformers())
def test_reading_prompts_after_any_block(library, case):
    network, tokens, wanted = case
    prompts = tokens[:, :-1].masked_fill(wanted.cumsum(1) - wanted.long() > 0, -1).numpy()
    network.rows_at_once = 17
    for site in network.options.stream_sites():
        expected = dict(enumerate(network.read(prompts, site)))
        with natively(library, network):
            assert_close(dict(enumerate(network.read(prompts, site))), expected)


@st.composite
def recurrent_networks(draw, fewest_steps=1):
    """A network, packed inputs of which some channels are silent, each step's number of rows, and a cue."""

    def choose(*options):
        return draw(st.sampled_from(options))

    units, rank = draw(st.integers(2, 70)), choose(None, None, 1, 2)
    wirings = Dense(), Scattered(density=0.08), Scattered(density=0.6), Autapses(), Feedforward()
    options = RNN(
        units=units,
        activation=choose("relu", "tanh", "sigmoid", "linear"),
        bias=choose(True, False),
        connectivity=Dense() if rank else choose(*wirings),
        rank=rank,
        excitatory=choose(None, None, 0.8),
        time_constant=choose(1.0, 3.5),
        noise=choose(0.0, 0.3),
        recurrent_penalty=choose(0.0, 0.01),
        init="uniform",
    )
    signals = ms.Signals(draw(st.integers(1, 40)), draw(st.integers(1, 40)), choose(0, 3, 19))
    batch, time = draw(TRIALS), max(fewest_steps, choose(1, 2, 4, 9, 18, 70))
    with torch_stream(draw(SEEDS)):
        network = RecurrentNetwork(options, signals)
        for weight in network.recurrent.parameters():
            weight.data *= 0.5  # Chaos would magnify the rounding.
        lengths = torch.randint(1, time + 1, (batch - 1,)).tolist()
        sizes = [1 + sum(length > step for length in lengths) for step in range(time)]
        inputs = torch.randn(sum(sizes), signals.inputs) * (torch.rand(signals.inputs) < choose(1, 0.3))
        return network, inputs, sizes, torch.randn(batch, signals.start) if signals.start else None


@examples
@given(recurrent_networks(), st.sampled_from(["labels", "distribution", "squares"]))
def test_a_recurrent_network_under_its_own_loss(library, case, kind):
    network, inputs, sizes, start = case
    with torch_stream(1):
        targets = torch.rand(len(inputs), network.readout.out_features)
    targets = targets.argmax(1) if kind == "labels" else targets

    def loss(network):
        outputs = network.read(network.unroll(inputs, sizes, start, None, network.drive_noise(inputs)))[0]
        return (mse_loss if kind == "squares" else cross_entropy)(outputs, targets)

    assert_loss_agrees(library, network, Targets(kind, inputs, sizes, targets, start), loss)


@examples
@given(recurrent_networks(fewest_steps=8), st.sampled_from(["packed", "cued", "carried", "states alone"]))
def test_a_recurrent_network_under_any_loss(library, case, use):
    network, inputs, sizes, start = case

    def run(network):
        if use == "packed":
            return [network.forward_packed(inputs, sizes)]
        state = torch.randn(sizes[0], network.state_size) if use == "carried" else None
        trace = network(torch.randn(len(sizes), sizes[0], inputs.shape[1]), start, state)
        return [trace.hidden] if use == "states alone" else list(trace)

    assert_pass_agrees(library, network, run)


@settings(max_examples=15)
@given(st.sampled_from([torch.optim.Adam, torch.optim.AdamW]), st.sampled_from([None, 0.1, 1e4]), SEEDS)
def test_clipping_and_adam(library, kind, clip, seed):
    with torch_stream(seed):
        ours = [
            torch.randn(size, requires_grad=True) for size in (*torch.randint(1, 70, (3,)).tolist(), 5000)
        ]
        theirs = copy.deepcopy(ours)
        optimizers = [
            kind(
                [{"params": each[:2], "weight_decay": 0.1}, {"params": each[2:]}],
                0.01,
                (0.8, 0.9),
                weight_decay=0,
            )
            for each in (ours, theirs)
        ]
        adam = NativeAdam(library, optimizers[0], [0.02, 0.02], clip)
        for step in range(4):
            for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
                one.grad = other.grad = None if number == step else torch.randn_like(one)
            assert adam.step(0.5)
            if clip:
                torch.nn.utils.clip_grad_norm_(theirs, clip)
            optimizers[1].step()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(each.state_dict()["state"] for each in optimizers))


def test_a_second_derivative_is_torchs(native):
    with torch_stream(0):
        network = RecurrentNetwork(RNN(units=9, activation="tanh", rank=2, time_constant=2), ms.Signals(2, 3))
        inputs, twin = torch.randn(10, 5, 2), copy.deepcopy(network)

    def penalise(network):
        first = torch.autograd.grad(
            network(inputs).output.square().sum(), [*network.parameters()], create_graph=True
        )
        sum(each.square().sum() for each in first).backward()
        return gradients(network)

    with natively(native, network):
        assert_close(penalise(network), penalise(twin))


@pytest.mark.parametrize("token", [-1, 5])
def test_a_token_out_of_range_gets_torchs_error(library, token):
    network = TransformerNetwork(Transformer(width=8), ms.Tokens(5, 3))
    with natively(library, network), pytest.raises(IndexError):
        network(torch.full((4, 3), token))
