"""Doing one job: each of its stages is computed and committed, or its failure is noted."""

import math
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from ..errors import ModelsysError
from ..specs.keys import content_digest
from ..specs.stages import Stage
from ..storage.attempts import Attempt
from ..storage.shelf import Finder, Shelf
from .compute import Computation
from .plan import Job
from .provenance import machine, now

Failures = dict[str, str]  # Stage key -> what went wrong.


def do_job(job: Job, shelf: Shelf, git_commit: str | None, moved: Mapping[str, str]) -> Failures:
    """Errors in a stage are returned, not raised: to a scheduler they are no reason to try again.

    `moved` gives the paths of the copies to use in place of input files.
    """
    failures, local = {}, Job.from_json(_relocated(job.to_json(), moved)) if moved else job
    # Standard output belongs to the command's results, whatever a component prints.
    with _isolated(math.ceil(job.resources.cpus)), redirect_stdout(sys.stderr):
        for as_planned, stage in zip(job.stages, local.stages, strict=True):
            about = {"stage": as_planned.to_json(), "git_commit": git_commit, **machine()}
            if error := _attempt(stage, local, Finder(shelf, job.reads), about):
                failures[stage.key] = error
    return failures


def _relocated(data: Any, moved: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {moved.get(key, key): _relocated(each, moved) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [_relocated(each, moved) for each in data]
    return moved.get(data, data) if isinstance(data, str) else data


def _attempt(stage: Stage, job: Job, finder: Finder, about: dict[str, Any]) -> str | None:
    address = finder.address(stage.key)
    if address is None or finder.result(stage.key):  # Its input has failed, or another driver was quicker.
        return None
    computation = None
    try:
        with Attempt(finder.shelf, address, stage.plugins) as attempt:
            _verify_inputs(stage)
            started, clock = now(), time.process_time()
            computation = Computation(stage, job, finder, attempt)
            results = computation.results()
            meta = {
                **about,
                "read": {key: result.id for key in stage.reads() if (result := finder.result(key))},
                "started": started,
                "finished": now(),
                "device": computation.device,
                "threads": torch.get_num_threads(),
            }
            attempt.commit(results, meta, time.process_time() - clock)
    except (Exception, SystemExit) as error:
        message = f"{type(error).__name__}: {error}"
        with suppress(OSError):  # On a full disk, the message still reaches the driver.
            finder.shelf.note_failure(
                address, message, traceback.format_exc(), computation.partial if computation else None
            )
        return message
    return None


def _verify_inputs(stage: Stage) -> None:
    for path, content in stage.files.items():
        if not Path(path).exists() or content_digest(Path(path)) != content:
            raise ModelsysError(f"{path} has changed or gone since the sweep was planned; run it again")


@lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def _isolated(threads: int) -> Iterator[None]:
    """The same global settings for every job, whatever ran in this process before it."""
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which has to be loaded to be limited.)

    outer_threads, outer_dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=threads), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(outer_threads)
        torch.set_default_dtype(outer_dtype)
