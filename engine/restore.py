"""Bringing a stored model back to life, with its task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..analyses.base import Run
from ..errors import suggest
from ..registry.models.base import Model
from ..registry.tasks.base import Task
from ..specs.plugins import Plugin, reload_plugin
from ..specs.stages import Description, Stage
from ..specs.structure import rebuild
from ..storage.files import StoreError
from ..storage.shelf import Result
from ..storage.store import Store, open_store


def seeded_task(description: Description, seed: int) -> Task:
    return rebuild(description, Task).changed(seed=seed)


class StoredModel:
    """The model that a finished stage left. `stage` is the recipe that built it."""

    def __init__(self, result: Result, stage: Stage, device: str = "cpu") -> None:
        assert stage.task is not None
        self.result, self.stage, self.device = result, stage, device
        self.task = seeded_task(stage.task, stage.seed)
        self.architecture: Any = stage.model and rebuild(stage.model, Model)

    def at(self, step: int | None = None) -> Any:
        """A fresh copy, with the final weights or those of a checkpoint."""
        if step is not None and step not in self.stage.steps:
            raise StoreError(f"there is no checkpoint at step {step}. {suggest(step, self.stage.steps)}")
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
    store: Store | str | Path, experiment: str, where: Mapping[str, Any] | None = None, /, **labels: Any
) -> Run[Any, Any]:
    """One run, chosen by its labels: `.model`, `.task`, each finished stage in `.results`, `.model_at(step)`.

    Any analysis can be called on it. If the experiment has plug-ins, their files are imported.
    """
    view = (store if isinstance(store, Store) else open_store(store)).view(experiment)
    submission, where = view.submission, {**(where or {}), **labels}
    runs = view.runs(where)
    trainings = {submission.keys(run)["training"] for run in runs}
    if len(trainings) != 1:
        axes = [axis for axis in submission.stages["training"].axes if axis not in where]
        raise StoreError(
            f"{len(trainings)} trained models match; choose one by {', '.join(axes) or 'other labels'}"
        )
    if (result := view.finder.result(key := trainings.pop())) is None:
        raise StoreError(f"that run's training is {view.finder.state(key)}; see `modelsys status`")
    for plugin in submission.provenance.get("plugins", ()):
        if Path(plugin["path"]).exists():
            reload_plugin(Plugin(**plugin))
    stored = StoredModel(result, Stage.from_json(result.meta()["stage"]))
    results = {
        name: found.dataset()
        for name, key in submission.keys(runs[0]).items()
        if all(submission.keys(run).get(name) == key for run in runs) and (found := view.finder.result(key))
    }
    return Run(
        task=stored.task,
        model=stored.at(),
        architecture=stored.architecture,
        results=results,
        checkpoints=stored.stage.steps,
        model_at=stored.at,
    )
