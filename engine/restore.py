"""Bringing a stored model back to life, with its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..analyses.base import Run
from ..errors import suggest
from ..registry.component import Invalid
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..registry.training.base import Training
from ..specs.code.plugins import Plugins, in_force
from ..specs.code.shipped import digests_as_run
from ..specs.code.snapshot import Snapshot
from ..specs.keys import code_behind, make_part
from ..specs.problems import SpecError
from ..specs.stages import Description, Stage, TrainingStage, stage_from_json, training_key
from ..specs.structure import rebuild
from ..storage.files import StoreError
from ..storage.origins import warn
from ..storage.result import Result
from ..storage.store import Store, open_store
from .project import inputs_in_place, plugins_in_place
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
            self.architecture.restore(built, weights)
        return built


def load_run(
    store: Store | str | Path,
    experiment: str,
    where: Mapping[str, Any] | None = None,
    /,
    *,
    trust_code: bool = False,
    keep_stale: bool = False,
    **labels: Any,
) -> Run[Any, Any]:
    """One run, chosen by its labels: `.model`, `.task`, each finished stage in `.results`, `.model_at(step)`.

    Any analysis can be called on it. Plug-ins are run from the project's files, and the run is refused if
    code or inputs have changed since it was trained. `trust_code` runs the copy of the plug-ins that the
    store holds instead, and `keep_stale` accepts the changes.
    """
    store = store if isinstance(store, Store) else open_store(store)
    view = store.view(experiment)
    submission, where = view.submission, {**(where or {}), **labels}
    runs = view.runs(where)
    trainings = {submission.keys(run)["training"] for run in runs}
    if len(trainings) != 1:
        axes = [axis for axis in submission.stages["training"].axes if axis not in where]
        raise StoreError(
            f"{len(trainings)} trained models match; choose one by {', '.join(axes) or 'other labels'}"
        )
    if (result := view.resolver.result(key := trainings.pop())) is None:
        raise StoreError(f"that run's training is {view.resolver.state(key)}; see `modelsys status`")
    stage = stage_from_json(result.meta()["stage"])
    assert isinstance(stage, TrainingStage)
    stage = stage.relocated(inputs_in_place(stage.files, store, keep_stale))
    is_trusted = trust_code and bool(stage.snapshots)
    try:
        if is_trusted:
            plugins = [
                Plugins(Snapshot.stored(store.backend.kept(f"code/{name}"))).run() for name in stage.snapshots
            ]
        else:
            plugins = plugins_in_place(submission, store, keep_stale)
        with in_force(plugins):
            _compare_code(result, stage, keep_stale, is_trusted)
            stored = StoredModel(result, stage)
    except (Invalid, SpecError) as error:
        raise StoreError(f"{_changed(stage, is_trusted)} ({error})") from error

    def model_at(step: int | None = None) -> Any:
        with in_force(plugins):
            return stored.at(step)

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
    )


def _compare_code(result: Result, stage: TrainingStage, keep_stale: bool, is_trusted: bool) -> None:
    kinds = ((stage.task, Task), (stage.architecture, Model), (stage.component, Training))
    parts = [make_part(rebuild(description, kind)) if description else None for description, kind in kinds]
    digests_as_run(sorted({name for part in parts if part for name in part.origin.shipped}))
    if not keep_stale and is_edited(result, code_behind(*parts)):
        raise StoreError(_changed(stage, is_trusted))
    if not keep_stale and training_key(stage.seed, parts, stage.start) != stage.key:
        warn(f"this run was trained by modelsys {result.release}, and a part of it has a newer version now")


def _changed(stage: Stage, is_trusted: bool) -> str:
    stored = "trust_code=True to run the copy of its plug-ins that the store holds, or "
    return (
        "the code behind this run has been edited, or is not in place. Pass "
        f"{stored if stage.snapshots and not is_trusted else ''}keep_stale=True to use the code as it is now."
    )
