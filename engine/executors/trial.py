"""A job as one of Ray's workers does it, and what the worker tells the driver."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray import tune

from ...errors import ModelsysWarning
from ...storage.resolver import Resolver
from ..worker import do_job
from .folder import LaunchFolder

OURS = "modelsys"  # The entry of a trial's config, and of its results, that is not about the run.
CUDA_ERROR = re.compile(r"CUDA error|cuDNN error|CUBLAS_STATUS|AcceleratorError")
MOST_WARNINGS = 20  # Of a job, and of a launch. A text with a number in it can differ every time.

_cuda_errors: list[str] = []  # Those that this worker has met.


class _EndTrial(BaseException):
    """Tune's SystemExit on its way through the worker, which takes a stage's own for a failure."""


def run_trial(config: dict[str, Any]) -> dict[str, Any]:
    """Under OURS, each result has the `warnings` so far. The last has the job's `outcome` too."""
    if _cuda_errors:  # One can spoil its process for good. Tune gives the job to a new worker.
        os._exit(1)
    ours = config[OURS]
    folder, is_watched = LaunchFolder(ours["store"], ours["launch"]), ours["is_watched"]
    (job,), stages = folder.get(ours["job"]), folder.store.stages
    last: dict[str, Any] = {}
    told = 0

    def report(step: int, points: Mapping[str, float]) -> None:
        nonlocal told
        if is_watched or len(heard) > told:  # A report waits 10 ms for the driver.
            told = len(heard)
            last.update(step=step, timesteps_total=step)  # Tune's loggers plot against the second.
            try:
                tune.report({**points, **last, OURS: {"warnings": list(heard)}})
            except SystemExit as ending:
                raise _EndTrial from ending

    try:
        with _listening() as heard:
            outcome = do_job(job, stages, folder.launch(), report)
    except _EndTrial:
        raise SystemExit(0) from None
    _cuda_errors.extend(each for each in outcome.failures.values() if CUDA_ERROR.search(each))
    resolver = Resolver(stages, job.reads)
    for stage in job.stages if is_watched else ():
        if result := resolver.result(stage.key):
            last |= {f"{stage.name}.{name}": result.scalar(name) for name in result.scalars}
    return last | {OURS: {"warnings": heard, "outcome": outcome.to_json()}}


@contextmanager
def _listening() -> Iterator[list[str]]:
    """What Python's `warnings` and `logging` would have printed, each text once."""
    heard: list[str] = []

    def hear(text: str) -> None:
        if text not in heard and len(heard) < MOST_WARNINGS:
            heard.append(text)

    def show(message: Any, category: type[Warning], file: str, line: int, *_: Any) -> None:
        is_ours = issubclass(category, ModelsysWarning)
        hear(str(message) if is_ours else f"{category.__name__}: {message} ({Path(file).name}:{line})")

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            hear(f"{record.getMessage()} ({record.filename}:{record.lineno})")

    logging.root.addHandler(handler := Handler(logging.WARNING))
    try:
        with patch.object(warnings, "showwarning", show):
            yield heard
    finally:
        logging.root.removeHandler(handler)
