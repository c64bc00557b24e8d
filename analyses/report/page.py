"""One self-contained page: no script, and nothing fetched."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from ...storage.census import run_results
from ...storage.labels import shown
from ...storage.status import read_status
from ...storage.view import View
from ..findings import Findings
from ..overview import TextTable, overview
from ..verdicts import with_interval

MOST_RUNS = 500
MOST_FAILURES = 50


def render_page(title: str, findings: Sequence[Findings], dump: Callable[[Any], str]) -> str:
    """`dump` writes plain data as YAML."""
    sections = [_section(each, dump) for each in findings]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    verdicts = [verdict for section in sections for verdict in section["verdicts"]]
    tally, firm = Counter(each.verdict for each in verdicts), sum(each.is_firm() for each in verdicts)
    return environment.get_template("page.html").render(
        title=title, sections=sections, tally=tally, firm=firm, with_interval=with_interval
    )


def _section(findings: Findings, dump: Callable[[Any], str]) -> dict[str, Any]:
    view, submission = findings.view, findings.view.submission
    images, status = findings.images("png"), read_status(view)
    results = filter(None, map(view.resolver.result, submission.reads))
    provenance = submission.provenance
    return {
        "name": submission.stored_name,
        "description": submission.spec.get("description"),
        "verdicts": findings.judgements(),
        "attempts": findings.attempts,
        "images": {
            name: b64encode(image).decode() for name, image in images.items() if isinstance(image, bytes)
        },
        "problems": findings.problems
        + [f"The figure {name} was not drawn: {why}" for name, why in images.items() if isinstance(why, str)],
        "counts": {state: count for state, count in status.counts.items() if count},
        "failures": status.failures[:MOST_FAILURES],
        "more_failures": max(0, len(status.failures) - MOST_FAILURES),
        "overview": overview(view),
        "runs": _runs(view),
        "size": len(submission.positions),
        "cpu_minutes": sum(result.cpu_seconds for result in results) / 60,
        "spec": dump(submission.spec),
        "constants": dump({"shared by all runs": submission.constants, "varying": list(submission.varying)}),
        "is_stale": bool(provenance.get("stale_trainings")),
        "provenance": {
            "submitted": provenance.get("time"),
            "host": provenance.get("host") or "not recorded",
            "git commit": provenance.get("git_commit") or "not in a repository",
            **provenance.get("versions", {}),
        },
    }


def _runs(view: View) -> TextTable:
    submission = view.submission
    rows = [
        submission.labels(run) | run_results(view, run)
        for run in range(min(len(submission.positions), MOST_RUNS))
    ]
    names = list(
        dict.fromkeys([*(axis.name for axis in submission.axes), *(name for row in rows for name in row)])
    )
    return TextTable(names, [[shown(row.get(name)) for name in names] for row in rows])
