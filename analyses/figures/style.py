"""One look for every figure. The palette is Okabe and Ito's, which colour-blind readers can tell apart."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from ...storage.labels import shown

PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
PALETTE += ["#882255", "#332288"]  # Paul Tol's wine and indigo.
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "font.size": 9,
    "image.cmap": "viridis",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType. Many journals refuse the default, Type 3.
    "savefig.dpi": 130,
    "text.parse_math": False,  # A dollar sign in a user's label is a dollar sign.
}


def colours(count: int) -> list[Any]:
    return PALETTE[:count] if count <= len(PALETTE) else list(colormaps["viridis"](np.linspace(0, 1, count)))


def colours_for(labels: Sequence[Any]) -> list[Any]:
    """Three or more numbers run from dark to light in their order. Other labels get colours that stand apart."""
    is_numeric = all(
        isinstance(each, int | float | np.number) and not isinstance(each, bool) for each in labels
    )
    if len(labels) < 3 or not is_numeric:
        return colours(len(labels))
    return list(colormaps["viridis"](0.9 * np.argsort(np.argsort(labels)) / (len(labels) - 1)))


def panels(canvas: Canvas, count: int, size: tuple[float, float] = (4.2, 3.2), **sharing: Any) -> list[Axes]:
    """Axes in rows of up to four, each of `size` inches."""
    columns = min(count, 4)
    rows = math.ceil(count / columns)
    canvas.set_size_inches(size[0] * columns + 1, size[1] * rows + 0.4)
    axes = list(canvas.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def label_categories(axes: Axes, labels: Sequence[Any]) -> None:
    names = [shown(label) for label in labels]
    is_crowded = len(names) * max(map(len, names)) > 45
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axes.set_xticks(range(len(names)), names, **slant)
