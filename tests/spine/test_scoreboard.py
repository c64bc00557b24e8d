"""The scoreboard says what `check` says, of every shipped claim and every statement of the papers."""

import json
import re
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

import modelsys as ms
from modelsys.specs.merge import present
from modelsys.specs.source import from_file, scales_of, shipped

ROOT = Path(__file__).parents[2]
BATTERIES = "mod-cog/batteries"
SMALL = ["sweep.seed=[0, 1]", "sweep.task.variant=[corrected]"]
CLAIM = "claims.about_seven_times_larger"


@pytest.fixture
def board(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("scoreboard")


def shipped_claims(scale):
    for name, file in shipped().items():
        if scale in scales_of(file):
            for key, claim in present(from_file(file, scale).data.get("claims")).items():
                yield name, key, claim


def judged(board, *settings, scale="quick"):
    """The outcome of the batteries, after their records have been brought up to date from the store."""
    records = board.Records(Path("records.json"), settings)
    records.judge(ms.open_store("results"), BATTERIES, scale)
    records.save()
    return recorded(board, *settings)


def recorded(board, *settings):
    records = board.Records(Path("records.json"), settings).of(BATTERIES)
    return [board.outcome(BATTERIES, "laptop", settings, records)]


def test_a_statement_stands_by_its_claims(lab, board):
    ms.run(BATTERIES, set=SMALL, executor="local")

    def found(*settings):
        """With the claim on the batteries' sizes standing in for those of statement 26."""
        return judged(board, *SMALL, f"{CLAIM}.statement=26", *settings, scale="laptop")

    def standing(*settings):
        return re.search(r"^\| 26 \|.*\*\*(\w+)\*\*", board.scoreboard(found(*settings)), re.MULTILINE)[1]

    page = board.scoreboard(found())
    assert "**1 of 41 statements**" in page and "has not been run for 40 of the open ones" in page
    assert "| 6.3 (6.3 to 6.3) | > 6 | 4.1 (4.1 to 4.1) | 2 | holds |" in page  # 126 and 82, over 20.
    assert standing() == "reproduced"
    assert standing(f"{CLAIM}.expect.above=7") == "contradicted"
    assert standing(f"{CLAIM}.expect.above=4") == "open"  # The control passes too.
    assert standing("sweep.seed=[0]") == "reproduced"  # No seed can change a count of tasks.
    assert standing("sweep.seed=[0, 1, 2]") == "open"  # The third has not been run.
    assert "**0 of 41 statements**" in board.scoreboard(found(f"{CLAIM}.statement=27"))  # Partly untested.

    assert "about_seven" not in board.fresh_seeds(found(), SMALL)
    assert "**fails**: the value is not > 7 |" in board.fresh_seeds(found(f"{CLAIM}.expect.above=7"), SMALL)


def test_the_first_seeds_are_shown_but_settle_nothing(lab, board):
    settings = [*SMALL, "sweep.seed=[0, 1, 2]", f"{CLAIM}.statement=26"]

    def page(*more):
        return board.scoreboard(judged(board, *settings, *more, scale="laptop"))

    ms.run(BATTERIES, set=[*SMALL, "sweep.seed=[1]"], executor="local")
    assert "and for 0 more" in page() and "| holds" not in page()  # Seeds cannot be picked.
    ms.run(BATTERIES, set=SMALL, executor="local")
    assert "**0 of 41 statements**" in page() and "and for 1 more" in page()
    assert "| 2 of 3 | holds (*not firm: some seeds have not been run*) |" in page()
    assert "reproduced, 0 are contradicted" in page(f"{CLAIM}.expect.above=7")
    ms.run(BATTERIES, set=settings, executor="local")
    assert "**1 of 41 statements**" in page()


def test_a_quick_scale_stands_in_under_its_own_name(lab, board):
    ms.run(BATTERIES, scale="quick", executor="local")
    assert "| 1, quick scale | holds" in board.scoreboard(judged(board))


@pytest.mark.parametrize(("limit", "standing"), [(6, "reproduced"), (7, "contradicted")])
def test_a_statement_stands_on_the_larger_scale_and_shows_both(lab, board, monkeypatch, limit, standing):
    """The laptop scale says the opposite of the larger one."""
    spec = {
        "extends": str(shipped()[BATTERIES]),
        f"{CLAIM}.statement": 26,
        f"{CLAIM}.expect.above": 13 - limit,
        "scales": {"workstation": {f"{CLAIM}.expect.above": limit}},
    }
    Path("larger.yaml").write_text(json.dumps(spec))
    for module in ("records", "standings"):
        monkeypatch.setattr(f"{module}.shipped", lambda: {BATTERIES: Path("larger.yaml")})

    def page(scale):
        ms.run("larger.yaml", scale=scale, set=SMALL, executor="local")
        return board.scoreboard(judged(board, *SMALL, scale=scale))

    assert f"| **{standing}** |" not in page("laptop")
    both = page("workstation")
    assert f"| **{standing}** | workstation |" in both
    assert "| 2, workstation scale |" in both and both.count("| 6.3 (6.3 to 6.3) |") == 2


def test_a_verdict_outlives_its_store_but_not_its_test(lab, board):
    ms.run(BATTERIES, scale="quick", set=SMALL, executor="local")
    page = board.scoreboard(judged(board, *SMALL))
    shutil.rmtree("results")
    ms.run(BATTERIES, scale="quick", set=[*SMALL, "sweep.seed=[0]"], executor="local")
    assert board.scoreboard(judged(board, *SMALL)) == page  # From a store with half of the runs.

    def is_kept(setting):
        return recorded(board, *SMALL, setting)[0].entries[0].ruling is not None

    assert is_kept(f"{CLAIM}.says=In other words.")
    assert not is_kept(f"{CLAIM}.expect.above=5")
    assert not is_kept(f"{CLAIM}.control.where.battery=20")
    assert not is_kept("task.test_trials=8")


def test_a_verdict_depends_on_the_specs_that_it_pools(board):
    records, source = import_module("records"), from_file(shipped()["no-free-lunch/architectures"])
    # Given apart from the source, a setting reaches only the pooled specs.
    before, after = (records.tests_of(source, settings) for settings in ([], ["training.steps=7"]))
    assert [name for name in before if before[name] != after[name]] == ["few_make_grids"]


def test_every_statement_has_a_claim_in_its_own_study(board):
    claims = [each for scale in ("laptop", "workstation", "paper") for each in shipped_claims(scale)]
    named = {
        (name.partition("/")[0], claim["statement"]) for name, _, claim in claims if "statement" in claim
    }
    assert named == {(each.study, each.number) for each in board.statements([])}
    assert sorted(number for _, number in named) == list(range(1, 42))


def test_the_pages_say_what_the_records_say_of_the_specs_as_they_are(board):
    pages = {name: (ROOT / "docs" / f"{name}.md").read_text() for name in ("scoreboard", "fresh-seeds")}
    outcomes = board.outcomes_of(board.Records(board.VERDICTS / "scoreboard.json"), "laptop")
    assert pages["scoreboard"] == board.scoreboard(outcomes), "run `make scoreboard`"
    rows = re.findall(r"^\| (?:\d+ \| )?`([\w-]+)`: `(\w+)` \|", pages["scoreboard"], re.MULTILINE)
    claims = [*shipped_claims("laptop"), *shipped_claims("workstation")]
    assert set(rows) == {(name.partition("/")[2], key) for name, key, _ in claims}
    assert len(rows) == sum(len(each.entries) for each in outcomes)

    fresh = re.findall(r"^FRESH := '(.*)'", (ROOT / "Makefile").read_text(), re.MULTILINE)
    outcomes = board.outcomes_of(board.Records(board.VERDICTS / "fresh-seeds.json", fresh), "quick")
    assert pages["fresh-seeds"] == board.fresh_seeds(outcomes, fresh), "run `make scoreboard`"


def experiments_of(target):
    command = ["make", "--dry-run", "--assume-old=.venv/.installed-dev", target]
    recipe = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return re.search(r"for study in (.*); do", recipe)[1].split()


def test_reproduce_has_every_statement_and_is_recorded_within_five_cpu_hours(board):
    stated, extras = experiments_of("reproduce"), experiments_of("extras")
    assert sorted(stated + extras) == sorted(shipped())
    assert {name for name, _, claim in shipped_claims("laptop") if "statement" in claim} <= set(stated)
    for place, name in enumerate(stated):
        source = from_file(shipped()[name])
        pooled = import_module("records").questions_of(source).siblings(source, []).values()
        assert {each.name for each in pooled} <= set(stated[: place + 1])
    records = board.Records(board.VERDICTS / "scoreboard.json")
    costs = [record.cost for name in stated if (record := records.of(name).get("laptop"))]
    assert 0 < sum(cost.cpu_minutes for cost in costs) <= 5 * 60


def test_every_drawn_picture_is_shown_and_has_a_figure(board):
    pages = "".join(file.read_text() for file in (ROOT / "docs" / "studies").glob("*.md"))
    for picture, (experiment, figure) in board.PICTURES.items():
        name, _, scale = experiment.partition("@")
        assert f"({picture}.png)" in pages
        assert figure in from_file(shipped()[name], scale or "laptop").data["figures"]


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
