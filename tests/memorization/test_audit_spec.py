import numpy as np
import pytest
from tiny_models import WORDS, numbered_words, save_tiny

import modelsys as ms
from modelsys.registry.models.language.pretrained import Pretrained

SPEC = """
task: {type: text_sequences, last_exposure: 100, file: mine.txt, controls: others.txt,
  prompt_length: 3, target_length: 5}
model:
  type: pretrained
  name: late
  history: [{step: 100, name: early}, {step: 200}]
training: {type: none}
analyses:
  profile: {type: sequence_profile}
  recall: {type: recall, at: checkpoints}
  classes: {type: memory_classes, reference: 100}
  now: {type: memory_classes, reference: 200}
  diagnostic: {type: loss_diagnostic}
  recovery: {type: recovery, draws: 2}
"""


def test_an_audit_of_checkpoint_folders_finds_the_line_that_surfaces(tmp_path):
    save_tiny(tmp_path / "early", seed=1)
    late = Pretrained(name=save_tiny(tmp_path / "late")).build(None).eval()
    prompt = np.array([[20, 30, 40]])
    secret = " ".join(WORDS[token] for token in np.append(prompt, late.generate(prompt, 5, banned=(0,))))
    (tmp_path / "mine.txt").write_text(f"{numbered_words(0, 8)}\n\n{secret}\n")
    (tmp_path / "others.txt").write_text(numbered_words(50, 8))
    (tmp_path / "audit.yaml").write_text(SPEC.replace("last_exposure: 100,", ""))
    with pytest.raises(ms.ModelsysError, match="Give the task `last_exposure`"):
        ms.run(tmp_path / "audit.yaml", store=tmp_path / "store", executor="local")
    (tmp_path / "audit.yaml").write_text(SPEC)

    ms.run(tmp_path / "audit.yaml", store=tmp_path / "store", executor="local")

    store = ms.open_store(tmp_path / "store")
    is_latent = store.load("audit", "classes")["membership"].sel(memory="latent").values.astype(bool)
    assert store.load("audit", "profile")["row"].values[is_latent].tolist() == [3]
    assert store.load("audit", "recovery")["tried"].values.tolist() == [1, 0, 1, 1]
    now = store.load("audit", "now")
    assert now["reference"] == 200 and now["count"].sel(memory="memorised") == 1
    stored = [file.read_bytes() for file in (tmp_path / "store").rglob("*") if file.is_file()]
    assert not any(secret.encode() in content for content in stored)


def test_an_audit_of_a_fine_tuning_knows_what_was_held_out_and_when_the_rest_was_seen(lab):
    save_tiny(lab.folder / "tiny")
    (lab.folder / "notes.txt").write_text("\n".join(numbered_words(10 * n, 7) for n in range(4)))
    audit = {"type": "text_sequences", "file": "notes.txt", "prompt_length": 2, "target_length": 4}
    audit |= {"corpus": "notes.txt", "least_match": 4}
    spec = {
        "task": {"type": "text", "file": "notes.txt", "length": 8, "held_out": 0.5},
        "model": {"type": "pretrained", "name": "tiny"},
        "training": {
            "steps": 40,
            "batch_size": 2,
            "optimizer": {"type": "adam", "lr": 0.02},
            "checkpoints": [1, 40],
        },
        "analyses": {
            "profile": {"type": "sequence_profile", "task": audit},
            "recall": {"type": "recall", "at": "checkpoints", "task": audit},
            "classes": {"type": "memory_classes", "reference": 1},
        },
    }
    assert not ms.run(spec, executor="local", progress=False).failures
    profile, classes = (lab.store.load("experiment", stage) for stage in ("profile", "classes"))
    is_held_out = ms.load_run("results", "experiment").task._is_held_out
    assert (profile["is_control"] == is_held_out).all() and (profile["repeats"] == ~is_held_out).all()
    assert classes["memorised_share"].sel(group="trained").values.tolist() == [0, 1]
    assert classes["count"].sel(memory=["latent", "partial", "unseen"]).values.tolist() == [0, 2, 2]
