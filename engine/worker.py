"""Doing one job: each of its stages is computed and committed, or its failure is noted."""

import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import attrs
import torch

from ..errors import ModelsysError, in_a_line
from ..registry.training.base import Report
from ..registry.training.progress import Diverged
from ..registry.unwritten import Unwritten
from ..specs.code.plugins import Plugins, in_force
from ..specs.inputs import content_digest, stamps
from ..specs.stages import AnalysisStage, Stage, TrainingStage
from ..storage.attempts import Attempt, Busy
from ..storage.resolver import Resolver
from ..storage.stages import StageStore
from .compute import AnalysisComputation, TrainingComputation
from .jobs import Job, Outcome
from .provenance import machine, now, setting
from .settings import isolated
from .tensorboard import event_writer
from .timeouts import TimeLimit, interrupting
from .watching import Watch


@attrs.frozen(kw_only=True)
class Launch:
    """What all the jobs of one `run` share."""

    id: str = ""
    git_commit: str | None = None
    tensorboard: Path | None = None
    plugins: Callable[[str], Plugins] = dict[str, Plugins]().__getitem__  # By snapshot.
    copy_of: Callable[[str], str] = str  # The file to use in place of an input.
    prepare: Callable[[], None] = lambda: None  # Raises if this process must not compute anything.
    time_limit: TimeLimit = interrupting

    def relocated(self, stage: Stage) -> Stage:
        return stage.relocated({path: self.copy_of(path) for path in stage.files})


def do_job(job: Job, stages: StageStore, launch: Launch, listener: Report | None = None) -> Outcome:
    """Errors in a stage are returned, not raised: to a scheduler they are no reason to try again."""
    failures = {}
    # Standard output belongs to the command's results, whatever a component prints.
    with isolated(job.resources), redirect_stdout(sys.stderr):
        for stage in job.stages:
            try:
                if error := _StageWork(stage, job, Resolver(stages, job.reads), launch, listener).attempt():
                    failures[stage.key] = error
            except Busy:
                return Outcome(is_busy=True)
    return Outcome(failures)


@attrs.define
class _StageWork:
    planned: Stage
    job: Job
    resolver: Resolver
    launch: Launch
    listener: Report | None
    computation: TrainingComputation | AnalysisComputation | None = None

    def attempt(self) -> str | None:
        """Returns the error, if it failed."""
        stages, address = self.resolver.stages, self.resolver.address(self.planned.key)
        if address is None or self.resolver.result(self.planned.key):
            return None  # Its input has failed, or another driver was quicker.
        code = self.planned.code.own + self.planned.code.shipped
        try:
            with Attempt(stages, address, code, self.launch.id) as attempt:
                stages.forget_failure(address)
                if stages.at(address) is None:  # Another driver may have let go of it just now.
                    self._compute(attempt)
        except Busy:
            raise
        except (Exception, SystemExit) as error:
            message = str(error) if type(error) in (ModelsysError, Unwritten) else in_a_line(error)
            has_diverged = isinstance(error, Diverged) and isinstance(self.planned, TrainingStage)
            with suppress(OSError):  # On a full disk, the message still reaches the driver.
                partial = self.computation.partial if self.computation else None
                stages.note_failure(
                    address, message, traceback.format_exc(), partial, code if has_diverged else None
                )
            return None if has_diverged and self.job.may_diverge else message
        return None

    def _compute(self, attempt: Attempt) -> None:
        launch, stage = self.launch, self.launch.relocated(self.planned)
        launch.prepare()
        plugins = [launch.plugins(name) for name in stage.snapshots]
        inputs = stage.files | {
            path: content for each in plugins for path, content in each.data_files().items()
        }
        started, clock = now(), time.process_time()
        with in_force(plugins), _unchanged(inputs, attempt), ExitStack() as stack:
            self.computation = computation = self._computation(stage, attempt, stack)
            if seconds := self.job.resources.timeout:
                note = attempt.folder / f"timeout-{launch.id}.txt"
                stack.enter_context(launch.time_limit(seconds, note, attempt.claim.save))
            results = computation.results()
        meta = {
            "stage": self.planned.to_json(),
            "git_commit": launch.git_commit,
            **machine(),
            "read": {key: result.id for key in stage.reads() if (result := self.resolver.result(key))},
            "started": started,
            "finished": now(),
            "device": computation.device,
            "threads": torch.get_num_threads(),
        }
        about = {
            "cpu_seconds": round(time.process_time() - clock, 3),
            "code": {"own": stage.code.own, "shipped": stage.code.shipped},
            "setting": setting(computation.device),
            "launch": launch.id,
        }
        attempt.commit(results, meta, about)

    def _computation(
        self, stage: Stage, attempt: Attempt, stack: ExitStack
    ) -> TrainingComputation | AnalysisComputation:
        launch = self.launch
        job = attrs.evolve(
            self.job, makers={key: launch.relocated(each) for key, each in self.job.makers.items()}
        )
        shared: dict[str, Any] = {"job": job, "resolver": self.resolver, "attempt": attempt}
        if isinstance(stage, AnalysisStage):
            return AnalysisComputation(stage=stage, **shared)
        assert isinstance(stage, TrainingStage)
        listeners = [self.listener] if self.listener and stage.key == job.training else []
        if launch.tensorboard and stage.key == job.training:
            events = event_writer(
                launch.tensorboard, job.experiment, job.training_labels, launch.id + stage.key
            )
            listeners.append(stack.enter_context(events))
        watch = stack.enter_context(Watch(attempt.folder, stage.updates, listeners))
        return TrainingComputation(stage=stage, watch=watch, launch=launch.id, **shared)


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
