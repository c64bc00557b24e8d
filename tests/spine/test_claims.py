"""Claims, on results whose values are known: `score.value` is the gain times the factor."""

import json
from pathlib import Path

import pytest

SWEEP = {"task.gain": [1, 2, 4], "seed": [0, 1]}
HIGH = {"of": "score.value", "where": {"gain": 4}}
LOW = {"of": "score.value", "where": {"gain": [1, 2]}, "reduce": "max"}


@pytest.fixture
def judge(lab, cli):
    def call(spec=None, run=True, **claim):
        claim = {"says": "It does.", "value": HIGH, "expect": {"above": 3}} | claim
        spec = {"training.steps": 1, "sweep": SWEEP, "claims": {"c": claim}} | (spec or {})
        lab.run(spec) if run else lab.write(spec)
        outcome = cli("check", "toy.yaml", "--json")
        return json.loads(outcome.out)[0] | {"status": outcome.status, "said": outcome.err}

    return call


def test_a_claim_holds_when_its_value_passes_and_its_control_does_not(judge):
    expected = {"experiment": "toy", "claim": "c", "verdict": "holds", "value": 4, "control": 2}
    noise = {"interval": None, "control_interval": None, "seeds": 2, "firm": False, "statement": 7}
    assert judge(control=LOW, statement=7) == expected | noise | {"status": 0, "said": ""}


@pytest.mark.parametrize(
    "claim",
    [
        {"value": LOW, "control": HIGH},
        {"control": LOW, "expect": {"above": 1.5}},
        {"control": LOW, "expect_control": {"below": 2}},
    ],
)
def test_a_claim_fails_on_its_control(judge, claim):
    assert (judge(**claim)["verdict"], judge(**claim)["status"]) == ("fails", 1)
    excused = judge(**claim, known_gap="It is too small.")
    assert (excused["verdict"], excused["status"], "It is too small." in excused["said"]) == (
        "fails",
        0,
        True,
    )


def test_a_claim_fails_on_shuffled_results(judge):
    def cases(gains):
        return {"sweep": {"dose": {"zip": {"task.gain": gains}}, "seed": [0, 1]}}

    claim = {
        "value": {"of": "score.value", "along": "dose", "trend": "rank_correlation"},
        "expect": {"above": 0.8},
    }
    assert judge(cases([1, 2, 3, 4, 5]), **claim)["verdict"] == "holds"
    assert judge(cases([4, 1, 5, 3, 2]), **claim)["verdict"] == "fails"


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ({}, 7 / 3),
        ({"reduce": "median"}, 2),
        ({"reduce": "sum"}, 14),
        ({"reduce": "sum", "mean_over": ["seed"]}, 7),
        ({"passes": {"at_least": 2}}, 2 / 3),
        ({"only": {"of": "score.value", "below": 3}}, 1.5),
        ({"along": "gain"}, 1),
        ({"along": "gain", "trend": "log_slope"}, 1.5),
        ({"along": "gain", "trend": "correlation"}, 1),
        ({"along": "seed", "trend": "correlation"}, 0),
        ({"reduce": "max", "minus": LOW, "divided_by": HIGH}, 0.5),
        ({"of": "training.learning_rate", "where": {"step": 1}}, 0.01),
    ],
)
def test_statistics(judge, statistic, expected):
    assert judge(value={"of": "score.value"} | statistic)["value"] == pytest.approx(expected)


def test_each_run_is_reduced_before_runs_meet_and_counts_once(judge):
    every_unit = {"of": "score.weight", "passes": {"above": -99}}
    ragged = {"sweep": {"model.units": [2, 6]}}
    assert judge(ragged, value=every_unit)["value"] == 1
    assert judge(ragged, value=every_unit | {"within": "sum"})["value"] == 4
    cases = {"one": {"task.gain": 9}, "many": {"sweep": {"task.gain": [1, 2]}}}
    assert judge({"sweep": {"kind": {"cases": cases}}}, value={"of": "score.value"})["value"] == 4


