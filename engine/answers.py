"""Joining a spec's claims and figures to the results that they are about."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import attrs

from ..analyses.evidence import Evidence
from ..analyses.findings import Findings
from ..specs.experiment import Experiment, load_experiment
from ..specs.problems import Place
from ..specs.questions import stored_questions
from ..specs.source import Settings
from ..storage.backends.base import Backend
from ..storage.origins import warn
from ..storage.store import Store, folder_name
from ..storage.view import View
from .plan import EDITED, make_plan
from .provenance import provenance
from .search.driver import replayed


def stored_findings(store: Store, view: View) -> Findings:
    """As they were submitted. Pooled experiments are taken at their latest submissions."""
    questions, problems = stored_questions(
        view.submission, Place(view.submission.stored_name, None, store.backend.anchor)
    )
    sibling = cache(lambda name: store.view(view.submission.siblings[name]))
    return Findings(
        Evidence(view, sibling), questions.claims, questions.figures, [*problems, *view.cautions()]
    )


def current_findings(store: Store, experiment: Experiment, settings: Settings, keep_stale: bool) -> Findings:
    """With keys derived from the spec as it is now, so that results of other parameters are never judged."""

    def view_of(each: Experiment) -> View:
        each = replayed(each, store, keep_stale)
        plan = make_plan([each], store.stages, trusts_unseen=keep_stale)
        kept = [stale.id for stale in plan.stale.values()]
        submission = attrs.evolve(each.submission, provenance=provenance(each, store, kept))
        view, name = View(store.stages, submission), submission.stored_name
        for key in plan.missing:  # Among them are analyses that were stored by code since edited.
            view.resolver.disregard(key)
        if change := next((each for each in plan.changes.values() if each != EDITED), None):
            warn(f"{name}: {len(plan.changes)} analyses may be out of date: {change}.")
        if plan.stale and not keep_stale:
            for key in plan.stale:
                view.resolver.disregard(key, "stale")
            warn(
                f"{name}: {len(plan.stale)} trainings may be out of date: {next(iter(plan.stale.values())).reason}. "
                "Judge them as they are with `check --keep-stale`, or train again with `run --refresh`."
            )
        warn(*view.cautions())
        return view

    questions = experiment.questions
    siblings = questions.siblings(experiment.source, settings)
    sibling = cache(lambda name: view_of(load_experiment(siblings[name])))
    return Findings(Evidence(view_of(experiment), sibling), questions.claims, questions.figures)


def save_figures(findings: Findings, backend: Backend, below: str, file_format: str = "png") -> Iterator[str]:
    """Write each figure, yielding a line on what became of it."""
    parts = [*filter(None, [below]), *map(folder_name, findings.view.submission.stored_name.split("/"))]
    for name, image in findings.images(file_format).items():
        file = "/".join([*parts, f"{folder_name(name)}.{file_format}"])
        if isinstance(image, str):
            backend.delete(file)  # An older picture would pass for this sweep's.
            yield f"figure {name} was not drawn: {image}"
        else:
            backend.write(file, image)
            yield "figure: " + f"{backend.url}/{file}".removeprefix(f"{Path.cwd()}/")
