"""Curves, distributions and scatter plots of any stored result."""

import textwrap
from collections.abc import Iterator
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...registry.component import REQUIRED, param, register, schema
from ...registry.unwritten import unwritten
from ...storage.labels import shown
from ...storage.submission import Submission
from ...storage.view import STEP_DIMS
from ..evidence import VALUE, Evidence, reduce_by
from ..intervals import ANYWHERE, MISS, mean_interval
from .base import ABSENT, RESULT, Plot, axis_title, coverage, finished, labels_of, split
from .style import (
    MOST_IN_LEGEND,
    colours_for,
    is_numeric,
    label_categories,
    label_width,
    legend,
    logarithmic,
    panels,
    room_in,
)

SERIES = "series name"  # A column of tables.
Series = tuple[Any, pd.DataFrame]  # A colour, and the rows to draw in it.


def _interval(seeds: pd.Series) -> tuple[float, float]:
    """That of a claim on their mean. NaN where they give none."""
    has_one = len(seeds) > 1 and np.isfinite(seeds).all()
    low, high = mean_interval(seeds.to_numpy(), ANYWHERE, MISS, 1) if has_one else ANYWHERE
    return (low, high) if np.isfinite([low, high]).all() else (np.nan, np.nan)


def titled_panels(
    canvas: Canvas, table: pd.DataFrame, by: str | None, **options: Any
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    """Where panels share a scale, only the outer ones name it."""
    parts = list(split(table, by))
    every = panels(canvas, len(parts), **options)
    for axes, (label, rows) in zip(every, parts, strict=True):
        if by:
            title = shown(label) if by == RESULT else f"{by} = {shown(label)}"
            small: dict[str, Any] = {"fontsize": 8} if room_in(axes) < 22 else {}
            width = max(15, int((1.5 if small else 1.2) * room_in(axes)))
            axes.set_title(textwrap.fill(title, width, break_long_words=False), **small)
        yield axes, rows
    for axes in every[1:]:
        if (
            axes.get_shared_y_axes().joined(axes, every[0])
            and axes.get_position().x0 > every[0].get_position().x0
        ):
            axes.set_ylabel("")


def ordered(table: pd.DataFrame, column: str | None) -> list[Any]:
    labels = labels_of(table, column)
    return sorted(labels) if is_numeric(labels) else labels


def note_gaps(table: pd.DataFrame, evidence: Evidence) -> None:
    drawn = table[~table[ABSENT]]
    if gaps := int(drawn[VALUE].isna().sum()):
        evidence.note(f"{gaps} of {len(drawn)} values are undefined")


@schema
class Chart(Plot):
    """A plot with a horizontal and a vertical axis, and series told apart by colour."""

    color: str | None = param(None, "An axis or dimension with one colour for each label.")
    log: Literal["x", "y", "xy"] | None = param(None, "Which scales are logarithmic.")

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series], evidence: Evidence) -> None:
        raise unwritten(self, "draw_panel")

    def across(self) -> str | None:
        """The column whose numbers the horizontal axis shows."""
        return None

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        plot, table = self.apart(self.table(evidence), evidence)
        note_gaps(table, evidence)
        is_mixed = len(self.results()) > 1 and RESULT not in [plot.panels, *self.shows()]
        by = [name for name in (self.color, RESULT if is_mixed else None) if name]
        table = _with_absent_in_each(
            table, [name for name in (*by, plot.panels) if name and name in table.attrs["dims"]]
        )
        table = table.assign(**{SERIES: table[by].map(shown).agg(", ".join, axis=1) if by else ""})
        labels = ordered(table, by[0] if len(by) == 1 else SERIES)
        palette = dict(zip(map(shown, labels), colours_for(labels), strict=True))
        every = []
        for axes, rows in titled_panels(canvas, table, plot.panels, sharey=plot.panels != RESULT):
            if self.label or plot.panels != RESULT:  # Otherwise the panel's title names it.
                axes.set_ylabel(axis_title(table, VALUE, label_width(canvas)))
            self.draw_panel(
                axes, table, [(palette[name], own) for name, own in split(rows, SERIES)], evidence
            )
            width = max(16, int(1.3 * room_in(axes)))
            axes.set_xlabel(
                textwrap.fill(axes.get_xlabel(), width), {"size": 7} if room_in(axes) < 10 else None
            )
            every.append(axes)
        for axes, which in product(every, self.log or ""):
            values = table.get(VALUE if which == "y" else self.across(), pd.Series([1]))
            if logarithmic(axes, which, pd.to_numeric(values, errors="coerce")):
                evidence.note(f"the {which}-axis is linear near 0")
        if by:
            _name_colours(canvas, labels, palette, self.color if self.color != RESULT else None)


