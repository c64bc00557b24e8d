"""Activity as paths through its leading principal components."""

from typing import Any

import attrs
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register
from ...storage.labels import shown
from ...storage.submission import Submission
from ..evidence import Evidence, NoEvidence, Query
from ..general.dimensionality import principal_components
from .base import Figure
from .style import colours_for, legend, panels

MOST_PATHS = 200
MARKERS = "os^DvPX*"  # For the periods' onsets.


@register("trajectories")
class Trajectories(Figure):
    """The paths of an `activity` stage in its principal components, for the first finished run that is selected.

    Marks show where each period begins. Slow points are crosses: black if stable, and grey otherwise.
    """

    of: str = param(REQUIRED, "The name of the stage.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis or dimension.")
    color: str | None = param(None, "The condition that colours the paths; the first of `by` if unset.")
    components: tuple[int, ...] = param(
        (1, 2), "The first is on the x-axis, and each other has a panel.", at_least=1
    )
    slow_points: str | None = param(
        None, "A `slow_points` stage. The activity must then be that of `site: state`."
    )

    def __attrs_post_init__(self) -> None:
        if len(self.components) < 2:
            raise Invalid("name at least two components", "components")

    def check(self, submission: Submission) -> None:
        Query(of=f"{self.of}.activity", where=self.where).check(submission)
        variables = submission.stages[self.of].variables
        known = [name for name in _conditions(variables) if name in variables]
        if self.color and self.color not in known:
            raise Invalid(
                f"'{self.of}' has no condition '{self.color}'. {suggest(self.color, known)}", "color"
            )
        if self.slow_points:
            Query(of=f"{self.slow_points}.location").check(submission)
            self._require_one_network(submission)
            if submission.constants.get(f"analyses.{self.of}.site", "state") != "state":
                raise Invalid(f"slow points are states, so '{self.of}' needs `site: state`", "slow_points")

    def _require_one_network(self, submission: Submission) -> None:
        """Else the points would be those of another network than the paths."""
        paths, points = (submission.spec["analyses"].get(name) or {} for name in (self.of, self.slow_points))
        swept = [
            path
            for path in submission.varying
            for name in (self.of, self.slow_points)
            if path.startswith(f"analyses.{name}.under")
        ]
        differing = [
            key for key in ("under", "model") if (paths.get(key) or None) != (points.get(key) or None)
        ]
        if bool(paths.get("at")) != bool(points.get("at")) or differing or len(swept) % 2:
            key = differing[0] if differing else "under" if len(swept) % 2 else "at"
            raise Invalid(
                f"'{self.of}' and '{self.slow_points}' differ in `{key}`, so they are of different networks",
                "slow_points",
            )
        if paths.get("at") and not isinstance(self.where.get("step"), int):
            raise Invalid("slow points belong to one checkpoint, so choose a `step` under `where`", "where")

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        run, labels = self._first_run(evidence, self.of, self.where)
        conditions = _conditions(evidence.view.submission.stages[self.of].variables)
        colour = self.color or next(
            (name for name in conditions if name in run.dims and name in run.coords), None
        )
        activity = run["activity"].dropna("unit", how="all")  # A wider run may have padded it.
        lines = [dim for dim in activity.dims if dim not in ("time", "unit")]

        def by_line(values: xr.DataArray, *rest: str) -> np.ndarray:
            whole = (
                values.broadcast_like(activity.isel(time=0, unit=0, drop=True))
                .transpose(*lines, *rest)
                .values
            )
            return whole.reshape(-1, *whole.shape[len(lines) :])

        paths = by_line(activity, "time", "unit")
        if min((known := paths[np.isfinite(paths).all(-1)]).shape) < max(self.components):
            raise NoEvidence(f"the activity has fewer than {max(self.components)} components")
        pca = principal_components(known, max(self.components))
        if len(paths) > MOST_PATHS:
            evidence.note(f"the first {MOST_PATHS} of {len(paths)} paths are shown")
        names, group = np.unique(
            by_line(run[colour]) if colour else np.zeros(len(paths)), return_inverse=True
        )
        periods = run["task_period"].values.tolist() if "period_onset" in run else []
        onsets = (
            by_line(run["period_onset"], "task_period") - run["time"].values[0]
            if periods
            else paths[:, 0, :0]
        )
        shades, states = colours_for(names.tolist()), self._slow(evidence, labels)
        for axes, other in zip(
            panels(canvas, len(self.components) - 1, (3.8, 3.4)), self.components[1:], strict=True
        ):
            plane = pca.components_[[self.components[0] - 1, other - 1]].T
            for path, times, own in zip(
                (paths[:MOST_PATHS] - pca.mean_) @ plane, onsets, group, strict=False
            ):
                _draw_path(axes, path, times, shades[own])
            if states:
                points = (states[0] - pca.mean_) @ plane
                axes.scatter(
                    points[:, 0], points[:, 1], marker="x", c=np.where(states[1], "black", "0.6"), zorder=4
                )
            x, y = (
                f"component {n} ({pca.explained_variance_ratio_[n - 1]:.0%})"
                for n in (self.components[0], other)
            )
            axes.set(xlabel=x, ylabel=y)
        step = -(-len(names) // 10)  # A dense condition is named at intervals.
        keys = [
            Line2D([], [], color=c, label=f"{colour} = {shown(n)}")
            for n, c in zip(names.tolist(), shades, strict=True)
            if colour
        ][::step]
        is_drawn = ((onsets >= 0) & (onsets < paths.shape[1])).any(0)
        keys += [
            _key(MARKERS[n % len(MARKERS)], f"start of {each}")
            for n, each in enumerate(periods)
            if is_drawn[n]
        ]
        keys += [_key("x", "stable slow point"), _key("x", "unstable slow point", "0.6")] if states else []
        if keys:
            legend(canvas, keys)

    def _first_run(
        self, evidence: Evidence, stage: str, where: dict[str, Any]
    ) -> tuple[xr.Dataset, dict[str, Any]]:
        """Its results, and its labels on the sweep's axes."""
        view = evidence.view
        axes = {name for axis in view.submission.axes for name in axis.columns()}
        keys = view.submission.stages[stage].keys
        runs = view.runs({name: each for name, each in where.items() if name in axes})
        if not (done := [run for run in runs if (key := keys[run]) and view.resolver.result(key)]):
            raise NoEvidence("no finished run has these results")
        labels = view.submission.coordinates(done[0], stage)
        if len({keys[run] for run in done}) > 1:
            evidence.note(
                "this is one run: " + ", ".join(f"{name} = {shown(each)}" for name, each in labels.items())
            )
        return view.load(stage, None, where | labels, "runs").isel(run=0), labels

    def _slow(self, evidence: Evidence, labels: dict[str, Any]) -> tuple[np.ndarray, np.ndarray] | None:
        """States (point, unit), and whether each is stable."""
        if not self.slow_points:
            return None
        run = self._first_run(
            evidence, self.slow_points, labels | _steps(self.where, evidence, self.slow_points)
        )[0]
        states = run["location"].dropna("coordinate", how="all")
        if not states.size:
            evidence.note("no slow point was found")
            return None
        return states.values.reshape(-1, states.sizes["coordinate"]), run["unstable"].values.ravel() == 0


def _steps(where: dict[str, Any], evidence: Evidence, stage: str) -> dict[str, Any]:
    return (
        {"step": where["step"]}
        if "step" in where and "step" in evidence.view.submission.stages[stage].variables
        else {}
    )


def _conditions(variables: dict[str, Any]) -> list[str]:
    """The dimensions of the means, or what is given for each single trial."""
    dims = sorted(variables["activity"]["dims"][:-2], key="step".__eq__)
    return [*dims, *(name for name, each in variables.items() if each["dims"][-1:] == ["test_trial"])]


def _draw_path(axes: Axes, path: np.ndarray, onsets: np.ndarray, colour: Any) -> None:
    """`onsets` count from the path's first step, and may lie between steps."""
    axes.plot(*path.T, color=colour, linewidth=1.1)
    for number, onset in enumerate(onsets):
        place = [np.interp(onset, np.arange(len(path)), each, np.nan, np.nan) for each in path.T]
        axes.plot(
            *place,
            MARKERS[number % len(MARKERS)],
            color=colour,
            markersize=5,
            markeredgecolor="black",
            markeredgewidth=0.5,
        )


def _key(marker: str, label: str, edge: str = "black") -> Line2D:
    return Line2D(
        [], [], marker=marker, linestyle="", markerfacecolor="white", markeredgecolor=edge, label=label
    )
