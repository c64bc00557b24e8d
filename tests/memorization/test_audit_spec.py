import numpy as np
from tiny_models import WORDS, numbered_words, save_tiny

import modelsys as ms
from modelsys.registry.models.language.pretrained import Pretrained

SPEC = """
task: {type: text_sequences, file: mine.txt, controls: others.txt, prompt_length: 3, target_length: 5}
model:
  type: pretrained
  name: late
  history: [{step: 100, name: early}, {step: 200}]
training: {type: none}
analyses:
  profile: {type: sequence_profile}
  recall: {type: recall, at: checkpoints}
  classes: {type: memory_classes, reference: 100}
  now: {type: memory_classes}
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
