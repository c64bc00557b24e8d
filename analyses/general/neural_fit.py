"""How well a network's activity accounts for recorded neurons."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.base import Task
from ...registry.variables import Results, Variable
from ..base import Run
from .nwb import read_nwb
from .observing import TrialAnalysis
from .recordings import Recording, in_words, read_recording
from .similarity import Comparison, Distance, agreement, dissimilarities

PENALTIES = np.logspace(-6, 2, 9)  # As shares of the largest squared singular value of the predictors.
SPLITS = 10  # Random halvings of the repeats, for the ceiling of RSA.
MAX_PATTERNS = 2000  # Of conditions and time bins, in RSA.


def _ridge(x: np.ndarray, y: np.ndarray, new: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Predictions (penalty, condition, time, neuron) for `new`. Arrays are (condition, time, units)."""
    x, y = (each.reshape(-1, each.shape[-1]) for each in (x, y))
    u, s, vt = np.linalg.svd(x - x.mean(0), full_matrices=False)
    gains = s / (s**2 + penalties[:, None] * max(s[0] ** 2, 1e-30))
    return ((new - x.mean(0)) @ vt.T * gains[:, None, None]) @ (u.T @ (y - y.mean(0))) + y.mean(0)


def _folds(count: int, folds: int) -> list[np.ndarray]:
    return [np.arange(count) % folds == fold for fold in range(min(folds, count))]


def held_out_predictions(x: np.ndarray, y: np.ndarray, folds: int) -> np.ndarray:
    """Each condition's activity, from a ridge regression whose weights and penalty both come from the others."""
    predicted = np.empty(y.shape)
    for out in _folds(len(x), folds):
        known, seen = x[~out], y[~out]
        errors = sum(
            np.square(_ridge(known[~inner], seen[~inner], known[inner], PENALTIES) - seen[inner]).sum(
                (1, 2, 3)
            )
            for inner in _folds(len(known), folds)
        )
        predicted[out] = _ridge(known, seen, x[out], PENALTIES[[np.argmin(errors)]])[0]
    return predicted


def _explained(residual: np.ndarray, means: np.ndarray) -> tuple[float, np.ndarray]:
    """One minus a squared error over the variance: of all neurons together, and of each."""
    error, variance = residual.mean((0, 1)), means.var((0, 1))
    return 1 - error.sum() / variance.sum(), 1 - error / np.where(variance > 0, variance, np.nan)


def regression_ceiling(recording: Recording) -> tuple[float, np.ndarray]:
    """The R² that the true means would reach. What they miss is the variance of the measured means."""
    return _explained(np.nanvar(recording.repeats, 1, ddof=1) / recording.counts, recording.means)


def onto_bins(activity: np.ndarray, bins: int) -> np.ndarray:
    """(condition, step, unit) averaged over `bins` equal stretches of time, each step lasting until the next."""
    steps = activity.shape[1]
    edges, step = np.linspace(0, steps, bins + 1)[:, None], np.arange(steps)
    overlap = (np.minimum(edges[1:], step + 1) - np.maximum(edges[:-1], step)).clip(min=0)
    return overlap * bins / steps @ activity


