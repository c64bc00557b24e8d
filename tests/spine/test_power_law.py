"""Fits across a sweep, against SciPy and on data with a known exponent."""

import numpy as np
import pytest
import scipy
import xarray as xr

import modelsys as ms
from modelsys.parts import PowerLaw
from modelsys.registry.component import Invalid

SIZES = np.geomspace(1e3, 1e7, 7)
SWEEP = "training.steps: 2\nsweep: {seed: [0, 1], model.units: [2, 3, 5]}\n"


def fit(y, x=SIZES, **options):
    """`y` is (seed, size)."""
    places = list(np.ndindex(y.shape))

    def load(index):
        return ms.Run(
            results={"training": xr.Dataset({"parameters": x[places[index][1]], "y": y[places[index]]})}
        )

    group = ms.Group(labels=[{"seed": seed, "width": size} for seed, size in places], load=load)
    return PowerLaw(of="training.y", **options).compare(group)


def noisy(floor=0.0, seeds=4, sd=0.02):
    return (30 * SIZES**-0.4 + floor) * np.random.default_rng(0).lognormal(0, sd, (seeds, len(SIZES)))


def test_the_fit_its_interval_and_its_forecast_agree_with_scipy():
    y, log_x = noisy(), np.log(SIZES)
    found, line = fit(y), scipy.stats.linregress(np.tile(log_x, 4), np.log(y).ravel())
    expected = [line.slope, np.exp(line.intercept), line.rvalue**2, 0]
    np.testing.assert_allclose(
        [found[name] for name in ("exponent", "coefficient", "r_squared", "floor")], expected
    )
    slopes = [scipy.stats.linregress(log_x, np.log(each)).slope for each in y]
    interval = scipy.stats.ttest_1samp(slopes, 0).confidence_interval()
    np.testing.assert_allclose([found["exponent_low"], found["exponent_high"]], interval, 1e-6)
    assert interval.low < -0.4 < interval.high
    means = np.log(y).mean(0)
    line = scipy.stats.linregress(log_x[:-1], means[:-1])
    assert found["forecast_error"] == pytest.approx(
        abs(np.expm1(line.intercept + line.slope * log_x[-1] - means[-1])), 1e-5
    )


def test_a_fitted_floor_agrees_with_scipy():
    y = noisy(floor=1.5, sd=0.005)
    expected, _ = scipy.optimize.curve_fit(
        lambda x, c, p, floor: np.log(c * x**p + floor), np.tile(SIZES, 4), np.log(y).ravel(), [30, -0.4, 1.5]
    )
    found = fit(y, floor=True)
    np.testing.assert_allclose([found[name] for name in ("coefficient", "exponent", "floor")], expected, 1e-4)
    assert found["forecast_error"] < 0.01 < 0.1 < fit(y)["forecast_error"]


@pytest.mark.parametrize("floor", [True, 1.5])
def test_an_exact_law_is_recovered_in_any_units(floor):
    found = fit(noisy(floor=1.5, seeds=1, sd=0), x=1e12 * SIZES, floor=floor)
    np.testing.assert_allclose([found["exponent"], found["floor"]], [-0.4, 1.5], 1e-6)
    assert np.isnan(found["exponent_low"])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([3, 2], {}, "at least 3 different sizes, and has 2"),
        ([3, 2, 1], {"floor": True}, "at least 4"),
        ([3, 2, 1], {"x": [5, 5, 6]}, "at least 3"),
        ([3, 2, 0], {}, "is 0.0 in the run with seed=0, width=2"),
        ([3, np.nan, 1], {}, "is nan"),
        ([3, 2, 1], {"floor": 1.0}, "not above the floor"),
    ],
)
def test_what_cannot_be_fitted_is_refused(y, options, message):
    with pytest.raises(Invalid, match=message):
        fit(np.array([y], float), **options)


def test_in_a_spec(lab):
    law = "analyses.law: {type: power_law, of: training.%s, against: units, over: [units]}"
    for name in ("final_loss", "parameters"):
        assert lab.run(SWEEP + law % name).failed == 0
        values = lab.store.load("toy", "training")[name].transpose("units", "seed")
        slopes = np.polyfit(np.log([2, 3, 5]), np.log(values), 1)[0]
        np.testing.assert_allclose(lab.store.load("toy", "law")["exponent"], slopes, 1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("of: training.loss, over: [units]", "runs along step"),
        ("of: training.los, over: [units]", "gives no 'los'"),
        ("of: training.final_loss, over: [seed]", "at least 3 different sizes"),
        ("of: training.final_loss, against: unit, over: [units]", "Did you mean 'units'"),
    ],
)
def test_a_faulty_fit_is_refused_before_any_training(lab, options, message):
    with pytest.raises(ms.ModelsysError, match=message):
        lab.load(f"{SWEEP}analyses.law: {{type: power_law, {options}}}")
