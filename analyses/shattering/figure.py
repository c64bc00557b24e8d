"""A ring before and after edits."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Canvas

from ...registry.component import param, register
from ...storage.submission import Submission
from ..evidence import VALUE, Evidence, Query
from ..figures.base import Figure, finished


@register("shattered_rings")
class ShatteredRings(Figure):
    """Isomap of the edited ring, before any edit and after the edit of median shattering at each distance.

    It shows the first finished run. Colour is the place on the ring, and a line joins successive places.
    """

    edits: str = param("edits", "A `ring_edits` or `cycle_edits` stage.")

    def check(self, submission: Submission) -> None:
        Query(of=f"{self.edits}.isomap").check(submission)

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        def first_run(variable: str) -> pd.DataFrame:
            table = finished(evidence.table(Query(of=f"{self.edits}.{variable}")), evidence)
            return table[table["run"] == table["run"].iloc[0]].dropna(subset=[VALUE])

        evidence.note("the first finished run")
        shown, after = {"before": first_run("isomap_before")}, first_run("isomap")
        for distance, edits in first_run("shattering").groupby("distance"):
            median = edits.sort_values(VALUE).iloc[len(edits) // 2]
            chosen = (after["distance"] == distance) & (after["edit"] == median["edit"])
            shown[f"distance {distance}\nR = {median[VALUE]:.3f}"] = after[chosen]
        canvas.set_size_inches(2.1 * len(shown), 2.4)
        for axes, (title, table) in zip(
            canvas.subplots(1, len(shown), squeeze=False)[0], shown.items(), strict=True
        ):
            points = table.pivot(index="place", columns="axis", values=VALUE).to_numpy(float)
            axes.plot(*np.vstack([points, points[:1]]).T, color="0.75", linewidth=0.7, zorder=1)
            axes.scatter(*points.T, 18, np.arange(len(points)) / len(points), cmap="hsv", vmax=1, zorder=2)
            axes.set_title(title, fontsize=9)
            axes.set_axis_off()
