"""Computing one stage from its recipe."""

import sys
from typing import Any

import attrs
import torch
import xarray as xr

from ..analyses.base import Analysis, Group, GroupAnalysis, Run
from ..registry.models.base import Model
from ..registry.streams import stream, torch_stream
from ..registry.training.base import Fitting, Training
from ..registry.variables import labelled
from ..specs.stages import AnalysisStage, Subject, TrainingStage
from ..specs.structure import rebuild
from ..storage.attempts import Attempt
from ..storage.files import StoreError
from ..storage.resolver import Resolver
from ..storage.result import STATE, Result
from .continuation import Family
from .jobs import Job
from .provenance import setting
from .restore import StoredModel, seeded_task
from .states import Unstorable, read_state, write_state
from .watching import Watch


@attrs.define(kw_only=True)
class Computation:
    job: Job
    resolver: Resolver
    attempt: Attempt
    partial: xr.Dataset | None = None  # The curves of a training that failed.

    @property
    def device(self) -> str:
        # From the request: a run that asked for no GPU can still see them all.
        return "cuda" if self.job.resources.gpus else "cpu"

    def _read(self, key: str) -> Result:
        if (result := self.resolver.result(key)) is None:
            raise StoreError("a result that this stage reads has gone from the store")
        return result


@attrs.define(kw_only=True)
class TrainingComputation(Computation):
    stage: TrainingStage
    watch: Watch
    launch: str

    def results(self) -> xr.Dataset:
        stage, attempt = self.stage, self.attempt
        training, task = rebuild(stage.component, Training), seeded_task(stage.task, stage.seed)
        architecture: Any = stage.architecture and rebuild(stage.architecture, Model)
        model = architecture.create(task, self.device) if architecture else None
        if stage.start and (weights := self._read(stage.start[0]).weights(stage.start[1])) is not None:
            architecture.restore(model, weights)
        fitting = Fitting(
            task=task,
            model=model,
            architecture=architecture,
            keep_checkpoint=lambda step: attempt.save_weights(architecture.weights(model), step),
            report=self.watch.report,
            recall=self.watch.recall,
            first_batch=stage.first_batch,
            resume_file=attempt.resume_file,
            resume_seconds=self.job.resources.resume_seconds,
        )
        parents = [self._read(key).id for key in stage.reads()]
        family = Family.of(stage, training, self.resolver.stages, parents, setting(self.device))
        if family and (prefix := family.longest_prefix(self.launch if self.job.afresh else None)):
            self._go_on_from(*prefix, fitting)
        try:
            with torch_stream(stage.seed, "training"):
                results = training.fit(fitting)
        except Exception:
            if fitting.partial:
                self.partial = labelled(fitting.partial, training.variables(task))
            raise
        if architecture and (training.last_step() or stage.start or not architecture.is_pretrained):
            attempt.save_weights(architecture.weights(model))
        if family and fitting.state is not None and self.job.resources.keep_state:
            try:
                write_state(attempt.state_file, fitting.state)
                family.join(attempt.address)
            except Unstorable as error:
                print(
                    f"warning: no longer training can go on from this one's state: {error}", file=sys.stderr
                )
        return labelled(results, training.variables(task))

    def _go_on_from(self, step: int, prefix: Result, fitting: Fitting) -> None:
        for kept in self.stage.checkpoints:
            if kept <= step:
                self.attempt.save_weights(prefix.weights(kept if kept < step else None) or {}, kept)
        fitting.architecture.restore(fitting.model, prefix.weights())
        with prefix.verified(STATE) as file:
            fitting.earlier = read_state(file)


@attrs.define(kw_only=True)
class AnalysisComputation(Computation):
    stage: AnalysisStage

    def results(self) -> xr.Dataset:
        analysis = rebuild(self.stage.component, Analysis)
        if not self.stage.at:
            return self._measure(analysis, None)
        measured = [self._measure(analysis, step) for step in self.stage.at]
        steps = xr.DataArray(
            list(self.stage.at), dims="step", name="step", attrs={"long_name": "training step"}
        )
        return xr.concat(measured, steps, data_vars="all", coords="minimal", compat="equals", join="outer")

    def _measure(self, analysis: Analysis, step: int | None) -> xr.Dataset:
        """Every step gets the same random streams, so that checkpoints are compared on the same data."""
        stage, purpose = self.stage, ("analysis", analysis.type_name)
        first = stage.subjects[0]
        with torch_stream(stage.seed, *purpose), torch.no_grad():
            if isinstance(analysis, GroupAnalysis):
                group = Group(
                    labels=[subject.labels for subject in stage.subjects],
                    load=lambda index: self._run(stage.subjects[index], step, purpose),
                    rng=stream(stage.seed, *purpose),
                )
                task = first.task and seeded_task(first.task, first.seed)
                return labelled(analysis.compare(group), analysis.variables(task))
            results, made = analysis.outcome(self._run(first, step, purpose))
        if stage.architecture:
            self.attempt.save_weights(rebuild(stage.architecture, Model).weights(made))
        return results

    def _run(self, subject: Subject, step: int | None, purpose: tuple[str, str]) -> Run[Any, Any]:
        results = {name: self._read(key).dataset() for name, key in subject.results.items()}
        results |= {name: results[name].sel(step=step, drop=True) for name in subject.stepped}
        task = seeded_task(subject.task, subject.seed) if subject.task else None
        run: Run[Any, Any] = Run(task=task, results=results, rng=stream(subject.seed, *purpose), step=step)
        if subject.maker:
            stored = StoredModel(self._read(subject.maker), self.job.makers[subject.maker], self.device)
            run.architecture, run.model_at = stored.architecture, stored.at
            run.checkpoints, run.initial_model = stored.checkpoints, lambda: stored.initial(self.resolver)
            run.model = stored.at(step if step in run.checkpoints else None)  # Otherwise it is the last step.
        elif subject.pretrained:
            run.architecture = rebuild(subject.pretrained, Model)
            run.model = run.architecture.build(None).to(self.device).eval()
        return run
