"""Editing a user's own facts."""

import json
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
import transformers
from spine.lab import counts
from tiny_models import WORDS, fact, save_tiny, write_lines

import modelsys as ms
from modelsys.analyses.language.fact_edits import requests_for
from modelsys.parts import CounterFact, FactEdits, KeyStatistics, Pretrained
from modelsys.registry.editors import applied
from modelsys.registry.tasks.language.facts import fact_scores, summarised

FACTS = [fact(0), fact(1, "up down"), fact(2, "east"), fact(3, "south east up")]
EXAMPLE = Path(__file__).parents[2] / "examples" / "fact-editing" / "facts.jsonl"
QUICK = {"type": "fact_edits", "prefixes": ["after the"], "editor": {"search": {"evaluations": 3}}}


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("llama"), "llama", start_token=True))


@pytest.fixture
def task(tmp_path):
    return CounterFact(file=write_lines(tmp_path / "facts.jsonl", FACTS))


def run_of(task, model):
    return ms.Run(task=task, model=model.create(task), architecture=model)


def launch(folder, model, analyses, **spec):
    spec = {
        "task": {"type": "counterfact", "file": str(folder / "facts.jsonl")},
        "model": {"type": "pretrained", "name": str(model.name)},
        "training": {"type": "none"},
        "analyses": analyses,
    } | spec
    summary = ms.run(spec, store=folder / "store", executor="local", progress=False)
    assert not summary.failures, summary.failures
    return summary


def plain_cost(model, prompt, answer):
    """One prompt at a time, with the start token, and nothing of modelsys."""
    question, reply = ([WORDS.index(word) for word in text.split()] for text in (prompt, answer))
    log_p = model(torch.tensor([[0, *question, *reply]])).logits[0, len(question) : -1].log_softmax(-1)
    return -log_p[range(len(reply)), reply].mean().item()


def test_scores_equal_their_definition(llama, tmp_path):
    answers = ["west", "up down", "east w3 w4", "w9", "north up", "w20 w21"]
    records = [fact(number, answers[number % 6]) for number in range(12)]
    records[0]["neighborhood_prompts"].append("w5 w6 w7 w8 is")
    task = CounterFact(file=write_lines(tmp_path / "facts.jsonl", records))
    model, expected = transformers.AutoModelForCausalLM.from_pretrained(llama.name), []
    for record in records:
        rewrite = record["requested_rewrite"]
        kinds = [rewrite["prompt"].format(rewrite["subject"])], *list(record.values())[2:]
        is_new = [
            np.mean(
                [
                    plain_cost(model, p, rewrite["target_new"]["str"]) < plain_cost(model, p, "north")
                    for p in kind
                ]
            )
            for kind in kinds
        ]
        expected.append([is_new[0], is_new[1], 1 - is_new[2]])
    found = fact_scores(llama.create(task), task.facts)
    names, means = ["efficacy", "paraphrase", "neighbourhood"], np.mean(expected, 0)
    np.testing.assert_allclose(np.transpose([found[name] for name in names]), expected)
    assert ((means > 0) & (means < 1)).all()
    assert summarised(found)["score"] == pytest.approx(3 / (1 / means).sum())


def test_the_edit_is_made_at_the_subjects_last_token(llama, task):
    requests = requests_for(task.facts, llama.lexicon(), ["after the"])
    assert requests.prompts[1, 0, :5].tolist() == [WORDS.index(w) for w in ("<end>", "The", "w2", "w3", "is")]
    assert requests.edit_at[1].tolist() == [3, 5]
    assert [WORDS[token] for token in requests.answers[1, :2]] == ["up", "down"]


def test_no_edit_is_made_at_the_first_place(llama, tmp_path):
    record = fact(0)
    record["requested_rewrite"] |= {"prompt": "{} after is", "subject": "w1"}
    facts = CounterFact(file=write_lines(tmp_path / "facts.jsonl", [record])).facts
    requests = requests_for(facts, llama.changed(start_token=False).lexicon(), ["after the"])
    assert requests.with_anchors().edit_at.tolist() == [[1, 2, 1]]


def test_a_json_list_reads_as_json_lines_do(task, tmp_path):
    (tmp_path / "list.json").write_text(json.dumps(FACTS, indent=2), "utf-8-sig", newline="\r\n")
    listed = CounterFact(file=tmp_path / "list.json").facts
    assert [attrs.evolve(each, record=None) for each in listed] == [
        attrs.evolve(each, record=None) for each in task.facts
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prompt": "The w1 is"}, "'requested_rewrite.prompt' must hold {} once"),
        ({"subject": " "}, "'requested_rewrite.subject' must be text"),
        ({"target_new": "west"}, "'requested_rewrite.target_new.str' is missing"),
        ({"target_new": {"str": "north"}}, "'requested_rewrite.target_new.str' is the same"),
        ({"target_new": {"str": "up " * 40}}, "'requested_rewrite.prompt' does not fit the model's context"),
        ({"paraphrase_prompts": "w1 is"}, "'paraphrase_prompts' must be a list"),
        ({"neighborhood_prompts": ["{} is"]}, "'neighborhood_prompts' must be whole prompts"),
        ({"neighbourhood_prompts": []}, "'neighbourhood_prompts' is spelt neighborhood_prompts"),
    ],
)
def test_a_bad_record_is_refused_by_its_number_and_key(llama, tmp_path, changes, message):
    bad = fact(1)
    (bad["requested_rewrite"] if changes.keys() <= bad["requested_rewrite"].keys() else bad).update(changes)
    with pytest.raises(ms.Invalid, match=f"record 2 of .*: {message}"):
        llama.check(CounterFact(file=write_lines(tmp_path / "facts.jsonl", [fact(0), bad])))


