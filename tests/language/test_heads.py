"""Head scores, on a circuit that is wired by construction."""

import numpy as np
import pytest
import torch
from tiny_models import numbered_words, save_tiny

import modelsys as ms
from modelsys.analyses.language.heads import Pick
from modelsys.parts import HeadScores, OwnText, Pretrained, RepeatedSequences, TokenTable, Transformer
from modelsys.registry.component import Invalid

TASK = RepeatedSequences(vocabulary=8, length=9, distances=(5, 7), size=100)
MODEL = Transformer(layers=2, heads=2, width=32, mlp_width=0, norm="none", tied=False)
TOKEN, PLACE, PREVIOUS, ANSWER = (slice(first, first + 8) for first in range(0, 32, 8))


@pytest.fixture
@torch.no_grad()
def circuit():
    """block0.head0 fetches the token before, and block0.head1 finds copies. block1.head1 does induction."""
    network, eye = MODEL.create(TASK), torch.eye(8)
    for weight in network.parameters():
        weight.zero_()
    network.embedding.weight[:, TOKEN] = network.position.weight[:, PLACE] = network.readout.weight[
        :, ANSWER
    ] = eye
    (query, key, value), later = (block.qkv.weight.view(3, 2, 16, 32) for block in network.blocks)
    query[0, :8, PLACE], key[0, :8, PLACE], value[0, :8, TOKEN] = 400 * eye.roll(-1, 0), eye, eye
    network.blocks[0].attention_out.weight[PREVIOUS, :8] = eye
    query[1, :8, TOKEN], key[1, :8, TOKEN] = 400 * eye, eye
    query[1, 8:, PLACE], key[1, 8:, PLACE] = -200 * eye, eye  # Not itself.
    query, key, value = later
    query[1, :8, TOKEN], key[1, :8, PREVIOUS], value[1, :8, TOKEN] = 400 * eye, eye, eye
    query[1, 8, TOKEN], key[1, 8, PLACE.start] = -400, 1  # The first place has only itself before it.
    network.blocks[1].attention_out.weight[ANSWER, 16:24] = eye
    return network


def scores(network, task=TASK, model=MODEL, **options):
    return HeadScores(**options)(ms.Run(task=task, model=network, architecture=model))


@pytest.mark.parametrize("random_tokens", [None, 4])
def test_each_head_gets_its_own_score(circuit, random_tokens):
    found = scores(circuit, random_tokens=random_tokens)
    for name, head in {"previous_token": (0, 0), "duplicate_token": (0, 1), "induction": (1, 1)}.items():
        assert found[name][head] == pytest.approx(1, abs=1e-4)
        assert (found[name] > 0.3).sum() == 1
    assert found["previous_token"][1, 0] == pytest.approx(
        np.mean(1 / np.arange(2, 9 - bool(random_tokens))), 1e-4
    )


@torch.no_grad()
def test_silencing_the_picked_head_ends_copying_and_silencing_another_does_not(circuit):
    def accuracy(pick):
        found = scores(circuit, pick=pick)
        (site,) = found["site"].values[found["picked"].values]
        with circuit.editing({site: torch.zeros_like}):
            return TASK.evaluate(circuit, np.random.default_rng(0))["test_accuracy"]

    assert accuracy(Pick(above=0.5)) < 0.3
    assert accuracy(Pick(lowest=1, layers=(1,))) == 1


def test_picking():
    values = np.array([[0.1, 0.9], [np.nan, 0.5]])
    assert Pick(highest=2).among(values).tolist() == [[False, True], [False, True]]
    assert Pick(lowest=9, below=0.6).among(values).tolist() == [[True, False], [False, True]]
    assert not Pick(above=0.95).among(values).any()


def test_padding_is_no_repeat(circuit, tmp_path):
    np.save(tmp_path / "rows.npy", [[0, 1, -1, -1, -1], [0, 1, 2, 3, 4]])
    found = scores(circuit, TokenTable(file=tmp_path / "rows.npy", held_out=0))
    assert found["induction"].isnull().all() and found["previous_token"][0, 0] == pytest.approx(1)


def test_a_pretrained_model_is_scored_on_random_tokens(tmp_path):
    (tmp_path / "lines.txt").write_text(numbered_words(0, 8))
    task, model = (
        OwnText(file=tmp_path / "lines.txt"),
        Pretrained(name=save_tiny(tmp_path / "m", "llama", start_token=True)),
    )
    network = model.create(task)
    for block in network.model.model.layers:
        block.self_attn.q_proj.weight.data.zero_()  # Attention is then even.
    found = scores(network, task, model, random_tokens=3, documents=2)
    np.testing.assert_allclose(found["induction"], (1 / 5 + 1 / 6) / 2, 1e-5)
    with pytest.raises(Invalid, match="context of 32"):
        HeadScores(random_tokens=17).check(task, model)
