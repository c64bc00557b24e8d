"""A user's own spatial recordings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
import xarray as xr

from ....errors import suggest
from ...arrays import CLOCKS, UNLABELLED, read_array
from ...component import REQUIRED, Invalid, param, register
from ...tables import SUFFIXES, Table, read_table
from ..base import Task

MAX_BINS = 512  # Along one side of a map.
BIN_SIZE = 0.05
UNIT_DIMS = ("unit", "units", "cell", "cells", "neuron", "neurons")
METRES = {
    f"{prefix}{name}": size
    for short, long, size in (("", "", 1.0), ("c", "centi", 0.01), ("m", "milli", 0.001))
    for prefix, name in ((short, "m"), (long, "metre"), (long, "metres"), (long, "meter"), (long, "meters"))
}
UNITS = {*METRES, "px", "pix", "pixel", "pixels", "inch", "inches", "um"}


@register("spatial_recording")
class SpatialRecording(Task):
    """Recorded rate maps, or positions with activity, for `recorded_maps`. Use `training: {type: none}`."""

    file: Path = param(REQUIRED, "Maps (unit, x, y), with NaN in unvisited bins; or activity (sample, unit).")
    array: str | None = param(None, "Its name in a file of several: `rate_map` or `activity` by default.")
    positions: Path | None = param(None, "Positions (sample, 2) in metres. It may be the same file.")
    positions_array: str = param("position", "Their name in a file of several.")
    bin_size: float | None = param(
        None,
        "Side of a bin, in metres. Maps need it unless their coordinates say; positions get 0.05.",
        above=0,
    )
    unit_axis: Literal["first", "last"] | None = param(
        None, "Where the units are in a stack of maps whose dimensions have no names.", absent_at=None
    )
    position_columns: tuple[str, str] | None = param(
        None, "In a table of positions. If unset, `x` and `y`, or its only two.", absent_at=None
    )
    header: bool | None = param(
        None,
        "Whether `file`, if it is text, begins with a row of names, where that is not plain.",
        absent_at=None,
    )
    positions_header: bool | None = param(None, "The same for `positions`.", absent_at=None)
    position_scale: float | None = param(
        None, "Metres in one unit of the positions, such as a pixel.", above=0, absent_at=None
    )
    body_part: str | None = param(None, "The one to follow, in a file from DeepLabCut.", absent_at=None)
    least_likelihood: float = param(
        0.6, "In such a file, less likely positions count as lost.", at_least=0, at_most=1, absent_at=0.6
    )

    def __attrs_post_init__(self) -> None:
        if any(file and file.suffix.lower() not in UNLABELLED for file in (self.file, self.positions)):
            object.__setattr__(self, "version", 3)  # Earlier ones missed netCDF's names, units or gaps.
        if self.positions is None and (
            idle := [x for x in ("position_scale", "body_part") if getattr(self, x)]
        ):
            raise Invalid(f"{idle[0]} goes with `positions`", idle[0])

    def interface(self) -> None:
        return None

    def check(self) -> None:
        self.samples() if self.positions else self.maps()

    def pinned(self) -> Self:
        fixed = self.changed(bin_size=self.side())
        if self.positions and self.positions.suffix.lower() in SUFFIXES and not self.position_scale:
            scale = self._tabled_positions(self.positions)[1]
            return fixed if scale == 1 else fixed.changed(position_scale=scale)
        return fixed

    def side(self) -> float:
        """Of a bin, in metres."""
        if self.positions:
            return self.bin_size or BIN_SIZE
        maps = self._labelled_maps()
        sides = [side for dim in maps.dims[1:] if (side := self._spacing(maps[dim]))]
        if not (self.bin_size or sides):
            raise Invalid(
                f"{self.file.name} does not say how large its bins are; give bin_size in metres", "bin_size"
            )
        side = self.bin_size or sides[0]
        if not np.allclose(sides, side, rtol=1e-3):
            sizes = " by ".join(f"{each:g}" for each in sides)
            wanted = f"bin_size is {side:g}" if self.bin_size else "they must be square"
            raise Invalid(
                f"the coordinates in {self.file.name} give bins of {sizes} m, but {wanted}", "bin_size"
            )
        return side

    def _spacing(self, centres: xr.DataArray) -> float | None:
        """In metres; None where the coordinate does not say."""
        if centres.dtype.kind not in "iuf":
            return None
        steps, units = np.diff(centres.values.astype(float)), centres.attrs.get("units")
        if not np.allclose(steps, steps.mean(), rtol=1e-3):
            raise Invalid(
                f"the bins along '{centres.name}' in {self.file.name} are not evenly spaced", "file"
            )
        if units in METRES:
            return float(f"{steps.mean() * METRES[units]:.6g}")
        if self.bin_size is None and (units or (steps != 1).any()):
            raise Invalid(
                f"'{centres.name}' in {self.file.name} rises by {steps.mean():g}, but its `units` are not m, cm "
                "or mm; give bin_size in metres",
                "bin_size",
            )
        return None

    def maps(self) -> np.ndarray:
        return self._labelled_maps().values

    def corner(self) -> list[float]:
        """Of the maps, in metres: 0, unless their coordinates say otherwise."""
        maps, half = self._labelled_maps(), self.side() / 2
        return [
            float(each[0]) * METRES[each.attrs["units"]] - half if each.attrs.get("units") in METRES else 0.0
            for each in (maps[dim] for dim in maps.dims[1:])
        ]

    def _labelled_maps(self) -> xr.DataArray:
        """(unit, x, y), with x and y rising."""
        maps = read_array(self.file, self.array or "rate_map", "file", self.header)
        if maps.ndim == 3:
            maps = maps.transpose(self._unit_dim(maps), ...)
        if maps.ndim not in (2, 3) or not maps.size or not all(2 <= n <= MAX_BINS for n in maps.shape[-2:]):
            raise Invalid(
                f"rate maps are (unit, x, y) with 2 to {MAX_BINS} bins a side, not {maps.shape}. "
                "If that is activity, give `positions` too.",
                "file",
            )
        if [str(dim).lower()[0] for dim in maps.dims[-2:]] == ["y", "x"]:
            maps = maps.transpose(..., maps.dims[-1], maps.dims[-2])
        placed = [dim for dim in maps.dims[-2:] if dim in maps.coords and maps[dim].dtype.kind in "iuf"]
        maps = maps.sortby(placed) if placed else maps
        return maps if maps.ndim == 3 else maps.expand_dims("map")

    def _unit_dim(self, maps: xr.DataArray) -> str:
        dims = list(map(str, maps.dims))
        named = [dim for dim in dims if dim.lower() in UNIT_DIMS]
        named = named or [dim for dim in dims if dim.lower()[0] not in "xy"]
        if len(named) == 1:
            return named[0]
        looks_last = self.file.suffix.lower() == ".mat" or maps.shape[0] == maps.shape[1] != maps.shape[2]
        if self.unit_axis is None and looks_last:
            raise Invalid(
                f"the maps of shape {maps.shape} in {self.file.name} could be (unit, x, y) or (x, y, unit); "
                "say which with `unit_axis: first` or `last`",
                "unit_axis",
            )
        return dims[-1 if self.unit_axis == "last" else 0]

    def _positions(self, file: Path) -> xr.DataArray:
        """(sample, 2), in metres."""
        if file.suffix.lower() in SUFFIXES:
            values, scale = self._tabled_positions(file)
            return xr.DataArray(values * scale)
        if idle := [key for key in ("position_columns", "body_part") if getattr(self, key)]:
            raise Invalid(f"{file.name} is not a table, so it has no columns", idle[0])
        positions = read_array(file, self.positions_array, "positions")
        units = positions.attrs.get("units", "m")
        if units not in METRES and not self.position_scale:
            raise Invalid(
                f"positions cannot be in '{units}'. {suggest(units, ['m', 'cm', 'mm'])}", "positions"
            )
        if positions.ndim == 2 and positions.shape[0] == 2 != positions.shape[1]:
            positions = positions.T
        if positions.ndim == 2 and list(positions[positions.dims[1]].values) == ["y", "x"]:
            positions = positions[:, ::-1]
        if positions.ndim == 2 and sum(map(_is_clock, positions.values.T)) == 1:
            raise Invalid(
                f"a column of the positions in {file.name} counts time, and is no x or y", "positions"
            )
        return positions * (self.position_scale or METRES[units])

    def _tabled_positions(self, file: Path) -> tuple[np.ndarray, float]:
        """As they are written, and the metres in their unit."""
        try:
            table = read_table(file, self.positions_header, keep_gaps=True)
            if table.body_parts:
                return self._tracked(table), self.position_scale or 1
            if self.body_part:
                raise table.fault("it is not from DeepLabCut, so it has no `body_part`")
            names = self.position_columns or _position_columns(table)
            values = np.column_stack([table.numbers(name, may_be_blank=True) for name in names])
            return values, self.position_scale or _named_scale(table, names)
        except Invalid as error:
            raise Invalid(str(error).replace("`header:", "`positions_header:"), "positions") from None

    def _tracked(self, table: Table) -> np.ndarray:
        """In pixels, with NaN where DeepLabCut was unsure."""
        parts = table.body_parts
        named = self.body_part or (self.position_columns or ("",))[0].removesuffix("_x")
        if (part := named or (parts[0] if len(parts) == 1 else "")) not in parts:
            raise table.fault(f"say which `body_part` to follow. {suggest(part, parts)}")
        if self.position_scale is None:
            raise table.fault("DeepLabCut measures in pixels; give the metres in one as `position_scale`")
        positions = np.column_stack([table.numbers(f"{part}_{axis}", may_be_blank=True) for axis in "xy"])
        if f"{part}_likelihood" in table.cells:
            is_sure = table.numbers(f"{part}_likelihood", may_be_blank=True) >= self.least_likelihood
            positions[~is_sure] = np.nan
        return positions

    def _activity(self, positions: xr.DataArray) -> np.ndarray:
        """(sample, ...), if either of its axes can be the samples."""
        activity = read_array(self.file, self.array or "activity", "file", self.header)
        if "column" in activity.coords:
            if self.file == self.positions:
                raise Invalid(
                    "a table of activity holds only units; put the positions in another", "positions"
                )
            if times := [name for name in activity["column"].values if _names_time(name)]:
                raise Invalid(f"every column of {self.file.name} is a unit; remove '{times[0]}'", "file")
        if activity.ndim != 2 or positions.ndim != 2:
            return activity.values
        is_named_last = self.file.suffix.lower() not in UNLABELLED and activity.dims[1] == positions.dims[0]
        is_last = is_named_last or activity.shape[0] != len(positions) == activity.shape[1]
        return activity.values.T if is_last else activity.values

    def samples(self) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Positions, activity, and the edges of the bins that cover them. Untracked samples are left out."""
        assert self.positions is not None
        tracked, side = self._positions(self.positions), self.side()
        positions, activity = tracked.values, self._activity(tracked)
        if positions.shape[1:] != (2,) or activity.ndim not in (1, 2) or len(activity) != len(positions):
            shapes = f"{positions.shape} and {activity.shape}"
            raise Invalid(
                f"positions must be (sample, 2) and activity (sample, unit), not {shapes}", "positions"
            )
        is_tracked = np.isfinite(positions).all(1)
        if not is_tracked.any():
            raise Invalid("no sample has a position", "positions")
        positions, activity = positions[is_tracked], activity[is_tracked].reshape(is_tracked.sum(), -1)
        first = np.floor(positions.min(0) / side)
        counts = np.maximum(np.floor(positions.max(0) / side) - first + 1, 2)
        if counts.max() > MAX_BINS:
            raise Invalid(
                f"positions span {counts.max():.0f} bins; the limit is {MAX_BINS}. Are they in metres? If not, give "
                "the metres in their unit, as in `position_scale: 0.01` for centimetres",
                "bin_size",
            )
        x, y = ((start + np.arange(count + 1)) * side for start, count in zip(first, counts, strict=True))
        return positions, activity, (x, y)


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.lower()))


