"""The executor that does one job at a time in this process, where a debugger works."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import attrs
import torch

from ...specs.experiment import Experiment
from ...storage.store import Store
from ..cluster import allowed_cores, check_resources
from ..jobs import Job, JobQueue, Slot
from ..worker import Launch, do_job


@attrs.define
class LocalExecutor:
    store: Store
    launch: Launch
    cpus: int | None

    @contextmanager
    def open(self, experiments: Sequence[Experiment], jobs: Sequence[Job]) -> Iterator[list[Slot]]:
        machine = check_this_machine(jobs, self.cpus)
        plugins = {name: each for experiment in experiments for name, each in experiment.plugins.items()}
        self.launch = attrs.evolve(self.launch, plugins=plugins.__getitem__)
        yield [machine]

    def work(self, queue: JobQueue) -> None:
        while not queue.is_over:
            if job := queue.take():
                queue.finish(job, do_job(job, self.store.stages, self.launch))
            else:
                time.sleep(0.05)


def check_this_machine(jobs: Iterable[Job], cpus: int | None) -> Slot:
    requests = {job.resources for job in jobs}
    gpus = torch.cuda.device_count() if any(request.gpus for request in requests) else 0
    check_resources(requests, [machine := Slot(cpus or allowed_cores(), gpus)])
    return machine
