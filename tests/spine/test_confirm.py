"""Confirmations: the ledger, what counts as the same test, and the rate of firm verdicts over several looks."""

import json
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from spine.test_intervals import FORMS, NOISES, TRIALS

import modelsys as ms
from modelsys.analyses.ledger import Ledger
from modelsys.analyses.looks import miss_at_each_look
from modelsys.specs.experiment import load_experiments

PARTS = """
import time
from pathlib import Path

import modelsys as ms

@ms.register("draw")
class Draw(ms.Analysis):
    needs_task = None
    outputs = {"x": ms.Variable("x"), "fact": ms.Variable("fact", "fact"), "fixed": ms.Variable("fixed", "fact")}
    centre: float = 0.0

    def measure(self, run):
        while Path("pause").exists() and len(list(Path("results").glob("stages/*/*"))) > 4:
            Path("paused").touch()
            time.sleep(0.1)
        shift = float(Path("shift.txt").read_text())
        facts = [f"secret {each}" for each in "abcdef"]
        return {"x": self.centre + shift + run.rng.normal(), "fact": facts, "fixed": [5.1, 5.2, 5.3, 5.0, 5.4, 5.2]}
"""
CLAIM = {
    "says": "A private sentence.",
    "statement": 3,
    "value": {"of": "drawn.x", "where": {"centre": 100}},
    "control": {"of": "drawn.x", "where": {"centre": -100}},
    "expect": {"above": 0},
}
SPEC = {
    "plugins": ["toy_parts.py", "draws.py"],
    "training": {"type": "none"},
    "analyses": {"score": None, "drawn": {"type": "draw"}},
    "sweep": {"seed": [0, 1], "analyses.drawn.centre": [-100, 100]},
    "claims": {"big": CLAIM},
    "confirm": {"seeds": [4, 6]},
}
LEDGER = Path("toy.ledger.jsonl")


@pytest.fixture
def confirm(lab):
    (lab.folder / "draws.py").write_text(PARTS)
    (lab.folder / "shift.txt").write_text("0")

    def call(changes=None, **options):
        options = {"executor": "local", "progress": False, "store": lab.location} | options
        return ms.confirm(lab.write(SPEC | (changes or {})), **options)

    return call


def lines():
    return [json.loads(each) for each in LEDGER.read_text().splitlines()]


def test_the_levels_are_pococks():
    # Pocock (1977), table 1, for equally spaced looks.
    for count, level in {1: 0.05, 2: 0.0294, 3: 0.0221, 5: 0.0158}.items():
        assert miss_at_each_look(range(10, 10 * count + 1, 10)) == pytest.approx(level, abs=1e-4)


def test_a_clear_effect_stops_at_the_first_look_and_can_be_judged_again_from_the_ledger(lab, cli, confirm):
    (verdict,) = confirm()
    opened, look = lines()
    assert (verdict.verdict, verdict.firm, verdict.seeds, verdict.attempt, verdict.statement) == (
        "holds",
        True,
        4,
        1,
        3,
    )
    assert len(set(opened["seeds"])) == 6 and min(opened["seeds"]) >= 10**6
    stored = lab.store.load("toy", "drawn")["x"].sel(centre=100)
    assert look["verdicts"]["big"]["value"]["by_seed"] == dict(
        zip(map(str, opened["seeds"][:4]), stored.values, strict=True)
    )
    (attempt,) = Ledger(LEDGER).attempts("toy")
    figures = attempt.looks[0].verdicts["big"].value
    assert figures.measurement(opened["miss"]).interval() == pytest.approx(verdict.interval)
    usual = figures.measurement(0.05).interval()
    assert verdict.interval[0] < usual.low and usual.high < verdict.interval[1]
    assert not re.search(f"private|secret|shift|{lab.folder.name}|/", LEDGER.read_text())
    before = LEDGER.read_bytes()
    printed = cli("confirm", "toy.yaml", "--json")
    assert json.loads(printed.out) == json.loads(json.dumps([verdict.to_json()])) and printed.status == 0
    assert LEDGER.read_bytes() == before
    cli("report", "toy")
    assert re.search(r"attempt 1 \(finished\):\s+holds, firm", Path("report.html").read_text())


