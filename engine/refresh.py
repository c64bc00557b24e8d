"""Which stages a `run` computes again. A note in the store lets an interrupted refresh go on."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from hashlib import sha256

import attrs

from ..errors import ModelsysError, suggest
from ..specs.experiment import Experiment
from ..storage.backends.base import Backend
from ..storage.files import StoreError


@attrs.frozen(kw_only=True)
class Refresh:
    names: frozenset[str] = frozenset()  # Of the stages.
    launches: tuple[str, ...] = ()  # What these made is fresh: this launch, and those that it goes on from.
    work: str = ""  # A digest of what is being computed, by which a repeat of the command is known.

    @classmethod
    def begun(
        cls,
        names: Collection[str],
        launch: str,
        work: str,
        experiments: Sequence[Experiment],
        backend: Backend,
    ) -> "Refresh":
        """Even with no `names`, it finishes a refresh of the same work that was interrupted."""
        with suppress(FileNotFoundError, StoreError, LookupError, TypeError):  # No note, or no use.
            first, *others = (backend.read_json(file) for file in note_files(experiments))
            if (
                first["work"] == work
                and set(names) <= set(first["names"])
                and others == [first] * len(others)
            ):
                return cls(names=frozenset(first["names"]), launches=(*first["launches"], launch), work=work)
        return cls(names=frozenset(names), launches=(launch,), work=work)

    @property
    def is_new(self) -> bool:
        return len(self.launches) < 2

    def keys(self, experiments: Iterable[Experiment]) -> set[str]:
        columns = (each for experiment in experiments for each in experiment.submission.stages.items())
        return {key for name, column in columns if name in self.names for key in column.keys if key}

    def note(self, experiments: Sequence[Experiment], backend: Backend) -> None:
        note = {"work": self.work, "names": sorted(self.names), "launches": self.launches}
        for file in note_files(experiments):
            backend.write_json(file, note) if self.names else backend.delete(file)

    def ended(self) -> "Refresh":
        return attrs.evolve(self, names=frozenset())


def note_files(experiments: Sequence[Experiment]) -> list[str]:
    names = (each.submission.stored_name for each in experiments)
    return [f"refreshing/{sha256(name.encode()).hexdigest()[:16]}" for name in names]


def stages_to_refresh(experiments: Sequence[Experiment], refresh: bool | Collection[str]) -> set[str]:
    """`refresh` names them, or is True for all."""
    known = list(dict.fromkeys(name for each in experiments for name in each.submission.stages))
    names = known if refresh is True else [refresh] if isinstance(refresh, str) else refresh or ()
    if unknown := [name for name in names if name not in known]:
        raise ModelsysError(f"there is no stage '{unknown[0]}' to refresh. {suggest(unknown[0], known)}")
    return set(names)
