"""Write docs/scoreboard.md and the README's counts from the ledgers of the shipped specs. Nothing is run."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from standings import Statement, Test, statements, tests_in

from modelsys.analyses.ledger import Confirmation
from modelsys.analyses.verdicts import with_interval
from modelsys.specs.reference import markdown_table
from modelsys.specs.source import shipped

ROOT = Path(__file__).resolve().parents[1]
STANDINGS = ("confirmed", "contradicted", "undecided", "open")
README_COUNT = re.compile(r"\*\*\d+ of \d+ statements\*\*")
README_ROW = re.compile(r"^(\| \[`([\w-]+)`\]\(docs/studies/[^|]*\|[^|]*\|).*$", re.MULTILINE)
OPENING = """\
# Scoreboard

**{confirmed} of {total} statements** in the nine abstracts are confirmed in small models. That leaves {contradicted}
contradicted at this scale, {undecided} undecided and {open} open. `make scoreboard` writes this page from the
ledgers of [`modelsys confirm`](confirming.md), which lie beside the specs. The tests were designed with pilots on other
seeds, and frozen before their own seeds were drawn. The statements are paraphrases, and their split is model-labelled.

- **Confirmed** means that all its claims hold firmly. That shows the effect in kind, and not in the paper's size.
- **Contradicted** means that the value of one of its claims firmly misses its limit. That speaks of the model named,
  and not of the paper's own, which is mostly far larger.
- **Undecided** means that its attempts have ended, but a verdict is not firm, or a control passes too.
- **Open** means that a test of it has no finished attempt as it stands now, or that no test covers all of it.

In each study's second table, a value or control is followed by its interval, which is widened for the planned looks.
The value must meet *Needs*, and the control must not. Lengths are in metres, and shares run from 0 to 1."""
ATTEMPTS = """\
## Attempts

Every attempt is listed, whatever became of it. CPU time is that of the stages behind the claims, on one thread."""


def statement_row(each: Statement) -> list[object]:
    scales = sorted({test.attempts[-1].opening.scale for test in each.tests if test.verdict})
    model = each.model + f" ({', '.join(scales)} scale)" * bool(scales)
    says = " ".join(filter(None, [each.says, each.untested, each.note]))
    return [each.number, says, f"**{each.standing}**", model, each.departs, each.attempts]


def test_row(test: Test) -> list[object]:
    claim, found = test.claim, test.verdict
    cells = [
        claim.statement or "",
        f"`{test.experiment.partition('/')[2]}`: `{test.name}`",
        claim.says,
        claim.paper or "",
    ]
    if found is None:
        return [*cells, "", claim.expect, "", "", "not confirmed yet"]
    control = with_interval(found.control, found.control_interval) + f", needs {claim.expect_control}" * bool(
        claim.expect_control
    )
    words = found.verdict + ("" if found.firm or found.verdict == "untested" else ", not firmly")
    words += f": {claim.known_gap}" if found.verdict == "fails" and claim.known_gap else ""
    count = f"{found.seeds or ''}" + f" (by `{claim.unit}`)" * (claim.unit != "seed")
    return [*cells, with_interval(found.value, found.interval), claim.expect, control, count, words]


def attempt_row(attempt: Confirmation) -> list[object]:
    opening, last = attempt.opening, attempt.looks[-1] if attempt.looks else None
    counts = (
        Counter(x.verdict + ("" if x.firm else ", not firmly") for x in last.verdicts.values())
        if last
        else {}
    )
    return [
        f"`{opening.experiment}`",
        attempt.number,
        opening.time[:10],
        attempt.state,
        f"{last.seeds if last else 0} of {opening.looks}",
        "; ".join(f"{count} {words}" for words, count in counts.items()),
        f"{last.cpu_seconds / 60:.1f}" if last else "",
        opening.reason or "",
    ]


def scoreboard(tests: Sequence[Test]) -> str:
    stated = statements(tests)
    counts = Counter(each.standing for each in stated)
    parts = [OPENING.format(total=len(stated), **{name: counts[name] for name in STANDINGS})]
    for study in dict.fromkeys(each.study for each in stated):
        own = [each for each in stated if each.study == study]
        extras = [
            x for x in tests if x.experiment.startswith(f"{study}/") and x.verdict and not x.claim.statement
        ]
        parts += [
            f"## {study}",
            markdown_table(
                ["No.", "Statement", "Standing", "Model", "Departs from the paper", "Attempts"],
                map(statement_row, own),
            ),
            markdown_table(
                ["No.", "Test", "Claim", "Paper", "Ours", "Needs", "Control", "Seeds", "Verdict"],
                map(test_row, [*(test for each in own for test in each.tests), *extras]),
            ),
        ]
    attempts = {each.opening.id: each for test in tests for each in test.attempts}.values()
    headings = ["Experiment", "Attempt", "Opened", "State", "Seeds", "Claims", "CPU-minutes", "Reason"]
    return "\n\n".join([*parts, ATTEMPTS, markdown_table(headings, map(attempt_row, attempts))]) + "\n"


def with_counts(readme: str, stated: Sequence[Statement]) -> str:
    def row(match: re.Match[str]) -> str:
        own = Counter(each.standing for each in stated if each.study == match[2])
        return f"{match[1]} {' | '.join(str(own[name]) for name in STANDINGS)} |"

    confirmed = sum(each.standing == "confirmed" for each in stated)
    return README_ROW.sub(row, README_COUNT.sub(f"**{confirmed} of {len(stated)} statements**", readme))


def shipped_tests() -> list[Test]:
    return [test for file in shipped().values() for test in tests_in(file)]


if __name__ == "__main__":
    found, readme = shipped_tests(), ROOT / "README.md"
    (ROOT / "docs" / "scoreboard.md").write_text(scoreboard(found))
    readme.write_text(with_counts(readme.read_text(), statements(found)))
