"""From a spec to a finished sweep."""

import os
import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Literal

import attrs
import torch

from .. import __version__
from ..errors import ModelsysError, suggest
from ..specs.code.live import ignoring_side_effects
from ..specs.experiment import load_experiments
from ..specs.source import Reference, Settings
from ..storage.attempts import discard_progress
from ..storage.files import StoreError
from ..storage.origins import warn
from ..storage.shelf import Finder
from ..storage.store import Store, create_store, locate_store
from .cluster import check_cluster, check_resources, ray_session
from .dispatch import Dispatch
from .executors.tune import run_on_tune
from .plan import Job, Plan, make_plan
from .progress import Tally
from .provenance import git_commit, provenance
from .worker import Failures, Launch, do_job

EXECUTORS = ("ray", "local")
UNFINISHED = (
    "it was neither stored nor failed. Was the store changed meanwhile, or is it slow to show new files?"
)


@attrs.frozen
class Summary:
    """The sweep's size; then the trainings and analyses that this call finished, and its failed runs."""

    runs: int
    trained: int
    analysed: int
    failed: int
    failures: list[str]  # One line for each failed run: its labels, the stage and the error.

    def __str__(self) -> str:
        return f"{self.runs} runs: {self.trained} trained, {self.analysed} analysed, {self.failed} failed"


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
) -> Summary:
    """Compute whatever the store lacks of a spec: a file, a shipped experiment or study, or a dict.

    The arguments are those of `modelsys run`. `set` maps dotted paths to values, and `refresh` is True or
    the names of stages. A run that fails does not raise; see the summary's `failed`.
    """
    store = store if isinstance(store, Store) else locate_store(store)
    options = Options(executor=executor, address=address, cpus=cpus, fail_fast=fail_fast, progress=progress)
    with ignoring_side_effects():
        plan = make_plan(load_experiments(spec, scale, set), store.shelf, refresh)
        return execute(plan, store, options, keep_stale)


@attrs.frozen(kw_only=True)
class Options:
    executor: str | None = None
    address: str | None = None
    cpus: int | None = None
    fail_fast: bool = False
    progress: bool = True

    def uses_ray(self, jobs: list[Job]) -> bool:
        if self.executor not in (None, *EXECUTORS):
            raise ModelsysError(
                f"there is no executor '{self.executor}'. {suggest(self.executor, EXECUTORS)}"
            )
        if self.address and (self.executor == "local" or self.cpus):
            raise ModelsysError(
                "--address names a Ray cluster, so it goes with neither --executor local nor --cpus"
            )
        return bool(jobs) and (
            self.executor == "ray" or bool(self.address) or (not self.executor and len(jobs) > 1)
        )


def execute(plan: Plan, store: Store, options: Options, keep_stale: bool = False) -> Summary:
    jobs = plan.jobs()
    uses_ray = options.uses_ray(jobs)
    refuse_if_unfit(plan, keep_stale, needs_workers=uses_ray)
    if not options.address:
        requests = {job.resources for job in jobs}
        gpus = torch.cuda.device_count() if any(request.gpus for request in requests) else 0
        check_resources(requests, [{"CPU": options.cpus or os.cpu_count() or 1, "GPU": gpus}])
    with (
        _terminable(),
        Tally(len(jobs), options.fail_fast, options.progress and bool(jobs), plan.title) as tally,
    ):
        if uses_ray:
            with ray_session(options.address, options.cpus):
                dispatch = write_dispatch(plan, jobs, store, copy_inputs=bool(options.address))
                with dispatch.held():
                    check_nodes(dispatch)
                    register(plan, store)
                    run_on_tune(dispatch, tally.report)
        else:
            register(plan, store)
            plugins = {
                name: each for experiment in plan.experiments for name, each in experiment.plugins.items()
            }
            launch = Launch(git_commit=_commit(plan), plugins=plugins.__getitem__)
            for job in jobs:
                if not tally.report(do_job(job, store.shelf, launch)):
                    break
    was_cut_short = options.fail_fast and bool(tally.failures)
    for experiment in () if was_cut_short else plan.experiments:
        store.shelf.note_refresh(experiment.submission.stored_name, None)
    return _summary(plan, store, tally.failures, was_cut_short)


