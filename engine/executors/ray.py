"""The executor that starts or joins Ray, and has Tune place the jobs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from ...specs.experiment import Experiment
from ...storage.store import Store
from ..cluster import ray_session
from ..fitness import check_cluster, check_this_machine
from ..jobs import Job, JobQueue, Slot
from ..worker import Launch
from .folder import LaunchFolder, input_files, refuse_unlisted


@attrs.define
class RayExecutor:
    store: Store
    launch: Launch
    address: str | None
    cpus: int | None
    callbacks: Sequence[Any]
    _folder: LaunchFolder = attrs.field(init=False)

    @contextmanager
    def open(self, experiments: Sequence[Experiment], jobs: Sequence[Job]) -> Iterator[list[Slot]]:
        refuse_unlisted(experiments)
        requests = {job.resources for job in jobs}
        if not self.address:  # What can be refused without Ray is refused at once.
            check_this_machine([each for each in requests if not each.or_less], self.cpus, computes=False)
        with ray_session(self.address, self.cpus):
            inputs = input_files(experiments, jobs) if self.address else set()
            self._folder = LaunchFolder.create(self.store, self.launch, experiments, inputs)
            with self._folder.held():
                yield check_cluster(requests, self._folder.url, self._folder.id, bool(self.address))

    def work(self, queue: JobQueue) -> None:
        from .tune import run_on_tune  # It imports Ray, which must wait for `ray_session`'s settings.

        run_on_tune(queue, self._folder, self.callbacks)
