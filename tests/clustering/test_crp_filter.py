import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from modelsys.registry.component import Invalid
from modelsys.registry.models.clustering.filter import RecursiveCRP
from modelsys.registry.models.clustering.likelihoods import (
    Bernoulli,
    ContinuousBernoulli,
    DirichletMultinomial,
    Gaussian,
)
from modelsys.registry.tasks.clustering.mixtures import CRPStream, GaussianMixture, Unigrams


def bits():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=60)
    return ((rng.random((3, 40)) < 0.5)[labels] ^ (rng.random((60, 40)) < 0.03)).astype(float), labels


DATA = {
    Gaussian(mean_variance=6): GaussianMixture(points=60, features=8).whole(),
    DirichletMultinomial(): Unigrams(points=60, topics=3).whole(),
    Bernoulli(): bits(),
    ContinuousBernoulli(): bits(),
}
CASES = [(likelihood, rule) for likelihood in DATA for rule in likelihood.rules]


def test_second_point_by_hand():
    crp = RecursiveCRP(alpha=0.5, tolerance=0).fit([[0.0], [2.0]])
    joins = np.exp(-2) / (np.exp(-2) + 0.5)  # A cluster at 0 with count 1, against a new one at the point.
    np.testing.assert_allclose(crp.sizes_, [1 + joins, 1 - joins, 0])
    np.testing.assert_allclose(crp.existing_, [0, joins, 1 - joins])
    np.testing.assert_allclose(crp.theta_[:2, 0], [2 * joins / (1 + joins), 2])


def test_predictives_are_those_of_the_conjugate_models():
    sums, sizes, x = np.array([[3.0, 1.0], [0.0, 0.0]]), np.array([4.0, 0.0]), np.array([1.0, 0.0])
    spread = 1 / (1 / 6 + sizes / 0.3)
    expected = {
        Gaussian(variance=0.3, mean_variance=6): stats.norm.logpdf(
            x, sums * spread[:, None] / 0.3, np.sqrt(0.3 + spread)[:, None]
        ).sum(1),
        DirichletMultinomial(pseudocount=0.5): stats.dirichlet_multinomial.logpmf(x, sums + 0.5, 1),
        Bernoulli(): stats.betabinom.logpmf(x, 1, 1 + sums, 1 + sizes[:, None] - sums).sum(1),
    }
    for likelihood, values in expected.items():
        assert np.diff(likelihood.log_predictive(sums, sizes, x)) == pytest.approx(np.diff(values))


@pytest.mark.parametrize(
    "likelihood", [Gaussian(variance=0.5), DirichletMultinomial(), ContinuousBernoulli()]
)
def test_gradients_match_finite_differences(likelihood):
    theta, x = np.array([[0.7, 2.0, 1.2]]), np.array([0.2, 0.9, 0.0])
    up, down = (likelihood.log_density(theta + sign * 1e-6 * np.eye(3), x) for sign in (1, -1))
    np.testing.assert_allclose(likelihood.gradient(theta, x)[0], (up - down) / 2e-6, atol=1e-6)


@pytest.mark.parametrize(("likelihood", "rule"), CASES)
def test_every_rule_keeps_its_books_and_finds_clear_clusters(likelihood, rule):
    points, truth = DATA[likelihood]
    crp = RecursiveCRP(0.1, likelihood, rule).fit(points)
    assert crp.sizes_.sum() == pytest.approx(60) and crp.existing_.sum() == pytest.approx(1)
    assert crp.existing_.min() >= 0 and adjusted_mutual_info_score(truth, crp.labels_) > 0.6