def refuse_if_unfit(plan: Plan, keep_stale: bool, needs_workers: bool) -> None:
    if plan.stale and not keep_stale:
        raise ModelsysError(
            f"the code behind {len(plan.stale)} of these trainings, a plug-in's or modelsys's own, has been edited "
            "since they were stored. Train them again with --refresh, or use them as they are with --keep-stale."
        )
    if needs_workers and (unlisted := [name for each in plan.experiments for name in each.unlisted]):
        raise ModelsysError(
            f"Ray's workers cannot import the components defined in {', '.join(unlisted)}. Put them in "
            "a file listed under `plugins:`, or use the local executor."
        )


def write_dispatch(plan: Plan, jobs: list[Job], store: Store, copy_inputs: bool) -> Dispatch:
    shipped = {name: code for experiment in plan.experiments for name, code in experiment.shipped.items()}
    with _writing(store):
        _keep_code(plan, store)
        return Dispatch.write(store.root, jobs, shipped, _commit(plan), copy_inputs)


def _keep_code(plan: Plan, store: Store) -> None:
    create_store(store)
    for plugins in (each for experiment in plan.experiments for each in experiment.plugins.values()):
        plugins.snapshot.save(store.code)


def check_nodes(dispatch: Dispatch) -> None:
    requests = {ticket.resources for ticket in dispatch.tickets()}
    check_cluster(requests, dispatch.folder / "manifest.json", __version__)


def register(plan: Plan, store: Store) -> None:
    """Record the submissions, and clear away whatever is to be computed again."""
    with _writing(store):
        _keep_code(plan, store)
        for experiment in plan.experiments:
            about = provenance(experiment, store.root, plan.stale)
            _warn_of_namesake(store, experiment.submission.stored_name, about["spec_file"])
            store.submit(attrs.evolve(experiment.submission, provenance=about))
        for key, result in plan.of_format_1.items():
            code = plan.stages[key].code
            if code.own != code.defining and result.adopted_by() is None:
                result.adopt(code.own)
        for address in plan.outdated:
            store.shelf.retire(address)
        discard_progress(store.shelf, plan.refreshed)
        for failure in store.root.glob("failures/*"):
            if failure.name.split("-")[0] in plan.missing:
                store.shelf.forget_failure(failure.name)
        for experiment in plan.experiments:
            store.shelf.note_refresh(experiment.submission.stored_name, plan.refresh)
    if replaying := [key for key in plan.of_format_1 if plan.stages[key].first_batch]:
        warn(
            f"{len(replaying)} trainings by modelsys 0.1.0 repeated their parent's batches; --refresh mends that"
        )


def _warn_of_namesake(store: Store, name: str, file: str | None) -> None:
    other = store.last_spec_file(name)
    if file and other and other != file and (store.root / other).exists():
        warn(
            f"{(store.root / other).resolve()} is named '{name}' too. By name, queries now show this "
            "spec; give one a `name:`."
        )


def _commit(plan: Plan) -> str | None:
    return git_commit(plan.experiments[0].source.place.folder)


@contextmanager
def _writing(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot write to the store at {store.root}: {error.strerror or error}") from error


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


def _summary(plan: Plan, store: Store, reported: Failures, was_cut_short: bool) -> Summary:
    """From the store, which knows of retries and other drivers; `reported` adds what it could not hold."""
    finder = Finder(store.shelf, plan.reads)
    finished = [stage for key, stage in plan.missing.items() if finder.result(key)]
    trained = sum(stage.is_training for stage in finished)
    lines = []
    for submission in (experiment.submission for experiment in plan.experiments):
        for number in range(len(submission.positions)):
            for name, key in submission.keys(number).items():
                if key not in plan.missing or finder.result(key):
                    continue
                error = reported.get(key) or (finder.failure(key) or {}).get("error")
                if error := error or (None if was_cut_short else UNFINISHED):
                    lines.append(f"{submission.title(number)}: {name}: {error}")
                    break
    return Summary(plan.runs, trained, len(finished) - trained, len(lines), lines)
