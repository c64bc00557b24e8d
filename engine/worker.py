"""Doing one job: each of its stages is computed and committed, or its failure is noted."""

import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, chdir, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import attrs
import torch

from ..errors import ModelsysError, in_a_line
from ..registry.training.base import Report
from ..registry.training.progress import Diverged
from ..registry.unwritten import Unwritten
from ..specs.code.observed import first_change
from ..specs.code.plugins import Plugins, in_force
from ..specs.inputs import digest
from ..specs.stages import AnalysisStage, Stage, TrainingStage
from ..storage.attempts import Attempt, Busy
from ..storage.backends.refusals import BucketError, Unavailable
from ..storage.origins import warn
from ..storage.resolver import Resolver
from ..storage.stages import StageStore
from .compute import AnalysisComputation, TrainingComputation
from .gpus import lacks_repeatable_kernel, repeatable_cuda
from .inputs import InputWatch, unchanged
from .jobs import Job, Outcome
from .paths import comparable, permitted
from .plan import has_diverged
from .provenance import machine, now, setting
from .settings import isolated
from .tensorboard import event_writer
from .timeouts import TimeLimit, interrupting
from .watching import CpuClock, Watch


@attrs.frozen(kw_only=True)
class Launch:
    """What all the jobs of one `run` share."""

    id: str = ""
    git_commit: str | None = None
    tensorboard: Path | None = None
    working: str = "."  # The driver's folder, in which the user's relative paths begin.
    plugins: Callable[[str], Plugins] = dict[str, Plugins]().__getitem__  # By snapshot.
    copy_of: Callable[[str], str] = str  # The file to use in place of an input.
    prepare: Callable[[], None] = lambda: None  # Raises if this process must not compute anything.
    time_limit: TimeLimit = interrupting

    def relocated(self, stage: Stage) -> Stage:
        return stage.relocated({path: self.copy_of(path) for path in stage.files})


def do_job(job: Job, stages: StageStore, launch: Launch, listener: Report | None = None) -> Outcome:
    """Errors in a stage are returned, not raised: to a scheduler they are no reason to try again."""
    failures: dict[str, str] = {}
    # Standard output belongs to the command's results, whatever a component prints.
    with isolated(job.resources), redirect_stdout(sys.stderr), _within(launch.working):
        for stage in job.stages:
            if not failures.keys().isdisjoint(stage.reads()):
                continue
            try:
                if error := _StageWork(stage, job, Resolver(stages, job.reads), launch, listener).attempt():
                    failures[stage.key] = error
            except Busy:
                return Outcome(is_busy=True)
    return Outcome(failures)


def _within(folder: str) -> AbstractContextManager[None]:
    return chdir(folder) if Path(folder).is_dir() else nullcontext()  # Another node may lack it.


