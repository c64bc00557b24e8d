"""Patching on a circuit that is known by construction; attention, the lens and probes on a user's text."""

import numpy as np
import pytest
import torch
import transformers
from tiny_models import WORDS, save_tiny, write_lines

import modelsys as ms
from modelsys.parts import (
    ActivationPatching,
    AttentionMaps,
    LinearDecoding,
    LogitLens,
    OwnText,
    Pretrained,
    Transformer,
)

SYMBOLS = LENGTH = 4
TOKEN, PLACE, RELAY, ANSWER = (slice(8 * part, 8 * part + 8) for part in range(4))


class Symbols(ms.LanguageTask):
    def interface(self):
        return ms.Tokens(SYMBOLS, LENGTH)


@pytest.fixture
def relay():
    """Head 1 of block 0 copies token 0 to place 2. Head 0 of block 1 copies that to the last place's logits.

    Each code is a pair of opposite entries, so that the layer norms subtract nothing. The MLPs write nothing.
    """
    model = Transformer(layers=2, heads=2, width=32, tied=False)
    network, codes = model.create(Symbols()), torch.eye(4).repeat_interleave(2, 1) * torch.tensor([1, -1] * 4)
    network.requires_grad_(False)
    for weight in network.parameters():
        if weight.ndim == 2:
            weight.zero_()
    network.embedding.weight[:, TOKEN], network.position.weight[:, PLACE] = codes, codes
    network.readout.weight[:, ANSWER] = codes
    # For each place, the one that it attends to. The others look at place 1, where the prompts agree.
    wiring = [(1, [0, 1, 0, 1], TOKEN, RELAY), (0, [0, 1, 1, 2], RELAY, ANSWER)]
    for block, (head, looks_at, reads, writes) in zip(network.blocks, wiring, strict=True):
        query, key, value = block.qkv.weight.view(3, 2, 16, 32)[:, head]
        query[:4, PLACE], key[:4, PLACE] = 10 * codes, 10 * codes[looks_at]
        value[:8, reads] = torch.eye(8)
        block.attention_out.weight[writes, 16 * head : 16 * head + 8] = torch.eye(8)
    return ms.Run(task=Symbols(), model=network, architecture=model)


@pytest.mark.parametrize("direction", ["restore", "corrupt"])
def test_patching_finds_the_circuit_and_nothing_else(relay, tmp_path, direction):
    pairs = [
        {"clean": [a, 3, 2, 3], "corrupted": [b, 3, 2, 3], "answer": a, "wrong": b}
        for a, b in [(0, 1), (2, 0)]
    ]
    file = write_lines(tmp_path / "pairs.jsonl", pairs)
    found = ActivationPatching(pairs=file, direction=direction, heads_by_position=True)(relay)
    assert found["clean"] > 1 and found["corrupted"] < -1
    route, by_head = np.array([[0, 0, 1, 0], [0, 0, 0, 1]]), np.array([[0, 1], [1, 0]])
    expected = {"stream": route, "attention": route, "mlp": 0 * route, "heads": by_head}
    for name, effects in (expected | {"heads_by_position": by_head[..., None] * route[:, None]}).items():
        np.testing.assert_allclose(found[name], effects, atol=1e-4, err_msg=name)


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("gpt2")))


def on_text(model, folder, records, **fields):
    file = write_lines(folder / "text.jsonl", records)
    task = OwnText(file=file, field="text", held_out=1, length=16, **fields)
    model.check(task)
    return ms.Run(task=task, model=model.create(task), architecture=model)


