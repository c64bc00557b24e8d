"""The Ray Tune executor. We decide what to run; Tune places it, and retries it if a worker dies."""

import itertools
import logging
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ...storage.shelf import Finder
from ..dispatch import Dispatch, Ticket
from ..worker import Failures

# Tune copies a grid's whole list for every trial, and keeps every trial until the end of a fit.
BATCH = 1000
RETRIES = 3
SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # Five files a trial, which nobody would read.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's would make an interrupted fit return as if done.
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # The store is what we resume from.
}

Report = Callable[[Failures], bool]  # Told of each finished job; answers whether to go on.


class _Stop(BaseException):
    """Ends a fit early. Not an Exception, which Tune would take for a fault of the trial."""


def run_on_tune(dispatch: Dispatch, report: Report) -> None:
    """Ray must be up. Actors are reused, which needs equal resources, so each request has its own fits."""
    groups: dict[Any, list[Ticket]] = {}
    for ticket in dispatch.tickets():  # They come in order of wave.
        groups.setdefault((ticket.wave, ticket.resources.cpus, ticket.resources.gpus), []).append(ticket)
    with _hushed():
        try:
            for tickets in groups.values():
                remaining = iter(tickets)
                while batch := list(itertools.islice(remaining, BATCH)):
                    _fit(dispatch, batch, report)
        except _Stop:
            return


def _trial(config: dict[str, Any]) -> dict[str, Any]:
    return {"failures": list(Dispatch(Path(config["folder"])).do(config["job"]).items())}


def _fit(dispatch: Dispatch, tickets: list[Ticket], report: Report) -> None:
    from ray import tune

    def finish(failures: Failures) -> None:
        if not report(failures):
            raise _Stop

    class Follower(tune.Callback):
        def __reduce__(self) -> tuple[type, tuple[()]]:
            return tune.Callback, ()  # Tune pickles its callbacks for a restore that we never ask for.

        def on_trial_complete(self, trial: Any, **_: Any) -> None:
            finish(dict(trial.last_result.get("failures", ())))

        def on_trial_error(self, trial: Any, **_: Any) -> None:
            finish(_note_lost_job(dispatch, trial.config["job"], str(trial.get_error())))

    resources = tickets[0].resources
    with tempfile.TemporaryDirectory(prefix="modelsys-tune-", ignore_cleanup_errors=True) as scratch:
        tune.Tuner(
            tune.with_resources(_trial, {"cpu": resources.cpus, "gpu": resources.gpus}),
            param_space={
                "folder": str(dispatch.folder),
                "job": tune.grid_search([t.number for t in tickets]),
            },
            tune_config=tune.TuneConfig(
                reuse_actors=True, trial_dirname_creator=lambda trial: trial.trial_id
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[Follower()],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
            ),
        ).fit()


def _note_lost_job(dispatch: Dispatch, number: int, details: str) -> Failures:
    """Its worker could not say what happened, so blame the stage that it had come to."""
    job = dispatch.job(number)
    finder = Finder(dispatch.shelf, job.reads)
    message = f"its worker died {RETRIES + 1} times, perhaps for lack of memory"
    for stage in job.stages:
        if finder.state(stage.key) == "pending" and (address := finder.address(stage.key)):
            dispatch.shelf.note_failure(address, message, details)
            return {stage.key: message}
    return {}


@contextmanager
def _hushed() -> Iterator[None]:
    logger = logging.getLogger("ray")
    with (
        patch.dict(os.environ, SETTINGS),
        patch.object(logger, "handlers", [logging.NullHandler()]),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