def test_a_missing_run_leaves_a_claim_untested_even_with_a_known_gap(judge):
    judge()
    grown = judge({"sweep": SWEEP | {"seed": [0, 1, 2]}}, run=False, known_gap="No excuse.")
    assert (grown["verdict"], grown["value"], grown["status"]) == ("untested", None, 1)
    assert "of the 3 runs of score.value: 1 pending" in grown["said"]
    assert judge({"model.units": 5}, run=False)["verdict"] == "untested"


def test_a_failed_run_cannot_pass_an_upper_bound(lab, judge):
    Path("faulty").touch()
    spec = {"training.steps": 8, "task.scratch": str(lab.folder), "sweep": {"task.fault": [None, "nan"]}}
    verdict = judge(spec, value={"of": "training.loss", "skip_nan": True}, expect={"below": 99})
    assert (verdict["verdict"], "1 failed" in verdict["said"]) == ("untested", True)


def test_nan_never_passes_or_drops_out_unreported(judge):
    spec, upper = {"sweep": {"analyses.score.factor": [0, 1]}}, {"below": 9}
    assert judge(spec, value={"of": "score.value"}, expect=upper)["verdict"] == "untested"
    assert judge(spec, value={"of": "score.value", "passes": upper}, expect=upper)["verdict"] == "untested"
    filtered = {"of": "score.total", "only": {"of": "score.value", **upper}}
    assert judge(spec, value=filtered, expect=upper)["verdict"] == "untested"
    skipped = judge(spec, value={"of": "score.value", "skip_nan": True}, expect=upper)
    assert (skipped["verdict"], "1 of 2 values of score.value are NaN" in skipped["said"]) == ("holds", True)


def test_an_empty_selection_is_untested(judge):
    assert (
        judge(value={"of": "score.value", "only": {"of": "score.value", "above": 9}})["verdict"] == "untested"
    )
    assert "has no label 3" in judge(value={"of": "score.value", "where": {"gain": 3}})["said"]


def test_pooled_experiments_count_a_shared_run_once(lab, judge):
    lab.run("training.steps: 1\nsweep: {task.gain: [4, 10]}", "other")
    pooled = {"of": "score.value", "experiments": ["toy.yaml", "other.yaml"], "reduce": "sum"}
    assert judge(value=pooled)["value"] == 14 + 10


def test_the_table_shows_each_seed(judge, cli):
    judge({"sweep": {"seed": [0, 1]}}, value={"of": "score.draw"})
    draws = json.loads(cli("query", "toy", "score.draw", "--format", "json").out)
    assert ", ".join(f"{row['score.draw']:.3g}" for row in draws) in cli("check", "toy.yaml").out


def test_a_spread_is_exact_for_equal_seeds_and_absent_for_a_trend_along_them(judge, cli):
    judge(
        {"sweep": SWEEP | {"seed": [0, 1, 2]}},
        value=LOW | {"where": {"gain": 1}, "divided_by": {"of": "score.value", "reduce": "mean"}},
        control=HIGH | {"along": "seed"},
    )
    printed = cli("check", "toy.yaml").out
    assert "no spread over seeds" in printed


def test_strict_wants_every_verdict_firm(judge, cli):
    loose = {"value": {"of": "score.draw"}, "expect": {"above": 0}}
    assert (judge(**loose)["verdict"], judge(**loose)["firm"]) == ("holds", False)
    assert "needs about" in cli("check", "toy.yaml").out
    strict = cli("check", "toy.yaml", "--strict")
    assert (strict.status, strict.err.splitlines()[-1]) == (1, "Not firm: c")
    size = {"of": "training.parameters"}  # No seed can affect it.
    assert judge(value=size, expect={"above": 99}, known_gap="It is too small.")["firm"]
    assert cli("check", "toy.yaml", "--strict").status == 0
    judge(value=size, expect={"above": 99})
    assert cli("check", "toy.yaml", "--strict").status == 1


@pytest.mark.parametrize("sweep", [{}, {"seed": [3]}])
def test_one_seed_is_not_firm(judge, sweep):
    verdict = judge({"sweep": sweep}, value={"of": "score.draw"}, expect={"above": -9})
    assert [verdict[key] for key in ("verdict", "interval", "seeds", "firm")] == ["holds", None, 1, False]
