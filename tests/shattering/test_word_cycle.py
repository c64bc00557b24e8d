from pathlib import Path

import attrs
import numpy as np
import pytest
import xarray as xr
from tiny_models import WORDS, numbered_words, save_tiny

import modelsys
from modelsys.analyses.base import Run
from modelsys.analyses.shattering.cycle_edits import CycleEdits
from modelsys.registry.component import Invalid
from modelsys.registry.editors.rome import ROME
from modelsys.registry.editors.search import ValueSearch
from modelsys.registry.models.language.pretrained import Pretrained
from modelsys.registry.tasks.knowledge.cycle import WordCycle
from modelsys.registry.tasks.language.rows import BLANK

SEARCH = ValueSearch(lr=0.3, evaluations=30, stop_below=0.3, kl_weight=0, norm_penalty=0, clamp=None)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("model"), "llama"))


@pytest.fixture
def task(tmp_path):
    (tmp_path / "facts.txt").write_text("w1 w2 w3.\nw4 w5\n")
    (tmp_path / "prose.txt").write_text(numbered_words(0, 70))
    return WordCycle(
        words=("north", "east", "south", "west"),
        prompt="after {word} is",
        prefixes=("up down",),
        facts=tmp_path / "facts.txt",
        prose=tmp_path / "prose.txt",
    )


def test_prompts_mark_the_words_place(model, task):
    prompts, places = task.prompts(model.create(task).lexicon)
    written = [" ".join(WORDS[token] for token in row if token != BLANK) for row in prompts[1]]
    assert written == ["after east is", "up down after east is"]
    assert places[1].tolist() == [1, 3]


def test_edits_have_side_effects_and_leave_no_trace(model, task):
    model.check(task)
    editor = ROME(ridge=0.01, search=SEARCH)
    analysis = CycleEdits(editor=editor, distances=(0,), edits=2, corpus_tokens=320, site="block0")
    results = analysis(Run(task=task, model=model.create(task), architecture=model))
    assert (results["shattering"] > 0).all()
    assert (results["prose_change"] != 0).all()
    assert (results["null_harm"], results["null_shattering"]) == (0, 0)
    by_word, edited = results["shattering_by_word"][0], results["subject"][0].values.astype(int)
    assert by_word[edited].values.tolist() == results["shattering"][0].values.tolist()
    assert by_word.count() == 2 and tuple(by_word["word"].values) == task.words


def test_seeds_share_one_search_and_get_what_their_own_would_give(model, task, tmp_path, monkeypatch):
    searches, search = [], ValueSearch.run
    monkeypatch.setattr(ValueSearch, "run", lambda *args: searches.append(len(args[2])) or search(*args))
    editor = {"type": "rome", "ridge": 0.01, "search": {"evaluations": 3}}
    files = {"facts": str(task.facts), "prose": str(task.prose)}
    spec = {
        "task": {"type": "word_cycle", "words": list(task.words), "prompt": task.prompt, **files},
        "model": {"type": "pretrained", "name": str(model.name)},
        "training": {"type": "none"},
        "sweep": {"seed": [0, 1, 2]},
    }

    edits = {"type": "cycle_edits", "editor": editor, "distances": [0], "edits": 3, "corpus_tokens": 320}
    analyses = {
        "alone": edits,
        "offsets": {"type": "cycle_values", "editor": editor, "distances": [0]},
        "shared": edits | {"values": "offsets"},
        "mistaken": edits | {"values": "offsets", "editor": editor | {"layer": 1}},
    }
    summary = modelsys.run(spec | {"analyses": analyses}, store=tmp_path / "store", executor="local")
    assert sorted(searches) == [3, 3, 3, 4]
    assert len(summary.failures) == 3 and all("another layer" in each for each in summary.failures)
    store, names = modelsys.open_store(tmp_path / "store"), ["shattering", "prose_change"]
    alone, shared = (store.load("experiment", stage, names) for stage in ("alone", "shared"))
    xr.testing.assert_allclose(alone, shared, rtol=1e-2, atol=1e-4)


def test_bad_cycles_are_named_before_any_work(model, task):
    with pytest.raises(Invalid, match=r"'north east' must be one token, but is 2: \['north', 'east'\]"):
        model.check(attrs.evolve(task, words=("up", "north east", "down", "west")))
    with pytest.raises(Invalid, match=r"must hold \{word\} once"):
        attrs.evolve(task, prompt="after is")
    with pytest.raises(Invalid, match="layer 6 cannot be edited"):
        CycleEdits(editor=ROME(layer=6), distances=(1,)).check(task, model)
    task.facts.write_text("w1 w2\nw3\n")
    with pytest.raises(Invalid, match=r"line 2 of .* needs a prompt"):
        model.check(task)


@pytest.mark.download
def test_smollm2_knows_the_months_and_an_edit_to_one_takes():
    study = Path(modelsys.__file__).parent / "specs/studies/shattering"
    task = WordCycle(facts=study / "facts.txt", prose=study / "prose.txt", prose_tokens=32)
    model = Pretrained(name="HuggingFaceTB/SmolLM2-135M").pinned()
    assert len(model.revision) == 40
    network, editor = model.create(task), ROME(layer=6, ridge=0.01, search=SEARCH)
    assert task.evaluate(network, np.random.default_rng(0))["accuracy"] == 1
    analysis = CycleEdits(editor=editor, distances=(4,), edits=1, corpus_tokens=256, site="block11")
    results = analysis(Run(task=task, model=network, architecture=model))
    assert results["success"].item() == 1
    assert results["neighbour_score_before"] > 0.6 > results["neighbour_score_control"]
