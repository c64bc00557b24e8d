"""Facts in the layouts of the editing benchmarks, and where an answer joins its prompt."""

import numpy as np
import pytest
import torch
from tiny_models import fact, save_tiny, write_lines

import modelsys as ms
from modelsys.parts import CounterFact, Pretrained
from modelsys.registry.tasks.language.lexicon import answered

FLAT = {"prompt": "The w0 w1 is", "subject": "w0 w1", "ground_truth": "north", "target_new": "west"}
AGAIN, OTHER = "after the w0 w1 is", "The w70 is"
ZSRE = {"src": FLAT["prompt"], "subject": "w0 w1", "answers": ["north"], "pred": "up", "alt": "west"}
LAYOUTS = {
    "flat": FLAT | {"rephrase_prompt": AGAIN, "locality_prompt": OTHER, "locality_ground_truth": "east"},
    "knowedit": FLAT
    | {"rephrase": AGAIN, "locality": {"Forget": [{"prompt": OTHER, "ground_truth": [["east"]]}]}},
    "zsre": ZSRE | {"rephrase": AGAIN, "loc": OTHER, "loc_ans": "east"},
}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("tiny"))).build(None).eval()


def scores(network, file, records, **options):
    return CounterFact(file=write_lines(file, records), **options).evaluate(network, None)


@pytest.mark.parametrize("layout", LAYOUTS)
@torch.no_grad()
def test_a_flat_record_scores_as_a_nested_one_and_has_its_own_locality(network, tmp_path, layout):
    nested, flat = (scores(network, tmp_path / "f.jsonl", [each]) for each in (fact(0), LAYOUTS[layout]))
    assert all(flat[name] == nested[name] for name in ("efficacy", "paraphrase", "strict_efficacy"))
    assert np.isnan([flat["neighbourhood"], nested["locality"]]).all()
    log_p = network.next_logits(network.lexicon.encode(OTHER)[None])[0].log_softmax(0)
    assert flat["locality_cost"] == pytest.approx(-log_p[network.lexicon.encode("east")[0]].item(), rel=1e-5)
    aliases = [["east"], ["up", network.lexicon.decode(log_p.argmax()[None].numpy())]]
    best = FLAT | {"portability": {"Reasoning": [{"prompt": OTHER, "ground_truth": aliases}]}}
    assert (flat["locality"], scores(network, tmp_path / "f.jsonl", [best])["portability"]) == (0, 1)


def test_bad_records_are_counted_and_may_be_skipped(network, tmp_path):
    records = [ZSRE, ZSRE | {"alt": "north"}, ZSRE | {"alt": ""}, ZSRE | {"subject": "w9"}]
    with pytest.raises(ms.Invalid, match=r"record 2 .*'alt' is the same.* 3 of 4 records .*`bad: skip`"):
        scores(network, tmp_path / "f.jsonl", records)
    found = scores(network, tmp_path / "f.jsonl", records, bad="skip")
    assert (
        found["skipped"] == 3
        and found["efficacy"] == scores(network, tmp_path / "f.jsonl", [ZSRE])["efficacy"]
    )


def test_an_answer_continues_a_number_or_the_user_says():
    assert [answered(*each) for each in (("is 3.", "14"), ("in", "1969"), ("Apollo 11", "flew"))] == [
        "is 3.14",
        "in 1969",
        "Apollo 11 flew",
    ]
    for prompt in ("to the year 17", "2+2=", "1, 2,"):
        with pytest.raises(ms.Invalid, match="space: true"):
            answered(prompt, "32")
        assert [answered(prompt, "32", space) for space in (True, False)] == [f"{prompt} 32", f"{prompt}32"]
