"""Computing one stage from its recipe."""

from typing import Any

import attrs
import torch
import xarray as xr

from ..analyses.base import Analysis, Group, GroupAnalysis, Run
from ..registry.models.base import Model
from ..registry.streams import stream, torch_stream
from ..registry.training.base import Fitting, Training
from ..registry.variables import labelled
from ..specs.stages import Stage, Subject
from ..specs.structure import rebuild
from ..storage.attempts import Attempt
from ..storage.files import StoreError
from ..storage.shelf import Finder, Result
from .plan import Job
from .restore import StoredModel, seeded_task


@attrs.define
class Computation:
    stage: Stage
    job: Job
    finder: Finder
    attempt: Attempt
    partial: xr.Dataset | None = None  # The curves of a training that failed.

    @property
    def device(self) -> str:
        # From the request: a run that asked for no GPU can still see them all.
        return "cuda" if self.job.resources.gpus else "cpu"

    def results(self) -> xr.Dataset:
        return self._train() if self.stage.is_training else self._analyse()

    def _read(self, key: str) -> Result:
        if (result := self.finder.result(key)) is None:
            raise StoreError("a result that this stage reads has gone from the store")
        return result

    def _train(self) -> xr.Dataset:
        stage, attempt = self.stage, self.attempt
        assert stage.task is not None
        training, task = rebuild(stage.component, Training), seeded_task(stage.task, stage.seed)
        architecture: Any = stage.model and rebuild(stage.model, Model)
        model = architecture.create(task, self.device) if architecture else None
        if stage.start and (weights := self._read(stage.start[0]).weights(stage.start[1])) is not None:
            architecture.restore(model, weights)
        fitting = Fitting(
            task=task,
            model=model,
            architecture=architecture,
            keep_checkpoint=lambda step: attempt.save_weights(architecture.weights(model), step),
            first_batch=stage.first_batch,
            resume_file=attempt.resume_file,
            resume_seconds=self.job.resources.resume_seconds,
        )
        try:
            with torch_stream(stage.seed, "training"):
                results = training.fit(fitting)
        except Exception:
            if fitting.partial:
                self.partial = labelled(fitting.partial, training.variables(task))
            raise
        if architecture and (training.last_step() or stage.start or not architecture.is_pretrained):
            attempt.save_weights(architecture.weights(model))
        return labelled(results, training.variables(task))

    def _analyse(self) -> xr.Dataset:
        analysis = rebuild(self.stage.component, Analysis)
        if not self.stage.steps:
            return self._measure(analysis, None)
        measured = [self._measure(analysis, step) for step in self.stage.steps]
        steps = xr.DataArray(
            list(self.stage.steps), dims="step", name="step", attrs={"long_name": "training step"}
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
        if stage.model:
            self.attempt.save_weights(rebuild(stage.model, Model).weights(made))
        return results

    def _run(self, subject: Subject, step: int | None, purpose: tuple[str, str]) -> Run[Any, Any]:
        results = {name: self._read(key).dataset() for name, key in subject.results.items()}
        results |= {name: results[name].sel(step=step, drop=True) for name in subject.stepped}
        task = seeded_task(subject.task, subject.seed) if subject.task else None
        run: Run[Any, Any] = Run(task=task, results=results, rng=stream(subject.seed, *purpose), step=step)
        if subject.model:
            stored = StoredModel(self._read(subject.model), self.job.makers[subject.model], self.device)
            run.architecture, run.model_at = stored.architecture, stored.at
            run.checkpoints = stored.stage.steps
            run.model = stored.at(step if step in run.checkpoints else None)  # Otherwise it is the last step.
        return run
