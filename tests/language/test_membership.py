"""The membership audit, against plain transformers and against counting."""

import zlib

import numpy as np
import pytest
import torch
import transformers
from tiny_models import save_tiny

import modelsys as ms
from modelsys.analyses.language.membership import detection, token_losses
from modelsys.parts import Membership, OwnText, Pretrained
from modelsys.registry.component import Invalid


def write_records(folder, count):
    words = np.random.default_rng(0).integers(100, size=(count, 9))
    texts = [" ".join(f"w{word}" for word in row[: 6 + number % 4]) for number, row in enumerate(words)]
    (folder / "records.txt").write_text("\n".join([*texts, texts[0]]))
    return folder / "records.txt"


def test_the_area_and_the_rate_are_those_found_by_counting():
    rng = np.random.default_rng(0)
    members, others = rng.normal(1, 1, 150).round(1), rng.normal(0, 1, 300).round(1)
    auc, rate = detection(np.arange(450) < 150, np.append(members, others), 0.01)
    assert auc == pytest.approx(np.mean((members[:, None] > others) + 0.5 * (members[:, None] == others)))
    assert rate == np.mean(members > np.sort(others)[-4])


@torch.no_grad()
def test_the_scores_are_those_of_plain_transformers(tmp_path):
    task = OwnText(file=write_records(tmp_path, 6), length=16, held_out=0.5)
    model, other = (Pretrained(name=save_tiny(tmp_path / str(seed), seed=seed)) for seed in (0, 1))
    found = Membership(reference=other, min_k=0.4)(ms.Run(task=task, model=model.create(task)))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name)
    plain = [transformers.AutoModelForCausalLM.from_pretrained(each.name) for each in (model, other)]
    assert found["is_member"].values.tolist() == [True] * 3 + [False] * 3
    for number, text in enumerate(sorted(task.texts(False)) + sorted(task.texts(True))):
        row = torch.tensor([*tokenizer.encode(text), 0])
        own, theirs = (
            each(row[None]).logits[0].log_softmax(1)[range(len(row) - 1), row[1:]] for each in plain
        )
        lowest = own.sort().values[: int(0.4 * len(own))]
        expected = [
            own.mean(),
            own.mean() / len(zlib.compress(text.encode())),
            lowest.mean(),
            (own - theirs).mean(),
        ]
        np.testing.assert_allclose(found["score"].sel(record=number), expected, atol=1e-5)


@pytest.mark.parametrize("start_token", [False, True])
def test_each_token_of_a_long_record_counts_once(tmp_path, start_token):
    network = Pretrained(name=save_tiny(tmp_path, "llama", start_token=start_token)).build(None)
    texts = ["w1 w2 w3 w4 w5 w6 w7 w8 w9", "w3"]
    cut, whole = (token_losses(network, network.lexicon, texts, length) for length in (4, 16))
    assert [len(each) for each in cut] == [len(each) for each in whole] == [9 + start_token, 1 + start_token]
    np.testing.assert_allclose(cut[0][:4], whole[0][:4], 1e-4)


def test_members_show_only_after_fine_tuning(lab):
    save_tiny(lab.folder / "tiny")
    spec = {
        "task": {"type": "text", "file": str(write_records(lab.folder, 300)), "length": 12, "held_out": 0.7},
        "model": {"type": "pretrained", "name": "tiny"},
        "training": {"steps": 150, "batch_size": 45, "checkpoints": [0], "optimizer": {"lr": 0.02}},
        "analyses": {"audit": {"type": "membership", "at": [0, 150]}},
    }
    assert not ms.run(spec, executor="local", progress=False).failures
    with pytest.raises(ms.ModelsysError, match="hold out what the training did"):
        ms.run(spec, set={"analyses.audit.task.held_out": 0.5}, executor="local")
    audit = lab.store.load("experiment", "audit")
    assert (audit["members"] == 90).all() and (audit["non_members"] == 210).all()
    assert (abs(audit["auc"].sel(step=0) - 0.5) < 0.11).all()  # Three standard errors.
    assert (audit["auc"].sel(step=150) > 0.95).all() and (
        audit["true_positive_rate"].sel(step=150) > 0.8
    ).all()


def test_an_audit_needs_members(tmp_path):
    with pytest.raises(Invalid, match="no members"):
        Membership().check(OwnText(file=write_records(tmp_path, 4), held_out=1), None)
