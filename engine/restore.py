"""Bringing a stored model back to life, with its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..analyses.base import Analysis, Run
from ..errors import suggest
from ..registry.component import Invalid
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..registry.training.base import Training
from ..specs.code.observed import first_change
from ..specs.code.plugins import Plugins, in_force
from ..specs.code.shipped import digests_as_run
from ..specs.code.snapshot import Snapshot
from ..specs.keys import code_behind, make_part
from ..specs.problems import SpecError
from ..specs.stages import AnalysisStage, Description, Stage, TrainingStage, stage_from_json, training_key
from ..specs.structure import rebuild
from ..storage.files import StoreError
from ..storage.origins import warn
from ..storage.resolver import Resolver
from ..storage.result import Result
from ..storage.store import Store, open_store
from .fidelity import restore
from .project import home_of, inputs_in_place, plugins_in_place
from .provenance import is_edited


def seeded_task(description: Description, seed: int) -> Task:
    return rebuild(description, Task).changed(seed=seed)


class StoredModel:
    """The model that a finished stage left. `stage` is the recipe that built it."""

    def __init__(self, result: Result, stage: Stage, device: str = "cpu") -> None:
        assert stage.task is not None
        self.result, self.stage, self.device = result, stage, device
        self.task = seeded_task(stage.task, stage.seed)
        self.architecture: Any = stage.architecture and rebuild(stage.architecture, Model)
        self.checkpoints = stage.checkpoints if isinstance(stage, TrainingStage) else ()

    def at(self, step: int | None = None) -> Any:
        """A fresh copy, with the final weights or those of a checkpoint."""
        if step is not None and step not in self.checkpoints:
            raise StoreError(f"there is no checkpoint at step {step}. {suggest(step, self.checkpoints)}")
        if self.architecture is None:
            return None
        weights = self.result.weights(step)
        is_own_step = weights is None and step is not None
        built = (self.architecture.at_step(step) if is_own_step else self.architecture).create(
            self.task, self.device
        )
        if weights is not None:
            restore(self.architecture, built, weights)
        return built

    def initial(self, resolver: Resolver) -> Any:
        """The model as its training found it. None for one that an analysis made."""
        if not (isinstance(self.stage, TrainingStage) and self.architecture):
            return None
        is_untouched = not (self.stage.updates or self.stage.start)
        if is_untouched and self.checkpoints:  # A pretrained model's own history.
            return self.at(0) if 0 in self.checkpoints else None
        built = self.architecture.create(self.task, self.device)
        if self.stage.start:
            if (parent := resolver.result(self.stage.start[0])) is None:
                raise StoreError("the training that this one started from has gone from the store")
            if (weights := parent.weights(self.stage.start[1])) is not None:
                restore(self.architecture, built, weights)
        return built


def load_run(
    store: Store | str | Path,
    experiment: str,
    where: Mapping[str, Any] | None = None,
    /,
    *,
    made_by: str = "training",
    trust_code: bool = False,
    keep_stale: bool = False,
    **labels: Any,
) -> Run[Any, Any]:
    """One run, chosen by its labels: `.model`, `.task`, each finished stage in `.results`, `.model_at(step)`.

    `made_by` names the stage whose model it is, such as one that edits or distils the trained model.

    Any analysis can be called on it. Plug-ins are run from the project's files, and the run is refused if
    code or inputs have changed since it was trained. `trust_code` runs the copy of the plug-ins that the
    store holds instead, and `keep_stale` accepts the changes.
    """
    store = store if isinstance(store, Store) else open_store(store)
    view = store.view(experiment)
    submission, where = view.submission, {**(where or {}), **labels}
    runs = view.runs(where)
    if made_by not in submission.stages:
        raise StoreError(f"'{experiment}' has no stage '{made_by}'. {suggest(made_by, submission.stages)}")
    keys = {key for run in runs if (key := submission.keys(run).get(made_by))}
    if len(keys) != 1:
        axes = [axis for axis in submission.stages[made_by].axes if axis not in where]
        raise StoreError(
            f"{len(keys)} trained models match; choose one by {', '.join(axes) or 'other labels'}"
        )
    lineage = _lineage(view.resolver, keys.pop(), made_by)
    files = {path: content for _, each in lineage for path, content in each.files.items()}
    moved = inputs_in_place(files, store, keep_stale)
    lineage = [(found, each.relocated(moved)) for found, each in lineage]
    result, stage = lineage[-1]
    if isinstance(stage, AnalysisStage) and stage.architecture is None:
        raise StoreError(f"the stage '{made_by}' makes no model")
    is_trusted = trust_code and bool(stage.snapshots)
    try:
        if is_trusted:
            plugins = [Plugins(Snapshot.stored(store.backend, name)).run() for name in stage.snapshots]
        else:
            plugins = plugins_in_place(submission, store, keep_stale)
        with in_force(plugins):
            _compare_code(lineage, keep_stale, is_trusted)
            for made, _ in () if keep_stale else lineage:
                if change := first_change(
                    made.observed(), str(home_of(submission, store)), trusts_unseen=True
                ):
                    raise StoreError(
                        f"{change} since this run was trained. Pass keep_stale=True to use it as it is now."
                    )
            stored = StoredModel(result, stage)
    except (Invalid, SpecError) as error:
        raise StoreError(_changed(stage, is_trusted)) from error

    def model_at(step: int | None = None) -> Any:
        with in_force(plugins):
            return stored.at(step)

    def initial_model() -> Any:
        with in_force(plugins):
            return stored.initial(view.resolver)

    results = {
        name: found.dataset()
        for name, key in submission.keys(runs[0]).items()
        if all(submission.keys(run).get(name) == key for run in runs) and (found := view.resolver.result(key))
    }
    return Run(
        task=stored.task,
        model=model_at(),
        architecture=stored.architecture,
        results=results,
        checkpoints=stored.checkpoints,
        model_at=model_at,
        initial_model=initial_model,
    )


def _lineage(resolver: Resolver, key: str, name: str) -> list[tuple[Result, Stage]]:
    """A stage, after those that made the model that it started from."""
    if (result := resolver.result(key)) is None:
        raise StoreError(f"that run's {name} is {resolver.state(key)}; see `modelsys status`")
    stage = stage_from_json(result.meta()["stage"])
    makers = stage.makers() if isinstance(stage, AnalysisStage) else []
    return [*(_lineage(resolver, makers[0], "model") if makers else []), (result, stage)]


def _compare_code(lineage: list[tuple[Result, Stage]], keep_stale: bool, is_trusted: bool) -> None:
    given = None  # The architecture that the stage was given.
    for result, stage in lineage:
        kinds: list[tuple[Description | None, Any]]
        if isinstance(stage, AnalysisStage):
            kinds = [(stage.subjects[0].task, Task), (given, Model), (stage.component, Analysis)]
            kinds.append((stage.architecture, Model))
        else:
            kinds = [(stage.task, Task), (stage.architecture, Model), (stage.component, Training)]
        parts = [
            make_part(rebuild(description, kind)) if description else None for description, kind in kinds
        ]
        if isinstance(stage, TrainingStage) and parts[0] and parts[1]:
            parts[1] = make_part(parts[1].component.adapted(parts[0].component))
        digests_as_run(sorted({name for part in parts if part for name in part.origin.shipped}))
        given = stage.architecture
        if keep_stale:
            continue
        if is_edited(result, code_behind(*parts)):
            raise StoreError(_changed(stage, is_trusted))
        if isinstance(stage, TrainingStage) and training_key(stage.seed, parts, stage.start) != stage.key:
            warn(
                f"this run was trained by modelsys {result.release}, and a part of it has a newer version now"
            )


def _changed(stage: Stage, is_trusted: bool) -> str:
    stored = "trust_code=True to run the copy of its plug-ins that the store holds, or "
    return (
        "the code behind this run has been edited, or is not in place. Pass "
        f"{stored if stage.snapshots and not is_trusted else ''}keep_stale=True to use the code as it is now."
    )
