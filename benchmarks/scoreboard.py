"""Write the recorded verdicts into the docs, after judging any studies or experiments named with --judge.

python benchmarks/scoreboard.py laptop --judge ibl     docs/scoreboard.md, the README's counts and the pictures
python benchmarks/scoreboard.py workstation --judge …  the same, from runs at that scale
python benchmarks/scoreboard.py quick PATH=VALUE       docs/fresh-seeds.md
"""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from records import Records, Ruling
from standings import LARGER, Entry, Outcome, Statement, outcome, statements

from modelsys import open_store
from modelsys.analyses.findings import Findings
from modelsys.specs.reference import markdown_table
from modelsys.specs.source import scales_of, shipped
from modelsys.storage.submission import stored_name

ROOT = Path(__file__).resolve().parents[1]
VERDICTS = Path(__file__).with_name("verdicts")
README_COUNT = re.compile(r"\*\*\d+ of \d+ statements\*\*")
README_ROW = re.compile(r"^(\| \[`([\w-]+)`\]\(docs/studies/[^|]*\|[^|]*\|).*$", re.MULTILINE)
PICTURES = {  # In docs/studies: the experiment, with its scale unless that is laptop, and its figure.
    "no-free-lunch": ("no-free-lunch/readouts", "rate_maps"),
    "no-free-lunch-periods": ("no-free-lunch/widths", "periods"),
    "no-free-lunch-distances": ("no-free-lunch/distances", "rate_maps"),
    "self-supervised-grids": ("self-supervised-grids/modules@workstation", "modules"),
    "self-supervised-grids-hexagons": ("self-supervised-grids/hexagons", "modules"),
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
    "shattering-rings": ("shattering/edits", "broken_rings"),
    "shattering-harm": ("shattering/edits", "harm_against_shattering"),
    "latent-memorization": ("latent-memorization/once", "noise"),
    "latent-memorization-share": ("latent-memorization/once", "memorised"),
}

SCOREBOARD = """\
# Scoreboard

**{reproduced} of {total} statements** in the nine abstracts are reproduced, {contradicted} are contradicted at this
scale, and {open} are open. A test has not been run for {unrun} of the open ones, and for {begun} more
it has been run on only some of its seeds.

- A statement is **reproduced** if all its claims hold [firmly](claims.md#intervals-and-firm-verdicts). That means in
  kind, in small models, and not in size.
- It is **contradicted** if the value of one of them firmly misses its limit. That speaks of the scale named, and
  not of the paper's own models, which are mostly far larger.
- Otherwise it is **open**: a verdict is not firm, a control passes too, or a test has not been run in full.
- These verdicts were judged with the intervals of release 0.2.0. Today's are wider, and would make fewer of them firm.

`make reproduce` runs the statements' experiments at laptop scale, and `make extras` the others. Both write this page
from the [recorded verdicts](claims.md#the-scoreboard). Where a claim has none at that scale, the quick scale stands
in, and failing that the claim is shown as not run. Some claims are also tested with more units or on further
seeds, at `workstation` scale (`make workstation`). Both verdicts are then shown, and the statement stands on that of
the larger scale, whichever way it goes. The statements are paraphrases, and their split is model-labelled."""
CLAIMS = """\
In the tables below, a value or control is followed by its 95% interval over seeds. The value must meet *Needs*, and the
control must not ([claims](claims.md)). Lengths are in metres, and shares run from 0 to 1."""
OWN = """\
## This project's own questions

No abstract asserts these, or the test is not a fair one of what it asserts. They do not count above."""
COSTS = """\
## Costs

CPU time on one thread ({hardware}). The rows add up to {totals}. A stage that several experiments share
counts in each of them, though one store computes it once."""
FRESH_SEEDS = """\
# Fresh seeds

`make fresh-seeds` runs every quick scale with `--set '{settings}'`, and writes this page. It lists each claim
that does not hold on those seeds together, or whose value misses its limit on one of them alone. A quick scale is
smaller than the one on the [scoreboard](scoreboard.md), and leaves some claims out.

Of the {total} claims, {tested} have been run on these seeds, and {holding} of those hold. The [costs](#costs) name the
experiments that have not been run."""