@pytest.mark.parametrize(
    "statistic",
    [
        {"reduce": "median"},
        {"mean_over": ["seed"], "reduce": "max"},
        {"where": {"centre": 100}, "divided_by": {"of": "drawn.x", "where": {"centre": -100}}},
        {"reduce": "min", "minus": {"of": "drawn.x", "reduce": "max"}},
        {"along": "centre", "trend": "slope", "mean_over": ["seed"], "reduce": "median"},
    ],
)
def test_each_form_of_statistic_comes_back_from_the_ledger(confirm, statistic):
    (verdict,) = confirm(
        {
            "claims.big": None,
            "claims.any": {"says": "", "value": {"of": "drawn.x"} | statistic, "expect": {"above": 0}},
            "confirm.seeds": 3,
        }
    )
    figures = Ledger(LEDGER).attempts("toy")[0].looks[0].verdicts["any"].value
    assert figures.measurement(0.05).interval() == pytest.approx(verdict.interval)


def test_the_confirmed_runs_outlast_later_runs_and_gc_and_can_be_rebuilt(lab, cli, confirm):
    spec = {"figures": {"x": {"type": "distribution", "of": "drawn.x", "x": "centre"}}}
    (verdict,) = confirm(spec)
    lab.run(SPEC | spec)
    cli("gc", "--superseded", "--delete")
    assert lab.store.load("toy", "drawn").sizes["seed"] == 2
    assert set(lab.store.load("toy:confirmed", "drawn")["x"].sel(centre=100).values) == set(verdict.by_seed)
    assert cli("query", "toy:confirmed", "drawn.x", "--format", "markdown").out.endswith("| 4 |\n")
    assert ms.check("toy:confirmed")[0].value == pytest.approx(verdict.value)
    points = ms.figure("toy:confirmed", "x").axes[0].collections[2].get_offsets()[:, 1]
    assert sorted(points) == pytest.approx(sorted(verdict.by_seed))
    with pytest.warns(UserWarning, match="toy:confirmed"):
        ms.figure("toy.yaml", "x")
    confirm(spec, store="clone")  # This runs two seeds, to compare the file that the plug-in reads.
    assert not ms.open_store("clone").experiments()
    before = LEDGER.read_bytes()
    confirm(spec, store="clone", rebuild=True)
    assert (
        ms.open_store("clone")
        .load("toy:confirmed", "drawn")["x"]
        .equals(lab.store.load("toy:confirmed", "drawn")["x"])
    )
    (lab.folder / "shift.txt").write_text("1")
    assert "would open a new attempt, because" in cli("confirm", "toy.yaml", "--dry-run").err
    with pytest.raises(ms.ModelsysError, match="no attempt to rebuild"):
        confirm(spec, rebuild=True)
    assert LEDGER.read_bytes() == before


def test_a_specs_file_means_its_own_seeds_whatever_ran_last(lab, cli, confirm):
    confirm()
    assert "give 'toy:confirmed'" in cli("query", "toy.yaml", "drawn.x").err
    lab.run(SPEC)
    confirm(again=True)
    own, drawn = (cli("query", name, "drawn.x", "--format", "markdown") for name in ("toy.yaml", "toy"))
    assert own.out.endswith("| 2 |\n") and not own.err
    assert drawn.out.endswith("| 4 |\n") and "drew for attempt 2" in drawn.err


def test_a_doubtful_claim_takes_every_look(confirm):
    (verdict,) = confirm({"claims.big.value.passes": {"above": 0}, "claims.big.expect": {"above": 0.9}})
    assert [each["seeds"] for each in lines()[1:]] == [4, 6] and not verdict.firm


def test_what_is_a_changed_test_and_what_is_not(lab, confirm):
    confirm()
    reworded = {"claims.big.says": "Reworded.", "sweep.seed": [7], "analyses.other": {"type": "weights"}}
    assert confirm(reworded | {"sweep.analyses.drawn.centre": [-100, 0, 100]})[0].attempt == 1
    assert confirm(store="elsewhere")[0].attempt == 1
    changes = [
        {"claims.big.statement": 4},
        {"claims.big.expect": {"above": 1}},
        {"model.units": 5},
        {"confirm.seeds": 4},
        {},
    ]
    assert [confirm(each)[0].attempt for each in changes] == [2, 3, 4, 5, 6]
    (lab.folder / "shift.txt").write_text("1")
    assert confirm()[0].attempt == 7
    (lab.folder / "shift.txt").write_text("2")
    assert confirm(store="a third")[0].attempt == 8
    (lab.folder / "draws.py").write_text(PARTS.replace("+ shift", "- shift"))
    assert confirm()[0].attempt == 9
    assert confirm(again=True, reason="To see.")[0].attempt == 10 and lines()[-2]["reason"] == "To see."
    drawn = [seed for each in lines() if each["event"] == "opened" for seed in each["seeds"]]
    assert len(set(drawn)) == len(drawn)