@given(st.sampled_from(CASES), st.sets(st.integers(1, 29)))
def test_any_chunking_gives_the_same_result(case, cuts):
    points = DATA[case[0]][0][:30]
    whole, chunked = RecursiveCRP(1.0, *case).fit(points), RecursiveCRP(1.0, *case)
    labels = [chunked.partial_fit(chunk).labels_ for chunk in np.split(points, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(labels), whole.labels_)
    for name in ("sizes_", "existing_", "theta_"):
        np.testing.assert_array_equal(getattr(chunked, name), getattr(whole, name))


@pytest.mark.parametrize("likelihood", list(DATA)[:3])
def test_truncation_changes_no_label_under_the_predictive_rule(likelihood):
    dense, cut = (
        RecursiveCRP(1.0, likelihood, "predictive", each).fit(DATA[likelihood][0]) for each in (0, 1e-8)
    )
    np.testing.assert_array_equal(dense.labels_, cut.labels_)
    assert dense.n_slots_ == 60 and cut.n_slots_ < 20


def test_slots_stay_close_to_the_true_number_of_clusters():
    points, truth = CRPStream(points=5000, features=10).whole()
    crp = RecursiveCRP(2.0, Gaussian(variance=0.3, mean_variance=6), "predictive").fit(points)
    assert crp.n_slots_ <= len(set(truth)) + 8 and adjusted_mutual_info_score(truth, crp.labels_) > 0.98


@pytest.mark.parametrize("rule", ["paper", "predictive"])
def test_prediction_is_the_next_posterior_and_changes_nothing(rule):
    points = GaussianMixture().whole().points
    crp = RecursiveCRP(rule=rule, likelihood=Gaussian(mean_variance=6)).fit(points[:-1])
    before, sizes = pickle.dumps(crp), crp.sizes_.copy()
    predicted = crp.predict_proba(points[-2:])
    assert crp.predict([[90.0, 90.0]])[0] not in crp.labels_ and pickle.dumps(crp) == before
    np.testing.assert_allclose(
        crp.partial_fit(points[-1:]).sizes_[: len(sizes)] - sizes, predicted[1], atol=1e-12
    )


def test_it_behaves_as_a_scikit_learn_estimator():
    points, crp = GaussianMixture().whole().points, RecursiveCRP(likelihood=Gaussian(variance=0.2))
    labels = make_pipeline(StandardScaler(), crp).fit_predict(points)
    np.testing.assert_array_equal(crp.fit_predict(StandardScaler().fit_transform(points)), labels)
    assert crp.n_seen_ == 100 and clone(crp).get_params() == crp.get_params()
    with pytest.raises(NotFittedError):
        clone(crp).predict(points)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_scikit_learns_checks():
    reason = "it takes whatever has predict_proba for a classifier, with a column for each class in y"
    inapplicable = dict.fromkeys(["check_estimator_sparse_array", "check_estimator_sparse_matrix"], reason)
    check_estimator(RecursiveCRP(), expected_failed_checks=inapplicable)


def test_named_columns_must_come_as_they_were_fitted():
    table = pd.DataFrame({"a": [0.0, 9], "b": [5.0, 1]})
    with pytest.raises(ValueError, match="same order"):
        RecursiveCRP().fit(table).predict(table[["b", "a"]])


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_counts_give_what_dense_ones_do(layout):
    counts = np.random.default_rng(0).poisson(np.tile([[9, 0, 0, 1], [0, 0, 9, 1]], (10, 1)))
    dense, thin = (
        RecursiveCRP(likelihood=DirichletMultinomial(pseudocount=1)).fit(each)
        for each in (counts, layout(counts))
    )
    np.testing.assert_array_equal(thin.predict_proba(layout(counts)), dense.predict_proba(counts))
    assert thin.labels_.tolist() == dense.labels_.tolist()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2], [3, np.nan]], "row 1, column 1: nan is not finite"),
        ([[1, 2], [-3, 4]], "row 1, column 0: -3 is not a count"),
        ([[1, 2], [1e300, 4]], "row 1, column 0"),
        (pd.DataFrame({"a": [1, 2], "b": [3, "four"]}), "could not convert string to float: 'four'"),
        ([[1, 2, 3]], "has 3 features, but RecursiveCRP is expecting 2"),
        ([[1, 2], [3]], "inhomogeneous"),
        ([1, 2], "Expected 2D array"),
        (sparse.csr_array([[1, 0], [0, -4]]), "row 1, column 1: -4 is not a count"),
        (np.ma.masked_equal([[1, 2], [7, 4]], 7), "row 1, column 0: nan"),
    ],
)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_bad_rows_are_named_and_leave_the_state_as_it_was(rows, message):
    crp = RecursiveCRP(likelihood=DirichletMultinomial()).fit([[1, 2], [9, 0]])
    before = pickle.dumps(crp)
    with pytest.raises(Invalid, match=message):
        crp.partial_fit(rows)
    assert pickle.dumps(crp) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"tolerance": 1}, "tolerance"),
        ({"likelihood": Bernoulli(), "rule": "code"}, "no rule 'code'"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(Invalid, match=message):
        RecursiveCRP(**options).fit([[0, 1]])