def _names_time(name: str) -> bool:
    return (
        bool(_words(name))
        and _words(name) <= {*CLOCKS, "s", "ms", "sec", "seconds"}
        and not name[-1].isdigit()
    )


def _is_clock(values: np.ndarray) -> bool:
    """No animal that is tracked in an arena moves the same way at every sample."""
    return len(values) >= 20 and bool((np.diff(values) > 0).all())


def _named_scale(table: Table, names: Sequence[str]) -> float:
    """The metres in the unit that columns such as `x_cm` or `X (mm)` name; 1 if they name none."""
    units = {unit for name in names for unit in _words(name) & UNITS}
    scales = {METRES.get(unit, 0) for unit in units} or {1.0}
    if len(scales) > 1 or 0 in scales:
        found = " and ".join(sorted(units))
        raise table.fault(f"the positions are in {found}; give the metres in one unit as `position_scale`")
    return scales.pop()


def _position_columns(table: Table) -> list[str]:
    by_name = {name.lower(): name for name in table.cells}
    if {"x", "y"} <= by_name.keys():
        return [by_name["x"], by_name["y"]]
    x, y = ([name for name in table.cells if _words(name) - UNITS == {axis}] for axis in "xy")
    if len(x) == len(y) == 1:
        return [*x, *y]
    names = table.data_columns()
    if len(names) != 2:
        raise table.fault(f"say which two of {names} are x and y with `position_columns`")
    if clocks := [x for x in names if _names_time(x) or _is_clock(table.numbers(x, may_be_blank=True))]:
        raise table.fault(f"'{clocks[0]}' seems to count time. Name x and y with `position_columns`")
    return names[::-1] if "y" in _words(names[0]) and "x" in _words(names[1]) else names