def tally(own: Sequence[Statement]) -> Counter[str]:
    return Counter(statement.standing for statement in own)


def label(entry: Entry) -> str:
    return f"`{entry.experiment.partition('/')[2]}`: `{entry.name}`"


def seeds_of(ruling: Ruling) -> str:
    return f"{ruling.seeds}" + (f" of {ruling.seeds + ruling.seeds_to_run}" if ruling.seeds_to_run else "")


def in_brief(entry: Entry) -> str:
    if (ruling := entry.ruling) is None:
        return "not run"
    verdict = (
        "fails on its control" if ruling.verdict == "fails" and not ruling.value_misses else ruling.verdict
    )
    if ruling.seeds_to_run:
        return f"{verdict} so far, on {seeds_of(ruling)} seeds"
    return verdict + (", not firmly" if ruling.doubt else "")


def statement_row(statement: Statement) -> list[object]:
    entries, standing = statement.entries, statement.standing
    if standing == "reproduced":
        grounds = f"{len(entries)} of {len(entries)} claims hold firmly."
    elif entries:
        against = [e for e in entries if e.contradicts] or [e for e in entries if not e.holds_firmly]
        grounds = " ".join([*(f"{label(each)} ({in_brief(each)})." for each in against), statement.untested])
    else:
        grounds = "Its claims are at paper scale, which has not been run."
    scales = ", ".join(sorted({entry.scale for entry in entries if entry.ruling}))
    study = f"[`{statement.study}`](#{statement.study})"
    return [statement.number, study, statement.says, f"**{standing}**", scales, grounds.strip()]


def verdict_cells(entry: Entry, scale: str = "laptop") -> list[object]:
    """Ours, Needs, Control, Seeds and Verdict. A scale is named if it is not the page's."""
    claim, ruling = entry.claim, entry.ruling
    if ruling is None:
        return ["", claim.expect, "", "", "not run"]
    control = ruling.control + (f", needs {claim.expect_control}" if claim.expect_control else "")
    words = ("holds" if ruling.verdict == "holds" else "**fails**") + (
        f" (*{ruling.doubt}*)" if ruling.doubt else ""
    )
    if ruling.verdict == "fails":
        words += f": {claim.known_gap or ruling.objection}"
    seeds = seeds_of(ruling) + ("" if entry.scale == scale else f", {entry.scale} scale")
    return [ruling.value, claim.expect, control, seeds, words]


def claim_cells(entry: Entry) -> list[object]:
    return [label(entry), entry.claim.says, entry.claim.paper or "", *verdict_cells(entry)]


def costs(outcomes: Sequence[Outcome]) -> list[str]:
    def row(each: Outcome) -> list[str]:
        runs = [f"{cost.done} of {cost.runs} at {scale} scale" for scale, cost in each.costs.items()]
        minutes = [f"{cost.cpu_minutes:.1f}" for cost in each.costs.values()]
        return [f"`{each.name}`", "; ".join(runs) or "not run", "; ".join(minutes)]

    spent = [(scale, cost) for each in outcomes for scale, cost in each.costs.items()]
    hardware = "; ".join(sorted({cost.hardware for _, cost in spent})) or "none yet"
    totals = (
        f"{sum(cost.cpu_minutes for at, cost in spent if at == scale):.0f} CPU-minutes at {scale} scale"
        for scale in sorted(dict(spent))
    )
    heading = COSTS.format(hardware=hardware, totals=" and ".join(totals) or "nothing")
    return [heading, markdown_table(["Experiment", "Runs done", "CPU-minutes"], map(row, outcomes))]