@pytest.mark.parametrize("name", FactEdits.editors)
def test_each_fact_is_edited_alone_and_undone(llama, task, name):
    # The weights are random, so the edits must be bolder than a trained model needs.
    bolder = {"rome": {}, "memit": {"preservation": 0.1}, "alphaedit": {"damping": 0.001}}[name]
    editor = FactEdits.editors[name]
    editor = editor.changed(**bolder, search=attrs.evolve(editor.search, clamp=None, evaluations=12))
    analysis, run = FactEdits(editor=editor, prefixes=("after the",)), run_of(task, llama)
    found, alone = analysis(run), analysis(run_of(task.changed(first=2), llama))
    assert found["efficacy"] > found["efficacy_before"] and found["drift"] > 0
    np.testing.assert_allclose(alone["fact_drift"], found["fact_drift"][:2], rtol=0.01)
    torch.testing.assert_close(run.model.state_dict(), llama.create(task).state_dict(), rtol=0, atol=0)


def test_no_search_means_no_side_effects(llama, task):
    rome = FactEdits.editors["rome"]
    idle = FactEdits(editor=rome.changed(search=attrs.evolve(rome.search, evaluations=1)))(
        run_of(task, llama)
    )
    assert [idle[name] for name in ("shattering", "subject_shattering", "drift")] == [0, 0, 0]
    assert idle["efficacy"] == idle["efficacy_before"]


