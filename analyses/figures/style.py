"""One look for every figure. The palette is Okabe and Ito's, which colour-blind readers can tell apart."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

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


NARROW = 4.5  # Inches. A narrower figure, such as one column of a paper, has its legend above it.
MOST_IN_LEGEND, MOST_TICKS = 10, 8


def is_numeric(labels: Sequence[Any]) -> bool:
    return all(isinstance(each, int | float | np.number) and not isinstance(each, bool) for each in labels)


def colours(count: int) -> list[Any]:
    return PALETTE[:count] if count <= len(PALETTE) else list(colormaps["turbo"](np.linspace(0, 1, count)))


def colours_for(labels: Sequence[Any]) -> list[Any]:
    """Three or more numbers run from dark to light in their order. Other labels get colours that stand apart."""
    if len(labels) < 3 or not is_numeric(labels):
        return colours(len(labels))
    shades = colormaps["viridis"](0.9 * np.argsort(np.argsort(labels)) / (len(labels) - 1))
    return [shade if label == label else "0.5" for label, shade in zip(labels, shades, strict=True)]


def colour_scale(values: Any) -> dict[str, Any]:
    """For `imshow`. Values of both signs get two hues, with white at 0. What is missing is grey."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    if min(-low, high) > 1e-6 * (high - low):
        name, low, high = "RdBu_r", -max(-low, high), max(-low, high)
    else:
        name = "viridis"
    return {"cmap": colormaps[name].with_extremes(bad="0.8"), "vmin": low, "vmax": high}


def width_of(canvas: Canvas) -> float:
    """The width that the figure will have in the end, if that is fixed."""
    return (getattr(canvas, "wanted_size", None) or (math.inf,))[0]


def label_width(canvas: Canvas) -> int:
    """In characters, for a label that runs up the side of a panel."""
    return 42 if width_of(canvas) > NARROW else 20


def panels(canvas: Canvas, count: int, size: tuple[float, float] = (4.2, 3.2), **sharing: Any) -> list[Axes]:
    """Axes in rows of up to four, each of `size` inches."""
    if lent := getattr(canvas, "lent", None):
        return lent(count)
    columns = int(min(count, 4, max(1, width_of(canvas) / 1.6)))
    width, height = getattr(canvas, "wanted_size", None) or (math.inf, math.inf)
    if height / math.ceil(count / columns) < 1.8 and width / count > 1.05:  # Too low for a second row.
        columns = count
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    canvas.set_size_inches(size[0] * columns + 1, size[1] * rows + 0.4)
    axes = list(canvas.subplots(rows, columns, squeeze=False, **sharing).flat)
    for spare in axes[count:]:
        spare.remove()
    return axes[:count]


def legend(canvas: Canvas, handles: Sequence[Any], title: str | None = None) -> None:
    longest, width = max(len(each.get_label()) for each in handles), width_of(canvas)
    if width < NARROW:
        columns = max(1, int(width / (0.45 + 0.062 * longest)))
        compact: dict[str, Any] = {
            "fontsize": 8,
            "title_fontsize": 8,
            "handlelength": 1.2,
            "columnspacing": 1,
        }
        canvas.legend(handles=handles, title=title, loc="outside upper center", ncols=columns, **compact)
        return
    columns = math.ceil(len(handles) / 16)
    canvas.legend(handles=handles, title=title, loc="outside right center", ncols=columns)
    canvas.set_figwidth(canvas.get_figwidth() + (0.06 * longest + 0.5) * columns - 0.5)


def room_in(axes: Axes) -> float:
    """About how many characters fit along the bottom of a panel."""
    canvas: Any = axes.get_figure()
    spec = axes.get_subplotspec()
    width = width_of(canvas) if width_of(canvas) < math.inf else canvas.bbox.width / canvas.dpi
    return 11 * (width - 1) / (spec.get_gridspec().ncols if spec else 1)


def label_categories(axis: Axis, labels: Sequence[Any]) -> None:
    """Numbers are thinned until they fit. Names are slanted, and thinned only if they would still overlap."""
    names, is_across = [shown(label) for label in labels], axis is axis.axes.xaxis
    if is_numeric(labels):
        short = [
            shown(float(f"{each:.2g}")) if len(name) > 5 and "." in name else name
            for each, name in zip(labels, names, strict=True)
        ]
        names = short if len(set(short)) == len(names) else names
    room, longest = room_in(axis.axes), max(map(len, names))
    if is_numeric(labels):
        most = min(MOST_TICKS, max(5, int(room / (longest + 2)))) if is_across else MOST_TICKS + 2
    else:
        most = max(4, int(room / 1.5)) if is_across else 26
    places = range(0, len(names), math.ceil(len(names) / most))
    is_crowded = is_across and len(places) * (longest + 0.5) > room
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    small: dict[str, Any] = {"fontsize": 7} if len(places) > 12 or (is_crowded and room < 30) else {}
    axis.set_ticks(places, [names[each] for each in places], **slant | small)


def _on_log_axis(value: float, _: int) -> str:
    """Far from 1, a power of ten is written as one, so that its neighbours have room."""
    if value > 0 and abs(power := math.log10(value)) >= 4 and math.isclose(power, round(power)):
        return "10" + str(round(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{value:g}"


def logarithmic(axes: Axes, which: str, values: Any) -> bool:
    """Whether the scale had to be linear near 0, so that values at or below it are not lost."""
    values = np.asarray(values, float)[np.isfinite(np.asarray(values, float))]
    axis, sizes = getattr(axes, f"{which}axis"), np.abs(values[values != 0])
    if is_broken := bool((values <= 0).any()):
        near = 10 ** np.floor(np.log10(sizes.min())) if sizes.size else 1
        getattr(axes, f"set_{which}scale")("symlog", linthresh=near, linscale=0.5)
        axis.get_major_locator().set_params(numticks=6)
        axes.autoscale_view()
        if values.min() == 0:
            getattr(axes, f"set_{which}lim")(-0.25 * near, None)
    else:
        getattr(axes, f"set_{which}scale")("log")
        low, high = axis.get_view_interval()
        if high < 30 * low:  # Too few powers of ten to read the scale from.
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 4 * low else MaxNLocator(4))
    axis.set_major_formatter(FuncFormatter(_on_log_axis))
    axis.set_minor_formatter(NullFormatter())
    return is_broken
