"""Judge every shipped claim on a store, and write the verdicts into the docs.

python benchmarks/scoreboard.py laptop               docs/scoreboard.md, the README's counts and the studies' pictures
python benchmarks/scoreboard.py quick PATH=VALUE     docs/fresh-seeds.md
"""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from harness import hardware
from standings import Entry, Outcome, Statement, outcome, statements

from modelsys import open_store
from modelsys.analyses.evidence import NoEvidence
from modelsys.analyses.measurement import Measurement
from modelsys.engine.answers import current_findings
from modelsys.specs.experiment import load_experiments
from modelsys.specs.reference import markdown_table
from modelsys.specs.source import scales_of, shipped
from modelsys.storage.store import Store

ROOT = Path(__file__).resolve().parents[1]
README_COUNT = re.compile(r"\*\*\d+ of \d+ statements\*\*")
README_ROW = re.compile(r"^(\| \[`([\w-]+)`\]\(docs/studies/[^|]*\|[^|]*\|).*$", re.MULTILINE)
PICTURES = {  # In docs/studies: the experiment, and its figure.
    "no-free-lunch": ("no-free-lunch/readouts", "rate_maps"),
    "no-free-lunch-periods": ("no-free-lunch/widths", "periods"),
    "self-supervised-grids": ("self-supervised-grids/modules", "modules"),
    "self-supervised-grids-distances": ("self-supervised-grids/modules", "distance_curve"),
    "mod-cog": ("mod-cog/sparsity", "learning"),
    "mod-cog-ring": ("mod-cog/ring", "turn"),
    "ibl-flow": ("ibl/mechanism", "flow"),
    "recursive-crp": ("recursive-crp/digits", "score_against_runtime"),
    "compositional": ("compositional/generalisation", "accuracy"),
    "compositional-order": ("compositional/order", "grid"),
    "stepwise": ("stepwise/gap", "gap"),
    "stepwise-temperature": ("stepwise/navigation", "temperature"),
    "shattering": ("shattering/edits", "harm_by_block"),
    "shattering-rings": ("shattering/edits", "rings"),
    "shattering-harm": ("shattering/edits", "harm_against_shattering"),
    "latent-memorization": ("latent-memorization/once", "noise"),
    "latent-memorization-share": ("latent-memorization/once", "memorised"),
}

SCOREBOARD = """\
# Scoreboard

**{reproduced} of {total} statements** in the nine abstracts are reproduced, {contradicted} are contradicted at this
scale, and {open} are open.

- A statement is **reproduced** if all its claims hold [firmly](claims.md#intervals-and-firm-verdicts). That means in
  kind, in small models, and not in size.
- It is **contradicted** if the value of one of them firmly misses its limit. That speaks of the scale named, and
  not of the paper's own models, which are mostly far larger.
- Otherwise it is **open**: a verdict is not firm, a control passes too, or a test has not been run.

`make reproduce` runs every study at laptop scale into one store, and writes this page from it. Where the store lacks
a run that a claim needs, the quick scale stands in, and failing that the claim is shown as not run. The statements
are paraphrases, and their split is model-labelled."""
CLAIMS = """\
In the tables below, a value or control is followed by its 95% interval over seeds. The value must meet *Needs*, and the
control must not ([claims](claims.md)). Lengths are in metres, and shares run from 0 to 1."""
OWN = """\
## This project's own questions

No abstract asserts these, or the test is not a fair one of what it asserts. They do not count above."""
COSTS = """\
## Costs

CPU time on one thread ({hardware}). A stage that several experiments share counts in each of them, and once in
the total of {total} CPU-minutes."""
FRESH_SEEDS = """\
# Fresh seeds

`make fresh-seeds` runs every quick scale with `--set '{settings}'`, and writes this page. It lists each claim
that does not hold on those seeds together, or whose value misses its limit on one of them alone. A quick scale is
smaller than the one on the [scoreboard](scoreboard.md), and leaves some claims out."""


def tally(own: Sequence[Statement]) -> Counter[str]:
    return Counter(statement.standing for statement in own)


def minutes(*outcomes: Outcome) -> str:
    stages = {key: cost for each in outcomes for key, cost in each.cpu_seconds.items()}
    return f"{sum(stages.values()) / 60:.1f}"


def label(entry: Entry) -> str:
    return f"`{entry.experiment.partition('/')[2]}`: `{entry.name}`"


def in_brief(entry: Entry) -> str:
    if entry.verdict is None:
        return "not run"
    if entry.verdict.verdict == "fails" and entry.claim.expect.holds(entry.verdict.value.value):
        return "fails on its control"
    return entry.verdict.verdict + ("" if entry.verdict.is_firm() else ", not firmly")


def statement_row(statement: Statement) -> list[object]:
    entries, standing = statement.entries, statement.standing
    if standing == "reproduced":
        grounds = f"{len(entries)} of {len(entries)} claims hold firmly."
    elif entries:
        against = [e for e in entries if e.contradicts] or [e for e in entries if not e.holds_firmly]
        grounds = " ".join([*(f"{label(each)} ({in_brief(each)})." for each in against), statement.untested])
    else:
        grounds = "Its claims are at paper scale, which has not been run."
    scales = ", ".join(sorted({entry.scale for entry in entries if entry.verdict}))
    study = f"[`{statement.study}`](#{statement.study})"
    return [statement.number, study, statement.says, f"**{standing}**", scales, grounds.strip()]


def measured(measurement: Measurement | None) -> str:
    if measurement is None:
        return ""
    interval = measurement.interval()
    return f"{measurement.value:.3g}" + (f" ({interval})" if interval else "")


