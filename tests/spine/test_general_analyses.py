import numpy as np
import pytest
from scipy.stats import ortho_group

from modelsys.analyses.general.decoding import decoding_score
from modelsys.analyses.general.dimensionality import participation_ratio, principal_components
from modelsys.analyses.general.similarity import linear_cka
from modelsys.analyses.interventions.units import Units

NOISE = np.random.default_rng(0).normal(size=(4000, 6))
ROTATION = ortho_group.rvs(6, random_state=0)


def test_principal_components_recover_known_variances():
    white = np.linalg.qr(NOISE - NOISE.mean(0))[0] * np.sqrt(len(NOISE) - 1)
    found = principal_components(5 + white * [2, 1, 1, 0, 0, 0] @ ROTATION)
    assert found.explained_variance_ == pytest.approx([4, 1, 1, 0, 0, 0], abs=1e-9)
    assert participation_ratio(found) == pytest.approx(36 / 18)
    assert abs(found.components_[0] @ ROTATION[0]) == pytest.approx(1)
    assert np.isnan(participation_ratio(principal_components(np.ones((5, 3)))))
    wide = np.outer([1, -1, 0], np.ones(50_000))  # Its covariance would take 20 GB.
    assert principal_components(wide, 1).explained_variance_ == pytest.approx([50_000])
    assert found.transform(np.full((1, 6), 5)) == pytest.approx(0, abs=1e-9)


def test_cka_ignores_rotation_and_scale_and_counts_shared_directions():
    assert linear_cka(NOISE, 3 * NOISE @ ROTATION + 1) == pytest.approx(1)
    assert linear_cka(NOISE[:, :4], NOISE[:, 2:]) == pytest.approx(0.5, abs=0.03)
    assert linear_cka(NOISE[:, :3], NOISE[:, 3:]) < 0.01


def test_decoding_scores_are_held_out_r2_and_accuracy():
    def score(latent):
        return decoding_score((NOISE[:2000, :3], latent[:2000]), (NOISE[2000:, :3], latent[2000:]))

    assert score(NOISE[:, 0] + NOISE[:, 5]) == pytest.approx(0.5, abs=0.04)
    assert score(NOISE[:, 0] > 0) > 0.97
    assert score(NOISE[:, 5] > 0) == pytest.approx(0.5, abs=0.04)


def test_units_are_chosen_by_value_or_rank_and_never_for_nan():
    values = np.array([0.1, np.nan, 0.9, 0.5])
    chosen = [Units(above=0.3), Units(highest=0.25), Units(lowest=0.5), Units(lowest=1)]
    assert [np.flatnonzero(each.among(values)).tolist() for each in chosen] == [
        [2, 3],
        [2],
        [0, 3],
        [0, 2, 3],
    ]