def test_a_failed_run_leaves_the_attempt_open_and_an_abandoned_one_counts(lab, confirm):
    (lab.folder / "shift.txt").write_text("no number")
    assert confirm()[0].verdict == "untested" and len(lines()) == 1
    assert confirm(again=True)[0].attempt == 2
    (lab.folder / "shift.txt").write_text("0")
    assert (confirm()[0].attempt, [each.state for each in Ledger(LEDGER).attempts("toy")]) == (
        2,
        ["abandoned", "finished"],
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: [x[0], x[1][:-9], *x[2:]], ":2: .*damaged"),
        (lambda x: [x[0], x[1].replace("holds", "fails"), *x[2:]], ":2: .*edited"),
        (lambda x: [*x[:2], "<<<<<<< HEAD", *x[2:]], ":3: .*merge conflict"),
        (lambda x: x[2:], ":1: .*earlier attempt is missing"),
        (lambda x: x[1:], ":1: .*opens its attempt"),
    ],
)
def test_a_damaged_ledger_is_refused_by_its_line(confirm, damage, message):
    confirm(), confirm(again=True)
    whole = LEDGER.read_text().splitlines()
    LEDGER.write_text(damaged := "\n".join(damage(whole)))
    with pytest.raises(ms.ModelsysError, match=message):
        confirm()
    assert LEDGER.read_text() == damaged
    LEDGER.write_bytes(("\ufeff" + "\r\n".join(whole)).encode())  # As an editor on Windows saves it.
    assert confirm(again=True)[0].attempt == 3 == len(Ledger(LEDGER).attempts("toy"))


def test_seeds_that_change_nothing_are_no_replicates_and_a_claim_can_name_those_that_are(confirm):
    claim = {"says": "", "value": {"of": "drawn.fixed", "where": {"centre": 100}}, "expect": {"above": 1}}
    found = confirm({"claims": {"seeds": claim, "facts": claim | {"unit": "fact"}}, "confirm.seeds": 16})
    assert (found["seeds"].firm, found["seeds"].interval) == (False, None) and "no replicates" in found[
        "seeds"
    ].notes[0]
    assert (found["facts"].firm, found["facts"].seeds) == (True, 6)
    assert found["facts"].by_seed == pytest.approx([5.1, 5.2, 5.3, 5.0, 5.4, 5.2])
    assert "secret" not in LEDGER.read_text()


def test_a_control_that_is_the_same_on_seeds_that_do_matter_can_be_counted(confirm):
    counted = {"where": {"centre": 100}, "passes": {"above": 50}}
    claim = {"value": {"of": "drawn.x"} | counted, "control": {"of": "drawn.fixed"} | counted}
    (verdict,) = confirm(
        {"claims": {"a": claim | {"says": "", "expect": {"above": 0.5}}}, "confirm.seeds": 8}
    )
    assert verdict.firm and verdict.control_interval == pytest.approx((0, 1 - 0.025 ** (1 / 8)))


def test_pooled_specs_and_parents_get_the_same_fresh_seeds(lab, confirm):
    lab.write({"sweep": {"seed": [0, 1]}, "training.steps": 1, "analyses.score": None}, "parent")
    lab.write(SPEC | {"claims": None, "confirm": None, "model": {"from": {"spec": "parent.yaml"}}}, "other")
    (verdict,) = confirm({"claims.big.control.experiments": ["other.yaml"]})
    assert (
        verdict.firm and lab.store.load("other", "drawn")["seed"].values.tolist() == lines()[0]["seeds"][:4]
    )
    lab.write({"sweep": {"seed": [0, 1]}, "training.steps": 2, "analyses.score": None}, "parent")
    assert confirm({"claims.big.control.experiments": ["other.yaml"]})[0].attempt == 2


