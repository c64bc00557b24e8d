from collections import Counter
from math import factorial

import numpy as np
import pytest
import xarray as xr
from scipy.special import gammaln

from modelsys.analyses.base import Run
from modelsys.analyses.clustering.growth import CostGrowth, LabelRevisions
from modelsys.analyses.clustering.hindsight import HindsightLabels
from modelsys.analyses.clustering.prior import PriorCheck
from modelsys.analyses.clustering.scores import ClusterScores
from modelsys.registry.component import Invalid
from modelsys.registry.models.clustering.dp_means import OfflineDPMeans, OnlineDPMeans
from modelsys.registry.models.clustering.likelihoods import DirichletMultinomial, Gaussian
from modelsys.registry.models.clustering.recursive import RecursiveCRPModel
from modelsys.registry.models.clustering.seating import SUGS, CollapsedGibbs, OnlineCRP
from modelsys.registry.models.clustering.variational import VariationalGaussians, VariationalUnigrams
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.clustering.crp import enumerated_prior, exact_prior, sample_labels
from modelsys.registry.tasks.clustering.datasets import BundledData, UserTable
from modelsys.registry.tasks.clustering.mixtures import CRPStream, GaussianMixture, Unigrams
from modelsys.registry.training.stream import Stream

CLEAR = GaussianMixture(points=120, features=6, variance=0.1)
TOLD = Gaussian(variance=0.1, mean_variance=6)


def streamed(task, method):
    built, results = Stream().train(task, method)
    return Run(task=task, model=built, architecture=method, results={"training": results})


@pytest.mark.parametrize("alpha", [0.3, 1.1, 15.37])
def test_the_recursion_matches_enumeration_and_the_expected_count(alpha):
    marginals, clusters = exact_prior(alpha, 8)
    np.testing.assert_allclose(marginals, enumerated_prior(alpha, 8), atol=1e-12)
    np.testing.assert_allclose(clusters @ np.arange(1, 9), np.cumsum(alpha / (alpha + np.arange(8))))


def test_both_samplers_open_the_expected_number_of_clusters_at_a_fractional_alpha():
    expected = np.sum(0.5 / (0.5 + np.arange(50)))
    by_seating = sample_labels(0.5, 50, 4000, np.random.default_rng(0)).max(1) + 1
    by_sticks = [len(set(CRPStream(seed=seed, alpha=0.5, points=50).whole().labels)) for seed in range(400)]
    assert by_seating.mean() == pytest.approx(expected, abs=0.06)
    assert np.mean(by_sticks) == pytest.approx(expected, abs=0.2)


def test_sampling_error_falls_only_for_the_right_alpha():
    run = Run(task=CRPStream(alpha=10.78, points=30))
    right, wrong = (PriorCheck(alpha_factor=factor)(run) for factor in (1, 1.5))
    assert (
        right["error_exponent"].item() == pytest.approx(-1, abs=0.15) and right["enumeration_error"] < 1e-10
    )
    assert wrong["error_exponent"] > -0.5 and wrong["enumeration_error"] > 0.01


@pytest.mark.parametrize(
    "method",
    [
        RecursiveCRPModel(),
        RecursiveCRPModel(likelihood=TOLD, rule="predictive"),
        SUGS(likelihood=TOLD),
        OnlineCRP(likelihood=TOLD),
        CollapsedGibbs(likelihood=TOLD, sweeps=3),
        OnlineDPMeans(),
        OfflineDPMeans(),
        VariationalGaussians(components=3),
    ],
    ids=lambda method: method.type_name,
)
def test_every_method_finds_clear_clusters_and_its_state_can_be_restored(method):
    run = streamed(CLEAR, method)
    scores = ClusterScores()(run)
    assert scores["ami"] > 0.85 and abs(scores["shuffled_ami"]) < 0.1 and scores["true_clusters"] == 3
    assert run.results["training"]["slots"] >= scores["clusters"] >= 3
    fresh = method.create(CLEAR)
    method.restore(fresh, {name: value.copy() for name, value in method.weights(run.model).items()})
    np.testing.assert_equal(method.weights(fresh), method.weights(run.model))
    if method.is_online:
        assert LabelRevisions()(run)["revised"] == 0


def test_an_offline_method_revises_its_labels():
    assert LabelRevisions()(streamed(GaussianMixture(), VariationalGaussians()))["revised"] > 0


