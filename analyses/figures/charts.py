"""Curves, distributions, scatter plots and heat maps of any stored result."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from ...registry.component import REQUIRED, param, register, schema
from ...registry.unwritten import unwritten
from ...storage.labels import shown
from ...storage.submission import Submission
from ...storage.view import STEP_DIMS
from ..evidence import VALUE, Evidence, reduce_by
from ..intervals import ANYWHERE, MISS, mean_interval
from .base import RESULT, Plot, axis_title, finished, labels_of, split
from .style import colours, label_categories, panels

Series = tuple[Any, pd.DataFrame]  # A colour, and the rows to draw in it.


def _interval(seeds: pd.Series) -> tuple[float, float]:
    """That of a claim on their mean. NaN where they give none."""
    has_one = len(seeds) > 1 and np.isfinite(seeds).all()
    low, high = mean_interval(seeds.to_numpy(), ANYWHERE, MISS, 1) if has_one else ANYWHERE
    return (low, high) if np.isfinite([low, high]).all() else (np.nan, np.nan)


def _panels(
    canvas: Canvas, table: pd.DataFrame, by: str | None, **options: Any
) -> Iterator[tuple[Axes, pd.DataFrame]]:
    parts = list(split(table, by))
    for axes, (label, rows) in zip(panels(canvas, len(parts), **options), parts, strict=True):
        if by:
            axes.set_title(shown(label) if by == RESULT else f"{by} = {shown(label)}")
        yield axes, rows


def _ordered(table: pd.DataFrame, column: str | None) -> list[str]:
    labels = labels_of(table, column)
    is_numeric = all(isinstance(label, int | float) for label in labels)
    return [shown(label) for label in (sorted(labels) if is_numeric else labels)]


@schema
class Chart(Plot):
    """A plot with a horizontal and a vertical axis, and series told apart by colour."""

    color: str | None = param(None, "An axis or dimension with one colour for each label.")
    log: Literal["x", "y", "xy"] | None = param(None, "Which scales are logarithmic.")

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series]) -> None:
        raise unwritten(self, "draw_panel")

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        table = self.table(evidence)
        is_mixed = len(self.results()) > 1 and RESULT not in [self.panels, *self.shows()]
        by = [name for name in (self.color, RESULT if is_mixed else None) if name]
        names = table[by].map(shown).agg(", ".join, axis=1) if by else ""
        table = table.assign(**{"series name": names})
        order = labels_of(table, "series name")
        palette = dict(zip(order, colours(len(order)), strict=True))
        for axes, rows in _panels(canvas, table, self.panels, sharey=self.panels != RESULT):
            axes.set_ylabel(axis_title(table, VALUE))
            self.draw_panel(axes, table, [(palette[name], own) for name, own in split(rows, "series name")])
            for which in self.log or "":
                axes.set(**{f"{which}scale": "log"})
                scale = getattr(axes, f"{which}axis")
                scale.set_major_formatter(FormatStrFormatter("%g"))
                low, high = scale.get_view_interval()
                scale.set_minor_formatter(FormatStrFormatter("%g") if high < 10 * low else NullFormatter())
        if by:
            handles = [axes.plot([], [], color=colour, linewidth=3)[0] for colour in palette.values()]
            canvas.legend(handles, order, title=self.color, loc="outside right center")
            canvas.set_figwidth(canvas.get_figwidth() + 0.06 * max(map(len, order)))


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
        if self.band == "interval":
            is_drawn = any(band.get_paths() for axes in canvas.axes for band in axes.collections)
            evidence.note("bands: 95% intervals over seeds" if is_drawn else "one seed, so no intervals")

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series]) -> None:
        is_numeric = all(type(label) not in (str, bool) for label in table[self.x].unique())
        categories = _ordered(table, self.x)
        for colour, rows in series:
            by_seed = reduce_by(
                rows, [name for name in dict.fromkeys([self.x, "seed"]) if name in rows], "mean"
            )
            if by_seed[self.x].isna().all():  # A case without this axis stands for all of it.
                axes.axhline(by_seed[VALUE].mean(), color=colour, linestyle="--")
                continue
            x = (
                by_seed[self.x].astype(float)
                if is_numeric
                else by_seed[self.x].map(shown).map(categories.index)
            )
            points = by_seed[VALUE].astype(float).groupby(x)
            line = points.agg(["mean", "std"])
            axes.plot(
                line.index, line["mean"], color=colour, marker="o" if len(line) < 20 else "", markersize=4
            )
            low, high = line["mean"] - line["std"], line["mean"] + line["std"]
            if self.band == "interval":
                low, high = np.array([_interval(seeds.dropna()) for _, seeds in points]).reshape(-1, 2).T
            axes.fill_between(line.index, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.set_xlabel(axis_title(table, self.x))
        if not is_numeric:
            label_categories(axes, categories)


@register("distribution")
class Distribution(Chart):
    """Every value for each label, with their mean: as points, or as a violin if there are many."""

    x: str | None = param(None, "The axis or dimension whose labels stand side by side.")

    def shows(self) -> list[str | None]:
        return [self.x, self.color]

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series]) -> None:
        categories, width = _ordered(table, self.x), 0.8 / len(series)
        for number, (colour, rows) in enumerate(series):
            for label, own in split(rows, self.x):
                values = own[VALUE].dropna().to_numpy(float)
                centre = categories.index(shown(label)) - 0.4 + (number + 0.5) * width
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
        label_categories(axes, categories if self.x else [""])
        axes.set_xlabel(axis_title(table, self.x) if self.x and self.x != RESULT else "")


@register("scatter")
class Scatter(Chart):
    """One result against another, paired on the axes and dimensions that they share."""

    against: str = param(REQUIRED, "The horizontal result, as stage.variable.")
    diagonal: bool = param(False, "Draw the line on which the two are equal.")

    def shows(self) -> list[str | None]:
        return [self.color]

    def check(self, submission: Submission) -> None:
        super().check(submission)
        self.query(self.against).check(submission)

    def table(self, evidence: Evidence) -> pd.DataFrame:
        table, other = super().table(evidence), finished(evidence.table(self.query(self.against)), evidence)
        shared = [name for name in [*other.attrs["axes"], *other.attrs["dims"]] if name in table]
        across = reduce_by(other, shared, "mean").rename(columns={VALUE: self.against})
        as_objects = dict.fromkeys(shared, object)
        paired = table.astype(as_objects).merge(
            across.astype(as_objects), "inner" if shared else "cross", shared or None
        )
        paired.attrs = table.attrs
        paired.attrs["descriptions"][self.against] = other.attrs["descriptions"][VALUE]
        return paired

    def draw_panel(self, axes: Axes, table: pd.DataFrame, series: list[Series]) -> None:
        size = 24 if len(table) < 200 else 7
        for colour, rows in series:
            axes.scatter(rows[self.against], rows[VALUE], size, color=colour, alpha=0.7, linewidth=0)
        if self.diagonal:
            ends = [table[self.against].min(), table[self.against].max()]
            axes.plot(ends, ends, color="0.6", linestyle="--", linewidth=1)
        axes.set_xlabel(axis_title(table, self.against))


@register("heatmap")
class Heatmap(Plot):
    """Means over two axes or dimensions. Cells with no result stay blank."""

    x: str = param(REQUIRED, "The horizontal axis or dimension.")
    y: str = param(REQUIRED, "The vertical one.")

    def shows(self) -> list[str | None]:
        return [self.x, self.y]

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        table = self.table(evidence)
        across, up = _ordered(table, self.x), _ordered(table, self.y)
        means = reduce_by(table, list(dict.fromkeys(filter(None, [self.panels, self.x, self.y]))), "mean")
        low, high = means[VALUE].min(), means[VALUE].max()
        for axes, rows in _panels(canvas, means, self.panels):
            grid = np.full((len(up), len(across)), np.nan)
            cells = rows[self.y].map(shown).map(up.index), rows[self.x].map(shown).map(across.index)
            grid[cells] = rows[VALUE]
            image = axes.imshow(grid, origin="lower", aspect="auto", vmin=low, vmax=high)
            label_categories(axes, across)
            axes.set_yticks(range(len(up)), up)
            axes.set_xticks(axes.get_xticks()[:: 1 + len(across) // 25])
            axes.set_yticks(axes.get_yticks()[:: 1 + len(up) // 25])
            axes.set(xlabel=axis_title(table, self.x), ylabel=axis_title(table, self.y))
            for (row, column), value in np.ndenumerate(grid) if grid.size <= 64 else ():
                ink = "black" if value > (low + high) / 2 else "white"
                axes.text(
                    column, row, shown(float(f"{value:.2g}")), ha="center", va="center", color=ink, size=7
                )
        canvas.colorbar(image, ax=canvas.axes, label=axis_title(table, VALUE))
