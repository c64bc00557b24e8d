"""From a spec to a finished sweep."""

import os
import signal
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import attrs
import torch

from ..errors import ModelsysError, suggest
from ..specs.code.live import ignoring_side_effects
from ..specs.experiment import load_experiments
from ..specs.source import Reference, Settings
from ..storage.files import refuse_url
from ..storage.origins import warn
from ..storage.store import Store, locate_store
from .executors.base import Executor
from .executors.local import LocalExecutor
from .executors.ray import RayExecutor
from .fitness import little_room
from .jobs import Job, JobQueue, Outcome
from .progress import Tally
from .provenance import git_commit
from .summary import Summary
from .tensorboard import write_stored
from .work import Work
from .worker import Launch

EXECUTORS = ("ray", "local")


def run(
    spec: Reference,
    *,
    store: str | os.PathLike[str] | Store = "results",
    scale: str = "laptop",
    set: Settings = (),
    executor: Literal["ray", "local"] | None = None,
    address: str | None = None,
    cpus: int | None = None,
    refresh: bool | Collection[str] = False,
    keep_stale: bool = False,
    fail_fast: bool = False,
    progress: bool = True,
    tensorboard: str | os.PathLike[str] | None = None,
    callbacks: Sequence[Any] = (),
) -> Summary:
    """Compute whatever the store lacks of a spec: a file, a shipped experiment or study, or a dict.

    The arguments are those of `modelsys run`. `set` maps dotted paths to values, `refresh` is True or
    the names of stages, and `callbacks` are Ray Tune's. A run that fails does not raise; see the
    summary's `failed`.
    """
    store = store if isinstance(store, Store) else locate_store(store)
    options = Options(
        executor=executor,
        address=address,
        cpus=cpus,
        fail_fast=fail_fast,
        progress=progress,
        tensorboard=tensorboard,
        callbacks=callbacks,
    )
    with ignoring_side_effects():
        experiments = load_experiments(spec, scale, set)
        if torch.get_default_dtype() != torch.float32 and any(each.unlisted for each in experiments):
            raise ModelsysError(
                f"this program has made {torch.get_default_dtype()} torch's default, and runs do not inherit that. "
                "Call torch.set_default_dtype in a file that is listed under `plugins:`."
            )
        return execute(Work(experiments, store, refresh, keep_stale), options)


def _events_folder(path: str | os.PathLike[str] | None) -> Path | None:
    if path is None:
        return None
    refuse_url(path)
    if (folder := Path(path).expanduser().resolve()).is_file():
        raise ModelsysError(f"--tensorboard takes a folder, and {folder} is a file")
    return folder


@attrs.frozen(kw_only=True)
class Options:
    executor: str | None = None
    address: str | None = None
    cpus: int | None = None
    fail_fast: bool = False
    progress: bool = True
    tensorboard: Path | None = attrs.field(default=None, converter=_events_folder)
    callbacks: Sequence[Any] = ()

    def __attrs_post_init__(self) -> None:
        if self.executor not in (None, *EXECUTORS):
            raise ModelsysError(
                f"there is no executor '{self.executor}'. {suggest(self.executor, EXECUTORS)}"
            )
        if self.address and (self.executor == "local" or self.cpus):
            raise ModelsysError(
                "--address names a Ray cluster, so it goes with neither --executor local nor --cpus"
            )
        if self.callbacks and self.executor == "local":
            raise ModelsysError("callbacks are called by Ray Tune, so they do not go with the local executor")

    def executor_for(self, work: Work) -> Executor:
        commit = git_commit(work.experiments[0].source.place.folder)
        launch = Launch(id=work.id, git_commit=commit, tensorboard=self.tensorboard)
        is_many = len(work.first_jobs) > 1 or work.is_adaptive
        if work.first_jobs and (
            self.executor == "ray" or self.address or self.callbacks or (is_many and not self.executor)
        ):
            return RayExecutor(work.store, launch, self.address, self.cpus, self.callbacks)
        return LocalExecutor(work.store, launch, self.cpus)


def execute(work: Work, options: Options, executor: Executor | None = None) -> Summary:
    work.refuse_if_stale()
    executor, jobs = executor or options.executor_for(work), work.first_jobs
    if jobs and (caution := little_room(work.store.backend)):
        warn(caution)

    def on_outcome(job: Job, outcome: Outcome) -> None:
        tally.report(job, outcome)
        if outcome.failures and options.fail_fast:
            queue.abandon()
        elif not outcome.is_busy:
            tally.expect(queue.add(work.after(job)))

    with _terminable(), executor.open(work.experiments, jobs) as nodes:
        queue = JobQueue(on_outcome, nodes)
        is_held = not isinstance(executor, LocalExecutor)
        with Tally(queue.add(jobs), options.progress and bool(jobs)) as tally, work.under_way(is_held):
            executor.work(queue)
    summary = work.end(tally.failures, queue.is_abandoned)
    if options.tensorboard:
        for experiment in work.experiments:
            write_stored(options.tensorboard, work.store.view(experiment.submission.stored_name))
    return summary


@contextmanager
def _terminable() -> Iterator[None]:
    """Treat SIGTERM, which is how schedulers end a job, as Ctrl-C: unwind, and leave nothing running."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    outer = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, outer)