def test_gibbs_samples_the_exact_posterior_over_partitions():
    points, method = (
        np.array([[3.0, 0], [2, 1], [0, 2]]),
        CollapsedGibbs(likelihood=DirichletMultinomial(pseudocount=1), sweeps=4),
    )

    def weight(partition):
        sums = [points[np.array(partition) == k].sum(0) for k in set(partition)]
        evidence = sum(gammaln(1 + each).sum() - gammaln(2 + each.sum()) for each in sums)
        return np.exp(evidence) * np.prod([factorial(size - 1) for size in Counter(partition).values()])

    rng, task = np.random.default_rng(0), GaussianMixture()
    empty = method.build(task)
    draws = [
        method.assign({k: v.copy() for k, v in empty.items()}, points, rng).tolist() for _ in range(1500)
    ]
    seen = Counter(tuple(labels.index(label) for label in labels) for labels in draws)
    assert len(seen) == 5
    for partition, count in seen.items():
        assert count / 1500 == pytest.approx(weight(partition) / sum(map(weight, seen)), abs=0.03)


def test_online_dp_means_moves_its_centres_and_one_offline_pass_does_not():
    points, task = np.array([[0.0], [1.8], [2.5]]), GaussianMixture(features=1)
    online, offline = OnlineDPMeans(), OfflineDPMeans(passes=1)
    assert online.assign(online.build(task), points, None).tolist() == [0, 0, 0]
    assert offline.assign(offline.build(task), points, None).tolist() == [0, 0, 1]


def test_mean_field_raises_its_bound_and_finds_topics_only_where_they_differ():
    task, prior = Unigrams(), DirichletMultinomial(pseudocount=0.3)
    points, bounds = task.whole().points, []
    for iterations in (1, 2, 4, 8, 30):
        method = VariationalUnigrams(likelihood=prior, iterations=iterations)
        bounds.append(method.bound(points, method._responsibilities(points, 20, np.random.default_rng(0))))
    assert (np.diff(bounds) > 0).all()
    assert ClusterScores()(streamed(task, method))["ami"] > 0.8
    assert abs(ClusterScores()(streamed(Unigrams(identical=True), method))["ami"]) < 0.05


def test_a_longer_stream_begins_with_a_shorter_one_and_costs_are_noted_on_the_way():
    short, long = (streamed(CRPStream(points=n), OnlineDPMeans()).results["training"] for n in (150, 4200))
    np.testing.assert_array_equal(short["label"], long["label"][:150])
    assert long["seen"].values[-4:].tolist() == [1000, 1778, 3162, 4200] and long.sizes["point"] == 4200
    assert long["slots_so_far"].sel(seen=100) == long["label"][:100].max() + 1


def test_exponents_of_known_costs():
    seen = xr.DataArray(10 ** np.arange(5), dims="seen")
    costs = xr.Dataset({"seconds_so_far": (seen**2).clip(100), "slots_so_far": seen**0.5}, {"seen": seen})
    found = CostGrowth()(Run(results={"training": costs}))
    assert (found["time_exponent"].item(), found["space_exponent"].item()) == pytest.approx((2, 0.5))


@pytest.mark.parametrize(("name", "shape"), [("digits", (1797, 16)), ("wine", (178, 13)), ("iris", (150, 4))])
def test_bundled_data_is_scaled_and_shuffled(name, shape):
    points, labels = BundledData(name=name).whole()
    assert points.shape == shape and points.std() == pytest.approx(1) and len(set(labels[:20])) > 2
    scrambled = BundledData(name=name, scrambled=True).whole().points
    np.testing.assert_allclose(np.sort(scrambled, 0), np.sort(points, 0), atol=1e-9)


def test_a_table_with_no_labels_is_clustered_but_not_scored(tmp_path):
    np.save(tmp_path / "points.npy", CLEAR.whole().points)
    scores = ClusterScores()(streamed(UserTable(file=tmp_path / "points.npy"), SUGS(likelihood=TOLD)))
    assert scores["clusters"] == 3 and scores["ami"].isnull()


def test_parts_that_do_not_fit_are_refused():
    with pytest.raises(Invalid, match="is not a count"):
        SUGS(likelihood=DirichletMultinomial()).check(CLEAR)
    with pytest.raises(Invalid, match="needs a clustering model"):
        Stream().check(CLEAR, RNN())
    with pytest.raises(Invalid, match="too few"):
        Unigrams(points=3).check()


def test_hindsight_moves_an_early_point_to_a_cluster_that_opened_later(tmp_path):
    (file := tmp_path / "points.csv").write_text("\n".join(map(str, ["x", *[0] * 20, 3, *[4] * 40])))
    run = streamed(UserTable(file=file), RecursiveCRPModel(alpha=0.1))
    on_arrival, again = run.results["training"]["label"].values, HindsightLabels().measure(run)["label"]
    assert on_arrival[20] == on_arrival[0] != on_arrival[-1]
    assert again.tolist() == [on_arrival[0]] * 20 + [on_arrival[-1]] * 41