@attrs.define
class _StageWork:
    planned: Stage
    job: Job
    resolver: Resolver
    launch: Launch
    listener: Report | None
    computation: TrainingComputation | AnalysisComputation | None = None
    reading: InputWatch | None = None

    def attempt(self) -> str | None:
        """Returns the error, if it failed."""
        stages = self.resolver.stages
        try:
            if (address := self.resolver.address(self.planned.key)) is None:
                return None  # Its input has failed.
            with Attempt(stages, address, self.planned.code.whole, self.launch.id) as attempt:
                if not (self._is_settled(address) or self._publish_earlier(attempt)):
                    attempt.clear()
                    self._compute_or_note_failure(attempt)
        except Busy:
            if self.resolver.result(self.planned.key) is None:
                raise
        except (Exception, SystemExit) as error:
            return None if self._is_divergence(error) and self.job.may_diverge else _message(error)
        return None

    def _is_settled(self, address: str) -> bool:
        """Whether another driver has finished it, or has found that it diverges. Any other failure is forgotten."""
        stages = self.resolver.stages
        result, failure = stages.backend.together(lambda: stages.at(address), lambda: stages.failure(address))
        if result or not failure:
            return result is not None
        if self.job.may_diverge and has_diverged(
            self.planned, Resolver(stages, self.job.reads), self.job.home
        ):
            return True
        stages.forget_failure(address)
        return False

    def _publish_earlier(self, attempt: Attempt) -> bool:
        """A result that was finished when the store failed stands, if all that it read is as it was."""
        if (earlier := attempt.unpublished()) is None:
            return False
        record, meta = earlier
        if first_change(meta["observed"], self.job.home, trusts_unseen=True):
            return False
        attempt.publish(record | {"launch": self.launch.id}, meta)
        return True

    def _is_divergence(self, error: BaseException) -> bool:
        return isinstance(error, Diverged) and isinstance(self.planned, TrainingStage)

    def _compute_or_note_failure(self, attempt: Attempt) -> None:
        """The note is written while the stage is held, so that no other worker is deleting it."""
        try:
            self._compute_repeatably(attempt)
        except (Exception, SystemExit) as error:
            with suppress(OSError):  # On a full disk, the message still reaches the driver.
                attempt.stages.note_failure(
                    attempt.address,
                    _message(error),
                    traceback.format_exc(),
                    self.computation.partial if self.computation else None,
                    self.planned.code.whole if self._is_divergence(error) else None,
                    self.reading.record() if self.reading else None,
                )
            raise

    def _compute_repeatably(self, attempt: Attempt) -> None:
        """If that cannot be done on a GPU, it is done again with whatever kernels there are."""
        try:
            return self._compute(attempt, is_strict=True)
        except RuntimeError as error:
            if not (self.job.resources.gpus and lacks_repeatable_kernel(error)):
                raise
            kernel = str(error).partition(" does not have")[0]
        warn(f"{kernel} has no deterministic form on a GPU, so runs that use it may not repeat exactly")
        self.computation = None  # It holds memory of the GPU.
        return self._compute(attempt, is_strict=False)

    def _compute(self, attempt: Attempt, is_strict: bool) -> None:
        launch, stage = self.launch, self.launch.relocated(self.planned)
        launch.prepare()
        plugins = [launch.plugins(name) for name in stage.snapshots]
        inputs = stage.files | {
            path: content for each in plugins for path, content in each.data_files().items()
        }
        job = attrs.evolve(
            self.job, makers={key: launch.relocated(each) for key, each in self.job.makers.items()}
        )
        makers = [job.makers[key] for key in stage.makers()] if isinstance(stage, AnalysisStage) else []
        self.reading = reading = InputWatch(attempt, job.home)
        with in_force(plugins), unchanged(inputs, attempt), ExitStack() as stack:
            if job.resources.gpus:  # After the plug-ins have run, which may have changed torch's settings.
                stack.enter_context(repeatable_cuda(is_strict))
            stack.enter_context(reading.of([stage, *makers], plugins))
            paths = stack.enter_context(permitted(stage, job.resources))
            started, clock = now(), CpuClock(attempt)
            self.computation = computation = self._computation(stage, job, attempt, clock, stack)
            if seconds := self.job.resources.timeout:
                note = attempt.folder / f"timeout-{launch.id}.txt"
                stack.enter_context(launch.time_limit(seconds, note, attempt.lock.save))
            results = computation.results()
        meta = {
            "stage": self.planned.to_json(),
            "git_commit": launch.git_commit,
            **machine(),
            "read": {key: result.id for key in stage.reads() if (result := self.resolver.result(key))},
            "observed": (observed := reading.record()),
            "given": computation.given,
            "started": started,
            "finished": now(),
            "device": computation.device,
            "path": str(paths[0]) if paths else "torch",
            "threads": torch.get_num_threads(),
        }
        about = {
            "cpu_seconds": round(clock.seconds(), 3),
            "code": {name: getattr(stage.code, name) for name in ("own", "shipped", "patches")},
            "observed_digest": digest(observed) if observed else "",
            "setting": setting(computation.device) | comparable(paths),
            "launch": launch.id,
            "same_as": computation.same_as,
        }
        attempt.commit(results, meta, about)

    def _computation(
        self, stage: Stage, job: Job, attempt: Attempt, clock: CpuClock, stack: ExitStack
    ) -> TrainingComputation | AnalysisComputation:
        launch = self.launch
        shared: dict[str, Any] = {
            "job": job,
            "resolver": self.resolver,
            "attempt": attempt,
            "reading": self.reading,
        }
        if isinstance(stage, AnalysisStage):
            return AnalysisComputation(stage=stage, **shared)
        assert isinstance(stage, TrainingStage)
        listeners = [self.listener] if self.listener and stage.key == job.training else []
        if launch.tensorboard and stage.key == job.training:
            events = event_writer(
                launch.tensorboard, job.experiment, job.training_labels, launch.id + stage.key
            )
            listeners.append(stack.enter_context(events))
        watch = stack.enter_context(Watch(attempt, stage.updates, clock, listeners))
        return TrainingComputation(stage=stage, watch=watch, **shared)


def _message(error: BaseException) -> str:
    return (
        str(error)
        if type(error) in (ModelsysError, Unwritten, BucketError, Unavailable)
        else in_a_line(error)
    )
