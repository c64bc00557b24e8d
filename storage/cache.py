"""The small arrays of many results in one file, since opening ten thousand takes most of a minute.

Entries go by the result's id, which is new whenever it is computed, so none can be out of date.
"""

import io
import json
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

import numpy as np

from .backends.base import Backend
from .files import Arrays
from .result import Result

WORTH_IT = 100  # Results that have to be read, before a cache is written.
LARGEST, FULL = 2**16, 2**28  # Bytes of one result's arrays, and of a cache.


class ArrayCache:
    """For some variables of one stage. It is only ever a saving: damage, or a read-only store, costs time."""

    def __init__(self, backend: Backend, subject: Sequence[str], names: Sequence[str], runs: int) -> None:
        self._backend, self._names = backend, names
        self._file = f"cache/{sha256(json.dumps([subject, names]).encode()).hexdigest()[:16]}.npz"
        self._is_on = runs >= WORTH_IT
        self._stored: dict[str, tuple[Arrays, Arrays]] | None = None
        self._used: dict[str, tuple[Arrays, Arrays]] = {}
        self._added = self._bytes = 0

    def arrays(self, result: Result) -> tuple[Arrays, Arrays]:
        if not self._is_on:
            return result.arrays(self._names)
        if self._stored is None:
            self._stored = self._load()
        if entry := self._stored.get(result.id):
            self._used[result.id] = entry
            return entry
        entry = result.arrays(self._names)
        size = sum(
            np.inf if array.dtype.hasobject else array.nbytes for part in entry for array in part.values()
        )
        if size <= LARGEST and self._bytes + size <= FULL:
            self._used[result.id] = entry
            self._added, self._bytes = self._added + 1, self._bytes + int(size)
        return entry

    def save(self, is_whole: bool) -> None:
        """If the whole stage was asked for, the entries that went unused are of results that it no longer has."""
        if self._added < WORTH_IT:
            return
        groups: dict[tuple, list[str]] = {}  # Results of the same form are stacked, and share their labels.
        entries = self._used if is_whole else (self._stored or {}) | self._used
        for name, (arrays, labels) in entries.items():
            shapes = [(n, a.dtype, a.shape) for n, a in arrays.items()]
            groups.setdefault((*shapes, *((n, a.dtype, a.tobytes()) for n, a in labels.items())), []).append(
                name
            )
        filed: Arrays = {}
        index = []
        for number, ids in enumerate(groups.values()):
            arrays, labels = entries[ids[0]]
            index.append([ids, list(arrays), list(labels)])
            filed |= {
                f"{number} a{n}": np.stack([entries[i][0][name] for i in ids])
                for n, name in enumerate(arrays)
            }
            filed |= {f"{number} l{n}": each for n, each in enumerate(labels.values())}
        np.savez(content := io.BytesIO(), index=np.frombuffer(json.dumps(index).encode(), np.uint8), **filed)  # type: ignore[arg-type]
        with suppress(OSError):
            self._backend.write(self._file, content.getvalue())

    def _load(self) -> dict[str, tuple[Arrays, Arrays]]:
        entries = {}
        try:
            content = self._backend.read(self._file)
        except (FileNotFoundError, PermissionError):
            return {}
        try:
            with np.load(io.BytesIO(content)) as filed:  # A zip file has checksums.
                for number, (ids, names, dims) in enumerate(json.loads(filed["index"].tobytes())):
                    stacks = {name: filed[f"{number} a{n}"] for n, name in enumerate(names)}
                    labels = {dim: filed[f"{number} l{n}"] for n, dim in enumerate(dims)}
                    for row, each in enumerate(ids):
                        entries[each] = {name: stack[row, ...] for name, stack in stacks.items()}, labels
        except Exception:  # Damage to an archive shows as almost any error.
            return {}
        self._bytes = len(content)
        return entries
