"""Fits across a sweep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register
from ...registry.variables import Results, Variable, Variables
from ..base import Group, GroupAnalysis, Run, reads_result
from ..measurement import Jackknife, t_margin


class Fit(NamedTuple):
    coefficient: float
    exponent: float
    floor: float

    def __call__(self, x: Any) -> Any:
        return self.coefficient * x**self.exponent + self.floor


def fit_power_law(x: np.ndarray, y: np.ndarray, floor: float | None = 0.0) -> Fit:
    """y = coefficient · x^exponent + floor, by least squares on log y. With None the floor is fitted, from 0 up."""
    centre, unit = np.log(x).mean(), y.min()  # The search is then the same in any units.
    log_x, scaled = np.log(x) - centre, y / unit

    def residuals(free: np.ndarray) -> np.ndarray:
        level = free[2] if floor is None else floor / unit
        return np.log(np.exp(free[1] + free[0] * log_x) + level) - np.log(scaled)

    def search(level: float) -> Any:
        start = np.polyfit(log_x, np.log(scaled - level), 1)
        start, lowest = (
            (np.append(start, level), [-np.inf, -np.inf, 0]) if floor is None else (start, -np.inf)
        )
        return scipy.optimize.least_squares(
            residuals, start, bounds=(lowest, np.inf), ftol=1e-14, xtol=1e-14, gtol=1e-14
        )

    levels = (0.01, 0.5, 0.9, 0.99) if floor is None else (floor / unit,)
    exponent, height, *fitted = min(map(search, levels), key=lambda found: found.cost).x
    return Fit(
        unit * np.exp(height - exponent * centre), exponent, unit * fitted[0] if floor is None else floor
    )


@register("power_law")
class PowerLaw(GroupAnalysis):
    """Fit y = coefficient · x^exponent + floor to one number from each run, by least squares on log y.

    With `seed` among the axes of `over`, all seeds are fitted together, and the exponent's 95% interval comes from
    leaving out one seed at a time. Otherwise each seed has a fit of its own, and claims give the interval.
    The forecast is a second fit that leaves out the largest size.
    """

    needs_task = None
    needs_model = None

    of: str = reads_result(REQUIRED, "y, as stage.variable.")
    against: str = reads_result(
        "training.parameters", "x, as stage.variable or as one of the axes of `over`."
    )
    floor: bool | float = param(False, "`true` fits a value that y never falls below; a number fixes it.")

    def __attrs_post_init__(self) -> None:
        if "." not in self.of:
            raise Invalid(f"'{self.of}' names no result; write stage.variable, such as final.test_loss", "of")
        if self.floor < 0:
            raise Invalid(f"floor must be at least 0, not {self.floor}", "floor")

    def variables(self, task: None) -> Variables:
        x, y = (name.split(".", 1)[-1].replace("_", " ") for name in (self.against, self.of))
        return {
            "exponent": Variable("exponent"),
            "exponent_low": Variable("lower end of the exponent's 95% interval"),
            "exponent_high": Variable("upper end of the exponent's 95% interval"),
            "coefficient": Variable("coefficient"),
            "floor": Variable("floor"),
            "r_squared": Variable("share of the variance of log y that the fit explains"),
            "forecast_error": Variable("relative error on the largest size, when that is left out"),
            "x": Variable(x, "x"),
            "observed": Variable(y, "x"),
            "fitted": Variable(f"fitted {y}", "x"),
            "forecast": Variable(f"{y} as fitted without the largest size", "x"),
        }

    def check_readings(self, variables: dict[str, Variables]) -> None:
        for field, name in (("of", self.of), ("against", self.against)):
            stage, _, variable = name.partition(".")
            dims = variables[stage][variable].dims if variable else ()
            if dims and (stage == "training" or dims != ("step",)):  # With `at`, each step is fitted alone.
                raise Invalid(
                    f"'{name}' runs along {', '.join(dims)}, and must be one number for each run", field
                )

    def check_group(self, labels: Sequence[dict[str, Any]]) -> None:
        self._require_sizes(len(set(map(_condition, labels))))
        if "." in self.against:
            return
        if self.against not in labels[0]:
            advice = suggest(self.against, labels[0])
            raise Invalid(
                f"'{self.against}' is neither stage.variable nor an axis of `over`. {advice}", "against"
            )
        for each in labels:
            _positive(each[self.against], self.against, each, "against")

    def _require_sizes(self, count: int) -> None:
        least = 4 if self.floor is True else 3  # One more than the fit has numbers, to leave the largest out.
        if count < least:
            raise Invalid(f"this fit needs at least {least} different sizes, and has {count}", "against")

    def _number(self, field: str, labels: dict[str, Any], run: Run[None, None]) -> float:
        name = getattr(self, field)
        stage, _, variable = name.partition(".")
        if variable and variable not in run.results[stage]:
            raise Invalid(
                f"the run with {_named(labels)} was stored by a release that did not report '{name}'. "
                f"Compute it again with `--refresh-stage {stage}`",
                field,
            )
        return _positive(
            run.results[stage][variable].item() if variable else labels[name], name, labels, field
        )

    def compare(self, group: Group) -> Results:
        self.check_group(group.labels)
        runs = pd.DataFrame(
            [
                (
                    _condition(labels),
                    labels.get("seed", 0),
                    *(self._number(each, labels, run) for each in ("against", "of")),
                )
                for labels, run in group
            ],
            columns=["condition", "seed", "x", "y"],
        )
        runs["level"] = runs.groupby("condition")["x"].transform(
            "mean"
        )  # Seeds may read unequally many tokens.
        observed = np.exp(np.log(runs["y"]).groupby(runs["level"]).mean())
        sizes = observed.index.to_numpy()
        self._require_sizes(len(sizes))
        if self.floor is not True and self.floor >= runs["y"].min():
            raise Invalid(f"'{self.of}' falls to {runs['y'].min():g}, which is not above the floor", "floor")
        fit, forecast = self._fit(runs), self._fit(runs[runs["level"] < sizes[-1]])
        margin, log_y = self._margin(runs, fit), np.log(runs["y"])
        unexplained = np.mean((np.log(fit(runs["x"])) - log_y) ** 2)
        return fit._asdict() | {
            "exponent_low": fit.exponent - margin,
            "exponent_high": fit.exponent + margin,
            "r_squared": 1 - unexplained / np.var(log_y) if np.ptp(log_y) else np.nan,
            "forecast_error": abs(forecast(sizes[-1]) / observed.iloc[-1] - 1),
            "x": sizes,
            "observed": observed.to_numpy(),
            "fitted": fit(sizes),
            "forecast": forecast(sizes),
        }

    def _fit(self, runs: pd.DataFrame) -> Fit:
        floor = None if self.floor is True else float(self.floor)
        return fit_power_law(runs["x"].to_numpy(), runs["y"].to_numpy(), floor)

    def _margin(self, runs: pd.DataFrame, fit: Fit) -> float:
        if (count := runs["seed"].nunique()) < 2:
            return np.nan
        without = {seed: self._fit(runs[runs["seed"] != seed]).exponent for seed in runs["seed"].unique()}
        return t_margin(Jackknife(fit.exponent, without).standard_error * np.sqrt(count), count)


def _named(labels: dict[str, Any]) -> str:
    return ", ".join(f"{axis}={label}" for axis, label in labels.items())


def _condition(labels: dict[str, Any]) -> str:
    return _named({axis: label for axis, label in labels.items() if axis != "seed"})


def _positive(value: Any, name: str, labels: dict[str, Any], field: str) -> float:
    if not (isinstance(value, int | float) and 0 < value < np.inf):
        raise Invalid(
            f"a power law needs positive numbers, and '{name}' is {value} in the run with {_named(labels)}",
            field,
        )
    return float(value)
