"""An index of analyses by what they were given, whichever training that came from.

An entry is only a hint: its result may have gone, or may never have been published.
"""

from .attempts import attempted
from .files import StoreError
from .result import Result
from .stages import StageStore

ALIKE = "alike"


def note_alike(stages: StageStore, signature: str, address: str) -> None:
    stages.backend.write(f"{ALIKE}/{signature}", address.encode())


def _noted(stages: StageStore, name: str) -> str | None:
    try:
        return stages.backend.read(name).decode()
    except (FileNotFoundError, StoreError, UnicodeError):
        return None


def alike(stages: StageStore, signature: str) -> Result | None:
    address = _noted(stages, f"{ALIKE}/{signature}")
    return stages.at(address) if address and address.replace("-", "").replace("+", "").isalnum() else None


def prune_alike(stages: StageStore) -> None:
    """Drop the entries whose result has gone."""
    under_way = attempted(stages)
    for name in stages.backend.files(ALIKE):
        if _noted(stages, name) not in under_way and alike(stages, name.rpartition("/")[2]) is None:
            stages.backend.delete(name)
