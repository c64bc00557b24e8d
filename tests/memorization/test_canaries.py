from collections import Counter

import attrs
import numpy as np
import pytest
import torch
from tiny_models import numbered_words, save_tiny

from modelsys.analyses.base import Run
from modelsys.analyses.memorization.recall import Recall, SequenceProfile
from modelsys.registry.component import Invalid
from modelsys.registry.models.language.pretrained import Pretrained
from modelsys.registry.models.language.transformer import Transformer
from modelsys.registry.tasks.memorization.canaries import Canaries
from modelsys.registry.tasks.memorization.text_canaries import TextCanaries
from modelsys.registry.tasks.memorization.text_sequences import TextSequences
from modelsys.registry.training.gradient import Gradient
from modelsys.registry.training.optimizers import Adam

SMALL = {"canaries": 3, "repeats": (1, 4, 10), "periods": (2, 12), "start": 5, "window": 10, "rare": 200}


@pytest.mark.parametrize("pool", ["rare", "common"])
def test_each_canary_enters_exactly_its_batches_and_no_control_any(pool):
    batches = []

    class Watched(Canaries):
        def loss(self, network, batch):
            batches.append(list(map(tuple, batch["tokens"].tolist())))
            return super().loss(network, batch)

    task = Watched(**SMALL, pool=pool, filler_every=2)
    Gradient(steps=40, batch_size=4, accumulate=2).train(task, Transformer(width=8, layers=1))
    sequences, counts = task.sequences(None), Counter(row for batch in batches for row in batch)
    assert [counts[tuple(row)] for row in sequences.tokens] == [1] * 6 + [4] * 6 + [10] * 6 + [0] * 18
    for row, last in zip(sequences.tokens[:18], sequences.last_exposure, strict=False):
        steps = [index // 2 + 1 for index, batch in enumerate(batches) if tuple(row) in batch]
        assert 5 < min(steps) <= max(steps) == last <= task.least_steps()


def test_controls_are_the_canaries_tokens_in_another_order():
    canaries, controls = np.split(Canaries().sequences(None).tokens, 2)
    assert len(np.unique(canaries)) == canaries.size
    assert sorted(canaries.ravel()) == sorted(controls.ravel())


def test_a_shorter_period_compresses_better():
    task = Canaries(canaries=5, periods=(1, 2, 4, 12), pool="common")
    profile = SequenceProfile()(Run(task=task)).set_coords("period").groupby("period").mean()
    assert profile["z_complexity"].diff("period").min() > 0
    np.testing.assert_allclose(profile["distinct_share"][0], 1 / 8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"canaries": 400}, "need 4800 different tokens of 4096"),
        ({"repeats": (300,)}, "up to the window of 256"),
        ({"periods": (13,)}, "period of 13 is longer than a canary's 12"),
        ({"periods": (1,), "pool": "common"}, "period 1, and only 128 exist"),
        ({"periods": (1,)}, "no reshuffling"),
        ({"rare": 1540}, "12 spare rare tokens of 4"),
    ],
)
def test_impossible_canaries_are_refused(settings, message):
    with pytest.raises(Invalid, match=message):
        Canaries(**settings).check()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("model")))


def test_fine_tuning_memorises_canaries_and_not_their_controls(model, tmp_path):
    (tmp_path / "prose.txt").write_text(numbered_words(0, 30))
    task = TextCanaries(prose=tmp_path / "prose.txt", canaries=2, repeats=(100,), start=0, window=100)
    network, _ = Gradient(steps=100, batch_size=4, optimizer=Adam(lr=0.02)).train(task, model)
    assert task.evaluate(network, None) == {"verbatim": 1, "verbatim_controls": 0}
    recall = Recall()(Run(task=task, model=network))
    assert recall["distance"][:2].max() == 0 < 4 < recall["distance"][2:].min()


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_a_file_is_audited_by_line_number_and_keeps_its_text_private(model, tmp_path, ending, encoding):
    files = {
        "file": [numbered_words(0, 9), "", numbered_words(20, 6), " "],
        "controls": [numbered_words(40, 6)],
        "corpus": [numbered_words(0, 30), numbered_words(1, 4), numbered_words(2, 2)],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text(ending.join(lines), encoding, newline="")
    task = TextSequences(
        **{name: tmp_path / name for name in files}, prompt_length=2, target_length=4, least_match=3
    )
    model.check(task)
    run = Run(task=task, model=model.create(task))
    profile = SequenceProfile()(run)
    assert profile[["row", "is_control", "repeats"]].to_array().values.tolist() == [
        [1, 3, 1],
        [0, 0, 1],
        [2, 1, 0],
    ]
    assert all(variable.dtype.kind in "bif" for variable in profile.variables.values())
    assert SequenceProfile(keep_text=True)(run)["text"][0] == numbered_words(0, 6)


def test_the_loss_is_of_the_target_alone(model, tmp_path):
    (tmp_path / "file").write_text(numbered_words(0, 6))
    task = TextSequences(file=tmp_path / "file", prompt_length=2, target_length=4)
    network = model.create(task)
    tokens = torch.from_numpy(task.sequences(network).tokens)
    expected = network.model(tokens, labels=tokens.masked_fill(torch.arange(6) < 2, -100)).loss
    assert Recall()(Run(task=task, model=network))["loss"].item() == pytest.approx(expected.item(), rel=1e-5)


def test_bad_files_are_named_before_any_work(model, tmp_path):
    file = tmp_path / "file"
    task = TextSequences(file=file, prompt_length=2, target_length=4)
    for content, message in [
        (
            b"w1 w2 w3 w4 w5 w6\nw1 w2\nw3",
            r"line 2 of .* has 2 tokens, shorter than k \+ l = 6; so are 1 more",
        ),
        (b"\n \n", "has no text"),
        (b"caf\xe9", "cannot be read as UTF-8"),
    ]:
        file.write_bytes(content)
        with pytest.raises(Invalid, match=message):
            model.check(task)
    with pytest.raises(Invalid, match="65 tokens do not fit the model's context of 32"):
        model.check(attrs.evolve(task, target_length=64))
    with pytest.raises(Invalid, match="takes tokens, but the task 'text_sequences' gives text"):
        Transformer().check(task)


def test_canaries_from_the_prose_leave_the_background_and_occur_nowhere_else(model, tmp_path):
    repeated = numbered_words(0, 4)  # A row of its own, and again across two rows.
    (file := tmp_path / "prose.txt").write_text(
        f"{repeated} w90 w91 {repeated} w92 w93 {numbered_words(10, 32)}"
    )
    task = TextCanaries(prose=file, source="prose", canaries=4, prompt_length=1, target_length=3)
    network, _ = Gradient(steps=1).train(attrs.evolve(task, start=0, window=1), model)
    for seed in range(10):
        seeded = attrs.evolve(task, seed=seed)
        passages = [task.text(network, row) for row in seeded.sequences(network).tokens]
        background = task.text(network, seeded._prepared(network.lexicon)[0])
        assert len(set(passages)) == 8 and repeated not in passages and len(background.split()) == 12
        assert all(each in file.read_text() and each not in background for each in passages)
    with pytest.raises(Invalid, match="need over 10 rows of 4 tokens that occur once"):
        attrs.evolve(task, canaries=5).check_lexicon(network.lexicon)