def scoreboard(outcomes: Sequence[Outcome]) -> str:
    entries = [entry for each in outcomes for entry in each.entries]
    stated = statements(entries)
    counts = {standing: tally(stated)[standing] for standing in ("reproduced", "contradicted", "open")}
    headings = ["No.", "Study", "Statement", "Standing", "Scale", "Grounds"]
    unrun = sum(each.standing == "open" and not each.is_run for each in stated)
    begun = sum(each.standing == "open" and each.lacks_seeds for each in stated)
    parts = [SCOREBOARD.format(total=len(stated), unrun=unrun, begun=begun, **counts)]
    parts += [markdown_table(headings, map(statement_row, stated)), CLAIMS]
    headings = ["Test", "Claim", "Paper", "Ours", "Needs", "Control", "Seeds", "Verdict"]
    studies = list(dict.fromkeys(statement.study for statement in stated))
    for study in studies:
        own = [entry for entry in entries if entry.study == study and entry.claim.statement]
        rows = [[e.claim.statement, *claim_cells(e)] for e in sorted(own, key=lambda e: e.claim.statement)]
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
    entries = [entry for each in outcomes for entry in each.entries]
    tested = [entry for entry in entries if entry.ruling]
    rows = [
        [f"`{entry.experiment}`", f"`{entry.name}`", entry.ruling.by_seed, *verdict_cells(entry, "quick")]
        for entry in tested
        if entry.ruling.verdict == "fails" or entry.ruling.by_seed
    ]
    headings = [
        "Experiment",
        "Claim",
        "By seed, if one misses",
        "Ours",
        "Needs",
        "Control",
        "Seeds",
        "Verdict",
    ]
    holding = sum(entry.ruling.verdict == "holds" for entry in tested)
    heading = FRESH_SEEDS.format(
        settings=" ".join(settings), total=len(entries), tested=len(tested), holding=holding
    )
    return "\n\n".join([heading, markdown_table(headings, rows), *costs(outcomes)]) + "\n"


def draw_pictures(name: str, scale: str, findings: Findings) -> None:
    for picture, (experiment, figure) in PICTURES.items():
        if experiment == stored_name(name, scale):
            image = findings.figures[figure].render(findings.evidence)
            (ROOT / "docs" / "studies" / f"{picture}.png").write_bytes(image)


def outcomes_of(records: Records, scale: str) -> list[Outcome]:
    names = [name for name, file in shipped().items() if scale in scales_of(file)]
    return [outcome(name, scale, records.settings, records.of(name)) for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scale", choices=["laptop", LARGER, "quick"])
    parser.add_argument("settings", nargs="*", metavar="PATH=VALUE")
    parser.add_argument("--judge", nargs="*", default=[], metavar="NAME", help="Studies or experiments.")
    parser.add_argument("--store", default="results")
    given = parser.parse_args()
    if bool(given.settings) != (given.scale == "quick"):
        parser.error("the fresh seeds need their settings, and the scoreboard takes none")
    page = "fresh-seeds" if given.settings else "scoreboard"
    records = Records(VERDICTS / f"{page}.json", given.settings)
    for wanted in given.judge:
        if not (names := [name for name in shipped() if wanted in (name, name.partition("/")[0])]):
            parser.error(f"no shipped study or experiment is called '{wanted}'")
        for name in names:
            scales = (given.scale, "quick") if given.scale == "laptop" else (given.scale,)
            for scale in (each for each in scales if each in scales_of(shipped()[name])):
                if (findings := records.judge(open_store(given.store), name, scale)) and scale != "quick":
                    draw_pictures(name, scale, findings)
                    break
    records.save()
    outcomes = outcomes_of(records, "quick" if given.settings else "laptop")
    text = fresh_seeds(outcomes, given.settings) if given.settings else scoreboard(outcomes)
    (ROOT / "docs" / f"{page}.md").write_text(text)
    if page == "scoreboard":
        stated = statements([entry for each in outcomes for entry in each.entries])
        (ROOT / "README.md").write_text(with_counts((ROOT / "README.md").read_text(), stated))
    if missing := [each.name for each in outcomes if not all(entry.ruling for entry in each.entries)]:
        print(f"Claims that have not been run are in: {', '.join(missing)}")


if __name__ == "__main__":
    main()
