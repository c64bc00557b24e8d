"""Jobs, and the queue that hands each out once the results that it reads are in."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import attrs

from ..specs.runs import Resources
from ..specs.stages import Stage
from ..storage.records import RECORDS
from ..storage.submission import run_title

RETRY_SECONDS = 1.0  # Between looks at a job that another driver has in hand.


class Slot(NamedTuple):
    """What a job takes up of a node, or all that a node has."""

    cpus: float
    gpus: float


def fitted(request: Resources, nodes: Sequence[Slot]) -> Resources:
    """With `or_less`, as much as the best node has."""
    if not (request.or_less and any(node.cpus for node in nodes)):
        return request
    gpus, cpus = max(
        (min(request.gpus, node.gpus), min(request.cpus, node.cpus)) for node in nodes if node.cpus
    )
    return attrs.evolve(request, cpus=cpus, gpus=gpus)  # type: ignore[misc]


@attrs.define(kw_only=True, eq=False)
class Job:
    """Stages of one run that one worker computes in order."""

    resources: Resources
    experiment: str
    labels: dict[str, Any]
    training: str | None = None  # The key of the run's own training, as opposed to one that it starts from.
    training_labels: dict[str, Any] = attrs.Factory(dict)  # Those that affect it, searched paths included.
    stages: list[Stage] = attrs.Factory(list)
    reads: dict[str, list[str]] = attrs.Factory(dict)  # The graph of these stages and their ancestors.
    makers: dict[str, Stage] = attrs.Factory(dict)  # Recipes of the models that they read.
    home: str = ""  # The spec's folder.
    launches: list[str] = attrs.Factory(list)  # This one, and any interrupted ones that it goes on from.
    afresh: bool = False  # If so, it goes on only from trainings that those made.
    is_refreshing: bool = False  # If so, its analyses take over no others' results.
    may_diverge: bool = False  # If so, a loss that is not finite is a finding and no failure.
    parameters: Callable[[], dict[str, Any]] = dict  # The run's, for the driver alone.

    @property
    def slot(self) -> Slot:
        return Slot(self.resources.cpus, self.resources.gpus)

    def title(self, stage: Stage) -> str:
        if stage.name == "training" and stage.key != self.training:
            return "the training that `model.from` names"
        return f"{run_title(self.experiment, self.labels)}: {stage.name}"

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self, filter=attrs.filters.exclude(attrs.fields(Job).parameters))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Job":
        return RECORDS.structure(data, cls)


@attrs.frozen
class Outcome:
    failures: dict[str, str] = attrs.Factory(dict)  # Stage key -> what went wrong.
    is_busy: bool = False  # It came to a stage that another driver is computing, and has to be tried again.

    def to_json(self) -> dict[str, Any]:
        return {
            "failures": list(self.failures.items()),
            "is_busy": self.is_busy,
        }  # Tune would flatten a dict.

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Outcome":
        return cls(dict(data["failures"]), data["is_busy"])


class JobQueue:
    """Executors `take` jobs and `finish` them until it `is_over`. `on_outcome` may `add` more, or `abandon`."""

    def __init__(self, on_outcome: Callable[[Job, Outcome], None], nodes: Sequence[Slot] = ()) -> None:
        """A job that can do with less is cut down to fit one of the `nodes`."""
        self._on_outcome, self._nodes = on_outcome, nodes
        self._ready: dict[Slot, deque[Job]] = defaultdict(deque)
        self._deferred: deque[tuple[float, Job]] = deque()
        self._readers: dict[str, list[Job]] = {}  # By the key of each stage that is queued or under way.
        self._unmet: dict[Job, int] = {}
        self.is_abandoned = False

    @property
    def is_over(self) -> bool:
        return self.is_abandoned or not self._readers

    def abandon(self) -> None:
        self.is_abandoned = True

    def add(self, jobs: Iterable[Job]) -> int:
        """Each comes after those that it reads. Returns how many had a stage that was not in hand already."""
        added = 0
        for job in jobs:
            job.resources = fitted(job.resources, self._nodes)
            job.stages = [stage for stage in job.stages if stage.key not in self._readers]
            needs = {key for stage in job.stages for key in stage.reads() if key in self._readers}
            for key in needs:
                self._readers[key].append(job)
            self._readers |= {stage.key: [] for stage in job.stages}
            if needs:
                self._unmet[job] = len(needs)
            elif job.stages:
                self._ready[job.slot].append(job)
            added += bool(job.stages)
        return added

    def take(self, has_room: Callable[[Slot], bool] = lambda slot: True) -> Job | None:
        """None if every job left waits for one under way, here or at another driver."""
        while self._deferred and self._deferred[0][0] <= time.monotonic():
            job = self._deferred.popleft()[1]
            self._ready[job.slot].append(job)
        return next((jobs.popleft() for slot, jobs in self._ready.items() if jobs and has_room(slot)), None)

    def finish(self, job: Job, outcome: Outcome) -> None:
        if outcome.is_busy:
            self._deferred.append((time.monotonic() + RETRY_SECONDS, job))
        else:
            for reader in [reader for stage in job.stages for reader in self._readers.pop(stage.key)]:
                self._unmet[reader] -= 1
                if not self._unmet[reader]:
                    del self._unmet[reader]
                    self._ready[reader.slot].append(reader)
        self._on_outcome(job, outcome)