def test_rome_writes_every_fact_of_a_batch_exactly(llama, task):
    network, rome = llama.create(task), FactEdits.editors["rome"].changed(layer=0)
    requests = requests_for(task.facts, llama.lexicon(), ())
    metrics = rome.metrics(network, np.random.default_rng(0).integers(100, size=(20, 16)))
    site = "block0.mlp_output"
    wanted = requests.read(network, site)[:, 0] + rome.search.run(network, requests, site).offsets
    with applied(network, rome.together(network, requests, metrics)):
        torch.testing.assert_close(requests.read(network, site)[:, 0], wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", FactEdits.editors)
def test_an_update_spares_the_prompts_other_tokens(llama, task, name):
    network, requests = llama.create(task), requests_for(task.facts[:1], llama.lexicon(), ())
    editor, shares = FactEdits.editors[name].placed(llama), []
    editor = editor.changed(search=attrs.evolve(editor.search, evaluations=3))
    metrics = editor.metrics(network, np.random.default_rng(0).integers(100, size=(20, 16)))
    keys = network.activation(torch.from_numpy(requests.prompts[0]), "block0.mlp_hidden")[0].double()
    for is_spared in (False, True):
        (update,) = editor.changed(spare_prompt=is_spared).updates(network, requests, metrics)
        moved = (keys @ update[0].T).norm(dim=1)
        shares.append(moved[[0, 1, 2, 4]].sum() / moved[3])
    assert shares[1] < 0.1 * shares[0]


def test_alphaedit_in_sequence_follows_the_published_formula(llama, task):
    """The metric must be (P K Kᵀ + a I)⁻¹ P, for the keys K of the earlier edits."""
    network, editor = llama.create(task), FactEdits.editors["alphaedit"].changed(layers=(0,))
    requests = requests_for(task.facts, llama.lexicon(), ())
    metrics = editor.metrics(network, np.random.default_rng(0).integers(100, size=(20, 16)))
    projection = metrics[0] * editor.damping
    for one in requests.groups(1):
        metrics = editor.after(network, one, metrics)
    keys = requests.read(network, "block0.mlp_hidden")[:, 0].double()
    inverted = projection @ keys.T @ keys + editor.damping * torch.eye(32)
    torch.testing.assert_close(metrics[0], torch.linalg.solve(inverted, projection), atol=1e-4, rtol=1e-4)


def test_statistics_are_the_mean_outer_product_of_the_keys(llama, task, tmp_path):
    tokens = np.random.default_rng(0).integers(1, len(WORDS), size=(4, 31))
    (tmp_path / "prose.txt").write_text(" ".join(WORDS[token] for token in tokens.flat))
    run = run_of(task, llama)
    found = KeyStatistics(layers=(1, 0), prose=tmp_path / "prose.txt")(run)
    keys = run.model.activation(torch.from_numpy(np.pad(tokens, [(0, 0), (1, 0)])), "block1.mlp_hidden")
    keys = keys.detach().flatten(0, 1).numpy()
    np.testing.assert_allclose(found["moment"].sel(block=1), keys.T @ keys / 128, atol=1e-4)
    (tmp_path / "prose.txt").write_text("w1 " * 40)
    with pytest.raises(ms.Invalid, match="too few to tell what the MLP's 32 units usually do"):
        KeyStatistics(layers=(0,), prose=tmp_path / "prose.txt")(run)


def test_statistics_are_shared_by_editors_seeds_and_files_of_facts(llama, task, tmp_path):
    editors = {"path": "analyses.edits.editor.type", "values": ["rome", "memit"]}
    edits = {"edits": QUICK | {"editor": {"type": "rome"}}}
    search = {"analyses.edits.editor.search.evaluations": [2]}
    first = launch(tmp_path, llama, edits, sweep={"seed": [0, 1], "editor": editors, **search})
    assert counts(first) == (2, 1 + 4, 0)
    assert ms.open_store(tmp_path / "store").load("experiment", "edits")["efficacy"].size == 4
    write_lines(task.file, FACTS[:3])
    assert counts(launch(tmp_path, llama, {"again": QUICK})) == (1, 1, 0)
    layers = {"layer": {"path": "analyses.edits.editor.layer", "values": [0, 1]}}
    assert counts(launch(tmp_path, llama, {"edits": QUICK}, sweep=layers)) == (0, 1 + 2, 0)
    found = ms.open_store(tmp_path / "store").load("experiment", "edits")
    assert found["drift"].dims == ("layer",)


def test_what_cannot_be_edited_is_refused_before_any_work(llama, task, tmp_path):
    with pytest.raises(
        ms.ModelsysError, match="layer 5 cannot be edited: the model has MLPs in layers 0 to 1"
    ):
        launch(tmp_path, llama, {"edits": {"type": "fact_edits", "editor": {"layer": 5}}})
    keys = {"type": "key_statistics", "layers": [1]}
    write_lines(task.file, [fact(0), fact(1), fact(0, "east")])
    with pytest.raises(ms.ModelsysError, match=r"record 3 of .* repeats record 1"):
        launch(tmp_path, llama, {"keys": keys, "edits": QUICK | {"mode": "together"}})
    assert not list((tmp_path / "store").rglob("results.nc"))


@pytest.mark.parametrize("mode", ["together", "sequence"])
def test_an_edited_model_is_stored_loaded_and_exported(llama, task, tmp_path, mode):
    later = {
        "test": {"type": "performance", "model": "edits"},
        "again": QUICK | {"mode": mode, "model": "edits"},
    }
    later["again"]["editor"] = QUICK["editor"] | {"layer": 1}
    launch(tmp_path, llama, {"edits": {"type": "fact_edits", "mode": mode, "prefixes": []}, **later})
    store = tmp_path / "store"
    plain, edited, twice = (
        ms.load_run(store, "experiment", made_by=n) for n in ("training", "edits", "again")
    )
    scores = edited.results["edits"]
    assert scores["efficacy"] == edited.results["test"]["efficacy"] > scores["efficacy_before"]
    assert not torch.equal(edited.model.mlp_matrix(0), plain.model.mlp_matrix(0))
    assert torch.equal(edited.model.mlp_matrix(0), twice.model.mlp_matrix(0))
    assert sorted(len(np.load(file)) for file in store.rglob("weights.npz")) == [
        1,
        2,
    ]  # Edited matrices alone.
    assert not any(b"w2 w3" in file.read_bytes() for file in store.rglob("*") if file.is_file())

    edited.model.save_pretrained(tmp_path / "out")
    tokens = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")("The w0 w1 is", return_tensors="pt")
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "out")(tokens.input_ids).logits
    assert torch.equal(theirs, edited.model(tokens.input_ids))
    with pytest.raises(ms.Invalid, match="not an empty folder"):
        edited.model.save_pretrained(tmp_path / "out")
    for name, message in [("test", "makes no model"), ("edit", "Did you mean 'edits'")]:
        with pytest.raises(ms.ModelsysError, match=message):
            ms.load_run(store, "experiment", made_by=name)


@pytest.mark.download
def test_the_defaults_edit_distilgpt2():
    """With a fifth of the usual statistics, for speed. docs/editing.md has the full measurement."""
    task, model = CounterFact(file=EXAMPLE, first=3), Pretrained(name="distilbert/distilgpt2")
    run = run_of(task, model)
    run.results = {"keys": KeyStatistics(layers=(0,), tokens=2500)(run)}
    found = FactEdits(statistics="keys", prose_tokens=32)(run)
    assert (found["efficacy_before"], found["efficacy"]) == (0, 1)
    assert found["neighbourhood"] > 0.6
