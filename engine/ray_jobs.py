"""Running one of our modules on a cluster's head, through Ray Jobs. It answers through a launch's folder."""

import os
import shlex
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NoReturn
from unittest.mock import patch

from ..errors import ModelsysError
from .cluster import QUIET
from .executors.folder import LaunchFolder
from .fitness import AUTOSCALING, is_autoscaling
from .node import sight_fault

LAST_WORDS = "error: "


def jobs_client(address: str) -> Any:
    if find_spec("aiohttp") is None:
        raise ModelsysError('this needs Ray Jobs. In the modelsys checkout: pip install ".[cluster]"')
    from ray.job_submission import JobSubmissionClient

    try:
        with patch.dict(os.environ):
            for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):  # Ray would prefer these to the address.
                os.environ.pop(name, None)
            return JobSubmissionClient(address)
    except Exception as error:  # Ray raises many kinds here: for the address, the connection and the token.
        raise ModelsysError(f"cannot reach Ray Jobs at {address}: {error}") from error


def start_job(client: Any, module: str, folder: LaunchFolder, answer: str, seconds: float) -> str:
    """Returns the job's id once it has written the file `answer`."""
    settings = QUIET | ({AUTOSCALING: "1"} if is_autoscaling() else {})
    command = shlex.join(["python", "-m", module, folder.url, folder.id])
    job = client.submit_job(entrypoint=command, runtime_env={"env_vars": settings})
    deadline = time.monotonic() + seconds
    while True:
        is_over = client.get_job_status(job).is_terminal() or time.monotonic() > deadline
        if folder.has(answer):
            return job
        if is_over:
            client.stop_job(job)
            log = client.get_job_logs(job).strip()
            cause = log.rpartition(LAST_WORDS if LAST_WORDS in log else "\n")[2]
            raise ModelsysError(f"the job {job} did not start: {cause or 'it is still queued'}")
        time.sleep(0.2)


def as_job(main: Callable[[LaunchFolder], int]) -> NoReturn:
    """Be the program that `start_job` starts."""
    folder = LaunchFolder(*sys.argv[1:])
    try:
        if fault := sight_fault(folder.url, folder.id):
            raise ModelsysError(f"the head {fault}")
        sys.exit(main(folder))
    except ModelsysError as error:
        sys.exit(f"{LAST_WORDS}{error}")
