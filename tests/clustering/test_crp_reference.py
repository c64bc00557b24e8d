import json

import numpy as np
import pytest

from modelsys.analyses.clustering.scores import SCORES
from modelsys.registry.models.clustering.dp_means import OfflineDPMeans
from modelsys.registry.models.clustering.filter import RecursiveCRP
from modelsys.registry.models.clustering.likelihoods import (
    ContinuousBernoulli,
    DirichletMultinomial,
    Gaussian,
)
from modelsys.registry.tasks.clustering.crp import exact_prior

pytestmark = pytest.mark.reference
LIKELIHOODS = {"gaussian": Gaussian(), "unigram": DirichletMultinomial(), "bernoulli": ContinuousBernoulli()}
CASES = [(name, rule) for name in LIKELIHOODS for rule in ("frozen", "code")] + [("gaussian", "paper")]


@pytest.fixture
def folder(reference):
    return reference / "recursive-crp"


def assert_scores(truth, found, expected):
    assert len(set(found)) == expected["num_clusters"]
    for name, (_, score) in SCORES.items():
        assert score(truth, found) == pytest.approx(expected[name], abs=0.02)


def test_prior(folder):
    data = np.load(folder / "prior.npz")
    for alpha, p_z, p_tables in zip(data["alpha"], data["p_z"], data["p_num_tables"], strict=True):
        marginals, clusters = exact_prior(alpha, len(p_z))
        np.testing.assert_allclose(marginals, p_z, atol=1e-10, rtol=0)
        np.testing.assert_allclose(clusters, p_tables, atol=1e-10, rtol=0)


@pytest.mark.parametrize(("name", "rule"), CASES)
def test_dense_filter(folder, name, rule):
    data = dict(np.load(folder / f"{name}.npz"))
    scores = json.loads((folder / "scores.json").read_text())[name][f"rcrp_{rule}"]
    tolerance, shown = 1e-6 if rule == "frozen" else 5e-3, data[f"{rule}_prior"].shape[-1]

    def fitted(values):
        return np.pad(values, (0, shown))[:shown]

    for index, alpha in enumerate(data["alpha"]):
        crp, labels = RecursiveCRP(alpha, LIKELIHOODS[name], rule, tolerance=0), []
        sizes, existing = np.zeros(1), np.ones(1)
        for t, x in enumerate(data["x"]):
            ours = {"prior": (sizes + alpha * existing) / (alpha + t)}
            labels.append(crp.partial_fit([x]).labels_[0])
            ours |= {"posterior": crp.sizes_[:-1] - sizes, "p_num_tables": crp.existing_[1:]}
            sizes, existing = crp.sizes_.copy(), crp.existing_.copy()
            for quantity, values in ours.items():
                assert np.abs(fitted(values) - data[f"{rule}_{quantity}"][index, t]).max() < tolerance, (
                    quantity
                )
        if rule != "frozen":
            used = np.flatnonzero(fitted(sizes) > 0.5)
            np.testing.assert_allclose(crp.theta_[used], data[f"{rule}_params"][index, used], atol=tolerance)
        assert_scores(data["labels"], labels, scores[index])


def test_one_pass_of_dp_means(folder):
    data = np.load(folder / "gaussian.npz")
    scores = json.loads((folder / "scores.json").read_text())["gaussian"]["dp_means_one_pass"]
    for index, radius in enumerate(data["dp_means_lambda"]):
        labels = OfflineDPMeans(radius=radius, passes=1).assign({}, data["x"], None)
        np.testing.assert_array_equal(labels, data["dp_means_one_pass_labels"][index])
        assert_scores(data["labels"], labels, scores[index])
