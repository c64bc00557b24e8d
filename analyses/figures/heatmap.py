"""Means over two axes or dimensions, as colours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from ...registry.component import REQUIRED, param, register
from ...storage.labels import shown
from ..evidence import VALUE, Evidence
from .base import Plot, axis_title, coverage
from .charts import note_gaps, ordered, titled_panels
from .style import colour_scale, label_categories, label_width, room_in

MOST_HATCHED = 2000  # Cells. In a larger map they are too small for it, and are faded.


@register("heatmap")
class Heatmap(Plot):
    """Means over two axes or dimensions.

    A cell in which some runs have no value is hatched, and says how many have one. A cell with no value is grey.
    """

    x: str = param(REQUIRED, "The horizontal axis or dimension.")
    y: str = param(REQUIRED, "The vertical one.")

    def shows(self) -> list[str | None]:
        return [self.x, self.y]

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        plot, table = self.apart(self.table(evidence), evidence)
        note_gaps(table, evidence)
        cells = coverage(table, list(dict.fromkeys(filter(None, [plot.panels, self.x, self.y]))))
        across, up, scale = (
            ordered(cells, self.x),
            ordered(cells, self.y),
            colour_scale(cells["mean"].to_numpy()),
        )
        for axes, rows in titled_panels(canvas, cells, plot.panels, sharex=True, sharey=True):
            grids = np.full((3, len(up), len(across)), np.nan)
            places = (
                rows[name].map(shown).map({shown(label): place for place, label in enumerate(labels)})
                for name, labels in ((self.y, up), (self.x, across))
            )
            grids[:, *places] = rows[["mean", "have", "could"]].to_numpy(float).T
            image = axes.imshow(grids[0], origin="lower", aspect="auto", interpolation="nearest", **scale)
            label_categories(axes.xaxis, across)
            label_categories(axes.yaxis, up)
            axes.set(xlabel=axis_title(table, self.x), ylabel=axis_title(table, self.y))
            _mark(axes, image, *grids)
        if ((cells["have"] > 0) & (cells["have"] < cells["could"])).any():
            evidence.note("hatched or faded: mean of only the runs with a value")
        if not cells["have"].all():
            evidence.note("grey: no run has a value")
        canvas.colorbar(image, ax=canvas.axes, label=axis_title(table, VALUE, label_width(canvas)))


def _ink(colour: Any) -> str:
    return "black" if np.dot(colour[:3], [0.3, 0.59, 0.11]) > 0.5 else "white"


def _mark(axes: Axes, image: AxesImage, means: np.ndarray, have: np.ndarray, could: np.ndarray) -> None:
    is_partial = (have > 0) & (have < could)
    if is_partial.sum() > MOST_HATCHED:
        image.set_alpha(np.where(is_partial, 0.4, 1))
        return
    for row, column in np.argwhere(is_partial):
        ink = _ink(image.to_rgba(means[row, column]))
        axes.add_patch(
            Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, hatch="///", color=ink, linewidth=0)
        )
    if means.size > 64 or 3.5 * means.shape[1] > room_in(axes):
        return
    size = 7 if room_in(axes) > 6 * means.shape[1] else 5.5
    for (row, column), mean in np.ndenumerate(means):
        lines = [shown(float(f"{mean:.2g}"))] * bool(have[row, column] > 0)
        lines += [f"{have[row, column]:.0f} of {could[row, column]:.0f}"] * bool(
            have[row, column] < could[row, column]
        )
        colour = image.to_rgba(np.ma.masked_invalid([mean]))[0]
        backing = {"facecolor": colour, "linewidth": 0, "pad": 1} if is_partial[row, column] else None
        axes.text(
            column,
            row,
            "\n".join(lines),
            ha="center",
            va="center",
            color=_ink(colour),
            size=size,
            bbox=backing,
        )