def _with_absent_in_each(table: pd.DataFrame, dims: list[str]) -> pd.DataFrame:
    """A run that has no results is missing from every series and panel."""
    if not (dims and table[ABSENT].any()):
        return table
    drawn = table[~table[ABSENT]]
    whole = pd.concat(
        [drawn, table[table[ABSENT]].drop(columns=dims).merge(drawn[dims].drop_duplicates(), "cross")]
    )
    whole.attrs = table.attrs
    return whole.reset_index(drop=True)


def _name_colours(canvas: Canvas, labels: list[Any], palette: dict[str, Any], title: str | None) -> None:
    if len(labels) <= MOST_IN_LEGEND or not is_numeric(labels):
        legend(
            canvas, [Line2D([], [], color=x, linewidth=3, label=name) for name, x in palette.items()], title
        )
        return
    shades = ScalarMappable(Normalize(-0.5, len(labels) - 0.5), ListedColormap(list(palette.values())))
    label_categories(canvas.colorbar(shades, ax=canvas.axes, label=title).ax.yaxis, labels)


@register("curves")
class Curves(Chart):
    """Means against an axis or dimension, in a band that shows how the seeds vary."""

    x: str = param("step", "The horizontal axis or dimension.")
    band: Literal["sd", "interval"] = param("sd", "One SD over seeds, or the 95% interval of their mean.")

    def shows(self) -> list[str | None]:
        return [self.x, self.color]

    def drawn_rows(self, table: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
        """A stopped trial's curve is drawn as far as it went, unless it would be averaged with longer ones."""
        is_stopped, lines = table["state"] == "stopped", [n for n in (self.color, self.panels) if n in table]
        if is_stopped.any() and lines and self.x in STEP_DIMS:
            ended = table[(is_stopped | (table["state"] == "done")) & table[VALUE].notna()]
            lengths = ended.groupby([*lines, "run"], sort=False)[self.x].max()
            if lengths.groupby(level=lines, sort=False).nunique().max() == 1:
                evidence.note("lines that end early are stopped trials")
                return finished(table[~is_stopped | table[VALUE].notna()], evidence, ("done", "stopped"))
        return finished(table, evidence)

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        super().draw(canvas, evidence)
        is_drawn = any(band.get_paths() for axes in canvas.axes for band in axes.collections)
        if self.band == "sd" and is_drawn:
            evidence.note("bands: SD over seeds")
        elif self.band == "interval":
            evidence.note("bands: 95% intervals over seeds" if is_drawn else "one seed, so no intervals")

    def across(self) -> str:
        return self.x

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series], evidence: Evidence) -> None:
        categories = ordered(table[table[self.x].notna()], self.x)
        names = (
            {} if is_numeric(categories) else {shown(label): place for place, label in enumerate(categories)}
        )

        def placed(labels: pd.Series) -> pd.Series:
            return labels.map(shown).map(names) if names else labels.astype(float)

        counts = []
        for colour, rows in series:
            by_seed = reduce_by(
                rows[~rows[ABSENT]], [x for x in dict.fromkeys([self.x, "seed"]) if x in rows], "mean"
            )
            if (
                len(by_seed) and by_seed[self.x].isna().all()
            ):  # A case without this axis stands for all of it.
                axes.axhline(by_seed[VALUE].mean(), color=colour, linestyle="--")
                continue
            points = by_seed[VALUE].astype(float).groupby(placed(by_seed[self.x]))
            cells = coverage(rows, [self.x]).dropna(subset=self.x)
            cells = cells.set_axis(placed(cells[self.x])).sort_index()
            line = points.agg(["mean", "std"]).reindex(cells.index)
            is_partial, is_sparse = cells["have"] < cells["could"], len(line) < 20
            whole = line["mean"].mask(is_partial)
            axes.plot(line.index, whole, color=colour, marker="o" if is_sparse else "", markersize=4)
            if is_partial.any():
                _mark_partial(axes, line["mean"], cells[is_partial], colour, is_sparse)
                evidence.note("dotted or open: mean of only the runs with a value")
                some = cells[is_partial & (cells["have"] > 0)]
                counts += [
                    (f"{a} of {b}", (x, line["mean"][x]), colour)
                    for x, a, b in some[["have", "could"]].itertuples()
                ]
            if not cells["have"].all():
                evidence.note("×: no run has a value")
            low, high = line["mean"] - line["std"], line["mean"] + line["std"]
            if self.band == "interval":
                ends = pd.DataFrame({x: _interval(seeds.dropna()) for x, seeds in points}, index=[0, 1])
                low, high = ends.reindex(columns=line.index).to_numpy(float)
            _band(axes, line.index, low, high, colour, table[VALUE].astype(float))
        if len(counts) * max(len(categories), 6) <= 2 * room_in(axes) and len(categories) < 20:
            for text, place, colour in counts:
                axes.annotate(
                    text, place, (0, 5), textcoords="offset points", ha="center", size=6, color=colour
                )
        axes.set_xlabel(axis_title(table, self.x))
        if names:
            label_categories(axes.xaxis, categories)
        elif "x" not in (self.log or ""):
            is_whole = all(label == int(label) for label in categories if np.isfinite(label))
            axes.tick_params("x", **{"labelsize": 7} if room_in(axes) < 16 else {})
            axes.xaxis.set_major_locator(
                MaxNLocator(int(np.clip(room_in(axes) / 6, 2, 7)), steps=[1, 2, 5, 10], integer=is_whole)
            )


