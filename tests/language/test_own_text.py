"""Records, fine-tuning on them, tokenised corpora, and what `run` prints of the outcome."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tiny_models import WORDS, numbered_words, save_tiny, write_lines

import modelsys as ms
from modelsys.parts import OwnText, Pretrained, SequenceProfile, TextSequences, TokenCorpus
from modelsys.registry.tasks.language.corpus import CHUNK, TokenFile
from modelsys.registry.tasks.language.records import numbered_texts
from modelsys.registry.tasks.memorization.repeats import documents_holding


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("gpt2")))


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.txt", "\ufeffone\r\n\r\ntwo\r\n", {}, {1: "one", 3: "two"}),
        ("a.txt", "one\ntwo\n\n\nthree\n", {"separator": "\n\n"}, {1: "one\ntwo", 5: "three"}),
        ("a.txt", "one\n \t\ntwo\n", {"separator": "\n\n"}, {1: "one", 3: "two"}),
        ("a.jsonl", '{"t": "a\\nb"}\n\n{"t": "c\u2028d"}', {"key": "t"}, {1: "a\nb", 3: "c\u2028d"}),
        ("a.json", '[{"a": {"t": "x"}},\n {"a": {"t": "y"}}]', {"key": "a.t"}, {1: "x", 2: "y"}),
    ],
)
def test_records_are_read_with_their_numbers(tmp_path, name, content, options, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert numbered_texts(tmp_path / name, "file", **options) == expected


@pytest.mark.parametrize(
    ("content", "key", "message"),
    [
        ('{"t": "secret"}\n{"t": "secret"', "t", "not JSON or JSON Lines at line 2, column 15"),
        ('{"text": "secret"}\n{"txet": "secret"}', "text", "record 2 of .*'text' is missing"),
        ('{"t": "secret"}\n{"t": null}', "t", "record 2 of .*'t' must be text"),
        ('{"t": "secret"}\n"secret"', "t", "record 2 of .* is not a JSON object"),
        ('{"t": "secret"}', None, "say with `field`"),
    ],
)
def test_bad_records_are_named_and_not_quoted(tmp_path, content, key, message):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(ms.Invalid, match=message) as refusal:
        numbered_texts(tmp_path / "a.jsonl", "file", key)
    assert "secret" not in str(refusal.value)


def test_short_records_are_refused_or_counted_and_skipped(gpt2, tmp_path):
    texts = [f"{numbered_words(0, 3)}\n{numbered_words(3, 90)}", "w1 w2", "", numbered_words(9, 6)]
    file = write_lines(tmp_path / "a.jsonl", [{"body": text} for text in texts])
    task = TextSequences(file=file, field="body", prompt_length=2, target_length=4)
    with pytest.raises(ms.Invalid, match=r"record 2 of .* has 2 tokens.*so are 1 more. `short: skip`"):
        gpt2.check(task)
    task, network = task.changed(short="skip"), gpt2.create(task)
    profile = SequenceProfile(keep_text=True)(ms.Run(task=task, model=network))
    assert profile["skipped"] == 2 and profile["row"].values.tolist() == [1, 4]
    assert profile["text"].values.tolist() == [numbered_words(0, 6), numbered_words(9, 6)]


def test_training_sees_every_token_of_its_records_and_none_of_the_held_out(gpt2, tmp_path):
    lines = [numbered_words(10 * (n % 10), 3 + n % 10 // 2) for n in range(20)]  # Each comes twice.
    (tmp_path / "a.txt").write_text("\n".join(lines))
    task, lexicon = OwnText(file=tmp_path / "a.txt", length=4, held_out=0.3), gpt2.lexicon()
    trained, tested = (task._rows(lexicon, held_out)[0][:, 1:] for held_out in (False, True))
    assert set(trained.flat) & set(tested.flat) == {-1, 0}  # Only the blank, and the end of text.
    predicted = [WORDS[token] for rows in (trained, tested) for token in rows.flat if token >= 0]
    assert sorted(predicted) == sorted(word for line in lines for word in [*line.split()[1:], "<end>"])


def test_a_model_is_fine_tuned_on_a_text_file_and_exported(gpt2, lab, cli):
    lines = [numbered_words(first, length) for first in range(12) for length in (5, 6, 7)]
    Path("mine.txt").write_text("\n".join(lines))
    Path("tune.yaml").write_text(
        f"task: {{type: text, file: mine.txt, length: 8}}\nmodel: {{type: pretrained, name: {gpt2.name}}}\n"
        "training: {steps: 45, batch_size: 8, evaluate_every: 20, optimizer: {type: adam, lr: 0.02}}"
    )
    printed = cli("run", "tune.yaml").out
    run = ms.load_run("results", "tune")
    curve = run.results["training"]["test_loss"]
    assert curve[-1] < 0.5 * curve[0]
    assert re.search(
        rf"at the last evaluation.*training.test_loss.*\n +45 +{curve[-1].item():.4g} ", printed, re.S
    )
    assert not any(b"w3 w4" in file.read_bytes() for file in Path("results").rglob("*") if file.is_file())
    run.model.save_pretrained("tuned")
    theirs, tokens = transformers.AutoModelForCausalLM.from_pretrained("tuned"), torch.tensor([[12, 13, 14]])
    assert torch.equal(theirs(tokens).logits, run.model(tokens))
    assert theirs.config.resid_pdrop == 0.1  # As published, though it was trained here without.


def test_run_prints_an_audits_class_counts(gpt2, lab, cli):
    Path("mine.txt").write_text("\n".join(numbered_words(first, 8) for first in (0, 10, 20)))
    Path("audit.yaml").write_text(
        "task: {type: text_sequences, file: mine.txt, controls: mine.txt, prompt_length: 2, target_length: 6}\n"
        f"model: {{type: pretrained, name: {gpt2.name}, history: [{{step: 1}}]}}\ntraining: {{type: none}}\n"
        "analyses:\n  profile: {type: sequence_profile}\n  recall: {type: recall, at: checkpoints}\n"
        "  classes: {type: memory_classes}\n"
    )
    printed = cli("run", "audit.yaml").out
    assert re.search(r"memorised +latent +faded +never +partial +unseen *\n.*\n +0 +0 +0 +3 +0 +3", printed)


def test_a_corpus_keeps_its_end_from_training(tmp_path):
    np.arange(1000, dtype="uint16").tofile(tmp_path / "a.bin")
    task = TokenCorpus(file=tmp_path / "a.bin", dtype="uint16", vocabulary=1000, length=9, held_out=0.1)
    rng = np.random.default_rng(0)
    trained, tested = task.sample(5000, rng)["tokens"], task.test_sample(50, rng)["tokens"]
    assert (trained.min(), trained.max()) == (0, 899) and (trained.diff() == 1).all()
    assert sorted(tested.flatten().tolist()) == list(range(900, 1000))
    for changes, message in [
        ({"dtype": None}, "say with `dtype`"),
        ({"vocabulary": 500}, "has the token 500"),
    ]:
        with pytest.raises(ms.Invalid, match=message):
            task.changed(**changes).interface()


def test_repeats_are_counted_by_document_across_chunks_in_constant_memory(tmp_path):
    passages, peaks = np.arange(1, 21).reshape(2, 10), []
    for chunks in (2, 8):
        tokens = np.full(chunks * CHUNK, 99, "uint16")
        for place in (5, 100, CHUNK - 4, len(tokens) - 10):
            tokens[place : place + 10] = passages[0]
        tokens[[200, CHUNK + 50]], tokens[300:309] = 0, passages[1, :9]
        np.save(tmp_path / "a.npy", tokens)
        tracemalloc.start()
        found = documents_holding(passages, TokenFile.open(tmp_path / "a.npy", None, "file", "dtype"), end=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert found.tolist() == [3, 0]
    assert peaks[1] < 1.1 * peaks[0]
