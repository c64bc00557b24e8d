"""Judge every shipped claim on the store `results`, and write the verdicts into the docs.

python benchmarks/scoreboard.py laptop               docs/scoreboard.md, and the README's counts
python benchmarks/scoreboard.py quick PATH=VALUE     docs/fresh-seeds.md
"""

import re
import sys
from pathlib import Path

import attrs
from harness import hardware

from modelsys import open_store
from modelsys.analyses.claims import Verdict
from modelsys.engine.answers import current_findings
from modelsys.specs.experiment import load_experiments
from modelsys.storage.store import Store

ROOT = Path(__file__).resolve().parents[1]
README_ROW = re.compile(r"^(\| \[`([\w-]+)`\]\(docs/studies/.*\| )\d+ of \d+ \|$", re.MULTILINE)

SCOREBOARD = """\
# Scoreboard

`make reproduce` runs every study at laptop scale into one store, and writes this page from it. A value is the claim's
statistic over all seeds, ± the SD of that statistic on each seed alone. It must meet *Needs*, and its control must not
([claims](claims.md)). Lengths are in metres and shares run from 0 to 1.
The quick scales are checked on [fresh seeds](fresh-seeds.md).

Costs are CPU time on one thread ({hardware}). A stage that several experiments share counts once in a study's cost.
"""
FRESH_SEEDS = """\
# Fresh seeds

`make fresh-seeds` runs every quick scale with `--set '{settings}'`, and writes this page. It lists each claim
that does not hold on those seeds together, or whose value misses its limit on one of them alone. No recipe was tuned
on them. A quick scale
is smaller than the one on the [scoreboard](scoreboard.md), and leaves some claims out.

Costs are CPU time on one thread ({hardware}).
"""


@attrs.frozen
class Score:
    """One study's standing."""

    study: str
    runs: int
    verdicts: dict[str, list[Verdict]]  # By experiment.
    cpu_seconds: dict[str, dict[str, float]]  # By experiment, and then by stage key.

    def tally(self) -> str:
        verdicts = [each.verdict for own in self.verdicts.values() for each in own]
        return f"{verdicts.count('holds')} of {len(verdicts)}"

    def minutes(self, *experiments: str) -> str:
        stages = {key: cost for name in experiments for key, cost in self.cpu_seconds[name].items()}
        return f"{sum(stages.values()) / 60:.1f}"


def score(store: Store, study: str, scale: str, settings: list[str]) -> Score:
    """Refuses a store with any stage missing, since its costs and counts would mislead."""
    runs, verdicts, cpu_seconds = 0, {}, {}
    for experiment in load_experiments(study, scale, settings):
        name, findings = experiment.source.name, current_findings(store, experiment, settings, False)
        results = {key: findings.view.finder.result(key) for key in experiment.stages}
        if not all(results.values()):
            sys.exit(f"{experiment.source.stored_name} is unfinished, so no page was written")
        runs += len(experiment.resources)
        verdicts[name] = findings.verdicts()
        cpu_seconds[name] = {key: result.cpu_seconds for key, result in results.items()}
    return Score(study, runs, verdicts, cpu_seconds)


def table(headings: list[str], rows: list[list[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def summary(scores: list[Score]) -> str:
    rows = [
        [f"[`{each.study}`](studies/{each.study}.md)", each.tally(), each.runs, each.minutes(*each.verdicts)]
        for each in scores
    ]
    return table(["Study", "Claims that hold", "Runs", "CPU-minutes"], rows)


def outcome(verdict: Verdict) -> list[object]:
    """The cells from *Needs* on."""
    claim = verdict.claim
    control = f"{verdict.control or ''}{f' (needs {claim.expect_control})' if claim.expect_control else ''}"
    if verdict.verdict == "holds":
        return [claim.expect, control, "holds"]
    return [claim.expect, control, f"**{verdict.verdict}**: {claim.known_gap or verdict.notes[0]}"]


def scoreboard(scores: list[Score]) -> str:
    parts = [SCOREBOARD.format(hardware=hardware()), summary(scores)]
    for each in scores:
        parts.append(f"## {each.study}\n")
        rows = []
        for name, verdicts in each.verdicts.items():
            heading = f"`{name.partition('/')[2]}` ({each.minutes(name)})"
            claims = [[v.claim.says, v.claim.paper or "", v.value or "", *outcome(v)] for v in verdicts]
            for number, cells in enumerate(claims or [["No claims, only figures.", *[""] * 5]]):
                rows.append(["" if number else heading, *cells])
        headings = ["Experiment (CPU-minutes)", "Claim", "Paper", "Ours", "Needs", "Control", "Verdict"]
        parts.append(table(headings, rows))
    return "\n".join(parts)


def fresh_seeds(scores: list[Score], settings: list[str]) -> str:
    rows = [
        [f"`{name}`", f"`{verdict.name}`", verdict.value.seeds() if verdict.value else "", *outcome(verdict)]
        for each in scores
        for name, verdicts in each.verdicts.items()
        for verdict in verdicts
        if verdict.verdict != "holds"
        or not all(map(verdict.claim.expect.holds, verdict.value.by_seed.values()))
    ]
    heading = FRESH_SEEDS.format(settings=" ".join(settings), hardware=hardware())
    weak = table(["Experiment", "Claim", "By seed", "Needs", "Control", "Verdict"], rows)
    return "\n".join([heading, summary(scores), weak])


def main(scale: str, *settings: str) -> None:
    readme, store = (ROOT / "README.md").read_text(), open_store("results")
    scores = {row[2]: score(store, row[2], scale, [*settings]) for row in README_ROW.finditer(readme)}
    if settings:
        (ROOT / "docs" / "fresh-seeds.md").write_text(fresh_seeds([*scores.values()], [*settings]))
    else:
        (ROOT / "docs" / "scoreboard.md").write_text(scoreboard([*scores.values()]))
        (ROOT / "README.md").write_text(
            README_ROW.sub(lambda row: f"{row[1]}{scores[row[2]].tally()} |", readme)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
