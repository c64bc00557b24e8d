"""The scoreboard says what `check` says, of every shipped claim and every statement of the papers."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import modelsys as ms
from modelsys.specs.merge import present
from modelsys.specs.source import from_file, shipped

ROOT = Path(__file__).parents[2]
SMALL = ["sweep.seed=[0, 1]", "sweep.task.variant=[corrected]"]
CLAIM = "claims.about_seven_times_larger"


@pytest.fixture
def board(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("scoreboard")


def shipped_claims(scale):
    for name, file in shipped().items():
        for claim in present(from_file(file, scale).data.get("claims")).values():
            yield name.partition("/")[0], claim


def test_a_statement_stands_by_its_claims(lab, board):
    ms.run("mod-cog/batteries", scale="quick", set=SMALL, executor="local")

    def judged(*settings):
        """With the claim on the batteries' sizes standing in for those of statement 26."""
        settings = [*SMALL, f"{CLAIM}.statement=26", *settings]
        return [board.outcome(ms.open_store("results"), "mod-cog/batteries", ["laptop", "quick"], settings)]

    def standing(*settings):
        return re.search(r"^\| 26 \|.*\*\*(\w+)\*\*", board.scoreboard(judged(*settings)), re.MULTILINE)[1]

    page = board.scoreboard(judged())
    assert "**1 of 41 statements**" in page
    assert (
        "| up to 132 | 6.3 (6.3 to 6.3) | > 6 | 4.1 (4.1 to 4.1) | 2 | holds |" in page
    )  # 126 and 82, over 20.
    assert standing() == "reproduced"
    assert standing(f"{CLAIM}.expect.above=7") == "contradicted"
    assert standing(f"{CLAIM}.expect.above=4") == "open"  # The control passes too.
    assert standing("sweep.seed=[0]") == "open"
    assert standing("sweep.seed=[0, 1, 2]") == "open"  # Not run.
    assert "**0 of 41 statements**" in board.scoreboard(judged(f"{CLAIM}.statement=27"))  # Partly untested.

    assert "about_seven" not in board.fresh_seeds(judged(), SMALL)
    assert "**fails**: the value is not > 7 |" in board.fresh_seeds(judged(f"{CLAIM}.expect.above=7"), SMALL)


def test_a_quick_scale_stands_in_under_its_own_name(lab, board):
    ms.run("mod-cog/batteries", scale="quick", executor="local")
    found = board.outcome(ms.open_store("results"), "mod-cog/batteries", ["laptop", "quick"])
    assert "| 1, quick scale | holds (*not firm" in board.scoreboard([found])


def test_every_statement_has_a_claim_in_its_own_study(board):
    claims = [*shipped_claims("laptop"), *shipped_claims("paper")]
    named = {(study, claim["statement"]) for study, claim in claims if "statement" in claim}
    assert named == {(each.study, each.number) for each in board.statements([])}
    assert sorted(number for _, number in named) == list(range(1, 42))


def test_the_scoreboard_has_every_shipped_claim():
    page = (ROOT / "docs" / "scoreboard.md").read_text()
    claims = [claim for _, claim in shipped_claims("laptop")]
    missing = [claim["says"] for claim in claims if f"| {claim['says']} |" not in page]
    assert missing == [], "run `make reproduce`"
    assert len(re.findall(r"^\| (\d+ \| )?`[\w-]+`: `\w+` \|", page, re.MULTILINE)) == len(claims)


def test_the_readme_has_the_scoreboards_counts(board):
    page, readme = ((ROOT / name).read_text() for name in ("docs/scoreboard.md", "README.md"))
    rows = re.findall(r"^\| \d+ \| \[`([\w-]+)`\].* \| \*\*(\w+)\*\* \|", page, re.MULTILINE)
    assert f"**{sum(standing == 'reproduced' for _, standing in rows)} of 41 statements**" in readme
    for study in {study for study, _ in rows}:
        own = [standing for each, standing in rows if each == study]
        counts = (
            f"{own.count('reproduced')} of {len(own)} | {own.count('contradicted')} | {own.count('open')} |"
        )
        assert re.search(rf"^\| \[`{study}`\].* {re.escape(counts)}$", readme, re.MULTILINE), study
