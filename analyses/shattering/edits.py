"""What the analyses that make edits share."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ...registry.component import Invalid, param, require_distinct, schema
from ...registry.editors import Editor, Requests, applied
from ...registry.editors.editor import Update
from ...registry.editors.rome import ROME
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.variables import Variable, Variables, stacked
from ..base import Analysis
from ..general.sites import SITE


def _misdirected(update: Update) -> Update:
    return {layer: change.roll(1, 0) for layer, change in update.items()}


@schema
class EditAnalysis(Analysis):
    """Single edits at several distances, each made to the unedited model and undone afterwards.

    `per_edit` declares what is measured after each. It includes `harm` and `shattering`.
    """

    needs_model = LanguageModel
    per_edit: ClassVar[Variables]

    editor: Editor = param(ROME(), "The method of editing.")
    distances: tuple[int, ...] = param(
        (1, 2, 3, 4), "Places from the true answer to the new one. 0 corrects a wrong fact.", at_least=0
    )
    edits: int = param(100, "Edits at each distance. If fewer facts qualify, the rest are NaN.", at_least=1)
    site: str | None = param(None, "Where activations are compared. If unset, after the last block.")
    corpus_tokens: int = param(16_000, "Tokens of ordinary text behind the editor's statistics.", at_least=1)
    sham: bool = param(
        False,
        "A control: each update keeps its keys and its size, but writes to the wrong units.",
        absent_at=False,
    )

    def variables(self, task: Any) -> Variables:
        return {
            "distance": Variable("places from the true answer to the new one", "distance"),
            "success": Variable("whether the bare prompt now gives the new answer", "distance edit"),
            "null_harm": Variable("harm measured with no update", units="points"),
            "null_shattering": Variable("shattering measured with no update"),
            **stacked(self.per_edit, "distance", "edit"),
            **self.outputs,
            **SITE,
        }

    def check_ring(self, model: LanguageModel, size: int) -> None:
        self.editor.check(model)
        model.site_named(self.site)
        require_distinct(self.distances, "distances")
        if max(self.distances) > size // 2:
            raise Invalid(f"no two of {size} places on a ring are {max(self.distances)} apart", "distances")

    def edit_all(
        self,
        network: LanguageNetwork,
        corpus: np.ndarray,
        plan: Callable[[int], tuple[Requests, np.ndarray]],
        inspect: Callable[[int], dict[str, Any]],
    ) -> dict[str, Any]:
        """`plan(distance)` gives requests with their subjects; `inspect(subject)` measures the network.

        If that has read the subject's bare prompt anyway, it adds the top token as `given`.
        """
        metrics = self.editor.metrics(network, corpus)
        measured = {}
        for row, distance in enumerate(self.distances):
            requests, subjects = plan(distance)
            updates = self.editor.updates(network, requests, metrics) if len(requests) else ()
            for edit, update in enumerate(map(_misdirected, updates) if self.sham else updates):
                with applied(network, update):
                    found = inspect(subjects[edit])
                    if (given := found.pop("given", None)) is None:
                        given = network.next_logits(requests.prompts[edit, :1]).argmax().item()
                    measured[row, edit] = found | {"success": given == requests.answers[edit]}
        # Measured last, so that it also shows any edit that was not undone.
        null = inspect(0) | {"success": False}
        null.pop("given", None)
        shape = (len(self.distances), self.edits)
        results = {name: np.full(shape + np.shape(value), np.nan, np.float32) for name, value in null.items()}
        for cell, values in measured.items():
            for name, value in values.items():
                results[name][cell] = value
        nulls = {"null_harm": null["harm"], "null_shattering": null["shattering"]}
        return {"distance": self.distances, **results, **nulls}
