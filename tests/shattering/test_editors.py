import json

import attrs
import numpy as np
import pytest
import torch
from tiny_models import ARCHITECTURES, save_tiny

from modelsys.analyses.shattering.geometry import distances, shattering
from modelsys.registry.component import Invalid
from modelsys.registry.editors import Requests, applied
from modelsys.registry.editors.editor import key_moment
from modelsys.registry.editors.memit import MEMIT, AlphaEdit
from modelsys.registry.editors.rome import ROME
from modelsys.registry.editors.search import ValueSearch
from modelsys.registry.models.language.pretrained import Pretrained
from modelsys.registry.models.language.transformer import Transformer, TransformerNetwork
from modelsys.registry.tasks.knowledge.rings import KnowledgeRings
from modelsys.registry.tasks.language import Tokens
from modelsys.registry.tasks.language.rows import lengths, stacked_rows

TASK = KnowledgeRings()
MODEL = Transformer(width=16, init_std=0.4, bias=True)
CORPUS = TASK.walks(100, np.random.default_rng(0))[:, :-1]
FREE = ValueSearch(lr=0.3, evaluations=40, stop_below=0.5, kl_weight=0, norm_penalty=0, clamp=None)


def requests_for(edits, prefixes=()):
    """Each edit is (entity, relation token, answer), stored at the relation."""
    prompts = stacked_rows([np.array([*prefix, *edit[:2]]) for edit in edits for prefix in [(), *prefixes]])
    shape = (len(edits), len(prefixes) + 1)
    return Requests(prompts.reshape(*shape, -1), lengths(prompts).reshape(shape) - 1, np.array(edits)[:, 2])


REQUESTS = requests_for([(3, 97, 40), (8, 100, 2), (50, 99, 7)], prefixes=[(1, 101), (4, 96, 98)])


@pytest.fixture
def network():
    return MODEL.create(TASK)


@pytest.mark.parametrize("search", [ValueSearch(clamp=0.5), attrs.evolve(FREE, stop_below=2.0)])
def test_a_batched_search_equals_single_ones(network, search):
    together = search.run(network, REQUESTS, "block0.mlp_output")
    alone = [search.run(network, one, "block0.mlp_output") for one in REQUESTS.groups(1)]
    for name in ("offsets", "losses"):
        expected = torch.cat([getattr(each, name) for each in alone])
        torch.testing.assert_close(getattr(together, name), expected, atol=2e-3, rtol=0, equal_nan=True)
    assert all(weight.grad is None for weight in network.parameters())


