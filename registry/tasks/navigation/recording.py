"""A user's own spatial recordings."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
import xarray as xr

from ....errors import suggest
from ...arrays import UNLABELLED, read_array
from ...component import REQUIRED, Invalid, param, register
from ...tables import SUFFIXES, read_table
from ..base import Task

MAX_BINS = 512  # Along one side of a map.
BIN_SIZE = 0.05
UNIT_DIMS = ("unit", "units", "cell", "cells", "neuron", "neurons")
METRES = {
    f"{prefix}{name}": size
    for short, long, size in (("", "", 1.0), ("c", "centi", 0.01), ("m", "milli", 0.001))
    for prefix, name in ((short, "m"), (long, "metre"), (long, "metres"), (long, "meter"), (long, "meters"))
}


@register("spatial_recording")
class SpatialRecording(Task):
    """Recorded rate maps, or positions with activity, for `recorded_maps`. Use `training: {type: none}`."""

    file: Path = param(REQUIRED, "Maps (unit, x, y), with NaN in unvisited bins; or activity (sample, unit).")
    array: str | None = param(None, "Its name in a file of several: `rate_map` or `activity` by default.")
    positions: Path | None = param(None, "Positions (sample, 2) in metres. It may be the same file.")
    positions_array: str = param("position", "Their name in a file of several.")
    bin_size: float | None = param(
        None, "Side of a bin, in metres. If unset, that of the maps' coordinates, or else 0.05.", above=0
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

    def __attrs_post_init__(self) -> None:
        if any(file and file.suffix.lower() not in UNLABELLED for file in (self.file, self.positions)):
            object.__setattr__(self, "version", 2)  # Version 1 ignored netCDF's names, coordinates and units.

    def interface(self) -> None:
        return None

    def check(self) -> None:
        self.samples() if self.positions else self.maps()

    def pinned(self) -> Self:
        return self.changed(bin_size=self.side())

    def side(self) -> float:
        """Of a bin, in metres."""
        if self.positions or self.file.suffix.lower() in UNLABELLED:
            return self.bin_size or BIN_SIZE
        maps = self._labelled_maps()
        sides = [side for dim in maps.dims[1:] if (side := self._spacing(maps[dim]))]
        side = self.bin_size or (sides[0] if sides else BIN_SIZE)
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
            return xr.DataArray(self._tabled_positions(file))
        if self.position_columns:
            raise Invalid(f"{file.name} is not a table, so it has no columns", "position_columns")
        positions = read_array(file, self.positions_array, "positions")
        units = positions.attrs.get("units", "m")
        if units not in METRES:
            raise Invalid(
                f"positions cannot be in '{units}'. {suggest(units, ['m', 'cm', 'mm'])}", "positions"
            )
        if positions.ndim == 2 and positions.shape[0] == 2 != positions.shape[1]:
            positions = positions.T
        if positions.ndim == 2 and list(positions[positions.dims[1]].values) == ["y", "x"]:
            positions = positions[:, ::-1]
        return positions * METRES[units]

    def _tabled_positions(self, file: Path) -> np.ndarray:
        try:
            table = read_table(file, self.positions_header, keep_gaps=True)
            by_name = {name.lower(): name for name in table.cells}
            named = [by_name[axis] for axis in "xy"] if {"x", "y"} <= by_name.keys() else None
            names = self.position_columns or named or table.data_columns()
            if len(names) != 2:
                raise table.fault(f"say which two of {list(names)} are x and y with `position_columns`")
            return np.column_stack([table.numbers(name, may_be_blank=True) for name in names])
        except Invalid as error:
            raise Invalid(str(error).replace("`header:", "`positions_header:"), "positions") from None

    def _activity(self, positions: xr.DataArray) -> np.ndarray:
        """(sample, ...), if either of its axes can be the samples."""
        activity = read_array(self.file, self.array or "activity", "file", self.header)
        if "column" in activity.coords:
            if self.file == self.positions:
                raise Invalid(
                    "a table of activity holds only units; put the positions in another", "positions"
                )
            if times := [name for name in activity["column"].values if name.lower() in ("t", "time")]:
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
            message = f"positions span {counts.max():.0f} bins; the limit is {MAX_BINS}. Are they in metres?"
            raise Invalid(message, "bin_size")
        x, y = ((start + np.arange(count + 1)) * side for start, count in zip(first, counts, strict=True))
        return positions, activity, (x, y)
