"""Handing a sweep to Ray Jobs. Run as a module, this is the job's own driver."""

import shlex
import shutil
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from ..errors import ModelsysError
from ..storage.store import Store
from .cluster import QUIET, ray_session
from .dispatch import Dispatch
from .executors.tune import run_on_tune
from .launch import check_nodes, refuse_if_unfit, register, write_dispatch
from .plan import Plan
from .progress import Tally

WAIT_SECONDS = 120
CHECKED, REGISTERED = "checked", "registered"  # Files by which the two drivers take turns.


def submit(
    plan: Plan, store: Store, address: str, keep_stale: bool = False, fail_fast: bool = False
) -> str | None:
    """Returns the job's id once the cluster has passed its checks, or None if nothing is missing."""
    if find_spec("aiohttp") is None:
        raise ModelsysError('submitting needs Ray Jobs. In the modelsys checkout: pip install ".[cluster]"')
    from ray.job_submission import JobSubmissionClient

    jobs = plan.jobs()
    refuse_if_unfit(plan, keep_stale, needs_workers=bool(jobs))
    if not jobs:
        register(plan, store)
        return None
    try:
        client = JobSubmissionClient(address)
    except Exception as error:  # Ray raises many kinds here: for the address, the connection and the token.
        raise ModelsysError(f"cannot reach Ray Jobs at {address}: {error}") from error
    dispatch = write_dispatch(plan, jobs, store, copy_inputs=True)
    try:
        command = ["python", "-m", __name__, str(dispatch.folder), *["--fail-fast"] * fail_fast]
        job = client.submit_job(entrypoint=shlex.join(command), runtime_env={"env_vars": QUIET})
        deadline = time.monotonic() + WAIT_SECONDS
        while not (dispatch.folder / CHECKED).exists():
            if client.get_job_status(job).is_terminal() or time.monotonic() > deadline:
                client.stop_job(job)
                last_words = client.get_job_logs(job).strip().rpartition("\n")[2]
                raise ModelsysError(f"the job {job} did not start: {last_words or 'it is still queued'}")
            time.sleep(0.2)
        register(plan, store)
        (dispatch.folder / REGISTERED).touch()
    except BaseException:
        shutil.rmtree(dispatch.folder, ignore_errors=True)
        raise
    return job


def _drive(dispatch: Dispatch, fail_fast: bool) -> int:
    if not dispatch.folder.exists():
        raise ModelsysError(
            f"the head cannot see {dispatch.folder}; the store must be on a shared file system"
        )
    with ray_session("auto"), dispatch.held():
        check_nodes(dispatch)
        (dispatch.folder / CHECKED).touch()
        deadline = time.monotonic() + WAIT_SECONDS
        while not (dispatch.folder / REGISTERED).exists():
            if time.monotonic() > deadline:
                raise ModelsysError("`modelsys submit` ended before it had recorded the sweep")
            time.sleep(0.1)
        with Tally(len(dispatch.tickets()), fail_fast, is_shown=True) as tally:
            run_on_tune(dispatch, tally.report)
    return int(bool(tally.failed))


if __name__ == "__main__":
    try:
        sys.exit(_drive(Dispatch(Path(sys.argv[1])), "--fail-fast" in sys.argv))
    except ModelsysError as error:
        sys.exit(str(error))
