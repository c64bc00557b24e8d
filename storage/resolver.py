"""From a stage's key, by way of what it reads, to its address and result."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from .format1 import result_of_variant
from .result import Result
from .stages import StageStore, address_of


class Resolver:
    """Follows a graph of keys to addresses and results, reading each record once."""

    def __init__(
        self,
        stages: StageStore,
        reads: Mapping[str, Sequence[str]],
        shorter_forms: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.stages, self.reads = stages, reads
        self.shorter_forms = (
            shorter_forms or {}
        )  # The shorter trainings by way of which a search comes to each.
        self._found: dict[str, Result | None] = {}
        self._addresses: dict[str, str | None] = {}
        self._failures: dict[str, dict[str, Any] | None] = {}
        self._states: dict[str, str] = {}

    @cached_property
    def _seen(self) -> StageStore:
        return StageStore(self.stages.backend.surveyed(self.reads))

    def address(self, key: str) -> str | None:
        """None while something that the stage reads is unfinished."""
        if key not in self._addresses:
            read = [self.result(each) for each in self.reads.get(key, ())]
            ids = [result.id for result in read if result]
            self._addresses[key] = address_of(key, ids) if len(ids) == len(read) else None
        return self._addresses[key]

    def addresses(self, key: str) -> list[str]:
        """Where work on a stage may be under way, or have failed. The furthest comes first."""
        return list(filter(None, map(self.address, [key, *reversed(self.shorter_forms.get(key, ()))])))

    def result(self, key: str) -> Result | None:
        if key not in self._found:
            address, at = self.address(key), self._seen.at
            self._found[key] = (at(address) or result_of_variant(key, address, at)) if address else None
        return self._found[key]

    def with_ancestors(self, keys: Iterable[str]) -> set[str]:
        reached, pending = set(), list(keys)
        while pending:
            if (key := pending.pop()) not in reached:
                reached.add(key)
                pending += self.reads.get(key, ())
        return reached

    def disregard(self, key: str, state: str = "pending") -> None:
        """Treat a stage as unfinished. Call it before asking about anything that reads the stage."""
        self._found[key], self._states[key] = None, state
        if state == "stopped":
            self._failures[key] = None

    def failure(self, key: str) -> dict[str, Any] | None:
        """Why an unfinished stage failed, or why something that it reads did."""
        if self.result(key) is not None:
            return None
        if key not in self._failures:
            if self.address(key):
                self._failures[key] = next(filter(None, map(self._seen.failure, self.addresses(key))), None)
            else:
                self._failures[key] = next(filter(None, map(self.failure, self.reads[key])), None)
        return self._failures[key]

    def state(self, key: str) -> str:
        if self.result(key):
            return "done"
        return "failed" if self.failure(key) else self._states.get(key, "pending")
