"""Pretrained models as people save them, and those that expect a start token."""

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import WORDS, numbered_words, save_tiny

from modelsys.analyses.base import Run
from modelsys.analyses.memorization.recall import Recall
from modelsys.registry.component import Invalid
from modelsys.registry.editors import Requests
from modelsys.registry.models.language.pretrained import Pretrained, SavedState
from modelsys.registry.tasks.knowledge.cycle import WordCycle
from modelsys.registry.tasks.memorization.text_canaries import TextCanaries
from modelsys.registry.tasks.memorization.text_sequences import TextSequences
from modelsys.registry.training.gradient import Gradient

FIRST = WORDS.index("w0")


@pytest.fixture
def lines(tmp_path):
    (tmp_path / "lines.txt").write_text(numbered_words(0, 8))
    return tmp_path / "lines.txt"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: {f"_orig_mod.{name}": each for name, each in saved.items()}, "lacks.*_orig_mod"),
        (lambda saved: {name: each for name, each in saved.items() if "ln_f.w" not in name}, "lacks 1 "),
        (lambda saved: saved | {"transformer.ln_f.weight": torch.ones(3)}, "ln_f.*shapes"),
    ],
)
def test_weights_are_never_made_up(tmp_path, damage, message):
    file = save_tiny(tmp_path) / "model.safetensors"
    save_file(damage({name: each.clone() for name, each in load_file(file).items()}), file)
    with pytest.raises(Invalid, match=message):
        Pretrained(name=tmp_path).build(None)


def test_a_checkpoint_without_a_tokenizer_takes_the_final_models(tmp_path, lines):
    early, task = save_tiny(tmp_path / "early"), TextSequences(file=lines, prompt_length=3, target_length=5)
    for file in early.glob("tokenizer*"):
        file.unlink()
    model = Pretrained(name=save_tiny(tmp_path / "final"), history=(SavedState(step=1, name=early),)).pinned()
    assert model.at_step(1).create(task).lexicon.encode("w0 w1").tolist() == [FIRST, FIRST + 1]
    with pytest.raises(Invalid, match="has no tokenizer"):
        Pretrained(name=early).check(task)


def test_half_precision_is_not_fine_tuned(tmp_path, lines):
    task = TextCanaries(prose=lines, canaries=2, prompt_length=2, target_length=4, start=0, window=1)
    with pytest.raises(Invalid, match="dtype: float32"):
        Gradient(steps=1).train(task, Pretrained(name=save_tiny(tmp_path / "m"), dtype="bfloat16"))


@pytest.mark.parametrize("opening", [[], [0]])
def test_audits_and_prose_begin_as_the_model_expects(tmp_path, lines, opening):
    model = Pretrained(name=save_tiny(tmp_path / "m", "llama", start_token=bool(opening))).pinned()
    assert model.start_token is (True if opening else None)  # Keys change only where results did.
    audit = TextSequences(file=lines, prompt_length=3, target_length=5)
    network, row = model.create(audit), torch.tensor([[*opening, *range(FIRST, FIRST + 8)]])
    with torch.no_grad():
        losses = torch.nn.functional.cross_entropy(
            network.model(row).logits[0, :-1], row[0, 1:], reduction="none"
        ).numpy()
    assert Recall()(Run(task=audit, model=network))["loss"].item() == pytest.approx(losses[-5:].mean(), 1e-5)
    cycle = WordCycle(facts=lines, prose=lines, prose_tokens=8)
    assert cycle.evaluate(network, None)["prose_loss"] == pytest.approx(losses.mean(), 1e-5)


def test_the_editors_lone_token_follows_the_start_token():
    requests = Requests(np.array([[[0, 5, 6, 7]]]), np.array([[2]]), np.array([9]), np.array([0]))
    lone = requests[:1].with_lone_edit_token()
    assert lone.prompts[0, 1].tolist() == [0, 6, -1, -1] and lone.edit_at.tolist() == [[2, 1]]


def test_a_long_answer_is_known_only_if_all_of_it_is(tmp_path, lines):
    network = Pretrained(name=save_tiny(tmp_path / "m")).build(None).eval()
    # Marks and unknown words are token 0, which this readout always gives.
    network.readout = lambda features: torch.eye(len(WORDS))[0].expand(*features.shape[:-1], -1)
    (tmp_path / "facts.txt").write_text("w1 is ?unknown?\nw2 is ?up\nw3 is up?\nw4 is ?")
    cycle = WordCycle(facts=tmp_path / "facts.txt", prose=lines, prose_tokens=8)
    assert cycle.evaluate(network, None)["facts_accuracy"] == 0.5


def test_dropout_is_off_whatever_an_architecture_calls_it(tmp_path):
    config = transformers.BioGptConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=32
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "bio")
    tokens = torch.arange(3, 11)[None]
    for dropout in (False, True):
        network = Pretrained(name=tmp_path / "bio", dropout=dropout).pinned().build(None).train()
        assert torch.equal(network(tokens), network(tokens)) != dropout
    # Keys change only where results did.
    assert Pretrained(name=tmp_path / "bio").pinned().dropout is None
    assert Pretrained(name=save_tiny(tmp_path / "gpt2")).pinned().dropout is False


def test_a_hub_repository_may_hold_only_a_tokenizer(tmp_path, monkeypatch):
    commit = "a" * 40
    repository, model = tmp_path / "cache" / "models--lab--words", save_tiny(tmp_path / "model")
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained(repository / "snapshots" / commit)
    (repository / ".no_exist" / commit).mkdir(parents=True)  # How the cache notes a file that the hub lacks.
    (repository / ".no_exist" / commit / "config.json").touch()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    pinned = Pretrained(name=model, tokenizer="lab/words").pinned()
    assert pinned.tokenizer_revision == commit
    assert pinned.lexicon().encode("w0").tolist() == [FIRST]
