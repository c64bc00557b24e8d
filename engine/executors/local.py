"""The executor that does one job at a time in this process, where a debugger works."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs

from ...specs.experiment import Experiment
from ...storage.store import Store
from ..fitness import check_this_machine
from ..jobs import Job, JobQueue, Slot
from ..worker import Launch, do_job


@attrs.define
class LocalExecutor:
    store: Store
    launch: Launch
    cpus: int | None

    @contextmanager
    def open(self, experiments: Sequence[Experiment], jobs: Sequence[Job]) -> Iterator[list[Slot]]:
        machine = check_this_machine({job.resources for job in jobs}, self.cpus)
        plugins = {name: each for experiment in experiments for name, each in experiment.plugins.items()}
        self.launch = attrs.evolve(self.launch, plugins=plugins.__getitem__)
        yield [machine]

    def work(self, queue: JobQueue) -> None:
        while not queue.is_over:
            if job := queue.take():
                queue.finish(job, do_job(job, self.store.stages, self.launch))
            else:
                time.sleep(0.05)
