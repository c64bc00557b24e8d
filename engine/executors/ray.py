"""The executor that starts or joins Ray, and has Tune place the jobs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import attrs

from ...specs.experiment import Experiment
from ...storage.store import Store
from ..cluster import check_cluster, ray_session
from ..jobs import Job, JobQueue, Slot
from ..worker import Launch
from .folder import LaunchFolder, input_files, refuse_unlisted
from .local import check_this_machine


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
        if not self.address:
            check_this_machine(jobs, self.cpus)
        with ray_session(self.address, self.cpus):
            inputs = input_files(experiments, jobs) if self.address else set()
            self._folder = LaunchFolder.create(self.store, self.launch, experiments, inputs)
            with self._folder.held():
                requests = {job.resources for job in jobs}
                yield check_cluster(requests, self._folder.url, self._folder.id, bool(self.address))

    def work(self, queue: JobQueue) -> None:
        from .tune import run_on_tune  # It imports Ray, which must wait for `ray_session`'s settings.

        run_on_tune(queue, self._folder, self.callbacks)