def test_patching_equals_a_plain_hook_on_pairs_of_unequal_length(gpt2, tmp_path):
    texts = [("w1 w2 is", "w3 w2 is"), ("The w4 w5 w6 is", "The w4 w7 w8 is")]
    pairs = [{"clean": a, "corrupted": b, "answer": "up", "wrong": "down"} for a, b in texts]
    analysis = ActivationPatching(pairs=write_lines(tmp_path / "pairs.jsonl", pairs), keep_text=True)
    found = analysis(on_text(gpt2, tmp_path, [{"text": "w1 w2"}]))
    model, kept, differences = transformers.AutoModelForCausalLM.from_pretrained(gpt2.name), [], []

    def difference(text, hook):
        with model.transformer.h[0].mlp.register_forward_hook(lambda _, __, output: hook(output)):
            logits = model(torch.tensor([[WORDS.index(word) for word in text.split()]])).logits[0, -1]
        return (logits[WORDS.index("up")] - logits[WORDS.index("down")]).item()

    def patch(output):
        output[:, -3] = kept[-2][:, -3]

    for clean, corrupted in texts:
        differences.append(
            [
                difference(*each)
                for each in [(clean, kept.append), (corrupted, kept.append), (corrupted, patch)]
            ]
        )
    clean, corrupted, patched = np.mean(differences, 0)
    assert found["mlp"].sel(layer=0, position=-3) == pytest.approx(
        (patched - corrupted) / (clean - corrupted), abs=1e-4
    )
    assert found["token"].values.tolist() == ["", "", "w1", "w2", "is"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corrupted": "w3 is"}, "'corrupted' has 2 tokens, and the clean prompt has 3"),
        ({"answer": "up up"}, "'answer' must be one token after the prompt, and is 2"),
        ({"wrong": "up"}, "must differ"),
    ],
)
def test_a_bad_pair_is_refused_by_its_number(gpt2, tmp_path, changes, message):
    pair = {"clean": "w1 w2 is", "corrupted": "w3 w2 is", "answer": "up", "wrong": "down"}
    analysis = ActivationPatching(pairs=write_lines(tmp_path / "pairs.jsonl", [pair, pair | changes]))
    with pytest.raises(ms.Invalid, match=f"record 2 of .*{message}"):
        analysis.check(on_text(gpt2, tmp_path, [{"text": "w1 w2"}]).task, gpt2)


def test_attention_and_the_lens_equal_the_librarys_on_records_of_unequal_length(gpt2, tmp_path):
    texts = ["w1 w2 w3 w4 w5", "The w9 is"]
    run = on_text(gpt2, tmp_path, [{"text": text} for text in texts])
    maps, lens = AttentionMaps(each_document=True)(run), LogitLens(keep_text=True)(run)
    assert "token" not in LogitLens()(run)
    model = transformers.AutoModelForCausalLM.from_pretrained(gpt2.name, attn_implementation="eager")
    for number, text in enumerate(texts):
        tokens = [WORDS.index(word) for word in text.split()]
        with torch.no_grad():
            own = model(torch.tensor([tokens]), output_attentions=True, output_hidden_states=True)
            early = model.lm_head(model.transformer.ln_f(own.hidden_states[1]))
        size = len(tokens)
        np.testing.assert_allclose(
            maps["document_pattern"][number, :, :, :size, :size], torch.cat(own.attentions), atol=1e-5
        )
        for site, logits in [("block0", early), ("block1", own.logits)]:
            expected = logits[0].log_softmax(-1)[range(size), [*tokens[1:], 0]]
            np.testing.assert_allclose(
                lens["log_probability"].sel(site=site)[number, :size], expected, atol=1e-4
            )
    assert lens["token"][1].values.tolist() == ["The", "w9", "is", "", ""]
    np.testing.assert_allclose(maps["pattern"][:, :, 4], maps["document_pattern"][0, :, :, 4])


@pytest.mark.parametrize("tokenizer", ["model", "bytes"])
def test_a_probe_decodes_labels_even_if_the_file_alternates_them(gpt2, tmp_path, tokenizer):
    coins = np.random.default_rng(0).integers(2, size=200).tolist()
    records = [
        {"text": f"w{n // 2} {['up', 'down'][n % 2]}", "way": ["up", "down"][n % 2], "coin": coins[n]}
        for n in range(200)
    ]
    model = gpt2 if tokenizer == "model" else Transformer(width=16)
    run = on_text(model, tmp_path, records, labels=("way", "coin"), observed="last", tokenizer=tokenizer)
    score = LinearDecoding(sites=("block0",))(run)["score"][0]
    assert score.sel(latent="way") > 0.95 and score.sel(latent="coin") < 0.65