def _band(axes: Axes, x: pd.Index, low: Any, high: Any, colour: Any, values: pd.Series) -> None:
    """One that reaches far beyond all `values` leaves the frame, so that it does not flatten the curves."""
    limits, (least, most) = axes.dataLim.frozen(), values[np.isfinite(values)].agg(["min", "max"])
    axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    margin = (most - least) / 2
    ends = np.clip([low, high], max(least - margin, least / 2 if least > 0 else -np.inf), most + margin)
    axes.dataLim.set(limits)
    axes.update_datalim(np.column_stack([np.tile(x, 2), ends.ravel()]))


def _mark_partial(axes: Axes, means: pd.Series, partial: pd.DataFrame, colour: Any, is_sparse: bool) -> None:
    axes.plot(means.index, means, color=colour, linestyle=":", zorder=1.5)
    empty = partial.index[partial["have"] == 0]
    if len(empty):  # On the axis itself, where they cannot be read as low values.
        on_axis: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 3}
        axes.plot(empty, np.zeros(len(empty)), "x", color=colour, markersize=4, **on_axis)
    if is_sparse:
        axes.plot(
            partial.index, means[partial.index], "o", color=colour, markerfacecolor="white", markersize=4
        )


@register("distribution")
class Distribution(Chart):
    """Every value for each label, with their mean: as points, or as a violin if there are many."""

    x: str | None = param(None, "The axis or dimension whose labels stand side by side.")

    def shows(self) -> list[str | None]:
        return [self.x, self.color]

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series], evidence: Evidence) -> None:
        inner = [self.x] if self.x and self.x in table.attrs["dims"] else []
        categories, width = ordered(_with_absent_in_each(table, inner), self.x), 0.8 / len(series)
        room = room_in(axes) / len(categories) / len(series)  # In characters, for one column.
        for number, (colour, rows) in enumerate(series):
            for label, own in split(_with_absent_in_each(rows, inner), self.x):
                values = own[VALUE].dropna().to_numpy(float)
                centre = [*map(shown, categories)].index(shown(label)) - 0.4 + (number + 0.5) * width
                if len(values) < len(own):
                    where: dict[str, Any] = {
                        "transform": axes.get_xaxis_transform(),
                        "ha": "center",
                        "va": "top",
                    }
                    known, total = len(values), len(own)
                    if own[ABSENT].any():  # How many values those runs would have had is unknown.
                        known, total = own.loc[own[VALUE].notna(), "run"].nunique(), own["run"].nunique()
                    count = f"{known}/{total}" if room > 0.9 else "×"
                    axes.text(
                        centre,
                        1,
                        count,
                        size=6,
                        color=colour,
                        rotation=90 * (room < 0.7 * len(count)),
                        **where,
                    )
                    axes.margins(y=0.15)
                    evidence.note(
                        "above a column: its known values, or runs"
                        if room > 0.9
                        else "×: some values are missing"
                    )
                if len(values) > 40 and np.ptp(values) > 0:
                    violin: Any = axes.violinplot(values, [centre], widths=0.9 * width, showextrema=False)
                    violin["bodies"][0].set(facecolor=colour, alpha=0.45)
                elif len(values):
                    offsets = (np.arange(len(values)) + 0.5) / len(values) - 0.5
                    axes.scatter(
                        centre + 0.5 * width * offsets, values, 16, color=colour, alpha=0.75, linewidth=0
                    )
                if len(values):
                    axes.hlines(values.mean(), centre - 0.4 * width, centre + 0.4 * width, color=colour)
        axes.set_xlim(-0.6, len(categories) - 0.4)
        label_categories(axes.xaxis, categories if self.x else [""])
        axes.set_xlabel(axis_title(table, self.x) if self.x and self.x != RESULT else "")


