"""Intervals and firmness, on tables of made-up results."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from modelsys.analyses.claims import Claim, Statistic
from modelsys.analyses.evidence import VALUE, Bound


class Tables:
    """Stands in for `Evidence`. Each result is a list by seed, or an array (seed, condition)."""

    view = SimpleNamespace(submission=SimpleNamespace(stored_name="made-up"))
    notes = ()

    def __init__(self, first_seeds=(), **results):
        self.results, self.first_seeds = results, dict(first_seeds)

    def pooling(self, _):
        return self

    def table(self, query):
        values = np.reshape(self.results[query.of], (len(self.results[query.of]), -1))
        seed, condition = np.indices(values.shape).reshape(2, -1)
        columns = {"seed": seed + self.first_seeds.get(query.of, 0), "condition": condition}
        table = pd.DataFrame({**columns, "run": range(values.size), "state": "done", VALUE: values.ravel()})
        table.attrs = {"axes": list(columns), "dims": []}
        return table


def judge(tables, expect=None, control=None, expect_control=None, **statistic):
    claim = Claim(
        says="It is so.",
        value=Statistic(of="a", **statistic),
        control=control and Statistic(of=control),
        expect=Bound(**expect or {"above": 0}),
        expect_control=expect_control and Bound(**expect_control),
    )
    return claim.judge("c", tables)


A, B = np.array([1.0, 4.0, 2.5, 7.0]), np.array([0.5, 3.4, 2.1, 6.3])


def test_a_mean_or_a_sum_has_students_interval():
    expected = np.array(stats.ttest_1samp(A, 0).confidence_interval())
    assert judge(Tables(a=A)).value.interval() == pytest.approx(expected)
    assert judge(Tables(a=A), reduce="sum").value.interval() == pytest.approx(4 * expected)
    # More runs of the same seeds are no more seeds.
    assert judge(Tables(a=np.c_[A, A, A])).value.interval() == pytest.approx(expected)


def test_a_difference_is_paired_only_where_seeds_are_shared():
    paired = judge(Tables(a=A, b=B), minus=Statistic(of="b"))
    assert paired.value.interval() == pytest.approx(tuple(stats.ttest_rel(A, B).confidence_interval()))
    apart = judge(Tables({"b": 10}, a=A, b=B), minus=Statistic(of="b"))
    low, high = stats.ttest_ind(A, B, equal_var=False).confidence_interval()
    assert 1 < np.ptp(apart.value.interval()) / (high - low) < 1.5
    assert (paired.is_firm(), apart.is_firm()) == (True, False)
    assert judge(Tables(a=A, b=B[:1]), minus=Statistic(of="b")).value.interval() is None


@pytest.mark.parametrize(
    ("value", "control", "verdict", "firm"),
    [
        (A + 9, B - 9, "holds", True),
        (A + 9, B - 4, "holds", False),  # The control might pass.
        (A - 3, B - 9, "holds", False),
        (A - 4, B - 9, "fails", False),
        (A - 9, B - 3, "fails", True),  # One firm objection is enough.
        (A - 3, B + 9, "fails", True),
        (A + 9, B - 22, "holds", False),  # The control might miss its own limit.
        (A + 9, B - 40, "fails", True),
    ],
)
def test_firmness_takes_in_the_control(value, control, verdict, firm):
    judged = judge(Tables(a=value, b=control), control="b", expect_control={"above": -20})
    assert (judged.verdict, judged.is_firm()) == (verdict, firm)


def test_an_interval_that_spans_a_narrow_range_decides_nothing():
    judged = judge(Tables(a=A), expect={"above": 4, "below": 5})
    assert (judged.verdict, judged.is_firm()) == ("fails", False)


@pytest.mark.parametrize("statistic", [{}, {"reduce": "max"}, {"passes": Bound(above=0)}])
def test_a_result_that_no_seed_affects_is_firm_even_at_its_limit(statistic):
    tables = Tables(a=[0.1, 0.1, 0.1])
    value = judge(tables, **statistic).value.value
    assert judge(tables, expect={"at_least": value, "at_most": value}, **statistic).firmness == "firm"


def test_one_lucky_seed_is_not_firm():
    lucky = judge(Tables(a=[-1.0, -1.2, -0.9, 3.0]), reduce="max")
    assert (lucky.verdict, lucky.is_firm(), lucky.passing_seeds) == ("holds", False, "1 of 4 seeds pass")
    assert lucky.value.interval().high >= 3
    assert judge(Tables(a=A + 9), reduce="max").is_firm()


@pytest.mark.parametrize("values", [np.arange(1.0, 7), np.full(6, 2), np.full(6, True)])
def test_a_share_of_seeds_is_binomial(values):
    share = {"expect": {"above": 0.5}, "passes": None if values.dtype == bool else Bound(above=0)}
    assert judge(Tables(a=values[:3]), **share).firmness == "not firm: needs about 6 seeds"
    assert judge(Tables(a=values), **share).value.interval() == pytest.approx((0.025 ** (1 / 6), 1))


def test_the_seeds_asked_for_would_settle_it():
    values = np.array([-0.5, 0.5, 1.5])  # An SD of 1, half an SD from the limit.
    assert stats.t.ppf(0.975, 19) / 20**0.5 < 0.5 < stats.t.ppf(0.975, 14) / 15**0.5
    assert judge(Tables(a=values)).firmness == "not firm: needs about 20 seeds"
    assert judge(Tables(a=values - 0.5)).firmness == "not firm: more seeds may not settle it"


def firm_share(seeds, conditions, trials, **statistic):
    """Of verdicts on noise centred at the limit. `a` and `b` share a large effect of the seed."""
    rng, firm = np.random.default_rng(0), 0
    for _ in range(trials):
        a, b = rng.normal(size=(2, seeds, conditions)) + 2 * rng.normal(size=(seeds, 1))
        offset = 20 * ("divided_by" in statistic)
        firm += judge(Tables(a=a + offset, b=b + offset), **statistic).is_firm()
    return firm / trials


@pytest.mark.parametrize(
    ("seeds", "conditions", "statistic"),
    [
        (3, 1, {}),
        (5, 3, {"minus": Statistic(of="b")}),
        (4, 1, {"divided_by": Statistic(of="b"), "expect": {"above": 1}}),
    ],
)
def test_about_one_verdict_in_twenty_is_firm_on_noise(seeds, conditions, statistic):
    assert 0.02 < firm_share(seeds, conditions, 300, **statistic) < 0.08


@pytest.mark.parametrize(
    "statistic", [{"reduce": "max"}, {"passes": Bound(above=0), "expect": {"above": 0.5}}]
)
def test_ranks_and_shares_err_on_the_side_of_doubt(statistic):
    assert firm_share(6, 1, 200, **statistic) < 0.08
