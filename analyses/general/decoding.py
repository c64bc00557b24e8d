"""What a linear readout can recover from activity."""

from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ...errors import suggest
from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Observation, Task
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from .sites import check_site

Samples = tuple[np.ndarray, np.ndarray]  # Activity (samples, units), and the latent (samples, ...).


def decoding_score(train: Samples, test: Samples, ridge: float = 1.0) -> float:
    """Held-out R² for a real-valued latent, or accuracy for one of integers, booleans or text.

    It is NaN if the latent has one value in either set, or if anything is not finite.
    """
    numbers = [each for each in (*train, *test) if each.dtype.kind == "f"]
    if not all(np.isfinite(each).all() for each in numbers):
        return np.nan
    if train[1].dtype.kind == "f" and train[1].ndim == 2:  # A constant column would count as perfect.
        varies = _varies(train[1]) & _varies(test[1])
        train, test = ((activity, latent[:, varies]) for activity, latent in (train, test))
    if not (_varies(train[1]).any() and _varies(test[1]).any()):
        return np.nan
    decoder = Ridge(ridge) if train[1].dtype.kind == "f" else RidgeClassifier(ridge)
    fitted = make_pipeline(StandardScaler(), decoder).fit(train[0].astype(float), train[1])
    return float(fitted.score(test[0].astype(float), test[1]))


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
        return Observation(seen.activity[keep], {name: each[keep] for name, each in seen.latents.items()})

    return without(train, shared[::2]), without(test, shared[1::2])


@register("linear_decoding")
class LinearDecoding(Analysis):
    """Ridge decoders from standardised activity to the task's latents, scored on separate trials.

    No document of a language task is used for both fitting and testing.
    """

    version = 3
    needs_model = NeuralModel
    outputs = {
        "site": Variable("site", "site"),
        "latent": Variable("latent", "latent"),
        "score": Variable("held-out R², or accuracy for classes", "site latent"),
        "shuffled": Variable("the same score after training on shuffled latents", "site latent"),
    }

    latents: tuple[str, ...] = param((), "What to decode; all the task's latents by default.")
    sites: tuple[str, ...] = param((), "Where to read activations; the model's default site if unset.")
    trials: int = param(512, "Fresh trials for fitting, and as many again for testing.", at_least=2)
    ridge: float = param(1.0, "Weight of the squared coefficients.", above=0)

    def check(self, task: Task, model: NeuralModel) -> None:
        if not task.latents:
            raise Invalid(f"the task '{task.type_name}' declares no latents to decode", "type")
        if unknown := [name for name in self.latents if name not in task.latents]:
            advice = suggest(unknown[0], task.latents)
            raise Invalid(f"the task has no latent '{unknown[0]}'. {advice}", "latents")
        task.check_observable()
        task.check_held_out()
        for site in self.sites or (None,):
            check_site(task, model, site)

    def measure(self, run: Run[Task, Any]) -> Results:
        run.task.check_held_out()
        latents, sites = self.latents or run.task.latents, self.sites or (run.architecture.site_named(None),)
        seeds = run.rng.integers(2**63, size=2)  # Every site sees the same trials.
        scores = np.empty((2, len(sites), len(latents)))
        for row, site in enumerate(sites):
            train, test = disjoint(
                *(run.task.observe(run.model, site, self.trials, np.random.default_rng(s)) for s in seeds)
            )
            for column, name in enumerate(latents):
                (activity, latent), tested = (
                    known(each.activity, each.latents[name]) for each in (train, test)
                )
                scores[:, row, column] = [
                    decoding_score((activity, targets), tested, self.ridge)
                    for targets in (latent, run.rng.permutation(latent))
                ]
        return {"site": sites, "latent": latents, "score": scores[0], "shuffled": scores[1]}
