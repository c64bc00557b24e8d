"""Handing a sweep to Ray Jobs. Run as a module, this is the job's own driver."""

import os
import shlex
import sys
import time
from importlib.util import find_spec
from unittest.mock import patch

from ..errors import ModelsysError
from .cluster import QUIET, ray_session
from .executors.folder import LaunchFolder, input_files, refuse_unlisted
from .fitness import AUTOSCALING, check_cluster, is_autoscaling
from .jobs import Job, JobQueue, Outcome
from .node import sight_fault
from .progress import Tally
from .provenance import git_commit
from .refresh import note_files
from .work import Work
from .worker import Launch

WAIT_SECONDS = 120
CHECKED, REGISTERED = "checked", "registered"  # Files by which the two drivers take turns.


def submit(work: Work, address: str, fail_fast: bool = False) -> str | None:
    """Returns the job's id once the cluster has passed its checks, or None if nothing is missing."""
    if find_spec("aiohttp") is None:
        raise ModelsysError('submitting needs Ray Jobs. In the modelsys checkout: pip install ".[cluster]"')
    from ray.job_submission import JobSubmissionClient

    if work.is_adaptive:
        raise ModelsysError(
            "a search needs a driver that reads its spec. On the cluster: modelsys run SPEC --address auto"
        )
    work.refuse_if_stale()
    if not (jobs := work.first_jobs):
        work.begin()
        work.end({}, was_cut_short=False)
        return None
    refuse_unlisted(work.experiments)
    try:
        with patch.dict(os.environ):
            for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the address.
                os.environ.pop(name, None)
            client = JobSubmissionClient(address)
    except Exception as error:  # Ray raises many kinds here: for the address, the connection and the token.
        raise ModelsysError(f"cannot reach Ray Jobs at {address}: {error}") from error
    launch = Launch(id=work.id, git_commit=git_commit(work.experiments[0].source.place.folder))
    folder = LaunchFolder.create(work.store, launch, work.experiments, input_files(work.experiments, jobs))
    try:
        folder.put("all", jobs)
        command = ["python", "-m", __name__, folder.url, folder.id, *["--fail-fast"] * fail_fast]
        settings = QUIET | ({AUTOSCALING: "1"} if is_autoscaling() else {})
        job = client.submit_job(entrypoint=shlex.join(command), runtime_env={"env_vars": settings})
        deadline = time.monotonic() + WAIT_SECONDS
        while not folder.has(CHECKED):
            if client.get_job_status(job).is_terminal() or time.monotonic() > deadline:
                client.stop_job(job)
                last_words = client.get_job_logs(job).strip().rpartition("\n")[2]
                raise ModelsysError(f"the job {job} did not start: {last_words or 'it is still queued'}")
            time.sleep(0.2)
        with work.under_way():
            folder.write(REGISTERED, note_files(work.experiments))
    except BaseException:
        folder.delete()
        raise
    return job


def _drive(folder: LaunchFolder, fail_fast: bool) -> int:
    if fault := sight_fault(folder.url, folder.id):
        raise ModelsysError(f"the head {fault}")

    def on_outcome(job: Job, outcome: Outcome) -> None:
        tally.report(job, outcome)
        if outcome.failures and fail_fast:
            queue.abandon()

    with ray_session("auto"), folder.held():
        from .executors.tune import run_on_tune  # It imports Ray, which must wait for the session's settings.

        jobs = folder.get("all")
        queue = JobQueue(on_outcome, check_cluster({job.resources for job in jobs}, folder.url, folder.id))
        folder.write(CHECKED, True)
        deadline = time.monotonic() + WAIT_SECONDS
        while not folder.has(REGISTERED):
            if time.monotonic() > deadline:
                raise ModelsysError("`modelsys submit` ended before it had recorded the sweep")
            time.sleep(0.1)
        with Tally(queue.add(jobs), is_shown=True) as tally:
            run_on_tune(queue, folder)
        backend = folder.store.backend
        for note in () if queue.is_abandoned else backend.read_json(f"{folder.name}/{REGISTERED}"):
            backend.delete(note)  # Any refresh has ended.
    return int(bool(tally.failed))


if __name__ == "__main__":
    try:
        sys.exit(_drive(LaunchFolder(*sys.argv[1:3]), "--fail-fast" in sys.argv))
    except ModelsysError as error:
        sys.exit(str(error))
