"""Flow fields, with the fixed points that shape them."""

from typing import Any

import attrs
import numpy as np
from matplotlib.figure import Figure as Canvas

from ...registry.component import REQUIRED, param, register
from ...storage.submission import Submission
from ..evidence import Evidence, NoEvidence, Query
from .base import Figure
from .style import PALETTE, panels


@register("flow_field")
class FlowField(Figure):
    """A panel for each input that a `fixed_points` stage held, in the first finished run that is selected.

    Stable points are filled and the others are open.
    """

    of: str = param(REQUIRED, "The name of the stage.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis or for `input`.")

    def check(self, submission: Submission) -> None:
        Query(of=f"{self.of}.flow", where=self.where).check(submission)

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        runs = evidence.view.load(self.of, ["grid", "flow", "location", "eigenvalue"], self.where, "runs")
        done = np.flatnonzero(runs["state"].values == "done")
        if not done.size:
            raise NoEvidence("no finished run has these results")
        run = runs.isel(run=done[0])
        if len(done) > 1:
            evidence.note(f"the first of {len(done)} finished runs")
        evidence.note("filled: stable fixed points; open: unstable ones")
        run = run if "input" in run.dims else run.expand_dims("input")
        all_axes = panels(canvas, run.sizes["input"], (3.2, 3.0), sharex=True, sharey=True)
        for index, axes in enumerate(all_axes):
            held = run.isel(input=index)
            grid, flow = (held[name].transpose("component", ...).values for name in ("grid", "flow"))
            axes.quiver(*grid, *flow, np.hypot(*flow), angles="xy", cmap="viridis")
            faces = np.where(held["eigenvalue"].isel(mode=0) < 1, PALETTE[1], "white")
            x, y = held["location"].values.T
            axes.scatter(x, y, s=60, c=faces, edgecolors=PALETTE[1], linewidths=1.5)
            axes.set(title=f"input = {held['input'].item()}", xlabel="component 1")
        all_axes[0].set_ylabel("component 2")
