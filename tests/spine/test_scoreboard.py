"""The scoreboard says what `check` says, of every shipped claim."""

import re
from importlib import import_module
from pathlib import Path

import pytest

import modelsys as ms
from modelsys.specs.merge import present
from modelsys.specs.source import from_file, shipped

ROOT = Path(__file__).parents[2]


def test_the_scoreboard_shows_what_check_says_and_refuses_an_unfinished_store(lab, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    board, small = import_module("scoreboard"), ["sweep.seed=[0]", "sweep.task.variant=[corrected]"]
    ms.run("mod-cog/batteries", set=small, executor="local")
    store = ms.open_store("results")
    page = board.scoreboard([board.score(store, "mod-cog/batteries", "laptop", small)])
    assert "| 1 of 1 | 4 |" in page
    assert "| up to 132 | 6.3 | > 6 | 4.1 | holds |" in page  # 126 and 82 distinct tasks, over 20.
    assert "about_seven" not in board.fresh_seeds(
        [board.score(store, "mod-cog/batteries", "laptop", small)], small
    )
    stricter = board.score(
        store, "mod-cog/batteries", "laptop", [*small, "claims.about_seven_times_larger.expect.above=7"]
    )
    assert "| 6.3 | > 7 | 4.1 | **fails**: the value is not > 7 |" in board.fresh_seeds([stricter], small)
    with pytest.raises(SystemExit, match="unfinished"):
        board.score(store, "mod-cog/batteries", "laptop", [])


def test_the_scoreboard_has_every_shipped_claim():
    page = (ROOT / "docs" / "scoreboard.md").read_text()
    claims = [
        claim for file in shipped().values() for claim in present(from_file(file).data.get("claims")).values()
    ]
    assert [claim["says"] for claim in claims if f"| {claim['says']} |" not in page] == [], (
        "run `make reproduce`"
    )
    assert len(re.findall(r"\| (holds|\*\*fails)", page)) == len(claims)
