"""Computing one stage from its recipe."""

from typing import Any

import attrs
import torch
import xarray as xr

from ..analyses.base import Analysis, Group, GroupAnalysis, Run
from ..errors import ModelsysError
from ..registry.models.attributes import Attributes
from ..registry.models.base import Model
from ..registry.models.network import Network
from ..registry.states import Unstorable, read_state, write_state
from ..registry.streams import global_streams, stream
from ..registry.training.base import Fitting, Training
from ..registry.variables import labelled
from ..specs.stages import AnalysisStage, Subject, TrainingStage
from ..specs.structure import rebuild
from ..storage.alike import note_alike
from ..storage.attempts import Attempt
from ..storage.files import StoreError, replacing
from ..storage.origins import warn
from ..storage.resolver import Resolver
from ..storage.result import STATE, Result
from .continuation import Family
from .fidelity import ATTRIBUTES, require_same, restore, weights_of
from .inputs import InputWatch
from .intervening import Intervening
from .jobs import Job
from .outside import Outside
from .provenance import setting
from .restore import StoredModel, seeded_task
from .reuse import Given, WatchedRun
from .watching import Watch


@attrs.define(kw_only=True)
class Computation:
    job: Job
    resolver: Resolver
    attempt: Attempt
    reading: InputWatch
    partial: xr.Dataset | None = None  # The curves of a training that failed.
    given: dict[str, Any] | None = None  # What a later analysis must be given to take over these results.
    same_as: str | None = None  # The id of the result that was taken over.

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

    def results(self) -> xr.Dataset:
        stage, attempt = self.stage, self.attempt
        training, task = rebuild(stage.component, Training), seeded_task(stage.task, stage.seed)
        architecture: Any = stage.architecture and rebuild(stage.architecture, Model)
        model = architecture.create(task, self.device) if architecture else None
        # Shipped components keep nothing outside their weights.
        attributes = Attributes(model) if architecture and stage.code.is_users else None
        if stage.start and (weights := self._read(stage.start[0]).weights(stage.start[1])) is not None:
            restore(architecture, model, weights)
        outside, is_checked = Outside(model if stage.code.is_users else None), False

        def report(step: int, values: Any) -> None:
            nonlocal is_checked
            if step and not is_checked:  # So that the mistake costs no whole training.
                outside.require_unchanged()
                is_checked = True
            self.watch.report(step, values)

        fitting = Fitting(
            task=task,
            model=model,
            architecture=architecture,
            attributes=attributes,
            keep_checkpoint=lambda step: attempt.save_weights(
                weights_of(architecture, model, attributes), step
            ),
            report=report,
            recall=self.watch.recall,
            first_batch=stage.first_batch,
            resume_file=attempt.resume_file,
            resume_seconds=self.job.resources.resume_seconds,
        )
        parents = [self._read(key).id for key in stage.reads()]
        path = training.path(task, architecture, self.device, torch.get_num_threads()).identity
        family = Family.of(stage, training, self.resolver.stages, parents, setting(self.device), path)
        if family and (prefix := family.longest_prefix(self.job)):
            self._go_on_from(*prefix, fitting)
        if attributes and (stage.start or fitting.earlier):
            attributes.notice(model)
        try:
            with global_streams(stage.seed, "training"):
                results = training.fit(fitting)
        except Exception:
            if fitting.partial:
                self.partial = labelled(fitting.partial, training.variables(task))
            raise
        outside.require_unchanged()
        if family and fitting.state is not None and self.job.resources.keep_state:
            self._keep_state(fitting, family)
        if architecture and (training.last_step() or stage.start or not architecture.is_pretrained):
            attempt.save_weights(kept := weights_of(architecture, model, attributes))
            if stage.code.is_users or not architecture.is_pretrained:  # A second copy may not fit in memory.
                require_same(architecture, task, model, kept, architecture.create(task, self.device))
        return labelled(results, training.variables(task))

    def _keep_state(self, fitting: Fitting, family: Family) -> None:
        try:
            if fitting.attributes and (lost := fitting.attributes.unstorable(fitting.model)):
                raise Unstorable(f"the model's attribute '{lost[0]}' has changed, and cannot be stored")
            with replacing(self.attempt.state_file) as unfinished, unfinished.open("wb") as handle:
                write_state(handle, fitting.state)
            family.join(self.attempt)
        except Unstorable as error:
            warn(f"no longer training can go on from this one's state: {error}")

    def _go_on_from(self, step: int, prefix: Result, fitting: Fitting) -> None:
        for kept in self.stage.checkpoints:
            if kept <= step:
                self.attempt.save_weights(prefix.weights(kept if kept < step else None) or {}, kept)
        with prefix.verified(STATE) as file:
            fitting.earlier = state = read_state(file, self.device)
        weights = prefix.weights() or {}
        if (
            "attributes" in state
        ):  # Those are from before a last evaluation, which this training does not make.
            weights.pop(ATTRIBUTES, None)
        restore(fitting.architecture, fitting.model, weights)
        self.reading.take_over(prefix.observed())
        self.watch.clock.earlier = max(self.watch.clock.earlier, prefix.cpu_seconds)