@register("scatter")
class Scatter(Chart):
    """One result against another, paired on the axes and dimensions that they share."""

    against: str = param(REQUIRED, "The horizontal result, as stage.variable.")
    diagonal: bool = param(False, "Draw the line on which the two are equal.")

    def shows(self) -> list[str | None]:
        return [self.color]

    def across(self) -> str:
        return self.against

    def apart(self, table: pd.DataFrame, evidence: Evidence) -> tuple[Self, pd.DataFrame]:
        """It averages nothing."""
        return self, table

    def check(self, submission: Submission) -> None:
        super().check(submission)
        self.query(self.against).check(submission)

    def table(self, evidence: Evidence) -> pd.DataFrame:
        table, other = super().table(evidence), finished(evidence.table(self.query(self.against)), evidence)
        shared = [name for name in [*other.attrs["axes"], *other.attrs["dims"]] if name in table]
        across = reduce_by(other, shared, "mean").rename(columns={VALUE: self.against})
        as_objects = dict.fromkeys(shared, object)
        paired = table.astype(as_objects).merge(
            across.astype(as_objects), "left" if shared else "cross", shared or None
        )
        paired.attrs = table.attrs
        paired.attrs["descriptions"][self.against] = other.attrs["descriptions"][VALUE]
        return paired

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series], evidence: Evidence) -> None:
        size = 24 if len(table) < 200 else 7
        for colour, rows in series:
            axes.scatter(rows[self.against], rows[VALUE], size, color=colour, alpha=0.7, linewidth=0)
            x, y = (rows[name].astype(float) for name in (self.against, VALUE))
            if len(lone := x[x.notna() & y.isna()]):
                axes.plot(lone, 0 * lone + 0.02, "|", color=colour, transform=axes.get_xaxis_transform())
            if len(alone := y[y.notna() & x.isna()]):
                axes.plot(0 * alone + 0.02, alone, "_", color=colour, transform=axes.get_yaxis_transform())
            if len(lone) or len(alone):
                evidence.note("a tick by an axis: only that one of the two values is known")
        if self.diagonal:
            ends = [table[self.against].min(), table[self.against].max()]
            axes.plot(ends, ends, color="0.6", linestyle="--", linewidth=1)
        axes.set_xlabel(axis_title(table, self.against))
