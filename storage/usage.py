"""What a store is using. `gc` spares it."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs

from .backends.base import Backend
from .files import StoreError
from .launches import live_launches
from .reach import Reach
from .result import Result
from .store import Store

RESERVATIONS = "reserved"
Graph = Mapping[str, Sequence[str]]  # Key -> the keys that it reads.


def reserve(backend: Backend, graph: Graph) -> None:
    """Put stages in use before a submission names them."""
    backend.write_json(f"{RESERVATIONS}/{uuid.uuid4().hex}.json", graph)


def reservations(backend: Backend) -> dict[str, Graph]:
    """By file."""
    found = {}
    for file in backend.files(RESERVATIONS):
        with suppress(FileNotFoundError, StoreError):  # It has just been released, or is a stray file.
            found[file] = backend.read_json(file)
    return found


def release_reservations(backend: Backend, submitted: Graph) -> None:
    """Those that a submission has taken the place of."""
    for file, graph in reservations(backend).items():
        if graph.keys() <= submitted.keys():
            backend.delete(file)


@attrs.frozen
class Usage:
    """What the experiments of a whole store use."""

    launches: set[str]  # Those that are running or queued.
    addresses: set[str] = attrs.Factory(set)
    results: dict[str, Result] = attrs.Factory(dict)  # By address.
    at_work: set[str] = attrs.Factory(set)  # The addresses that those launches use.
    snapshots: set[str] = attrs.Factory(set)  # Of the plug-ins that the submissions name.

    @classmethod
    def of(cls, store: Store, with_history: bool) -> "Usage":
        """Without `with_history`, a spec's earlier submissions count only while they are being run, or if they
        are the last of an attempt at confirmation."""
        usage = cls(live_launches(store.backend))
        # These are read first, since a search releases them only after it has written its submission.
        for graph in reservations(store.backend).values():
            usage._add(Reach(store.stages, graph), is_at_work=bool(usage.launches))
        for name in store.experiments():
            history = store.history(name)
            latest = {view.submission.spec_file: view for view in history}
            confirmed = {view.submission.attempt: view for view in history if view.submission.attempt}
            for view in history:
                submission = view.submission
                is_at_work = submission.provenance.get("launch") in usage.launches
                is_last = view is latest[submission.spec_file] or view is confirmed.get(
                    submission.attempt or ""
                )
                if with_history or is_at_work or is_last:
                    usage._add(view.reach, is_at_work)
                    usage.snapshots.update(submission.snapshots)
        return usage

    def _add(self, reach: Reach, is_at_work: bool) -> None:
        self.addresses.update(addresses := reach.all_addresses())
        self.results.update((each.address, each) for each in reach.results())
        if is_at_work:
            self.at_work.update(addresses)
