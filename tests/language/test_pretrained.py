import copy
import json
import sys

import numpy as np
import pytest
import torch
from tiny_models import ARCHITECTURES, save_tiny

from modelsys.registry.component import Invalid
from modelsys.registry.models.language.mamba import Mamba
from modelsys.registry.models.language.pretrained import Pretrained, SavedState
from modelsys.registry.tasks.compositional.task import Compositions

TASK = Compositions(length=3)
PROMPTS = np.random.default_rng(0).integers(1, 100, size=(4, 5))


@pytest.fixture(scope="module", params=ARCHITECTURES)
def model(request, tmp_path_factory):
    return Pretrained(name=save_tiny(tmp_path_factory.mktemp("model"), request.param))


def test_logits_and_greedy_tokens_equal_the_librarys(model):
    model.check(TASK)
    network, tokens = model.create(TASK), torch.from_numpy(PROMPTS)
    torch.testing.assert_close(network(tokens), network.model(tokens).logits)
    theirs = network.model.generate(
        tokens, min_new_tokens=8, max_new_tokens=8, do_sample=False, pad_token_id=0
    )
    assert network.generate(PROMPTS, 8, banned=(0,)).tolist() == theirs[:, 5:].tolist()


def test_sites_surround_the_matrix_that_editors_change(model):
    network, tokens = copy.deepcopy(model.create(TASK)), torch.from_numpy(PROMPTS)
    with network.recording(*model.sites()) as recorded:
        logits = network(tokens)
    torch.testing.assert_close(network.unembed(recorded["block1"]), logits)
    keys, outputs = recorded["block0.mlp_hidden"], recorded["block0.mlp_output"]
    torch.testing.assert_close((keys[0] - keys[1]) @ network.mlp_matrix(0).T, outputs[0] - outputs[1])
    for site in model.sites():
        with network.editing({site: torch.zeros_like}):
            assert not torch.allclose(network(tokens), logits), site


def test_fine_tuning_has_no_dropout_and_its_weights_can_be_stored(model):
    network, other, tokens = model.create(TASK).train(), model.create(TASK), torch.from_numpy(PROMPTS)
    network.mlp_matrix(1).mul_(2)
    model.restore(other, model.weights(network))
    torch.testing.assert_close(network(tokens), other(tokens))


def test_a_history_names_other_folders(tmp_path):
    early, late = save_tiny(tmp_path / "early", seed=1), save_tiny(tmp_path / "late")
    model = Pretrained(name=late, history=(SavedState(step=20), SavedState(step=10, name=early))).pinned()
    assert model.own_steps() == (10, 20)
    assert [model.at_step(step) for step in (10, 20)] == [Pretrained(name=early), Pretrained(name=late)]


def test_a_tokenizer_is_read_again_once_its_folder_changes(tmp_path, monkeypatch):
    for parent, start_token in (("one", False), ("one", True), ("other", False)):
        monkeypatch.chdir(save_tiny(tmp_path / parent / "model", start_token=start_token).parent)
        lexicon = Pretrained(name="model").lexicon()
        assert len(lexicon.opening) == start_token and lexicon is Pretrained(name="model").lexicon()


def test_bad_models_are_named_before_any_work(tmp_path):
    with pytest.raises(Invalid, match=r"holds no model: it has no config\.json"):
        Pretrained(name=tmp_path).check(TASK)
    with pytest.raises(Invalid, match="is no folder, and the hub gave no such model"):
        Pretrained(name=tmp_path / "absent").check(TASK)
    folder = save_tiny(tmp_path / "model")
    with pytest.raises(Invalid, match="has no revisions"):
        Pretrained(name=folder, revision="step10").check(TASK)
    with pytest.raises(Invalid, match=r"needs a context of 47, but .* has 120 and 32"):
        Pretrained(name=folder).check(Compositions())
    with pytest.raises(Invalid, match="holds no model"):
        Pretrained(name=folder, history=(SavedState(step=1, name=tmp_path),)).check(TASK)
    (folder / "model.safetensors").unlink()
    with pytest.raises(Invalid, match="has no weights that can be loaded"):
        Pretrained(name=folder).create(TASK)
    (folder / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(Invalid, match="a 'bert' model, which is not causal"):
        Pretrained(name=folder).check(TASK)


def test_a_folders_own_code_is_never_run(tmp_path):
    config = {"model_type": "novel", "auto_map": {"AutoConfig": "novel.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "novel.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(Invalid, match="describes no model that can be loaded"):
        Pretrained(name=tmp_path).check(TASK)
    assert not (tmp_path / "ran").exists()


def test_a_missing_extra_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    for model in (Pretrained(name=tmp_path), Mamba()):
        with pytest.raises(Invalid, match=r'pip install "\.\[hf\]"'):
            model.check(TASK)
