"""What an executor promises."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from ...specs.experiment import Experiment
from ..jobs import Job, JobQueue, Slot


class Executor(Protocol):
    def open(
        self, experiments: Sequence[Experiment], jobs: Sequence[Job]
    ) -> AbstractContextManager[list[Slot]]:
        """Get ready for jobs like these, or raise before the store is changed. Gives the nodes' sizes."""

    def work(self, queue: JobQueue) -> None:
        """Take and finish jobs until the queue is over."""
