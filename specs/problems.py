"""Faults in a spec, each tied to where it was written."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from ..errors import ModelsysError

KeyPath = tuple[str | int, ...]
MOST_SHOWN = 40


@attrs.frozen
class Place:
    source: str  # A file, or words such as "--set".
    line: int | None
    folder: Path  # What relative paths written here are relative to.

    def __str__(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"


class Block(dict[str, Any]):
    """A mapping that remembers where each key was written. Blocks are shared, so never change one."""

    def __init__(self, items: Any = (), places: dict[str, Place] | None = None) -> None:
        super().__init__(items)
        self.places: dict[str, Place] = dict(getattr(items, "places", {}) if places is None else places)

    def without(self, *keys: str) -> "Block":
        return Block({key: value for key, value in self.items() if key not in keys}, self.places)


def place_of(data: Any, path: KeyPath) -> Place | None:
    """Where the deepest written part of `path` stands."""
    place = None
    for key in path:
        if isinstance(data, Block) and key in data:
            place = data.places.get(str(key), place)
        elif not (isinstance(data, list) and isinstance(key, int) and key < len(data)):
            break
        data = data[key]
    return place


@attrs.frozen
class Problem:
    place: Place | str
    path: KeyPath
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [str(self.place), ".".join(map(str, self.path)), self.message]))


class SpecError(ModelsysError):
    """Everything found wrong with a spec."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        lines = [str(problem) for problem in self.problems[:MOST_SHOWN]]
        if len(self.problems) > MOST_SHOWN:
            lines.append("There are more; mend these first.")
        heading = [f"the spec has {len(self.problems)} problems"] if len(self.problems) > 1 else []
        super().__init__("\n  ".join(heading + lines))


@attrs.define
class Problems:
    """Collects problems, so that one report can hold them all."""

    source: str
    found: dict[Problem, None] = attrs.Factory(dict)

    def add(self, data: Any, path: KeyPath, message: str) -> None:
        self.found[Problem(place_of(data, path) or self.source, path, message)] = None
        if len(self.found) > MOST_SHOWN:
            self.raise_any()

    def absorb(self, error: SpecError) -> None:
        self.found.update(dict.fromkeys(error.problems))

    def raise_any(self) -> None:
        if self.found:
            raise SpecError(self.found)
