"""Low-rank adapters on pretrained models."""

import numpy as np
import peft
import pytest
import torch
import transformers
import xarray as xr
from tiny_models import fact, numbered_words, save_tiny, write_lines

import modelsys as ms
from modelsys.parts import Adam, Gradient, ModularArithmetic, Pretrained
from modelsys.registry.component import Invalid
from modelsys.registry.models.language.lora import Lora
from modelsys.registry.states import read_state
from modelsys.registry.training.base import Fitting

TASK, TOKENS = ModularArithmetic(modulus=5), torch.tensor([[3, 1, 4, 1, 5]])
TRAINING = Gradient(steps=3, batch_size=4, optimizer=Adam(lr=0.05))
SPEC = """
task: {type: text, file: lines.txt, length: 8, held_out: 0.25}
model: {type: pretrained, name: tiny, lora: {rank: 2, dropout: 0.2}}
training: {steps: 4, batch_size: 2, checkpoints: [0, 2], optimizer: {lr: 0.05}}
"""


@pytest.fixture
def tune(lab):
    save_tiny(lab.folder / "tiny")
    (lab.folder / "lines.txt").write_text("\n".join(numbered_words(first, 7) for first in range(0, 80, 10)))
    (lab.folder / "tune.yaml").write_text(SPEC)

    def run(store="results", name="tune", **changes):
        summary = ms.run(f"{name}.yaml", set=changes, store=store, executor="local", progress=False)
        assert not summary.failures, summary.failures
        return ms.load_run(store, name)

    return run


@pytest.mark.parametrize(
    ("architecture", "targets"), [("gpt2", ()), ("llama", ("[qv]_proj",)), ("mamba", ("in_proj",))]
)
def test_a_saved_folder_gives_plain_transformers_the_same_logits(tmp_path, architecture, targets):
    model = Pretrained(name=save_tiny(tmp_path / "tiny", architecture), lora=Lora(rank=2, targets=targets))
    network, results = TRAINING.train(TASK, model)
    logits = network(TOKENS)
    network.save_pretrained(tmp_path / "saved")
    plain, loading = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path / "saved", output_loading_info=True
    )
    assert not (
        loading["missing_keys"] or loading["unexpected_keys"] or list(tmp_path.glob("saved/adapter*"))
    )
    torch.testing.assert_close(plain(TOKENS).logits, logits, atol=1e-4, rtol=0)
    assert torch.equal(network(TOKENS), logits)
    assert not torch.allclose(model.create(TASK)(TOKENS), logits, atol=0.01)
    assert results["trained_parameters"] == sum(each.size for each in model.weights(network).values())


def test_it_is_the_model_that_peft_makes(tmp_path):
    model = Pretrained(name=save_tiny(tmp_path, "llama"), lora=Lora(rank=2, alpha=3, targets=("down_proj",)))
    network = TRAINING.train(TASK, model)[0]
    config = peft.LoraConfig(r=2, lora_alpha=3, target_modules=["down_proj"])
    theirs = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(tmp_path), config)
    adapters = {f"base_model.{name}": torch.from_numpy(each) for name, each in model.weights(network).items()}
    assert not theirs.load_state_dict(adapters, strict=False).unexpected_keys
    seen = []
    theirs.get_submodule("base_model.model.model.layers.1.mlp").register_forward_hook(
        lambda *call: seen.append(call[2])
    )
    torch.testing.assert_close(network(TOKENS), theirs(TOKENS).logits)
    torch.testing.assert_close(network.activation(TOKENS, "block1.mlp_output"), seen[0])


def test_only_adapters_are_stored_and_a_training_goes_on_exactly(lab, tune, monkeypatch):
    whole = tune("whole")
    files = list(lab.folder.glob("whole/**/weights*.npz"))
    assert len(files) == 3 and all(".lora_" in name for file in files for name in np.load(file))
    tune(**{"training.steps": 3})
    updates, update = [], Gradient._update
    monkeypatch.setattr(Gradient, "_update", lambda *given: updates.append(update(*given)))
    longer = tune()
    assert len(updates) == 1 and torch.equal(longer.model(TOKENS), whole.model(TOKENS))
    xr.testing.assert_identical(longer.results["training"], whole.results["training"])


def test_an_interrupted_training_goes_on_from_its_adapters(tmp_path):
    model, file = Pretrained(name=save_tiny(tmp_path / "tiny"), lora=Lora(rank=2)), tmp_path / "resume"
    TRAINING.changed(steps=2, checkpoints=(2,)).fit(
        Fitting(task=TASK, model=model.create(TASK), resume_file=file)
    )
    assert all(".lora_" in name for name in read_state(file)[1])
    TRAINING.fit(Fitting(task=TASK, model=(resumed := model.create(TASK)), resume_file=file))
    assert torch.equal(resumed(TOKENS), TRAINING.train(TASK, model)[0](TOKENS))


def test_adapters_on_a_fine_tuned_model_keep_its_weights(lab, tune):
    (lab.folder / "full.yaml").write_text("extends: tune.yaml\nmodel.lora: null")
    (lab.folder / "more.yaml").write_text(
        SPEC.replace("type: pretrained, name: tiny", "from: {spec: full.yaml}")
    )
    torch.testing.assert_close(tune(name="more").model_at(0)(TOKENS), tune(name="full").model(TOKENS))


def test_an_edit_is_stored_with_the_adapters(lab, tune):
    write_lines(lab.folder / "facts.jsonl", [fact(0)])
    edits = {"type": "fact_edits", "mode": "together", "task": {"type": "counterfact", "file": "facts.jsonl"}}
    tuned = tune(**{"analyses.edits": edits | {"prefixes": [], "editor": {"layer": 0}}}).model
    edited = ms.load_run("results", "tune", made_by="edits").model
    changed = [
        name for name, each in edited.named_parameters() if not torch.equal(each, tuned.get_parameter(name))
    ]
    assert changed == ["model.transformer.h.0.mlp.c_proj.base_layer.weight"]


@pytest.mark.parametrize(
    ("architecture", "target", "message"),
    [
        ("llama", "q_prj", "Did you mean 'q_proj'"),
        ("mamba", "out_proj", "peft cannot"),
        ("mamba", "dt_proj", "never calls"),
    ],
)
def test_matrices_that_can_have_no_adapter_are_refused(tmp_path, architecture, target, message):
    with pytest.raises(Invalid, match=message):
        TRAINING.train(TASK, Pretrained(name=save_tiny(tmp_path, architecture), lora=Lora(targets=(target,))))
