"""What a linear readout can recover from activity."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ...errors import suggest
from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.periods import Timing
from ...registry.tasks.base import Observation, Task
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run
from .observing import (
    TIME,
    Grid,
    check_choice,
    check_conditions,
    columns_of,
    dimensions,
    require_room,
    selected,
)
from .sites import check_site

Samples = tuple[np.ndarray, np.ndarray]  # Activity (samples, units), and the latent (samples, ...).
Cells = dict[tuple[int, ...], Samples]


class Decoder:
    """A ridge decoder of standardised activity. It fits nothing if the latent has one value, or is not finite."""

    def __init__(self, train: Samples, ridge: float = 1.0) -> None:
        self._is_real, self._varies, self._fitted = train[1].dtype.kind == "f", _varies(train[1]), None
        if _is_finite(train) and self._varies.any():
            decoder = Ridge(ridge) if self._is_real else RidgeClassifier(ridge)
            self._fitted = make_pipeline(StandardScaler(), decoder).fit(train[0].astype(float), train[1])

    def score(self, test: Samples) -> float:
        """R² for a real-valued latent, or accuracy for one of integers, booleans or text."""
        activity, latent = test
        if self._fitted is None or not _is_finite(test):
            return np.nan
        if not self._is_real:
            return (
                float(self._fitted.score(activity.astype(float), latent)) if _varies(latent).any() else np.nan
            )
        if not (
            varies := np.ravel(self._varies & _varies(latent))
        ).any():  # A constant would count as perfect.
            return np.nan
        columns = (
            each.reshape(len(latent), -1) for each in (latent, self._fitted.predict(activity.astype(float)))
        )
        return float(r2_score(*(each[:, varies] for each in columns)))

    def direction(self) -> np.ndarray | float:
        """Of length 1, along which one number, or the later of two classes, rises most steeply. Otherwise NaN."""
        if self._fitted is None or len(slopes := np.atleast_2d(self._fitted[1].coef_)) > 1:
            return np.nan
        gradient = slopes[0] / self._fitted[0].scale_
        return gradient / (np.linalg.norm(gradient) or np.nan)


def decoding_score(train: Samples, test: Samples, ridge: float = 1.0) -> float:
    """It is NaN if the latent has one value in either set, or if anything is not finite."""
    return Decoder(train, ridge).score(test)


def _is_finite(samples: Samples) -> bool:
    return all(np.isfinite(each).all() for each in samples if each.dtype.kind == "f")


def _varies(latent: np.ndarray) -> np.ndarray:
    return (latent != latent[:1]).any(0)


def known(activity: np.ndarray, latent: np.ndarray) -> Samples:
    """Without the samples whose latent is NaN."""
    if latent.dtype.kind != "f":
        return activity, latent
    is_known = ~np.isnan(latent).reshape(len(latent), -1).any(1)
    return activity[is_known], latent[is_known]


def disjoint(train: Observation, test: Observation) -> tuple[Observation, Observation]:
    """The two, with each trial that both hold left to one of them, by turns."""
    if train.sources is None or test.sources is None:
        return train, test
    shared = np.intersect1d(train.sources, test.sources)

    def without(seen: Observation, sources: np.ndarray) -> Observation:
        keep = ~np.isin(np.asarray(seen.sources), sources)
        if not keep.any():
            raise Invalid("the task has too few different test documents to fit on some and test on others")
        return seen.only(keep)

    return without(train, shared[::2]), without(test, shared[1::2])


@register("linear_decoding")
class LinearDecoding(Analysis, Timing):
    """Ridge decoders from standardised activity to the task's latents, scored on separate trials.

    With `by` or `in_time`, each condition or step has a decoder of its own. Along the names in `across`, every
    decoder is also tested at the other labels: `across: [time]` gives scores by `fitted_time` and `time`.
    No document of a language task is used for both fitting and testing.
    """

    version = 4
    needs_model = NeuralModel
    outputs = {
        "site": Variable("site", "site"),
        "latent": Variable("latent", "latent"),
        "score": Variable("held-out R², or accuracy for classes", "site latent"),
        "shuffled": Variable("the same score with the latents of both sets shuffled", "site latent"),
    }

    latents: tuple[str, ...] = param((), "What to decode; all the task's latents by default.")
    sites: tuple[str, ...] = param((), "Where to read activations; the model's default site if unset.")
    trials: int = param(512, "Fresh trials for fitting, and as many again for testing.", at_least=2)
    ridge: float = param(1.0, "Weight of the squared coefficients.", above=0)
    by: tuple[str, ...] = param((), "The task's conditions to decode within.", absent_at=())
    in_time: bool = param(False, "Decode at each step apart.", absent_at=False)
    across: tuple[str, ...] = param(
        (), "Conditions, or `time`: fit at each of their labels, and test at every one.", absent_at=()
    )
    directions: bool = param(False, "Keep each decoder's axis as `direction`, for a `push`.", absent_at=False)

    def __attrs_post_init__(self) -> None:
        if self.directions and len(self.sites) > 1:
            raise Invalid("directions are kept for one site at a time", "directions")

    @property
    def _dims(self) -> tuple[str, ...]:
        names = dict.fromkeys([*self.by, *self.across, *[TIME] * self.in_time])
        return tuple(sorted(names, key=TIME.__eq__))

    def variables(self, task: Any) -> Variables:
        fitted = {
            f"fitted_{name}": Variable(f"{name} of fitting", (f"fitted_{name}",)) for name in self.across
        }
        declared = {**self.outputs, **fitted, **dimensions(self._dims, self.align)}
        for name in ("score", "shuffled"):
            declared[name] = Variable(declared[name].long_name, ("site", "latent", *fitted, *self._dims))
        axis = Variable("axis of the decoder", ("latent", *self._dims, "unit"))
        return declared | ({"direction": axis} if self.directions else {})

    def check(self, task: Task, model: NeuralModel) -> None:
        if not task.latents:
            raise Invalid(f"the task '{task.type_name}' declares no latents to decode", "type")
        if unknown := [name for name in self.latents if name not in task.latents]:
            advice = suggest(unknown[0], task.latents)
            raise Invalid(f"the task has no latent '{unknown[0]}'. {advice}", "latents")
        task.check_observable()
        task.check_held_out()
        check_choice(self, self.by, task, model, bool(self._dims))
        check_conditions(task, [name for name in self.across if name != TIME], "across")
        for site in self.sites or (None,):
            check_site(task, model, site)

    def measure(self, run: Run[Task, Any]) -> Results:
        run.task.check_held_out()
        latents, sites = self.latents or run.task.latents, self.sites or (run.architecture.site_named(None),)
        seeds = run.rng.integers(2**63, size=2)  # Every site sees the same trials.
        scores, axes = [], []
        for site in sites:
            drawn = (run.task.observe(run.model, site, self.trials, np.random.default_rng(s)) for s in seeds)
            halves = [selected(each, self) for each in disjoint(*drawn)]
            tables = [columns_of(each, self._dims) for each in halves]
            grid = Grid.of(*tables, timing=self)
            for name in latents:
                train, test = (
                    {
                        cell: known(seen.activity[rows], seen.latents[name][rows])
                        for cell, rows in grid.cells(table).items()
                    }
                    for seen, table in zip(halves, tables, strict=True)
                )
                score, axis = self._decoded(train, test, grid, run.rng)
                scores.append(score)
                axes.append(axis)
        score, shuffled = np.moveaxis(np.reshape(scores, (len(sites), len(latents), *scores[0].shape)), 2, 0)
        labels = grid.labels | {f"fitted_{name}": grid.labels[name] for name in self.across}
        kept = {"direction": np.stack(axes)} if self.directions else {}
        return {"site": sites, "latent": latents, **labels, "score": score, "shuffled": shuffled, **kept}

    def _decoded(
        self, train: Cells, test: Cells, grid: Grid, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One latent's scores (true and shuffled, *fitted, *tested), and its directions (*fitted, unit)."""
        crossed = [self._dims.index(name) for name in self.across]
        require_room(shape := (2, *(grid.shape[each] for each in crossed), *grid.shape))
        units = next(iter(train.values()))[0].shape[1]
        scores, axes = np.full(shape, np.nan), np.full((*grid.shape, units if self.directions else 0), np.nan)
        # Shuffling only the fitted latents would leave a random axis, which may well separate the true ones.
        nulls = {cell: (activity, rng.permutation(latent)) for cell, (activity, latent) in test.items()}
        for cell, (activity, latent) in train.items():
            decoders = [Decoder((activity, each), self.ridge) for each in (latent, rng.permutation(latent))]
            if self.directions:
                axes[cell] = decoders[0].direction()
            for other, tested in test.items():
                if np.array_equal(np.delete(cell, crossed), np.delete(other, crossed)):
                    np.moveaxis(scores, 0, -1)[(*(cell[each] for each in crossed), *other)] = [
                        decoders[0].score(tested),
                        decoders[1].score(nulls[other]),
                    ]
        return scores, axes
