"""Architectures are served by their structure, and what cannot be served is refused at validation."""

import numpy as np
import pytest
import torch
import transformers
from tiny_models import ARCHITECTURES, fact, save_tiny, write_lines

import modelsys as ms
from modelsys.parts import (
    ActivationPatching,
    AttentionMaps,
    CounterFact,
    FactEdits,
    OwnText,
    Pretrained,
    Transformer,
)
from modelsys.registry.models.language.layout import Paths
from modelsys.registry.tasks.compositional.task import Compositions

TASK = Compositions(length=3)
TOKENS = torch.from_numpy(np.random.default_rng(0).integers(1, 12, size=(3, 6)))


@pytest.fixture(scope="module", params=["ours", *(name for name in ARCHITECTURES if name != "mamba")])
def model(request, tmp_path_factory):
    if request.param == "ours":
        return Transformer(width=16, init_std=0.3)
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("model"), request.param))


def test_the_heads_add_up_to_the_attention_output(model):
    network, heads = model.create(TASK), ["block1.head0", "block1.head1"]

    def output(*silenced):
        with network.editing(dict.fromkeys(silenced, torch.zeros_like)):
            return network.activation(TOKENS, "block1.attention_output")

    assert model.head_counts() == {0: 2, 1: 2}
    assert not torch.allclose(output(heads[0]), output(heads[1]))
    torch.testing.assert_close(output(heads[0]) + output(heads[1]) - output(*heads), output())
    assert output(*heads).std((0, 1)).max() < 1e-6  # Nothing is left but a bias.


def test_patterns_are_causal_and_leave_the_logits_alone(model):
    network = model.create(TASK)
    with network.recording("block0.pattern") as seen:
        logits = network(TOKENS)
    pattern = seen["block0.pattern"]
    assert pattern.shape == (3, 2, 6, 6) and not pattern.triu(1).any()
    torch.testing.assert_close(pattern.sum(-1), torch.ones(3, 2, 6))
    if "gemma2" not in str(
        type(getattr(network, "model", None))
    ):  # Its fused attention skips a cap on scores.
        torch.testing.assert_close(logits, network(TOKENS), atol=1e-4, rtol=0)


def test_paths_name_the_parts_and_wrong_ones_are_refused(tmp_path):
    folder = save_tiny(tmp_path, "qwen2")
    named = Pretrained(name=folder, paths=Paths(blocks="model.layers", mlp_output="self_attn.o_proj"))
    network = named.create(TASK)
    assert torch.equal(network.mlp_matrix(1), network.model.model.layers[1].self_attn.o_proj.weight)
    with pytest.raises(ms.Invalid, match=r"no list of modules. Did you mean 'model.layers'"):
        Pretrained(name=folder, paths=Paths(blocks="model.layer")).check(TASK)
    with pytest.raises(ms.Invalid, match=r"'mlp.up_proj' is no matrix that writes to the residual stream"):
        Pretrained(name=folder, paths=Paths(mlp_output="mlp.up_proj")).check(TASK)


def test_an_analysis_that_cannot_serve_an_architecture_says_so(tmp_path):
    mamba, mixture = (Pretrained(name=save_tiny(tmp_path / name, name)) for name in ("mamba", "mixtral"))
    facts = write_lines(tmp_path / "facts.jsonl", [fact(0)])
    pair = {"clean": "w1 is", "corrupted": "w2 is", "answer": "up", "wrong": "down"}
    text = OwnText(file=write_lines(tmp_path / "pairs.jsonl", [pair]), field="clean", length=8)
    with pytest.raises(ms.Invalid, match="attention heads in every block"):
        AttentionMaps().check(text, mamba)
    with pytest.raises(ms.Invalid, match=r"no 'attention' to patch. Give `parts: \[stream, mlp\]`"):
        ActivationPatching(pairs=text.file).check(text, mamba)
    with pytest.raises(ms.Invalid, match="no MLP that every token goes through"):
        FactEdits().check(CounterFact(file=facts), mixture)
    AttentionMaps().check(text, mixture)


def test_a_model_that_looks_ahead_is_refused(tmp_path):
    config = transformers.XLNetConfig(
        vocab_size=120, d_model=8, n_layer=1, n_head=2, d_inner=8, initializer_range=0.5
    )
    transformers.XLNetLMHeadModel(config).save_pretrained(tmp_path)
    with pytest.raises(ms.Invalid, match="not causal"):
        Pretrained(name=tmp_path).create(TASK)