@pytest.mark.parametrize("rows_at_once", [1, 2, 3, 7, 9])
@pytest.mark.parametrize("editor", [ROME(), MEMIT(layers=(0, 1))])
def test_edits_do_not_depend_on_how_many_rows_fit_in_a_pass(network, editor, rows_at_once):
    def updates():
        return list(editor.updates(network, REQUESTS, editor.metrics(network, CORPUS)))

    expected = updates()
    network.rows_at_once = rows_at_once
    torch.testing.assert_close(updates(), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("form", ["consistent", "published"])
def test_rome_sends_its_key_to_the_offset_along_the_whitened_mean_key(network, form):
    editor, request = ROME(form=form), REQUESTS[:1]
    (update,) = editor.updates(network, request, editor.metrics(network, CORPUS))
    keys = request.read(network, "block0.mlp_hidden")[0].double()
    offset = editor.search.run(network, request, "block0.mlp_output").offsets[0].double()
    torch.testing.assert_close(update[0] @ (keys.mean(0) if form == "consistent" else keys[0]), offset)
    along = (update[0] @ key_moment(network, 0, CORPUS))[0] / keys.mean(0)
    torch.testing.assert_close(along, along.mean().expand_as(along))


@pytest.mark.parametrize("editor", [MEMIT(layers=(1,)), AlphaEdit(layers=(1,), null_below=0.05, damping=0.5)])
def test_spreading_editors_equal_their_plain_formulas(network, editor):
    (update,) = editor.updates(network, REQUESTS, editor.metrics(network, CORPUS), together=3)
    each, moment = REQUESTS.read(network, "block1.mlp_hidden").double(), key_moment(network, 1, CORPUS)
    keys = ((each[:, 0] + each[:, 1:].mean(1)) / 2).T
    errors = editor.search.run(network, REQUESTS, "block1").offsets.double().T
    if isinstance(editor, MEMIT):
        expected = errors @ keys.T @ torch.linalg.inv(10 * moment + keys @ keys.T)
    else:
        vectors, values, _ = torch.linalg.svd(moment)
        projector = vectors[:, values < 0.05] @ vectors[:, values < 0.05].T
        left = projector @ keys @ keys.T + 0.5 * torch.eye(len(keys))
        expected = torch.linalg.solve(left, projector @ keys @ errors.T).T
    torch.testing.assert_close(update[1], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(
    "editor",
    [
        ROME(layer=1, search=FREE, ridge=0.01),
        MEMIT(layers=(0, 1), search=FREE, ridge=0.01, preservation=0.01),
    ],
)
def test_an_edit_takes_in_every_architecture_and_is_undone_exactly(tmp_path, architecture, editor):
    network = Pretrained(name=save_tiny(tmp_path, architecture)).create(TASK)
    before, request = (
        {name: each.clone() for name, each in network.state_dict().items()},
        requests_for([(3, 97, 40)]),
    )
    (update,) = editor.updates(network, request, editor.metrics(network, CORPUS))

    def rivals():
        (logits,) = network.next_logits(request.prompts[0])
        return (logits > logits[40]).sum()

    # Not every token can come first: Gemma 2 normalises the MLP's output, and this OPT reads out 8 dimensions.
    allowed = 10 if architecture in ("gemma2", "opt") else 0
    assert rivals() > 8 * allowed
    with pytest.raises(KeyError), applied(network, update):
        assert rivals() <= allowed
        raise KeyError
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_editors_that_cannot_work_say_why(network):
    with pytest.raises(Invalid, match="layer 2 cannot be edited: the model has MLPs in layers 0 to 1"):
        ROME(layer=2).check(MODEL)
    with pytest.raises(Invalid, match="the model has no MLP"):
        ROME().check(Transformer(mlp_width=0))
    with pytest.raises(Invalid, match="in rising order"):
        MEMIT(layers=(1, 0))
    with pytest.raises(Invalid, match="do not span all 64 units"):
        ROME().metrics(network, CORPUS[:2])
    with pytest.raises(Invalid, match="no eigenvalue of C is below 1e-12"):
        AlphaEdit(null_below=1e-12).metrics(network, CORPUS)


@pytest.fixture(scope="module")
def published(reference):
    data = np.load(reference / "representation-shattering/editing.npz")
    names = {
        "wte": "embedding",
        "wpe": "position",
        "ln_f": "final_norm",
        "h.": "blocks.",
        "ln_1": "attention_norm",
    }
    names |= {"ln_2": "mlp_norm", "attn.c_attn": "qkv", "attn.c_proj": "attention_out"}
    names |= {"mlp.c_fc": "mlp_in", "mlp.c_proj": "mlp_out", "w/transformer.": ""}
    weights = {}
    for key in filter(lambda key: key.startswith("w/"), data):
        name = key
        for theirs, ours in names.items():
            name = name.replace(theirs, ours)
        weights[name] = torch.from_numpy(data[key])
    weights["readout.weight"] = weights["embedding.weight"]
    (vocabulary, width), layers = (
        weights["embedding.weight"].shape,
        sum(".qkv.weight" in name for name in weights),
    )

    def with_heads(heads):
        options = Transformer(layers=layers, heads=heads, width=width, mlp_width=len(data["C0"]), bias=True)
        network = TransformerNetwork(options, Tokens(vocabulary, len(weights["position.weight"])))
        network.load_state_dict(weights)
        return network

    def logit_error(network):
        tokens = torch.from_numpy(data["stat_tokens"][: len(data["check_logits"])]).long()
        return np.abs(network(tokens).detach().numpy() - data["check_logits"]).max()

    # The files do not state the number of heads, so it is the one that gives their logits.
    network = min((with_heads(heads) for heads in range(1, width + 1) if width % heads == 0), key=logit_error)
    assert logit_error(network) < 1e-4
    return network, data, json.loads((reference / "representation-shattering/editing.json").read_text())


@pytest.mark.reference
def test_key_moments_match(published):
    network, data, _ = published
    for layer in range(len(network.blocks)):
        np.testing.assert_allclose(
            key_moment(network, layer, data["stat_tokens"]), data[f"C{layer}"], atol=1e-4
        )


@pytest.mark.reference
def test_updates_and_their_effects_match_the_published_editors(published):
    network, data, record = published
    settings, shape = record["settings"], data["correct_before"].shape
    shared = {name: settings[name] for name in ("lr", "norm_penalty", "clamp", "kl_weight", "stop_below")}
    search = ValueSearch(evaluations=settings["max_evaluations"], **shared)

    def probe():
        logits, activity = network.read(data["probe_tokens"], f"block{len(network.blocks) - 1}")
        correct = logits[:, : shape[0]].argmax(1).numpy() == data["probe_answer"]
        return correct.reshape(shape), distances(activity.unflatten(0, shape).transpose(0, 1))

    correct, before = probe()
    assert (correct != data["correct_before"]).mean() <= 0.005
    for case in record["cases"]:
        requests, layers, name = (
            requests_for(case["edits"], case["prefixes"]),
            case["layers"],
            f"case{case['case']}",
        )
        if case["method"] == "rome":
            editor, grouping = ROME(layer=layers[0], form="published", search=search), {}
        else:
            editor = MEMIT(layers=tuple(layers), preservation=settings["memit_lambda"], search=search)
            grouping = {"together": len(requests)}
        site = f"block{layers[-1]}" + (".mlp_output" if case["method"] == "rome" else "")
        losses = search.run(network, requests, site).losses
        np.testing.assert_allclose(losses[~losses.isnan()], case["losses"], atol=2e-3)
        (update,) = editor.updates(
            network, requests, editor.metrics(network, data["stat_tokens"]), **grouping
        )
        for layer in layers:
            expected = data[f"{name}/dW{layer}"]
            assert np.linalg.norm(update[layer].numpy() - expected) < 1e-3 * np.linalg.norm(expected), name
        with applied(network, update):
            correct, after = probe()
        assert (correct != data[f"{name}/correct_after"]).mean() <= 0.005
        np.testing.assert_allclose(shattering(before, after), data[f"{name}/R"], atol=1e-3)
