"""Jobs as Tune's trials. Tune places them, reuses their actors, and retries one whose worker dies."""

import logging
import os
import re
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.search import Searcher

from ...errors import ModelsysError
from ...storage.backends.base import Backend
from ...storage.resolver import Resolver
from ..cluster import is_autoscaling
from ..jobs import Job, JobQueue, Outcome, Slot
from ..worker import do_job
from .folder import LaunchFolder

# Tune looks through all of a fit's trials at every turn, so a long sweep of quick jobs takes several fits.
BATCH, QUICK_SECONDS = 1000, 10
RETRIES = 3
OURS = "modelsys"  # The entry of a trial's config, and of its last result, that is not about the run.
SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # Five files a trial, which nobody would read.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's would make an interrupted fit return as if done.
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # The store is what we resume from.
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # `_Feed` has a limit for each size of job.
}
CUDA_ERROR = re.compile(r"CUDA error|cuDNN error|CUBLAS_STATUS|AcceleratorError")

_cuda_errors: list[str] = []  # Those that this worker has met.


class _EndFit(BaseException):
    """Not an Exception, which Tune would take for a fault of the trial. It carries any error of our own."""


class _EndTrial(BaseException):
    """Tune's SystemExit on its way through the worker, which takes a stage's own for a failure."""


def run_on_tune(queue: JobQueue, folder: LaunchFolder, callbacks: Sequence[Any] = ()) -> None:
    """Ray must be up."""
    if strangers := [each for each in callbacks if not isinstance(each, tune.Callback)]:
        raise ModelsysError(f"callbacks must be instances of ray.tune.Callback, and {strangers[0]!r} is not")
    with _hushed():
        try:
            while not queue.is_over:
                _fit(_Feed(queue, folder, is_watched=bool(callbacks)), callbacks)
        except _EndFit as ending:
            if ending.__cause__:
                raise ending.__cause__ from None


def _fit(feed: "_Feed", callbacks: Sequence[Any]) -> None:
    with _logs(feed.folder.store.backend if callbacks else None) as logs:
        tune.Tuner(
            tune.with_resources(_trial, lambda config: config[OURS]["resources"]),
            tune_config=tune.TuneConfig(
                search_alg=feed,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=feed.folder.id,
                storage_path=logs,
                verbose=0,
                callbacks=[*callbacks, _Follower(feed)],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()


class _Feed(Searcher):
    """Suggests whichever job is ready, so that no worker waits for a wave, or for jobs of another size."""

    def __init__(self, queue: JobQueue, folder: LaunchFolder, is_watched: bool) -> None:
        super().__init__()
        self.queue, self.folder, self.is_watched = queue, folder, is_watched
        self.under_way: dict[str, tuple[Job, float]] = {}  # By trial, with the time when it was taken.
        self.taken, self.slots = 0, Counter[Slot]()
        # Waiting trials keep actors alive, and are the demand that an autoscaler answers.
        self.spare = 200 if is_autoscaling() else 8
        self.cpus = ray.cluster_resources().get("CPU", 0)

    def suggest(self, trial_id: str) -> Any:
        now = time.monotonic()
        oldest = next((since for _, since in self.under_way.values()), now)
        if self.queue.is_over or (self.taken >= BATCH and now - oldest < QUICK_SECONDS):
            return Searcher.FINISHED
        job = self.queue.take(lambda slot: self.slots[slot] < self.cpus / slot.cpus + self.spare)
        if job is None:
            return None
        with _ending_the_fit():
            self.folder.put(trial_id, [job])
        self.under_way[trial_id] = job, now
        self.taken += 1
        self.slots[job.slot] += 1
        ours = {
            "store": self.folder.url,
            "launch": self.folder.id,
            "job": trial_id,
            "resources": {"cpu": job.slot.cpus, "gpu": job.slot.gpus},
            "is_watched": self.is_watched,
        }
        run = {"experiment": job.experiment} | job.labels | job.parameters() if self.is_watched else {}
        return run | {OURS: ours}

    def finish(self, trial_id: str, outcome: Outcome) -> None:
        job, _ = self.under_way.pop(trial_id)
        self.slots[job.slot] -= 1
        with _ending_the_fit():
            self.queue.finish(job, outcome)
        if self.queue.is_abandoned:
            raise _EndFit

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """`_Follower` is told more."""

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Searcher, ()  # Tune pickles its parts for a restore that we never ask for.


class _Follower(tune.Callback):
    def __init__(self, feed: _Feed) -> None:
        self.feed = feed

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        if (ending := trial.last_result.get(OURS)) is None:
            self._note_lost(trial.trial_id, "Tune stopped it", "")
        else:
            self.feed.finish(trial.trial_id, Outcome(dict(ending["failures"]), ending["is_busy"]))

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        message = f"its worker died {RETRIES + 1} times, from a crash or for lack of memory"
        self._note_lost(trial.trial_id, message, str(trial.get_error()))

    def _note_lost(self, trial_id: str, message: str, details: str) -> None:
        """Its worker could not say what happened, so blame the stage that it had come to."""
        job, stages = self.feed.under_way[trial_id][0], self.feed.folder.store.stages
        resolver, failures = Resolver(stages, job.reads), {}
        for stage in job.stages:
            if resolver.state(stage.key) == "pending" and (address := resolver.address(stage.key)):
                stages.note_failure(address, message, details)
                failures[stage.key] = message
                break
        self.feed.finish(trial_id, Outcome(failures))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()


def _trial(config: dict[str, Any]) -> dict[str, Any]:
    if _cuda_errors:  # One can spoil its process for good. Tune gives the job to a new worker.
        os._exit(1)
    ours = config[OURS]
    folder, latest = LaunchFolder(ours["store"], ours["launch"]), dict[str, Any]()
    (job,), stages = folder.get(ours["job"]), folder.store.stages

    def report(step: int, points: Mapping[str, float]) -> None:
        latest.update(points, step=step)
        try:
            tune.report({**points, "step": step})
        except SystemExit as ending:
            raise _EndTrial from ending

    try:
        # A report waits 10 ms for the driver, so there are none unless someone listens.
        outcome = do_job(job, stages, folder.launch(), report if ours["is_watched"] else None)
    except _EndTrial:
        raise SystemExit(0) from None
    _cuda_errors.extend(each for each in outcome.failures.values() if CUDA_ERROR.search(each))
    resolver = Resolver(stages, job.reads)
    for stage in job.stages if ours["is_watched"] else ():
        if result := resolver.result(stage.key):
            latest |= {f"{stage.name}.{name}": result.scalar(name) for name in result.scalars}
    return latest | {OURS: {"failures": list(outcome.failures.items()), "is_busy": outcome.is_busy}}


@contextmanager
def _ending_the_fit() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _EndFit from error


@contextmanager
def _logs(backend: Backend | None) -> Iterator[str]:
    """Where Tune writes. Only the files of a user's loggers are worth keeping."""
    if backend is None:
        with tempfile.TemporaryDirectory(prefix="modelsys-tune-", ignore_cleanup_errors=True) as scratch:
            yield scratch
        return
    with backend.filling("tune") as kept:
        try:
            yield str(kept)
        finally:
            for pickle in kept.rglob("*.pkl"):
                pickle.unlink(missing_ok=True)


@contextmanager
def _hushed() -> Iterator[None]:
    logger = logging.getLogger("ray")
    with (
        patch.dict(os.environ, SETTINGS),
        patch.object(logger, "handlers", [logging.NullHandler()]),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
