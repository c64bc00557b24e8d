"""Intervals and firmness, on tables of made-up results."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from modelsys.analyses.claims import Claim, Statistic
from modelsys.analyses.evidence import VALUE, Bound
from modelsys.analyses.intervals import ANYWHERE, Best, Interval, Mean, Rank
from modelsys.storage.view import KEY


class Tables:
    """Stands in for `Evidence`. Each result is a list by seed, or an array (seed, condition)."""

    view = SimpleNamespace(submission=SimpleNamespace(stored_name="made-up"))
    notes = ()
    is_shared = False  # Whether all seeds have one result between them.

    def __init__(self, first_seeds=(), **results):
        self.results, self.first_seeds = results, dict(first_seeds)

    def note(self, _):
        pass

    def pooling(self, _):
        return self

    def table(self, query):
        values = np.reshape(self.results[query.of], (len(self.results[query.of]), -1))
        seed, condition = np.indices(values.shape).reshape(2, -1)
        columns = {"seed": seed + self.first_seeds.get(query.of, 0), "condition": condition}
        keys = condition if self.is_shared else range(values.size)
        table = pd.DataFrame(
            {**columns, "run": range(values.size), "state": "done", VALUE: values.ravel(), KEY: keys}
        )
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


A, B = np.array([1.0, 4.0, 3.2, 6.3]), np.array([0.5, 3.4, 2.75, 5.65])


def by_the_manual(values):
    """Student's interval with the term for skew, as docs/claims.md gives it."""
    n, skew = len(values), stats.skew(values, bias=False)
    t = stats.t.ppf(0.975, n - 1)
    below, above = (t + (2 * t**2 + 1) / (6 * n**0.5) * (4 * max(side * skew, 0) + 1 / n) for side in (-1, 1))
    return np.mean(values) + stats.sem(values) * np.array([-below, above])


def test_a_mean_or_a_sum_has_students_interval_widened_for_skew():
    expected, students = by_the_manual(A), stats.ttest_1samp(A, 0).confidence_interval()
    assert expected[0] < students.low and students.high < expected[1]
    assert judge(Tables(a=A)).value.interval() == pytest.approx(expected)
    assert judge(Tables(a=A), reduce="sum").value.interval() == pytest.approx(4 * expected)
    # More runs of the same seeds are no more seeds.
    assert judge(Tables(a=np.c_[A, A, A])).value.interval() == pytest.approx(expected)


def test_a_difference_is_paired_only_where_seeds_are_shared():
    paired = judge(Tables(a=A, b=B), minus=Statistic(of="b"))
    assert paired.value.interval() == pytest.approx(by_the_manual(A - B))
    apart = judge(Tables({"b": 10}, a=A, b=B), minus=Statistic(of="b"))
    margins = np.hypot(by_the_manual(A) - A.mean(), (by_the_manual(B) - B.mean())[::-1])
    assert apart.value.interval() == pytest.approx((A - B).mean() + margins * [-1, 1])
    assert (paired.is_firm(), apart.is_firm()) == (True, False)
    assert judge(Tables(a=A, b=B[:1]), minus=Statistic(of="b")).value.interval() is None


def test_a_ratio_has_fiellers_interval():
    top, bottom = A + 40, B + 20
    low, high = judge(Tables(a=top, b=bottom), divided_by=Statistic(of="b")).value.interval()
    assert by_the_manual(top - low * bottom)[0] == pytest.approx(0, abs=1e-6)
    assert by_the_manual(top - high * bottom)[1] == pytest.approx(0, abs=1e-6)
    assert judge(Tables(a=A, b=B), divided_by=Statistic(of="b")).value.interval() is None  # B might be 0.


def test_the_best_condition_is_paired_with_what_is_taken_from_it():
    rivals = Tables(a=np.c_[A, A - 9], b=B)
    best = judge(rivals, mean_over=("seed",), reduce="max", minus=Statistic(of="b"))
    low, high = best.value.interval()
    assert high == pytest.approx(by_the_manual(A - B)[1])
    assert 0 < low < by_the_manual(A - B)[0]  # It had two chances to be high.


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
def test_a_result_is_free_of_the_seed_only_by_construction(statistic):
    tables = Tables(a=[0.1, 0.1, 0.1])
    value = judge(tables, **statistic).value.value
    exactly = {"at_least": value, "at_most": value}
    assert not judge(tables, expect=exactly, **statistic).is_firm()
    tables.is_shared = True
    assert judge(tables, expect=exactly, **statistic).firmness == "firm"


def test_many_equal_seeds_leave_room_for_an_outcome_that_none_gave():
    assert judge(Tables(a=[1.0, 1.0]), expect={"above": 0.75}).firmness == "not firm: needs about 15 seeds"
    assert judge(Tables(a=np.ones(20))).value.interval().low == pytest.approx(0.025 ** (1 / 20))


def test_a_worst_seed_that_barely_passes_is_not_firm():
    values = np.array([0.9001, 0.93, 0.95, 0.97, 0.99])
    assert [
        judge(Tables(a=values), reduce="min", expect={"above": each}).is_firm() for each in (0.9, 0.5)
    ] == [False, True]


