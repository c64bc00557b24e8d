"""A network's modules, a row each."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from matplotlib.figure import Figure as Canvas

from ...registry.component import param, register
from ...storage.labels import shown
from ...storage.submission import Submission
from ...storage.view import View
from ..evidence import Evidence, NoEvidence, Query
from ..figures.base import Figure
from ..figures.gallery import first_runs
from ..figures.style import colour_scale


@register("module_gallery")
class ModuleGallery(Figure):
    """Rate maps of the first finished run, with a row for each module, or one row if it has none."""

    maps: str = param("maps", "The stage that made the rate maps.")
    modules: str = param("modules", "A `lattice_modules` stage of those maps.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis.")
    rows: str | None = param(None, "An axis whose labels each get such rows.")
    count: int = param(8, "Most units in a row.", at_least=1, at_most=32)

    def check(self, submission: Submission) -> None:
        for of in (f"{self.maps}.rate_map", f"{self.modules}.membership"):
            Query(of=of, where=self.where).check(submission, self.rows)

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        views = [evidence.sibling(name) for name in evidence.experiments] or [evidence.view]
        runs = [
            (view, run) for view in views for run in first_runs(view, self.modules, self.where, self.rows)
        ]
        if not runs:
            raise NoEvidence("no finished run has these results")
        evidence.note("the first finished run; each image has its own colour scale")
        rows = [row for view, labels in runs for row in self._rows(view, labels)]
        canvas.set_size_inches(1.1 * self.count + 1.4, 1.12 * len(rows) + 0.6)
        grid = canvas.subplots(len(rows), self.count, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for line, (caption, images) in zip(grid, rows, strict=True):
            line[0].set_ylabel(caption, fontsize=8, rotation=0, ha="right", va="center")
            for number, axes in enumerate(line):
                axes.spines[:].set_visible(False)
                if number < len(images):
                    axes.imshow(
                        images[number].T,
                        origin="lower",
                        interpolation="nearest",
                        **colour_scale(images[number]),
                    )

    def _rows(self, view: View, labels: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
        maps = view.load(self.maps, ["rate_map"], labels, "runs")["rate_map"].isel(run=0).values
        found = view.load(self.modules, None, labels, "runs").isel(run=0)
        name, membership = shown(labels.get(self.rows)) if self.rows else "", found["membership"].values
        if np.isnan(membership).all():
            yield f"{name}\nno module", maps
        for number in range(len(np.unique(membership[np.isfinite(membership)]))):
            short, long, angle = (found[each].values[number] for each in ("short_side", "long_side", "angle"))
            own = maps[membership == number]
            yield f"{name}\n{len(own)} units\n{short:.2f} × {long:.2f} m\n{angle:.0f}°", own
