"""What figures are drawn on: a matplotlib figure of their own, or a user's axes."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ModelsysError
from .style import NARROW, STYLE, width_of


class OwnCanvas(Figure):
    """It shows itself in a notebook without pyplot, and is saved with the project's fonts and resolution."""

    wanted_size: tuple[float, float] | None = None

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with rc_context(STYLE):
            super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


class BorrowedCanvas:
    """Stands in for a figure, and hands out a user's axes. It leaves the rest of their figure as it is."""

    def __init__(self, axes: Axes | Sequence[Axes]) -> None:
        self.axes: list[Axes] = list(np.ravel(np.asarray(axes, object)))
        if not self.axes or not all(isinstance(each, Axes) for each in self.axes):
            raise ModelsysError("`ax` must be matplotlib axes, or a list of them")
        self.figure: Any = self.axes[0].get_figure()
        self.wanted_size = (self.get_figwidth(), 0.0)

    def lent(self, count: int) -> list[Axes]:
        if count != len(self.axes):
            raise ModelsysError(f"this figure has {count} panels, and was given {len(self.axes)} axes")
        return self.axes

    def subplots(self, nrows: int = 1, ncols: int = 1, squeeze: bool = True, **options: Any) -> Any:
        for axes in self.lent(nrows * ncols):
            axes.set(**options.get("subplot_kw", {}))
        grid = np.array(self.axes, object).reshape(nrows, ncols)
        return grid if not squeeze else grid.item() if grid.size == 1 else grid.squeeze()

    def add_subplot(self) -> Axes:
        return self.lent(1)[0]

    def get_figwidth(self) -> float:
        return float(self.axes[0].get_window_extent().width / self.figure.dpi)

    def set_size_inches(self, *_: Any) -> None:
        """The size is the user's."""

    set_figwidth = set_size_inches

    def legend(self, *args: Any, **options: Any) -> Any:
        return self.axes[-1].legend(
            *args,
            **options
            | {"loc": "lower center", "bbox_to_anchor": (0.5, 1 + 0.15 * bool(self.axes[-1].get_title()))},
        )

    def colorbar(self, mappable: Any, **options: Any) -> Any:
        return self.figure.colorbar(mappable, **options | {"ax": self.axes})

    def suptitle(self, text: str, **options: Any) -> None:
        if len(self.axes) == 1:
            self.axes[0].set_title(text, **options)

    def supxlabel(self, text: str, **options: Any) -> None:
        first = self.axes[0]
        first.annotate(
            text, (0.5, 0), (0, -4), first.xaxis.label, "offset points", ha="center", va="top", **options
        )


def caption(canvas: Any, title: str | None, notes: Sequence[str]) -> None:
    if title and isinstance(canvas, OwnCanvas) and canvas.legends and width_of(canvas) < NARROW:
        above = canvas.legends[0]  # It stands where the title would.
        lines = textwrap.fill(title, int(15 * canvas.get_figwidth())), above.get_title().get_text()
        above.set_title("\n".join(filter(None, lines)))
        above.get_title().set(multialignment="center", fontsize=8)
    elif title:
        canvas.suptitle(textwrap.fill(title, max(20, int(11 * canvas.get_figwidth()))))
    if notes:
        canvas.supxlabel(
            textwrap.fill("; ".join(notes), max(36, int(18 * canvas.get_figwidth()))),
            fontsize=7 if canvas.get_figwidth() > NARROW else 6,
            color="0.35",
        )