@pytest.mark.parametrize(
    ("values", "statistic"),
    [
        ([1.0, 1.0], {}),
        ([0.95, 0.97], {"mean_over": ("seed",), "reduce": "max"}),
        ([0.95, 0.97], {"minus": Statistic(of="b", passes=Bound(above=0.9))}),
        ([[0.95] * 3, [0.97] * 3], {}),
    ],
)
def test_no_share_is_firm_from_two_seeds(values, statistic):
    tables = Tables(a=values, b=[0.1, 0.2])
    judged = judge(tables, passes=Bound(above=0.9), expect={"above": 0.5}, **statistic)
    assert (judged.verdict, judged.is_firm()) == ("holds", False)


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
    assert stats.t.ppf(0.975, 19) / 20**0.5 < 0.49 < 0.5 < stats.t.ppf(0.975, 14) / 15**0.5
    assert judge(Tables(a=values)).firmness == "not firm: needs about 20 seeds"
    assert judge(Tables(a=values - 0.5)).firmness == "not firm: more seeds may not settle it"


TRIALS = 4000 if os.environ.get("MODELSYS_HUNT") else 150
SEEDS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30) if os.environ.get("MODELSYS_HUNT") else (2, 3, 5, 10, 30)
NOISES = {
    "normal": stats.norm(),
    "skewed": stats.expon(),
    "skewed down": stats.weibull_max(1),
    "two values": stats.bernoulli(0.5),
    "two values, one rare": stats.bernoulli(0.15),
}


def mean(values, first=0, bounds=ANYWHERE):
    return Mean(dict(enumerate(values.tolist(), first)), bounds)


def rank(how, values):
    return Rank(dict(enumerate(values.tolist())), ANYWHERE, how, getattr(np, how)(values))


def share(values, limit):
    return mean((values > limit).reshape(len(values), -1).mean(1), 0, Interval(0, 1))


def above(noise):
    return noise.sf(noise.mean())


# From three independent draws for each seed: the estimate. Then its true value, given the noise and the seeds.
FORMS = {
    "mean": (lambda a, b, c, _: mean(a), lambda noise, n: noise.mean()),
    "paired": (lambda a, b, c, _: mean(a + c).combined(mean(b + c), np.subtract), lambda *_: 0),
    "unpaired": (lambda a, b, c, _: mean(a).combined(mean(b, 100), np.subtract), lambda *_: 0),
    "ratio": (lambda a, b, c, _: mean(a + c + 20).combined(mean(b + c + 20), np.divide), lambda *_: 1),
    "min": (lambda a, *_: rank("min", a), lambda noise, n: noise.isf(0.5 ** (1 / n))),
    "max": (lambda a, *_: rank("max", a), lambda noise, n: noise.ppf(0.5 ** (1 / n))),
    "median": (lambda a, *_: rank("median", a), lambda noise, n: noise.median()),
    "max minus max": (lambda a, b, *_: rank("max", a).combined(rank("max", b), np.subtract), lambda *_: 0),
    "best of three": (
        lambda a, b, c, _: Best([mean(a), mean(b), mean(c)], True),
        lambda noise, n: noise.mean(),
    ),
    "share": (lambda a, b, c, centre: share(a, centre), lambda noise, n: above(noise)),
    "share of three": (lambda a, b, c, centre: share(np.c_[a, b, c], centre), lambda noise, n: above(noise)),
    "share minus share": (
        lambda a, b, c, centre: share(a, centre).combined(share(b, centre), np.subtract),
        lambda *_: 0,
    ),
}


@pytest.mark.system
@pytest.mark.parametrize("form", FORMS)
def test_at_most_one_verdict_in_twenty_is_firm_on_noise(form):
    """With the limit at the true value, a verdict is firm exactly if the interval misses that."""
    build, truth = FORMS[form]
    rng, rates = np.random.default_rng(0), {}
    for name, noise in NOISES.items():
        centre = noise.mean()
        for seeds in SEEDS:
            draws, true = noise.rvs((TRIALS, 3, seeds), rng).astype(float), truth(noise, seeds)
            intervals = np.array([build(*each, centre).interval() for each in draws])
            rates[name, seeds] = np.mean((intervals[:, 0] > true + 1e-9) | (intervals[:, 1] < true - 1e-9))
    worst = max(rates, key=rates.get)
    print(f"{form}: at most {rates[worst]:.3f}, for {worst}; {np.mean(list(rates.values())):.3f} on average")
    assert rates[worst] < 0.05 + 3.5 * (0.05 * 0.95 / TRIALS) ** 0.5
    assert np.mean(list(rates.values())) < 0.05


def test_the_interval_of_a_mean_is_not_much_wider_than_it_has_to_be():
    intervals = np.array([mean(each).interval() for each in np.random.default_rng(0).normal(size=(3000, 10))])
    assert 0.02 < np.mean((intervals[:, 0] > 0) | (intervals[:, 1] < 0)) < 0.05


@pytest.mark.parametrize(
    "statistic",
    [
        {"along": "condition", "trend": "correlation", "mean_over": ("seed",)},
        {"along": "condition", "reduce": "median"},
        {"mean_over": ("seed",), "reduce": "median"},
    ],
)
def test_trends_and_medians_of_means_keep_the_rate_too(statistic):
    draws = np.random.default_rng(0).normal(size=(TRIALS // 5, 4, 3))
    firm = np.mean([judge(Tables(a=each), **statistic).is_firm() for each in draws])
    print(statistic, firm)
    assert firm < 0.05 + 3 * (0.05 * 0.95 / len(draws)) ** 0.5
