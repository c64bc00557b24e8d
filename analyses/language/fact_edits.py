"""Rewriting a user's own facts, and measuring what else changes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import attrs
import numpy as np
import torch
from torch import Tensor

from ...registry.component import Invalid, param, register
from ...registry.editors import Editor, Requests, Update, applied
from ...registry.editors.editor import default_layers
from ...registry.editors.memit import MEMIT, AlphaEdit
from ...registry.editors.rome import ROME
from ...registry.editors.search import ValueSearch
from ...registry.models.language.huggingface import HuggingFaceNetwork
from ...registry.models.language.pretrained import Pretrained
from ...registry.tasks.language import Lexicon
from ...registry.tasks.language.fact_records import Fact
from ...registry.tasks.language.facts import (
    OVERALL,
    SCORES,
    SKIPPED,
    CounterFact,
    fact_scores,
    summarised,
)
from ...registry.tasks.language.rows import lengths, stacked_rows
from ...registry.undefined import require_finite
from ...registry.variables import Results, Variable, Variables, stack, stacked
from ..base import Analysis, ModelMaker, Run, reads
from ..general.sites import SITE
from ..shattering.geometry import distances, shattering
from .key_statistics import ROW, KeyStatistics, ordinary_text

# What a spec's `editor` starts from here. The editors' own defaults are for small models trained from scratch.
_search = partial(ValueSearch, relative=True, evaluations=25, stop_below=0.7, norm_penalty=0.0)
EDITORS: dict[str, Editor] = {
    "rome": ROME(layer=None, ridge=0.01, spare_prompt=True, search=_search(lr=0.3)),
    "memit": MEMIT(
        layers=None, ridge=0.01, preservation=100.0, spare_prompt=True, search=_search(lr=0.2, clamp=2.0)
    ),
    "alphaedit": AlphaEdit(
        layers=None, null_share=0.5, damping=0.1, spare_prompt=True, search=_search(lr=0.2, clamp=2.0)
    ),
}
PREFIXES = ("Yes.", "We know this:")
ANCHOR = "{} is a"
SIDE_EFFECTS = {
    "shattering": Variable("shattering R among prompts about other subjects"),
    "subject_shattering": Variable("shattering R among the subjects of the other records"),
    "drift": Variable("KL divergence from the unedited model on ordinary text", units="nats"),
}


def _edit_place(fact: Fact, lexicon: Lexicon, template: str) -> int:
    """The subject's last token, or the next one if that is the very first of the prompt.

    Activity at the first place is so large that an offset which moves it ruins the model on all other text.
    """
    length = len(lexicon.encode(template.replace("{}", fact.subject), opening=True))
    return fact.subject_end(lexicon, template) or min(1, length - 1)


def requests_for(facts: Sequence[Fact], lexicon: Lexicon, prefixes: Sequence[str]) -> Requests:
    prompts, places, answers = [], [], []
    for fact in facts:
        for template in (fact.template, *(f"{prefix} {fact.template}" for prefix in prefixes)):
            prompts.append(
                fact.asked(lexicon, template.replace("{}", fact.subject), fact.new, fact.keys.prompt)[0]
            )
            places.append(_edit_place(fact, lexicon, template))
        answers.append(fact.asked(lexicon, fact.prompt, fact.new, fact.keys.prompt)[1])
    anchors = (
        stacked_rows([lexicon.encode(ANCHOR.replace("{}", fact.subject), opening=True) for fact in facts]),
        np.array([_edit_place(fact, lexicon, ANCHOR) for fact in facts]),
    )
    shape = (len(facts), 1 + len(prefixes))
    rows = stacked_rows(prompts).reshape(*shape, -1)
    return Requests(rows, np.reshape(places, shape), stacked_rows(answers), lexicon.opening, anchors)


class SideEffects:
    """Remembers the unedited network, to say how far an edit has moved what it should have left alone."""

    def __init__(
        self, network: HuggingFaceNetwork, site: str, probes: dict[str, Requests], prose: np.ndarray
    ) -> None:
        self.network, self.site, self.probes, self.prose = network, site, probes, prose
        self.geometry, self.log_p = {name: self._geometry(name) for name in probes}, self._log_p()

    def _geometry(self, name: str) -> Tensor:
        return distances(self.probes[name].read(self.network, self.site)[:, 0])

    def _log_p(self) -> list[Tensor]:
        return [self.network(tokens).float().log_softmax(-1) for tokens in self.network.passes(self.prose)]

    def measure(self, is_other: np.ndarray | None = None) -> dict[str, float]:
        """`is_other` marks the subjects that were not edited, if there are any."""
        pairs = zip(self.log_p, self._log_p(), strict=True)
        drift = (
            sum((before.exp() * (before - after)).sum().item() for before, after in pairs) / self.prose.size
        )
        found = dict.fromkeys(SIDE_EFFECTS, np.nan) | {"drift": drift}
        for name, before in self.geometry.items():
            kept = is_other if name == "subject_shattering" else np.ones(len(before), bool)
            if kept is not None and kept.sum() > 2:
                found[name] = shattering(before[kept][:, kept], self._geometry(name)[kept][:, kept]).item()
        return found


@register("fact_edits")
class FactEdits(ModelMaker):
    """Write the task's new answers into a pretrained model, at each subject's last token, and score the outcome.

    With `mode: each`, every fact is written into the unedited model, measured and undone. `together` makes one
    update of them all, and `sequence` writes one after another; both measure at the end, and keep that model.
    Shattering is R = ‖D' - D‖ / ‖D‖ for the distances D between activations (Nishi et al., 2025).
    """

    version = 2
    needs_task = CounterFact
    needs_model = Pretrained
    editors: ClassVar = EDITORS  # For use from Python.
    outputs = {
        **SCORES,
        **OVERALL,
        **{
            f"{name}_before": attrs.evolve(each, long_name=f"{each.long_name}, unedited")
            for name, each in (SCORES | OVERALL).items()
        },
        **SIDE_EFFECTS,
        **SITE,
        "block": Variable("edited block", "block"),
        "case_id": Variable("the record's case_id", "fact"),
        **{f"fact_{name}": each for name, each in stacked(SCORES, "fact").items()},
        **{f"fact_{name}_before": each for name, each in stacked(SCORES, "fact").items()},
    }

    editor: Editor = param(
        EDITORS["rome"],
        "The method of editing. Each has defaults here that suit pretrained models.",
        presets=tuple(EDITORS.values()),
    )
    mode: Literal["each", "together", "sequence"] = param("each", "How the facts are written.")
    statistics: str | None = reads(
        None, "A `key_statistics` stage. If unset, one is added.", needs=("moment",)
    )
    prefixes: tuple[str, ...] = param(
        PREFIXES, "Texts put before a prompt, as further examples for the editor."
    )
    site: str | None = param(None, "Where shattering is measured. If unset, after the last block.")
    probes: int = param(32, "The most prompts, and subjects, among which it is measured.", at_least=3)
    prose: Path | None = param(
        None, "A text file on which drift is measured. If unset, the unedited model writes it."
    )
    prose_tokens: int = param(128, "Tokens of that text.", at_least=1)
    keep: bool = param(True, "Whether to store the model that `together` or `sequence` leaves.")

    def variables(self, task: Any) -> Variables:
        by_fact = stacked(SIDE_EFFECTS, "fact") if self.mode == "each" else {}
        skipped = SKIPPED if task.bad == "skip" else {}
        return self.outputs | skipped | {f"fact_{name}": each for name, each in by_fact.items()}

    def check(self, task: CounterFact, model: Pretrained) -> None:
        self.editor.placed(model).check(model)
        model.site_named(self.site)
        if any("{}" in prefix for prefix in self.prefixes):
            raise Invalid("a prefix is plain text, with no {}", "prefixes")
        requests_for(facts := task.usable(model.lexicon()), model.lexicon(), self.prefixes)
        if self.prose is not None:
            model.lexicon().rows(self.prose, ROW, "prose")
        firsts: dict[str, int] = {}
        for fact in facts if self.mode == "together" else ():
            if (first := firsts.setdefault(fact.prompt, fact.record.number)) != fact.record.number:
                problem = f"repeats record {first}, so the two cannot be written together"
                raise Invalid(str(fact.record.fault(fact.keys.prompt, problem)), "mode")

    def prerequisites(self, model: Pretrained) -> dict[str, Analysis]:
        """Editors that stay within the default layers all ask for those, and so share one stage."""
        layers, usual = self.editor.placed(model).edited_layers(), default_layers(model)
        needed = KeyStatistics(layers=usual if set(layers) <= set(usual) else layers)
        return {} if self.statistics else {"statistics": needed}

    def makes(self, task: Any, model: Pretrained) -> Pretrained | None:
        return model if self.keep and self.mode != "each" else None

    def make(self, run: Run[CounterFact, HuggingFaceNetwork]) -> tuple[Results, HuggingFaceNetwork]:
        require_finite(run.model)
        network, facts, editor = (
            run.model,
            run.task.usable(run.model.lexicon),
            self.editor.placed(run.architecture),
        )
        metrics = editor.metrics_from(self._moments(run, editor.edited_layers()))
        requests, before = requests_for(facts, network.lexicon, self.prefixes), fact_scores(network, facts)
        effects, subjects = self._side_effects(run, requests)
        if self.mode == "each":
            rows = []
            for fact, update in zip(facts, editor.updates(network, requests, metrics), strict=True):
                with applied(network, update):
                    scores = {name: each[0] for name, each in fact_scores(network, [fact]).items()}
                    rows.append(scores | effects.measure(subjects != fact.subject))
            after = stack([*rows], {})
        else:
            for group in [requests] if self.mode == "together" else requests.groups(1):
                _write(network, editor.together(network, group, metrics))
                if self.mode == "sequence":
                    metrics = editor.after(network, group, metrics)
            network.store_only_edits(editor.edited_layers())
            after = fact_scores(network, facts)
        return {
            "block": editor.edited_layers(),
            **run.task.skipped(network.lexicon),
            "site_read": effects.site,
            "case_id": [fact.case_id for fact in facts],
            **({} if self.mode == "each" else effects.measure()),
            **summarised(after),
            **{f"{name}_before": each for name, each in summarised(before).items()},
            **{f"fact_{name}": each for name, each in after.items()},
            **{f"fact_{name}_before": each for name, each in before.items()},
        }, network

    def _moments(self, run: Run[Any, HuggingFaceNetwork], layers: tuple[int, ...]) -> dict[int, Tensor]:
        found = run.results[self.statistics] if self.statistics else KeyStatistics(layers=layers)(run)
        if lacking := [layer for layer in layers if layer not in found["block"].values]:
            raise Invalid(f"'{self.statistics}' has no statistics of layer {lacking[0]}", "statistics")
        moments = {layer: found["moment"].sel(block=layer).values for layer in layers}
        return {layer: torch.from_numpy(each).to(run.model.device) for layer, each in moments.items()}

    def _side_effects(
        self, run: Run[CounterFact, HuggingFaceNetwork], requests: Requests
    ) -> tuple[SideEffects, np.ndarray]:
        """With the subjects that it watches."""
        facts, lexicon = run.task.usable(run.model.lexicon), run.model.lexicon
        # Drawn first, so that it does not depend on the facts.
        prose = ordinary_text(run.model, self.prose, self.prose_tokens, run.rng)
        neighbours = sorted({prompt for fact in facts for prompt in (*fact.neighbours, *dict(fact.locality))})
        neighbours = [neighbours[each] for each in run.rng.permutation(len(neighbours))[: self.probes]]
        subjects, firsts = np.unique([fact.subject for fact in facts], return_index=True)
        chosen, probes = run.rng.permutation(len(subjects))[: self.probes], {}
        if neighbours:
            rows = stacked_rows([lexicon.encode(prompt, opening=True) for prompt in neighbours])
            probes["shattering"] = Requests(
                rows[:, None], lengths(rows)[:, None] - 1, np.zeros(len(rows), int)
            )
        if self.mode == "each":
            own = requests[firsts[chosen]]
            probes["subject_shattering"] = Requests(own.prompts[:, :1], own.edit_at[:, :1], own.answers)
        return SideEffects(run.model, run.architecture.site_named(self.site), probes, prose), subjects[chosen]


def _write(network: HuggingFaceNetwork, update: Update) -> None:
    for layer, change in update.items():
        matrix = network.mlp_matrix(layer)
        matrix += change.to(matrix)
