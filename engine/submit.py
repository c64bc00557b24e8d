"""Handing a sweep or a search to Ray Jobs. Run as a module, this is the job's own driver.

A sweep is planned here, and the job gets its list. A search plans as it goes, so the job reads its spec again.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import attrs

from ..errors import ModelsysError
from ..specs.experiment import Experiment
from .cluster import ray_session
from .executors.folder import LaunchFolder, input_files, refuse_unlisted
from .fitness import check_cluster
from .jobs import Job, JobQueue, Outcome, Slot
from .launch import Options, execute
from .mirror import Command, pack, unpacked
from .progress import Tally
from .provenance import git_commit
from .ray_jobs import as_job, jobs_client, start_job
from .refresh import note_files
from .work import Work
from .worker import Launch

WAIT_SECONDS = 120
ORDERS = "orders.json"
CHECKED, REGISTERED = "checked", "registered"  # Files by which the two drivers take turns.


def submit(work: Work, command: Command, address: str, fail_fast: bool = False) -> str | None:
    """Returns the job's id once the cluster has passed its checks, or None if nothing is missing."""
    work.refuse_if_stale()
    if not (jobs := work.first_jobs):
        work.begin()
        work.end({}, was_cut_short=False)
        return None
    refuse_unlisted(work.experiments)
    client, inputs = jobs_client(address), input_files(work.experiments, jobs)
    launch = Launch(id=work.id, git_commit=git_commit(work.experiments[0].source.place.folder))
    folder = LaunchFolder.create(work.store, launch, work.experiments, inputs)
    try:
        folder.write(ORDERS, {"is_search": work.is_adaptive, "fail_fast": fail_fast})
        if work.is_adaptive:
            pack(command, inputs, folder)
        else:
            folder.put("all", jobs)
        job = start_job(client, __name__, folder, CHECKED, WAIT_SECONDS)
        if work.is_adaptive:
            folder.write(REGISTERED, [])
        else:
            with work.under_way(is_held=True):
                folder.write(REGISTERED, note_files(work.experiments))
    except BaseException:
        folder.delete()
        raise
    return job


@attrs.frozen
class _OnTheHead:
    """The executor of a job whose launch's folder `submit` has made."""

    folder: LaunchFolder

    @contextmanager
    def open(self, experiments: Sequence[Experiment], jobs: Sequence[Job]) -> Iterator[list[Slot]]:
        with ray_session("auto"), self.folder.held():
            yield check_cluster({job.resources for job in jobs}, self.folder.url, self.folder.id)

    def work(self, queue: JobQueue) -> None:
        from .executors.tune import run_on_tune  # It imports Ray, which must wait for the session's settings.

        self.folder.write(CHECKED, True)
        deadline = time.monotonic() + WAIT_SECONDS
        while not self.folder.has(REGISTERED):
            if time.monotonic() > deadline:
                raise ModelsysError("`modelsys submit` ended before it had recorded the sweep")
            time.sleep(0.1)
        run_on_tune(queue, self.folder)


def _drive_sweep(folder: LaunchFolder, fail_fast: bool) -> int:
    def on_outcome(job: Job, outcome: Outcome) -> None:
        tally.report(job, outcome)
        if outcome.failures and fail_fast:
            queue.abandon()

    executor, jobs = _OnTheHead(folder), folder.get("all")
    with executor.open([], jobs) as nodes:
        queue = JobQueue(on_outcome, nodes)
        with Tally(queue.add(jobs), is_shown=True) as tally:
            executor.work(queue)
        for note in () if queue.is_abandoned else folder.read(REGISTERED):
            folder.store.backend.delete(note)  # Any refresh has ended.
    return tally.failed


def _drive_search(folder: LaunchFolder, fail_fast: bool) -> int:
    with unpacked(folder) as (work, homeward):
        summary = execute(work, Options(fail_fast=fail_fast), _OnTheHead(homeward))
    print(*work.untold, summary, sep="\n")
    return summary.failed


def _drive(folder: LaunchFolder) -> int:
    orders = folder.read(ORDERS)
    return int(bool((_drive_search if orders["is_search"] else _drive_sweep)(folder, orders["fail_fast"])))


if __name__ == "__main__":
    as_job(_drive)