@attrs.define(kw_only=True)
class AnalysisComputation(Computation):
    stage: AnalysisStage
    intervening: Intervening = attrs.Factory(Intervening)
    looks: list[str] = attrs.Factory(list)  # At the checkpoints, by the analysis itself.

    def results(self) -> xr.Dataset:
        if not self.stage.reads():
            return self._computed()
        given = Given.to(self.stage, self.job, self.resolver, setting(self.device))
        donor = None if self.job.is_refreshing else given.donor(self.stage.key, self.job, self.resolver)
        results = self._taken_from(donor) if donor else self._computed()
        if not self.looks:
            self.given = given.to_json()
            note_alike(self.resolver.stages, given.signature, self.attempt.address)
        return results

    def _taken_from(self, donor: Result) -> xr.Dataset:
        if (weights := donor.weights()) is not None:
            self.attempt.save_weights(weights)
        self.reading.take_over(donor.observed())
        self.same_as = donor.same_as or donor.id
        return donor.dataset()

    def _computed(self) -> xr.Dataset:
        analysis = rebuild(self.stage.component, Analysis)
        measured = [self._measure(analysis, step) for step in self.stage.at or [None]]
        self.intervening.require_effect(analysis.type_name)
        if not self.stage.at:
            return measured[0]
        steps = xr.DataArray(
            list(self.stage.at), dims="step", name="step", attrs={"long_name": "training step"}
        )
        return xr.concat(measured, steps, data_vars="all", coords="minimal", compat="equals", join="outer")

    def _measure(self, analysis: Analysis, step: int | None) -> xr.Dataset:
        """Every step gets the same random streams, so that checkpoints are compared on the same data."""
        stage, purpose = self.stage, ("analysis", analysis.type_name)
        first = stage.subjects[0]
        with global_streams(stage.seed, *purpose), torch.no_grad():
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
            self._keep(rebuild(stage.architecture, Model), made)
        return results

    def _keep(self, architecture: Model, made: Any) -> None:
        assert self.stage.task is not None
        if made is None:
            raise ModelsysError(
                "this analysis `makes` a model and returned none. Subclass ModelMaker, and write `make`."
            )
        if self.stage.subjects[0].under and isinstance(made, Network):
            made.edits, made.clock = {}, None  # They were for this stage alone.
        if architecture.is_pretrained and not self.stage.code.is_users:
            self.attempt.save_weights(architecture.weights(made))
            return
        task = seeded_task(self.stage.task, self.stage.seed)
        fresh = architecture.create(task, self.device)
        weights = weights_of(architecture, made, Attributes(fresh) if self.stage.code.is_users else None)
        require_same(architecture, task, made, weights, fresh)
        self.attempt.save_weights(weights)

    def _run(self, subject: Subject, step: int | None, purpose: tuple[str, str]) -> Run[Any, Any]:
        step = step if subject.step is None else subject.step
        results = {name: self._read(key).dataset() for name, key in subject.results.items()}
        results |= {name: results[name].sel(step=step, drop=True) for name in subject.stepped}
        task = seeded_task(subject.task, subject.seed) if subject.task else None
        run = WatchedRun(task=task, results=results, rng=stream(subject.seed, *purpose), step=step)
        if subject.maker:
            stored = StoredModel(self._read(subject.maker), self.job.makers[subject.maker], self.device)
            run.architecture = stored.architecture

            def model_at(step: int) -> Any:  # An intervention's copy of the run is not watched.
                self.looks.append("model_at")
                return stored.at(step)

            run.model_at = model_at
            run.checkpoints, run.initial_model = stored.checkpoints, lambda: stored.initial(self.resolver)
            run.model = stored.at(step if step in run.checkpoints else None)  # Otherwise it is the last step.
        elif subject.pretrained:
            run.architecture = rebuild(subject.pretrained, Model)
            with torch.device("cpu"):  # As `create` does, whatever the default device is.
                built = run.architecture.build(None)
            run.model = built.to(self.device).eval()
        if subject.under:
            self.intervening.upon(run, subject)
        run.looks = self.looks
        return run
