"""Jobs as Tune's trials. Tune places them, reuses their actors, and retries one whose worker dies."""

import logging
import os
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.exceptions import RayTaskError
from ray.tune.search import Searcher

from ...errors import ModelsysWarning, in_a_line
from ...storage.backends.base import Backend
from ...storage.origins import warn
from ...storage.resolver import Resolver
from ...storage.submission import run_title
from ..fitness import is_autoscaling
from ..jobs import Job, JobQueue, Outcome, Slot
from .callbacks import Relay, outcome_in
from .folder import LaunchFolder
from .trial import MOST_WARNINGS, OURS, run_trial

# Tune looks through all of a fit's trials at every turn, so a long sweep of quick jobs takes several fits.
BATCH, QUICK_SECONDS = 1000, 10
RETRIES = 3
SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # Five files a trial, which nobody would read.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's would make an interrupted fit return as if done.
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # The store is what we resume from.
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # `_Feed` has a limit for each size of job.
}


class _EndFit(BaseException):
    """Not an Exception, which Tune would take for a fault of the trial. It carries any error of our own."""


def run_on_tune(queue: JobQueue, folder: LaunchFolder, callbacks: Sequence[Any] = ()) -> None:
    """Ray must be up."""
    relay, follower = Relay(callbacks), _Follower()
    with _hushed():
        try:
            while not queue.is_over:
                follower.feed = _Feed(queue, folder, is_watched=bool(callbacks))
                _fit(follower.feed, [relay, follower] if callbacks else [follower])
        except _EndFit as ending:
            if ending.__cause__:
                raise ending.__cause__ from None
        finally:
            relay.cut_short()


def _fit(feed: "_Feed", callbacks: Sequence[Any]) -> None:
    with _logs(feed.folder.store.backend if feed.is_watched else None) as logs:
        tune.Tuner(
            tune.with_resources(run_trial, lambda config: config[OURS]["resources"]),
            tune_config=tune.TuneConfig(
                search_alg=feed,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
                trial_name_creator=lambda trial: trial.config[OURS]["title"],
            ),
            run_config=tune.RunConfig(
                name=feed.folder.id,
                storage_path=logs,
                verbose=0,
                callbacks=callbacks,
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()


class _Feed(Searcher):
    """Suggests whichever job is ready, so that no worker waits for a wave, or for jobs of another size."""

    def __init__(self, queue: JobQueue, folder: LaunchFolder, is_watched: bool) -> None:
        super().__init__()
        self.queue, self.folder, self.is_watched = queue, folder, is_watched
        self.under_way: dict[str, tuple[Job, float]] = {}  # By trial, with the time when it was taken.
        self._files: dict[Job, str] = {}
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
        if job not in self._files:  # One that another driver holds comes up again every second.
            with _ending_the_fit():
                self.folder.put(self._files.setdefault(job, trial_id), [job])
        self.under_way[trial_id] = job, now
        self.taken += 1
        self.slots[job.slot] += 1
        ours = {
            "store": self.folder.url,
            "launch": self.folder.id,
            "job": self._files[job],
            "title": run_title(job.experiment, job.labels),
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
    feed: _Feed

    def __init__(self) -> None:
        self._shown: set[str] = set()

    def on_trial_result(self, result: dict[str, Any], **_: Any) -> None:
        for text in result[OURS]["warnings"]:
            if text not in self._shown and len(self._shown) < MOST_WARNINGS:
                self._shown.add(text)
                with _ending_the_fit():
                    warn(text)

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        if (outcome := outcome_in(trial.last_result)) is None:
            self._note_lost(trial.trial_id, "Tune stopped it", "")
        else:
            self.feed.finish(trial.trial_id, outcome)

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        message = f"its worker died {RETRIES + 1} times, from a crash or for lack of memory"
        if isinstance(error := trial.get_error(), RayTaskError):  # It lived to say why.
            message = in_a_line(error.cause)
        self._note_lost(trial.trial_id, message, str(error))

    def _note_lost(self, trial_id: str, message: str, details: str) -> None:
        """Its worker could not say what happened, so blame the stage that it had come to."""
        job, stages = self.feed.under_way[trial_id][0], self.feed.folder.store.stages
        resolver, failures = Resolver(stages, job.reads), {}
        with _ending_the_fit():
            for stage in job.stages:
                if resolver.state(stage.key) == "pending" and (address := resolver.address(stage.key)):
                    stages.note_failure(address, message, details)
                    failures[stage.key] = message
                    break
        self.feed.finish(trial_id, Outcome(failures))

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return tune.Callback, ()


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
    """Of the warnings in this process, only our own are shown."""
    logger, show = logging.getLogger("ray"), warnings.showwarning

    def show_ours(message: Any, category: type[Warning], *where: Any) -> None:
        if issubclass(category, ModelsysWarning):
            show(message, category, *where)

    with (
        patch.dict(os.environ, SETTINGS),
        patch.object(logger, "handlers", [logging.NullHandler()]),
        patch.object(warnings, "showwarning", show_ours),
    ):
        yield
