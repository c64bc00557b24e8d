"""Joining a spec's claims and figures to the results that they are about."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import attrs

from ..analyses.evidence import Evidence
from ..analyses.findings import Findings
from ..analyses.ledger import SUFFIX, Confirmation, Ledger, parse
from ..errors import ModelsysError, suggest
from ..specs.experiment import Experiment, load_experiment, load_experiments
from ..specs.problems import Place, SpecError
from ..specs.questions import stored_questions
from ..specs.source import Reference, Settings, is_spec, shipped
from ..storage.backends.base import Backend
from ..storage.origins import warn
from ..storage.store import CONFIRMED, Store, folder_name
from ..storage.submission import Submission, stored_name
from ..storage.view import View
from .plan import EDITED, make_plan
from .provenance import provenance
from .search.driver import replayed


def stored_findings(store: Store, view: View) -> Findings:
    """As they were submitted. Pooled experiments are taken at their latest submissions, or at the same attempt's."""

    @cache
    def sibling(name: str) -> View:
        stored, attempt = view.submission.siblings[name], view.submission.attempt
        return (store.confirmed(stored, attempt) if attempt else None) or store.view(stored)

    questions, problems = stored_questions(
        view.submission, Place(view.submission.stored_name, None, store.backend.anchor)
    )
    problems += view.cautions()
    try:
        attempts = _attempts(store, view.submission)
    except ModelsysError as error:
        attempts, problems = [], [*problems, str(error)]
    return Findings(Evidence(view, sibling), questions.claims, questions.figures, problems, attempts)


def _attempts(store: Store, submission: Submission) -> list[Confirmation]:
    """From the ledger beside the spec or from the store's copy, whichever knows of more."""
    found: list[list[Confirmation]] = [[]]
    if (
        file := store.in_project(submission.spec_file)
        if submission.spec_file
        else shipped().get(submission.name)
    ):
        found.append(Ledger(file.with_suffix(SUFFIX)).attempts(submission.name))
    with suppress(FileNotFoundError):
        copied = parse(store.backend.read(copy := ledger_in_store(submission.name)), copy)
        found.append([each for each in copied if each.opening.experiment == submission.name])
    return max(found, key=lambda attempts: sum(1 + len(each.looks) for each in attempts))


def ledger_in_store(name: str) -> str:
    return f"ledgers/{folder_name(name)}{SUFFIX}"


def findings_of(
    spec: Reference, store: Store, scale: str, settings: Settings, keep_stale: bool
) -> list[Findings]:
    """Of a spec as it is now. A name that is no spec's stands for a stored experiment, as it was submitted."""
    name = None if isinstance(spec, Mapping) else os.fspath(spec)
    base = (name or "").removesuffix(CONFIRMED)
    stored = stored_name(base, scale) if "@" not in base else base
    if name is None or is_spec(name) or stored not in store.experiments():
        try:
            experiments = load_experiments(spec, scale, settings)
        except SpecError as error:
            if name is None or is_spec(name) or not (known := store.experiments()):
                raise
            raise ModelsysError(
                f"'{name}' is neither a spec nor a stored experiment. {suggest(name, known)}"
            ) from error
        return [current_findings(store, each, settings, keep_stale) for each in experiments]
    if settings:
        raise ModelsysError(f"'{name}' is a stored experiment, so nothing in it can be set. Give its spec.")
    findings = stored_findings(store, store.view(stored + name.removeprefix(base)))
    warn(*findings.problems)
    return [findings]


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