@register("neural_fit")
class NeuralFit(TrialAnalysis):
    """Compare the mean activity in each condition with recorded neurons, by regression and by RSA.

    Ridge regression predicts the neurons from the units, and is scored on whole conditions that it has not
    seen, with its penalty chosen on the rest. Errors are summed over neurons, so scale them as you want them
    weighed. RSA compares the two sets of distances among conditions and bins, of which at most 2,000 are drawn.
    The control is the same network before training.

    Ceilings say what the neurons' true means would score against the measured ones, and are NaN unless every
    condition was recorded at least twice. That of R² is 1 − (the variance of the measured means over repeats) /
    (their variance over conditions and time). That of RSA is the square root of the agreement between two halves
    of the repeats, with the Spearman-Brown correction. A model can pass it by a little, and it is NaN if the
    halves do not agree at all.

    A unit of an NWB file that was never observed in some bin of some condition is left out, and its scores are NaN.
    """

    at_once = 2048
    outputs = {
        "neuron": Variable("neuron", "neuron"),
        "r_squared": Variable("held-out R²"),
        "r_squared_untrained": Variable("held-out R² of the untrained network"),
        "r_squared_ceiling": Variable("noise ceiling of R²"),
        "neuron_r_squared": Variable("held-out R²", "neuron"),
        "neuron_r_squared_untrained": Variable("held-out R² of the untrained network", "neuron"),
        "neuron_r_squared_ceiling": Variable("noise ceiling of R²", "neuron"),
        "rsa": Variable("agreement of dissimilarities"),
        "rsa_untrained": Variable("agreement of the untrained network's dissimilarities"),
        "rsa_ceiling": Variable("noise ceiling of the agreement"),
    }

    file: Path = param(REQUIRED, "The recording: NWB, netCDF, .npz or .mat.")
    by: tuple[str, ...] = param(
        REQUIRED, "The task's conditions. The file has an array or a column of each name."
    )
    array: str = param(
        "activity", "The file's array (condition, time, neuron), in which conditions may repeat."
    )
    axes: tuple[str, ...] = param(
        (),
        "That array's axes, if the file does not name them: time, neuron, and trial, repeat or conditions.",
        absent_at=(),
    )
    levels: dict[str, tuple[float | str, ...]] = param(
        attrs.Factory(dict),
        "The task's values along a condition's axis, if the file lacks them.",
        absent_at={},
    )
    event: str | None = param(
        None, "NWB: the column of the trials that holds the moment of time 0.", absent_at=None
    )
    columns: dict[str, str] = param(
        attrs.Factory(dict), "NWB: the column of each condition that has another name there.", absent_at={}
    )
    dt: float | None = param(None, "NWB: the seconds that one step stands for.", above=0, absent_at=None)
    bins: int | None = param(
        None, "NWB: time bins in the window; one for each step if unset.", at_least=1, absent_at=None
    )
    steps: tuple[int, int] | None = param(
        None, "Another name for `window`, the steps that the recording spans. If unset, each bin is one step."
    )
    align: str = param(
        "start",
        "Time 0 is a trial's `start`, or the first step of a period. With `end`, the last step is -1.",
    )
    trials: int = param(2048, "Fresh trials from which the network's means are taken.", at_least=2)
    folds: int = param(5, "Sets of conditions that are held out in turn.", at_least=2)
    distance: Distance = param("euclidean", "Between two patterns, for RSA. `euclidean` is squared.")
    comparison: Comparison = param("spearman", "Between the network's dissimilarities and the neurons'.")

    def __attrs_post_init__(self) -> None:
        if not self.by:
            raise Invalid("name at least one condition", "by")
        rows = self.by if set(self.by) & set(self.axes) else ("trial",)
        needed, named = {"time", "neuron", *rows}, set(self.axes)
        if named and not (needed <= named <= needed | {"trial", "repeat"} and len(named) == len(self.axes)):
            raise Invalid(
                "axes must name trial, time and neuron, and may name repeat. In place of trial they may name every "
                "condition",
                "axes",
            )
        for field, known in (("levels", named & {*self.by}), ("columns", self.by)):
            if strays := [name for name in getattr(self, field) if name not in known]:
                raise Invalid(
                    f"'{strays[0]}' is none of these conditions. {suggest(strays[0], known)}", field
                )
        if self.steps is not None and self.steps[0] > self.steps[1]:
            raise Invalid(f"steps must run from first to last, not {list(self.steps)}", "steps")
        if self.steps and self.window:
            raise Invalid("`steps` and `window` say the same, so give one of them", "steps")
        for field in ("axes",) if self._is_nwb else ("event", "columns", "dt", "bins"):
            if getattr(self, field):
                raise Invalid(f"{field} is {'not' if self._is_nwb else 'only'} for an NWB file", field)
        given = {"event": self.event, "dt": self.dt, "window": self.window or self.steps}
        if self._is_nwb and (lacking := [field for field, value in given.items() if not value]):
            raise Invalid("binning spike times takes an `event`, a `window` and `dt`", lacking[0])

    @property
    def version(self) -> int:  # type: ignore[override]
        """Version 2 drew all the trials at once."""
        return 3 if self.trials > self.at_once else 2

    @property
    def _is_nwb(self) -> bool:
        return self.file.suffix.lower() == ".nwb"

    def check(self, task: Task, model: NeuralModel) -> None:
        super().check(task, model)
        untrained = Run(task=task, model=model.create(task), architecture=model)
        self._matched(self.condition_means(untrained, untrained.rng), self._usable(self.recording()))

    def recording(self) -> Recording:
        if not (self.event and self.dt and (span := self.window or self.steps)):
            return read_recording(self.file, self.array, self.by, self.axes, self.levels)
        edges = self.dt * np.linspace(span[0], span[1] + 1, (self.bins or span[1] - span[0] + 1) + 1)
        return read_nwb(
            self.file, {name: self.columns.get(name, name) for name in self.by}, self.event, edges
        )

    def _usable(self, whole: Recording) -> Recording:
        recording = whole.of_neurons(whole.is_complete)
        if not len(recording.neurons):
            raise Invalid(
                "no unit was observed in every bin of every condition. Try a shorter window", "window"
            )
        if len(recording.conditions) < 4:
            raise Invalid(f"holding conditions out takes 4, and there are {len(recording.conditions)}", "by")
        if not recording.means.var((0, 1)).any():
            raise Invalid("no neuron's activity varies", "file")
        return recording

    def measure(self, run: Run[Task, Any]) -> Results:
        recording, trials_seed = self._usable(everyone := self.recording()), run.rng.integers(2**63)
        order, means = run.rng.permutation(len(recording.conditions)), recording.means
        chosen = run.rng.permutation(means[..., 0].size)[:MAX_PATTERNS]

        def geometry(activity: np.ndarray) -> np.ndarray:
            return dissimilarities(activity.reshape(-1, activity.shape[-1])[chosen], self.distance)

        untrained = run.architecture.create(run.task, run.model.device)
        results: dict[str, Any] = self.named(run)
        for suffix, network in (("", run.model), ("_untrained", untrained)):
            subject = Run(task=run.task, model=network, architecture=run.architecture)
            activity = self._matched(
                self.condition_means(subject, np.random.default_rng(trials_seed)), recording
            )
            missed = np.full(means.shape, np.nan)
            if np.isfinite(activity).all():
                missed = held_out_predictions(activity[order], means[order], self.folds) - means[order]
            results[f"r_squared{suffix}"], results[f"neuron_r_squared{suffix}"] = _explained(missed**2, means)
            results[f"rsa{suffix}"] = agreement(geometry(activity), geometry(means), self.comparison)
        whole, by_neuron, rsa = np.nan, np.full(means.shape[-1], np.nan), np.nan
        if recording.counts.min() > 1:
            whole, by_neuron = regression_ceiling(recording)
            halves = (map(geometry, _halves(recording, run.rng)) for _ in range(SPLITS))
            shared = np.mean([agreement(x, y, self.comparison) for x, y in halves])
            if shared > 0:  # Spearman-Brown then gives the reliability of all repeats.
                rsa = np.sqrt(2 * shared / (1 + shared))
        results |= {"r_squared_ceiling": whole, "neuron_r_squared_ceiling": by_neuron, "rsa_ceiling": rsa}
        for name in [name for name in results if name.startswith("neuron_")]:
            results[name], scores = np.full(len(everyone.neurons), np.nan), results[name]
            results[name][everyone.is_complete] = scores
        return results | {"neuron": everyone.neurons}

    def _matched(self, means: pd.DataFrame, recording: Recording) -> np.ndarray:
        """The network's mean activity (condition, bin, unit), in the recording's conditions and bins."""
        span, bins = self.window or self.steps, recording.repeats.shape[2]
        wanted = pd.DataFrame(
            {name: _as_in_task(recording.conditions[name], means.index.unique(name)) for name in self.by}
        )
        if wanted.duplicated().any():
            raise Invalid("two of the recording's conditions differ only by rounding", "by")
        times = means.index.unique("time")
        if span is None and len(times) != bins:
            raise Invalid(
                f"the recording has {bins} time bins, and trials have up to {len(times)} steps. Say which steps "
                f"it spans, as in `window: [{times.min()}, {times.max()}]`. "
                "If those are neurons, give the order of its `axes`",
                "window",
            )
        first, last = span or (times.min(), times.max())
        if not recording.is_order_known and bins != last - first + 1 == len(recording.neurons):
            raise Invalid(
                f"the recording's last axis is as long as the {last - first + 1} steps, so it may be time. Say "
                "`axes: [trial, neuron, time]` or `[trial, time, neuron]`",
                "axes",
            )
        found = []
        for _, condition in wanted.astype(object).iterrows():
            rows = [(*condition, time) for time in range(first, last + 1)]
            if lacking := [row[-1] for row in rows if row not in means.index]:
                if not any((*condition, time) in means.index for time in times):
                    raise Invalid(
                        f"the recorded condition {in_words(condition)} is in none of {self.trials} trials of the "
                        "task. If it is only rare, raise `trials`",
                        "by",
                    )
                raise Invalid(
                    f"no trial of the condition {in_words(condition)} has a step {lacking[0]}",
                    "steps" if self.steps else "window",
                )
            found.append(means.loc[rows].to_numpy(float))
        return onto_bins(np.stack(found), bins)


def _as_in_task(recorded: pd.Series, known: pd.Index) -> list[Any]:
    """The task's value for each recorded one. Numbers may differ by the rounding of single precision."""

    def same(a: Any, b: Any) -> bool:
        return a == b if isinstance(a, str) or isinstance(b, str) else bool(np.isclose(a, b, 1e-6, 0))

    matches = {
        value: next((each for each in known if same(value, each)), None) for value in recorded.tolist()
    }
    if strays := [value for value, match in matches.items() if match is None]:
        advice = suggest(strays[0], sorted(known))
        raise Invalid(
            f"the recording has {recorded.name}={strays[0]!r}, which the task never gives. {advice}", "by"
        )
    return [matches[value] for value in recorded.tolist()]


def _halves(recording: Recording, rng: np.random.Generator) -> list[np.ndarray]:
    """The means of two random halves of the repeats. Neurons that were recorded together stay together."""
    order = rng.random(recording.repeats.shape[:2]).argsort(1)
    shuffled = np.take_along_axis(recording.repeats, order[..., None, None], 1)
    is_odd = np.isfinite(shuffled).cumsum(1) % 2 == 1
    return [np.nanmean(np.where(is_odd == half, shuffled, np.nan), 1) for half in (True, False)]
