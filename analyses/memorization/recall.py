"""How closely a model reproduces each audited sequence, and what those sequences are like."""

import zlib
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from ...registry.component import param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.memorization.audited import AuditedTask
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run


def edit_distances(written: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Insertions, deletions and substitutions of tokens between each pair of rows."""
    return np.array(
        [Levenshtein.distance(*pair) for pair in zip(written.tolist(), targets.tolist(), strict=True)], int
    )


def kl_distances(
    task: AuditedTask, network: LanguageNetwork, tokens: np.ndarray, **decoding: Any
) -> np.ndarray:
    """The kl-Levenshtein distance: from the l tokens that the model writes after k, to the true ones."""
    rows, first = task.opened(network, tokens)
    prompts, targets = np.split(rows, [first], axis=1)
    return edit_distances(
        network.generate(prompts, task.target_length, banned=task.banned(network), **decoding), targets
    )


def z_complexity(text: str) -> float:
    """Compressed over plain length. zlib's overhead puts short texts above 1, so compare like lengths."""
    plain = text.encode()
    return len(zlib.compress(plain)) / max(len(plain), 1)


@register("recall")
class Recall(Analysis):
    """Each sequence's kl-Levenshtein distance under greedy decoding, and the cross-entropy of its target.

    Measure it `at: checkpoints` to get trajectories.
    """

    needs_task = AuditedTask
    needs_model = LanguageModel
    outputs = {
        "distance": Variable("kl-Levenshtein distance", "sequence", "tokens"),
        "loss": Variable("cross-entropy of the target", "sequence", "nats"),
    }

    @undefined_results()
    def measure(self, run: Run[AuditedTask, LanguageNetwork]) -> Results:
        tokens = run.task.sequences(run.model).tokens
        return {
            "distance": kl_distances(run.task, run.model, tokens),
            "loss": run.model.surprisals(*run.task.opened(run.model, tokens)).mean(1),
        }


@register("sequence_profile")
class SequenceProfile(Analysis):
    """What is known of each audited sequence apart from the model's recall. NaN stands for unknown."""

    needs_task = AuditedTask
    needs_model = LanguageModel
    outputs = {
        "row": Variable("line of its file, or number among the canaries", "sequence"),
        "is_control": Variable("whether it is known to be absent from training", "sequence"),
        "repeats": Variable("times that it was trained on", "sequence"),
        "period": Variable("length of the motif that it repeats", "sequence", "tokens"),
        "last_exposure": Variable("last training step that held it", "sequence"),
        "z_complexity": Variable("compressed over plain length of the target", "sequence"),
        "distinct_share": Variable("share of the target's tokens that are distinct", "sequence"),
        "target_length": Variable("length of a target", units="tokens"),
    }

    keep_text: bool = param(False, "Whether to store each sequence's text, which may be private.")

    def variables(self, task: Any) -> Variables:
        return {
            **self.outputs,
            **({"skipped": Variable("records too short to audit")} if task.may_skip else {}),
            **(
                {"fine_tuned": Variable("whether the model was fine-tuned on such text")}
                if task.is_fine_tuned
                else {}
            ),
            **({"text": Variable("prompt and target", "sequence")} if self.keep_text else {}),
        }

    def measure(self, run: Run[AuditedTask, LanguageNetwork]) -> Results:
        task, sequences = run.task, run.task.sequences(run.model)
        targets = sequences.tokens[:, task.prompt_length :]
        return {
            **({"skipped": sequences.skipped} if task.may_skip else {}),
            **({"fine_tuned": True} if task.is_fine_tuned else {}),
            "row": sequences.row,
            "is_control": sequences.is_control,
            "repeats": task.count_repeats(run.model, sequences),
            "period": sequences.period,
            "last_exposure": sequences.last_exposure,
            "z_complexity": [z_complexity(task.text(run.model, target)) for target in targets],
            "distinct_share": [len(set(target)) / len(target) for target in targets],
            "target_length": task.target_length,
            **({"text": [task.text(run.model, row) for row in sequences.tokens]} if self.keep_text else {}),
        }
