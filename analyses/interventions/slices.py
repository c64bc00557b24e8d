"""From an earlier stage's result to one value for each unit."""

from collections.abc import Sequence
from typing import Any

import attrs
import xarray as xr

from ...errors import suggest
from ...registry.component import Invalid, param, schema
from ...storage.labels import same


@schema
class Slice:
    where: dict[str, Any] = param(
        attrs.Factory(dict), "A label for each other dimension of that result, or several to average."
    )
    minus: dict[str, Any] = param(
        attrs.Factory(dict), "Subtract the values at these labels in place of those."
    )

    def dims_left(self, of: str, dims: Sequence[str]) -> tuple[str, ...]:
        """A result's `step` is the one that is being measured, so it needs no label."""
        dims = [dim for dim in dims if dim != "step"]
        for field, known in (("where", dims), ("minus", list(self.where))):
            if strays := [name for name in getattr(self, field) if name not in known]:
                lacks = f"{of} has no dimension" if field == "where" else "`where` gives no label for"
                raise Invalid(f"{lacks} '{strays[0]}'. {suggest(strays[0], known)}", field)
        return tuple(dim for dim in dims if dim not in self.where)

    def sliced(self, values: xr.DataArray) -> xr.DataArray:
        chosen = _mean_at(values, self.where)
        return chosen - _mean_at(values, self.where | self.minus) if self.minus else chosen


def _mean_at(values: xr.DataArray, where: dict[str, Any]) -> xr.DataArray:
    for dim, wanted in where.items():
        labels, places = values[dim].values.tolist(), []
        for each in wanted if isinstance(wanted, list) else [wanted]:
            if not (found := [place for place, label in enumerate(labels) if same(label, each)]):
                raise Invalid(f"'{values.name}' has no {dim} {each!r}. {suggest(each, labels)}", "where")
            places += found
        values = values.isel({dim: places}).astype(float).mean(dim, skipna=False)
    return values
