"""A user's own spatial recordings, read from NumPy or netCDF files."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import xarray as xr

from ....errors import suggest
from ...component import REQUIRED, Invalid, param, register
from ..base import Task

MAX_BINS = 512  # Along one side of a map.


def read_array(file: Path, name: str, field: str) -> np.ndarray:
    """The array in a .npy file, or the one called `name` in a .npz or netCDF file, as floats."""
    try:
        if file.suffix.lower() == ".npy":
            return np.load(file).astype(float)
        with (
            np.load(file)
            if file.suffix.lower() == ".npz"
            else xr.open_dataset(file, engine="netcdf4") as arrays
        ):
            if name in arrays:
                return np.asarray(arrays[name], float)
            names = list(arrays)
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        raise Invalid(f"{file} is not a .npy, .npz or netCDF file of numbers: {error}", field) from error
    raise Invalid(f"{file} has no array '{name}'. {suggest(name, names)}", field)


@register("spatial_recording")
class SpatialRecording(Task):
    """Recorded rate maps, or positions with activity, for `recorded_maps`. Use `training: {type: none}`."""

    file: Path = param(REQUIRED, "Maps (unit, x, y), with NaN in unvisited bins; or activity (sample, unit).")
    array: str | None = param(None, "Its name in a .npz or netCDF file: `rate_map` or `activity` by default.")
    positions: Path | None = param(None, "Positions (sample, 2) in metres. It may be the same file.")
    positions_array: str = param("position", "Their name in a .npz or netCDF file.")
    bin_size: float = param(0.05, "Side of a bin, in metres.", above=0)

    def interface(self) -> None:
        return None

    def check(self) -> None:
        self.samples() if self.positions else self.maps()

    def maps(self) -> np.ndarray:
        maps = read_array(self.file, self.array or "rate_map", "file")
        if (
            maps.ndim not in (2, 3)
            or not maps.size
            or not 2 <= min(maps.shape[-2:]) <= max(maps.shape[-2:]) <= MAX_BINS
        ):
            raise Invalid(
                f"rate maps are (unit, x, y) with 2 to {MAX_BINS} bins a side, not {maps.shape}. "
                "If that is activity, give `positions` too.",
                "file",
            )
        return maps.reshape(-1, *maps.shape[-2:])

    def samples(self) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """Positions, activity, and the edges of the bins that cover them. Untracked samples are left out."""
        assert self.positions is not None
        positions = read_array(self.positions, self.positions_array, "positions")
        activity = read_array(self.file, self.array or "activity", "file")
        if positions.shape[1:] != (2,) or activity.ndim not in (1, 2) or len(activity) != len(positions):
            shapes = f"{positions.shape} and {activity.shape}"
            raise Invalid(
                f"positions must be (sample, 2) and activity (sample, unit), not {shapes}", "positions"
            )
        is_tracked = np.isfinite(positions).all(1)
        if not is_tracked.any():
            raise Invalid("no sample has a position", "positions")
        positions, activity = positions[is_tracked], activity[is_tracked].reshape(is_tracked.sum(), -1)
        first = np.floor(positions.min(0) / self.bin_size)
        counts = np.maximum(np.floor(positions.max(0) / self.bin_size) - first + 1, 2)
        if counts.max() > MAX_BINS:
            message = f"positions span {counts.max():.0f} bins; the limit is {MAX_BINS}. Are they in metres?"
            raise Invalid(message, "bin_size")
        x, y = (
            (start + np.arange(count + 1)) * self.bin_size for start, count in zip(first, counts, strict=True)
        )
        return positions, activity, (x, y)
