"""An index of the finished trainings that longer ones can go on from.

A family is the trainings that begin alike. Its folder has an empty file for each, whose name says the
rest. An entry is only a hint: its result, or that result's state, may have gone.
"""

from typing import NamedTuple

from .attempts import Attempt, attempted
from .result import STATE
from .stages import StageStore


class Prefix(NamedTuple):
    step: int
    updates: str  # A digest of the updates up to that step.
    address: str


def _entry(family: str, prefix: Prefix) -> str:
    return f"prefixes/{family}/{'.'.join(map(str, prefix))}"


def note_prefix(attempt: Attempt, family: str, step: int, updates: str) -> None:
    attempt.index_as(_entry(family, Prefix(step, updates, attempt.address)))


def prefixes(stages: StageStore, family: str) -> list[Prefix]:
    """The longest first."""
    names = (name.rpartition("/")[2].split(".") for name in stages.backend.files(f"prefixes/{family}"))
    return sorted(
        (Prefix(int(n[0]), *n[1:]) for n in names if len(n) == 3 and n[0].isdecimal()), reverse=True
    )


def prune_prefixes(stages: StageStore) -> None:
    """Drop the entries whose state has gone."""
    under_way, backend = attempted(stages), stages.backend

    def is_of_use(address: str) -> bool:
        result = stages.at(address)
        return address in under_way or bool(result and backend.size(f"{result.folder}/{STATE}"))

    for family in backend.folders("prefixes"):
        entries = prefixes(stages, family)
        spent = [_entry(family, each) for each in entries if not is_of_use(each.address)]
        for name in [f"prefixes/{family}"] if len(spent) == len(entries) else spent:
            backend.delete(name)
