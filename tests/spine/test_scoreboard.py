"""The scoreboard says what the ledgers say, of every statement of the papers."""

from importlib import import_module
from pathlib import Path

import pytest

import modelsys as ms
from modelsys.specs.source import from_file, shipped

ROOT = Path(__file__).parents[2]
SPEC = {
    "training": {"type": "none"},
    "confirm": {"seeds": 8},
    "analyses": {"score": None, "w": {"type": "weights"}},
}


@pytest.fixture
def board(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("scoreboard")


def test_a_statement_stands_by_the_last_attempt_at_its_test_as_it_is_now(lab, board):
    def standing(confirmed=True, **changes):
        claim = {
            "says": "They have a size.",
            "statement": 26,
            "value": {"of": "w.total_norm"},
            "expect": {"above": 0},
        }
        file = lab.write(SPEC | {"claims": {"size": claim | changes}})
        if confirmed:
            ms.confirm(file, executor="local", progress=False)
        stated = board.statements(tests := board.tests_in(file))
        assert f"**{int(stated[25].standing == 'confirmed')} of 41 statements**" in board.scoreboard(tests)
        return stated[25].standing, stated[25].attempts

    assert standing(confirmed=False) == ("open", 0)
    assert standing() == standing(confirmed=False, says="Reworded.") == ("confirmed", 1)
    assert standing(confirmed=False, expect={"above": 0.1}) == ("open", 1)
    assert standing(expect={"above": 100}) == ("contradicted", 2)
    assert standing(control={"of": "w.total_norm"}) == ("undecided", 3)


@pytest.mark.system
@pytest.mark.download
def test_the_page_and_the_readme_are_current(board):
    tests, readme = board.shipped_tests(), (ROOT / "README.md").read_text()
    assert (ROOT / "docs" / "scoreboard.md").read_text() == board.scoreboard(tests), "run `make scoreboard`"
    assert readme == board.with_counts(readme, stated := board.statements(tests)), "run `make scoreboard`"
    assert [each.number for each in stated] == list(range(1, 42))
    assert {each.claim.statement for each in tests} <= {None, *range(1, 42)}
    assert all(test.experiment.startswith(f"{each.study}/") for each in stated for test in each.tests)


def test_every_drawn_picture_is_shown_and_has_a_figure(board):
    pages = "".join(file.read_text() for file in (ROOT / "docs" / "studies").glob("*.md"))
    for picture, (experiment, figure) in import_module("pictures").PICTURES.items():
        name, _, scale = experiment.partition("@")
        assert f"({picture}.png)" in pages
        assert figure in from_file(shipped()[name], scale or "laptop").data["figures"]