def test_a_dry_run_gives_the_pilots_cost_and_writes_nothing(lab, cli, confirm):
    lab.write(SPEC)
    assert [x["cpu_minutes"] for x in json.loads(cli("confirm", "toy.yaml", "--dry-run", "--json").out)] == [
        None
    ] * 2
    lab.run(SPEC | {"confirm.seeds": [100, 1000]})
    view = lab.store.view("toy")
    spent = sum(view.resolver.result(key).cpu_seconds for key in view.submission.reads)
    last = json.loads(cli("confirm", "toy.yaml", "--dry-run", "--json").out)[-1]
    assert (last["runs"], last["cpu_minutes"]) == (2000, pytest.approx(500 * spent / 60, abs=0.01))
    assert not LEDGER.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"confirm": None}, "needs `claims`, and a number of seeds"),
        ({"confirm.seeds": [8, 4]}, "each with more seeds"),
        ({"confirm.claims": ["bog"]}, "no claim 'bog'"),
        ({"claims.big.value.where.seed": 0}, "chooses a `seed`"),
        ({"claims.big.value.where.centre": 5}, "centre"),
        (
            {"sweep.seed": None, "sweep.repeat": {"path": "seed", "values": [0]}},
            "axis 'repeat' sets the seed",
        ),
    ],
)
def test_what_cannot_be_confirmed_opens_no_attempt(confirm, changes, message):
    with pytest.raises(ms.ModelsysError, match=message):
        confirm(changes)
    assert not LEDGER.exists()


@pytest.mark.system
def test_a_killed_attempt_goes_on_with_its_seeds_and_two_drivers_make_one(lab, confirm):
    lab.write(SPEC)
    Path("pause").touch()
    first = lab.start("confirm", "toy.yaml", "--executor", "local")
    while not Path("paused").exists():
        assert first.poll() is None, first.communicate()
        time.sleep(0.1)
    first.send_signal(signal.SIGKILL)
    first.communicate()
    (opened,) = lines()
    Path("pause").unlink()
    shutil.rmtree("results")  # As on another machine.
    for more in ((), ("--ledger", "new.jsonl")):
        drivers = [lab.start("confirm", "toy.yaml", "--executor", "local", "--json", *more) for _ in range(2)]
        one, other = (json.loads(each.communicate()[0]) for each in drivers)
        assert one == other and one[0]["attempt"] == 1
    assert lines()[0] == opened and len(lines()) == 2 == len(Path("new.jsonl").read_text().splitlines())


def test_it_runs_on_ray_and_in_a_bucket(bucket, confirm):
    assert confirm(executor="ray")[0].firm


@pytest.mark.system
@pytest.mark.parametrize("form", FORMS)
def test_all_looks_together_keep_the_rate_of_firm_verdicts_on_noise(form):
    (build, truth), rng, rates = FORMS[form], np.random.default_rng(0), {}
    for looks in ((3, 6, 12), (8, 16, 32)):
        miss = miss_at_each_look(looks)
        for name, noise in NOISES.items():
            centre, missed = noise.mean(), np.zeros(TRIALS, bool)
            draws = noise.rvs((TRIALS, 3, looks[-1]), rng).astype(float)
            for seeds in looks:
                ends, true = (
                    np.array([build(*x[:, :seeds], centre).interval(miss) for x in draws]),
                    truth(noise, seeds),
                )
                missed |= (ends[:, 0] > true + 1e-9) | (ends[:, 1] < true - 1e-9)
            rates[name, looks] = missed.mean()
    worst = max(rates, key=rates.get)
    print(f"{form}: at most {rates[worst]:.3f}, for {worst}; {np.mean(list(rates.values())):.3f} on average")
    assert rates[worst] < 0.05 + 3.5 * (0.05 * 0.95 / TRIALS) ** 0.5
    assert np.mean(list(rates.values())) < 0.05


def test_a_spec_may_drop_the_claims_of_one_that_names_some_to_confirm():
    (experiment,) = load_experiments({"name": "own", "extends": "mod-cog/autapses", "claims": None})
    assert not experiment.questions.claims


def test_naming_claims_computes_only_what_is_behind_them(lab, confirm):
    more = {"analyses.other": {"type": "weights"}, "sweep.model.units": [2, 3], "confirm.claims": ["big"]}
    (verdict,) = confirm(more | {f"claims.big.{part}.where.units": 2 for part in ("value", "control")})
    assert verdict.firm and len(lab.files("record.json")) == 4 + 8
    assert lab.store.load("toy", "drawn")["x"].notnull().sum() == 8
