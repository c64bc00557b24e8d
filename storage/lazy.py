"""Results as dask arrays, with a chunk for each run, which is read only when it is computed."""

import uuid
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import attrs
import numpy as np

from .files import Arrays, StoreError, arrays_in, open_netcdf
from .result import RESULTS, Result


def require_dask() -> None:
    if find_spec("dask") is None:
        raise StoreError('lazy=True needs dask. In the modelsys checkout: pip install ".[lazy]"')


@attrs.define
class Outliner:
    """Reads a result's labels, and gives stand-ins for its arrays that have their form but take no memory."""

    names: Sequence[str]
    _last: Arrays = attrs.Factory(dict)  # Labels may be as large as the data, so equal ones are kept once.

    def __call__(self, result: Result) -> tuple[Arrays, Arrays]:
        with result.verified(RESULTS) as file, open_netcdf(file) as whole:
            own = whole[[name for name in self.names if name in whole]]
            for dim, labels in arrays_in(own, ())[1].items():
                if dim not in self._last or not np.array_equal(labels, self._last[dim]):
                    self._last[dim] = labels
            arrays = {
                str(name): np.broadcast_to(np.zeros((), each.dtype), each.shape)
                if each.ndim and each.dtype.kind in "fiub"
                else each.values
                for name, each in own.data_vars.items()
            }
            return arrays, {str(dim): self._last[str(dim)] for dim in own.dims}


def chunked(
    owners: np.ndarray, inner: tuple[int, ...], dtype: np.dtype, values_of: Callable[[int], Any]
) -> Any:
    """`owners` has the number of each cell's run, for which `values_of` gives an array shaped `inner`."""
    import dask.array

    def chunk(block_id: tuple[int, ...]) -> np.ndarray:
        return values_of(owners[block_id[: owners.ndim]]).reshape((1,) * owners.ndim + inner)

    chunks = (*((1,) * size for size in owners.shape), *((size,) for size in inner))
    meta = np.empty((0,) * len(chunks), dtype)
    return dask.array.map_blocks(chunk, name=uuid.uuid4().hex, chunks=chunks, dtype=dtype, meta=meta)
