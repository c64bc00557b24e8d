"""Edits to a cycle of words in a pretrained model."""

from typing import Any

import numpy as np

from ...registry.component import register
from ...registry.editors import Requests
from ...registry.models.language.huggingface import HuggingFaceNetwork
from ...registry.tasks.knowledge.cycle import WordCycle
from ...registry.tasks.language.rows import BLANK
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Run
from .edits import EditAnalysis
from .geometry import distances, isomap, neighbour_score, shattering

CORPUS_ROW = 32  # Tokens in a row of the text that the model samples.


@register("cycle_edits")
class CycleEdits(EditAnalysis):
    """Rewrite the successor of one word at a time, at that word's token, and measure the side effects.

    The editor's ordinary text is sampled from the model itself, so the task's prose stays held out.
    Harm and shattering leave out the edited word.
    """

    version = 2
    needs_task = WordCycle
    per_edit = {
        "harm": Variable("fall in accuracy on the other words", units="points"),
        "shattering": Variable("shattering R among the other words"),
        "scale_free_shattering": Variable("shattering R of distances scaled to a norm of 1"),
        "answer_shattering": Variable("shattering R at the prompt's last token, after the last block"),
        "facts_change": Variable("change in accuracy on unrelated facts", units="points"),
        "prose_change": Variable("change in the prose's cross-entropy", units="nats"),
        "neighbour_score": Variable("share of 2 nearest words that are adjacent, after the edit"),
        "isomap": Variable("Isomap coordinate after the edit", "place axis"),
    }
    outputs = {
        "neighbour_score_before": Variable("share of 2 nearest words that are adjacent"),
        "neighbour_score_control": Variable("the same, mean over shuffled cycles"),
        "isomap_before": Variable("Isomap coordinate before any edit", "place axis"),
    }

    def check(self, task: Any, model: Any) -> None:
        self.check_ring(model, len(task.words))

    @undefined_results()
    def measure(self, run: Run[WordCycle, HuggingFaceNetwork]) -> Results:
        task, network, site = run.task, run.model, run.architecture.site_named(self.site)
        words, places = task.word_tokens(network.lexicon), np.arange(len(task.words))
        prompts, word_at = task.prompts(network.lexicon)

        def respond() -> tuple[np.ndarray, Any, dict[str, float]]:
            logits, activity = network.read(prompts[:, 0], site, word_at[:, 0])
            is_right = logits.argmax(1).cpu().numpy() == np.roll(words, -1)
            return is_right, distances(activity).cpu(), task.elsewhere(network)

        def at_the_answer() -> Any:
            last = (prompts[:, 0] != BLANK).sum(1) - 1
            return distances(network.read(prompts[:, 0], run.architecture.site_named(None), last)[1]).cpu()

        (was_right, before, baseline), answers_before = respond(), at_the_answer()

        def plan(distance: int) -> tuple[Requests, np.ndarray]:
            # Each word can be moved either way, unless both ways lead to the same answer.
            steps = {distance % len(words), -distance % len(words)}
            options = [(word, step) for word in places[was_right == (distance > 0)] for step in sorted(steps)]
            subjects, moves = run.rng.permutation(np.array(options, int).reshape(-1, 2))[: self.edits].T
            answers = words[(subjects + 1 + moves) % len(words)]
            return Requests(prompts[subjects], word_at[subjects], answers, network.lexicon.opening), subjects

        def inspect(subject: int) -> dict[str, Any]:
            is_right, after, elsewhere = respond()
            others = places != subject
            pair = before[others][:, others], after[others][:, others]
            answers = answers_before[others][:, others], at_the_answer()[others][:, others]
            return {
                "harm": 100 * (was_right[others].mean() - is_right[others].mean()),
                "shattering": shattering(*pair),
                "scale_free_shattering": shattering(*pair, scale_free=True),
                "answer_shattering": shattering(*answers),
                "facts_change": 100 * (elsewhere["facts_accuracy"] - baseline["facts_accuracy"]),
                "prose_change": elsewhere["prose_loss"] - baseline["prose_loss"],
                "neighbour_score": neighbour_score(after.numpy(), places, within=1),
                "isomap": isomap(after.numpy()),
            }

        shuffled = [
            neighbour_score(before.numpy(), run.rng.permutation(places), within=1) for _ in range(200)
        ]
        return self.edit_all(network, self._corpus(run), plan, inspect) | {
            "site_read": site,
            "neighbour_score_before": neighbour_score(before.numpy(), places, within=1),
            "neighbour_score_control": np.mean(shuffled),
            "isomap_before": isomap(before.numpy()),
        }

    def _corpus(self, run: Run[WordCycle, HuggingFaceNetwork]) -> np.ndarray:
        opening = np.tile(
            run.model.lexicon.encode("The", opening=True), (-(-self.corpus_tokens // CORPUS_ROW), 1)
        )
        steps = CORPUS_ROW - opening.shape[1]
        return np.concatenate([opening, run.model.generate(opening, steps, temperature=1, rng=run.rng)], 1)
