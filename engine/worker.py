"""Doing one job: each of its stages is computed and committed, or its failure is noted."""

import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path

import attrs
import torch
from threadpoolctl import ThreadpoolController

from ..errors import ModelsysError, in_a_line
from ..registry.unwritten import Unwritten
from ..specs.code.plugins import Plugins, in_force
from ..specs.inputs import content_digest, stamps
from ..specs.stages import Stage
from ..storage.attempts import Attempt
from ..storage.shelf import Finder, Shelf
from .compute import Computation
from .plan import Job
from .provenance import machine, now, setting

Failures = dict[str, str]  # Stage key -> what went wrong.


@attrs.frozen(kw_only=True)
class Launch:
    """What all the jobs of one sweep share."""

    git_commit: str | None = None
    plugins: Callable[[str], Plugins] = dict[str, Plugins]().__getitem__  # By snapshot.
    moved: Mapping[str, str] = attrs.Factory(dict)  # The copies to use in place of input files.
    prepare: Callable[[], None] = lambda: None  # Raises if this process must not compute anything.


def do_job(job: Job, shelf: Shelf, launch: Launch) -> Failures:
    """Errors in a stage are returned, not raised: to a scheduler they are no reason to try again."""
    failures = {}
    # Standard output belongs to the command's results, whatever a component prints.
    with _isolated(math.ceil(job.resources.cpus)), redirect_stdout(sys.stderr):
        for stage in job.stages:
            if error := _attempt(stage, job, Finder(shelf, job.reads), launch):
                failures[stage.key] = error
    return failures


def _attempt(planned: Stage, job: Job, finder: Finder, launch: Launch) -> str | None:
    stage, address = planned.relocated(launch.moved), finder.address(planned.key)
    if address is None or finder.result(stage.key):  # Its input has failed, or another driver was quicker.
        return None
    computation = None
    try:
        launch.prepare()
        plugins = [launch.plugins(name) for name in stage.snapshots]
        inputs = stage.files | {
            path: content for each in plugins for path, content in each.data_files().items()
        }
        code = {"own": stage.code.own, "shipped": stage.code.shipped}
        with in_force(plugins), Attempt(finder.shelf, address, "".join(code.values())) as attempt:
            started, clock = now(), time.process_time()
            makers = {key: maker.relocated(launch.moved) for key, maker in job.makers.items()}
            computation = Computation(stage, attrs.evolve(job, makers=makers), finder, attempt)
            with _unchanged(inputs, attempt):
                results = computation.results()
            meta = {
                "stage": planned.to_json(),
                "git_commit": launch.git_commit,
                **machine(),
                "read": {key: result.id for key in stage.reads() if (result := finder.result(key))},
                "started": started,
                "finished": now(),
                "device": computation.device,
                "threads": torch.get_num_threads(),
            }
            seconds = round(time.process_time() - clock, 3)
            attempt.commit(
                results, meta, {"cpu_seconds": seconds, "code": code, "setting": setting(computation.device)}
            )
    except (Exception, SystemExit) as error:
        message = str(error) if type(error) in (ModelsysError, Unwritten) else in_a_line(error)
        with suppress(OSError):  # On a full disk, the message still reaches the driver.
            finder.shelf.note_failure(
                address, message, traceback.format_exc(), computation.partial if computation else None
            )
        return message
    return None


@contextmanager
def _unchanged(inputs: Mapping[str, str], attempt: Attempt) -> Iterator[None]:
    """Refuse a stage whose input files, which are given with their digests, change before it ends."""
    before = {path: stamps(Path(path)) for path in inputs}
    for path, content in inputs.items():
        if not Path(path).exists() or content_digest(Path(path)) != content:
            raise ModelsysError(f"{path} has changed or gone since the sweep was planned; run it again")
    try:
        yield
    finally:
        if written := [path for path in inputs if stamps(Path(path)) != before[path]]:
            attempt.resume_file.unlink(missing_ok=True)
    if written:
        raise ModelsysError(f"{written[0]} was written to while this stage ran; run it again")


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
