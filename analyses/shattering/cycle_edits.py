"""Edits to a cycle of words in a pretrained model."""

from hashlib import sha256
from typing import Any

import attrs
import numpy as np
from torch import Tensor

from ...registry.component import Invalid, param, register, require_distinct
from ...registry.editors import Editor, Requests
from ...registry.editors.rome import ROME
from ...registry.models.language import LanguageModel
from ...registry.models.language.huggingface import HuggingFaceNetwork
from ...registry.tasks.knowledge.cycle import Reply, WordCycle
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable, Variables, stacked
from ..base import Analysis, Run
from ..statistics import mean_or_nan
from .edits import EditAnalysis
from .geometry import distances, isomap, neighbour_score, shattering

CORPUS_ROW = 32  # Tokens in a row of the text that the model samples.
BY_WORD = ("harm", "shattering", "answer_shattering", "prose_change")


def _possible(is_right: np.ndarray, distance: int) -> np.ndarray:
    """(edit, 2): the places of a word and of its new answer, which may lie either way round."""
    size = len(is_right)
    steps = sorted({distance % size, -distance % size})
    words = np.flatnonzero(is_right == (distance > 0))
    return np.array([(word, (word + 1 + step) % size) for word in words for step in steps], int).reshape(
        -1, 2
    )


def _requests(run: Run[WordCycle, HuggingFaceNetwork], subjects: np.ndarray, answers: np.ndarray) -> Requests:
    lexicon = run.model.lexicon
    prompts, word_at = run.task.prompts(lexicon)
    return Requests(
        prompts[subjects], word_at[subjects], run.task.word_tokens(lexicon)[answers], lexicon.opening
    )


def _searched(run: Run[WordCycle, HuggingFaceNetwork], editor: Editor) -> str:
    prompts = [each.tolist() for each in run.task.prompts(run.model.lexicon)]
    return sha256(repr([editor.value_site(), editor.search, prompts]).encode()).hexdigest()[:16]


@register("cycle_values")
class CycleValues(Analysis):
    """An editor's search for every edit that `cycle_edits` could make. Name it as that stage's `values`.

    Nothing in it is random, so all seeds share it. It pays if they make most of the edits between them.
    """

    needs_task = WordCycle
    needs_model = LanguageModel
    is_of_model_alone = True
    outputs = {
        "offset": Variable("offset that gives a word a new answer", "word answer unit"),
        "searched": Variable("digest of the site, the search and the prompts"),
    }

    editor: Editor = param(ROME(), "The method of editing.")
    distances: tuple[int, ...] = param(
        (1, 2, 3, 4), "Places from the true answer to the new one.", at_least=0
    )

    def check(self, task: Any, model: Any) -> None:
        self.editor.check(model)
        require_distinct(self.distances, "distances")

    @undefined_results()
    def measure(self, run: Run[WordCycle, HuggingFaceNetwork]) -> Results:
        site = self.editor.value_site()
        reply = run.task.quiz(run.model.lexicon).put(run.model, site)
        size, _, units = reply.activity[site].shape
        offsets = np.full((size, size, units), np.nan, np.float32)
        subjects, answers = np.concatenate([_possible(reply.is_right, each) for each in self.distances]).T
        if len(subjects):
            found = self.editor.offsets(run.model, _requests(run, subjects, answers))
            offsets[subjects, answers] = found.cpu().numpy()
        return {"offset": offsets, "searched": _searched(run, self.editor)}


@register("cycle_edits")
class CycleEdits(EditAnalysis):
    """Rewrite the successor of one word at a time, at that word's token, and measure the side effects.

    The editor's ordinary text is sampled from the model itself, so the task's prose stays held out.
    Harm and shattering leave out the edited word. Each seed orders the edits anew, and edits of one word
    are alike, so a claim takes its interval over the results by word, with `unit: word`.
    """

    version = 3
    needs_task = WordCycle
    per_edit = {
        "subject": Variable("place of the edited word"),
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

    values: str | None = param(
        None,
        "A `cycle_values` stage, from which to take the offsets that the editor would search for.",
        reads=("offset", "searched"),
        over_steps=False,
        absent_at=None,
    )

    def variables(self, task: Any) -> Variables:
        by_word = stacked({f"{name}_by_word": self.per_edit[name] for name in BY_WORD}, "distance", "word")
        return {**super().variables(task), "word": Variable("edited word", "word"), **by_word}

    def check(self, task: Any, model: Any) -> None:
        self.check_ring(model, len(task.words))

    @undefined_results()
    def measure(self, run: Run[WordCycle, HuggingFaceNetwork]) -> Results:
        task, network, places = run.task, run.model, np.arange(len(run.task.words))
        site, last = run.architecture.site_named(self.site), run.architecture.site_named(None)
        quiz = task.quiz(network.lexicon)
        if self.values and run.results[self.values]["searched"].item() != _searched(run, self.editor):
            raise Invalid(f"'{self.values}' has another layer, search or prompts than this stage", "values")

        def respond() -> tuple[Reply, Tensor, Tensor]:
            """With the distances between the words, and between the ends of their prompts."""
            reply = quiz.put(network, site, last)
            return (
                reply,
                distances(reply.activity[site][:, 0]).cpu(),
                distances(reply.activity[last][:, 1]).cpu(),
            )

        unedited, before, answers_before = respond()

        def plan(distance: int) -> tuple[Requests, np.ndarray]:
            subjects, answers = run.rng.permutation(_possible(unedited.is_right, distance))[: self.edits].T
            known = run.results[self.values]["offset"].values[subjects, answers] if self.values else None
            return attrs.evolve(_requests(run, subjects, answers), offsets=known), subjects

        def inspect(subject: int) -> dict[str, Any]:
            (reply, after, answers_after), others = respond(), places != subject
            pair = before[others][:, others], after[others][:, others]
            answers = answers_before[others][:, others], answers_after[others][:, others]
            return {
                "subject": subject,
                "given": reply.given[subject],
                "harm": 100 * (unedited.is_right[others].mean() - reply.is_right[others].mean()),
                "shattering": shattering(*pair),
                "scale_free_shattering": shattering(*pair, scale_free=True),
                "answer_shattering": shattering(*answers),
                "facts_change": 100 * (reply.facts_accuracy - unedited.facts_accuracy),
                "prose_change": reply.prose_loss - unedited.prose_loss,
                "neighbour_score": neighbour_score(after.numpy(), places, within=1),
                "isomap": isomap(after.numpy()),
            }

        shuffled = [
            neighbour_score(before.numpy(), run.rng.permutation(places), within=1) for _ in range(200)
        ]
        results = self.edit_all(network, self._corpus(run), plan, inspect)
        for name in BY_WORD:
            results[f"{name}_by_word"] = [
                [mean_or_nan(values[subjects == place]) for place in places]
                for values, subjects in zip(results[name], results["subject"], strict=True)
            ]
        return results | {
            "word": task.words,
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