def verdict_cells(entry: Entry) -> list[object]:
    """Ours, Needs, Control, Seeds and Verdict."""
    if (verdict := entry.verdict) is None:
        return ["", entry.claim.expect, "", "", "not run"]
    claim = verdict.claim
    control = measured(verdict.control) + (f", needs {claim.expect_control}" if claim.expect_control else "")
    words = "holds" if verdict.verdict == "holds" else "**fails**"
    if not verdict.is_firm():
        words += f" (*{'; '.join(filter(None, [verdict.firmness, verdict.passing_seeds]))}*)"
    if verdict.verdict == "fails":
        words += f": {claim.known_gap or verdict.notes[0]}"
    seeds = f"{verdict.value.seed_count}" + ("" if entry.scale == "laptop" else f", {entry.scale} scale")
    return [measured(verdict.value), claim.expect, control, seeds, words]


def claim_cells(entry: Entry) -> list[object]:
    return [label(entry), entry.claim.says, entry.claim.paper or "", *verdict_cells(entry)]


def costs(outcomes: Sequence[Outcome]) -> list[str]:
    def runs(each: Outcome) -> str:
        return "; ".join(f"{done} of {size} at {scale} scale" for scale, (done, size) in each.runs.items())

    rows = [
        [f"`{each.name}`", runs(each) or "not run", minutes(each) if each.runs else ""] for each in outcomes
    ]
    heading = COSTS.format(hardware=hardware(), total=minutes(*outcomes))
    return [heading, markdown_table(["Experiment", "Runs done", "CPU-minutes"], rows)]


def scoreboard(outcomes: Sequence[Outcome]) -> str:
    entries = [entry for each in outcomes for entry in each.entries]
    stated = statements(entries)
    counts = {standing: tally(stated)[standing] for standing in ("reproduced", "contradicted", "open")}
    headings = ["No.", "Study", "Statement", "Standing", "Scale", "Grounds"]
    parts = [SCOREBOARD.format(total=len(stated), **counts)]
    parts += [markdown_table(headings, map(statement_row, stated)), CLAIMS]
    headings = ["Test", "Claim", "Paper", "Ours", "Needs", "Control", "Seeds", "Verdict"]
    studies = list(dict.fromkeys(statement.study for statement in stated))
    for study in studies:
        rows = [[s.number, *claim_cells(entry)] for s in stated if s.study == study for entry in s.entries]
        parts += [f"## {study}", markdown_table(["No.", *headings], rows)]
    parts.append(OWN)
    for study in dict.fromkeys([*studies, *(entry.study for entry in entries)]):
        if own := [entry for entry in entries if entry.study == study and entry.claim.statement is None]:
            parts += [f"### Beyond `{study}`", markdown_table(headings, map(claim_cells, own))]
    return "\n\n".join([*parts, *costs(outcomes)]) + "\n"


def with_counts(readme: str, stated: Sequence[Statement]) -> str:
    def row(match: re.Match[str]) -> str:
        own = tally([statement for statement in stated if statement.study == match[2]])
        return f"{match[1]} {own['reproduced']} of {own.total()} | {own['contradicted']} | {own['open']} |"

    count = f"**{tally(stated)['reproduced']} of {len(stated)} statements**"
    return README_ROW.sub(row, README_COUNT.sub(count, readme))


def fresh_seeds(outcomes: Sequence[Outcome], settings: Sequence[str]) -> str:
    rows = [
        [f"`{entry.experiment}`", f"`{entry.name}`", verdict.value.seeds(), *verdict_cells(entry)]
        for each in outcomes
        for entry in each.entries
        if (verdict := entry.verdict)
        and not (
            verdict.verdict == "holds" and all(map(entry.claim.expect.holds, verdict.value.by_seed.values()))
        )
    ]
    headings = ["Experiment", "Claim", "By seed", "Ours", "Needs", "Control", "Seeds", "Verdict"]
    heading = FRESH_SEEDS.format(settings=" ".join(settings))
    return "\n\n".join([heading, markdown_table(headings, rows), *costs(outcomes)]) + "\n"


def draw_pictures(store: Store) -> None:
    for picture, (name, figure) in PICTURES.items():
        findings = current_findings(store, load_experiments(name)[0], (), False)
        try:
            image = findings.figures[figure].render(findings.evidence)
        except NoEvidence as error:
            print(f"{picture}.png is left as it was: {error}")
        else:
            (ROOT / "docs" / "studies" / f"{picture}.png").write_bytes(image)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scale")
    parser.add_argument("settings", nargs="*", metavar="PATH=VALUE")
    parser.add_argument("--store", default="results")
    given = parser.parse_args()
    store, scales = open_store(given.store), [given.scale, "quick"]
    names = [name for name, file in shipped().items() if given.scale in scales_of(file)]
    outcomes = [outcome(store, name, scales, given.settings) for name in names]
    if given.settings:
        (ROOT / "docs" / "fresh-seeds.md").write_text(fresh_seeds(outcomes, given.settings))
    else:
        (ROOT / "docs" / "scoreboard.md").write_text(scoreboard(outcomes))
        stated = statements([entry for each in outcomes for entry in each.entries])
        (ROOT / "README.md").write_text(with_counts((ROOT / "README.md").read_text(), stated))
        draw_pictures(store)
    if missing := [each.name for each in outcomes if any(e.scale != given.scale for e in each.entries)]:
        print(f"Claims not tested at {given.scale} scale are in: {', '.join(missing)}")


if __name__ == "__main__":
    main()
