"""What a driver writes to the store before any job runs."""

from collections.abc import Collection, Sequence
from pathlib import Path

import attrs

from ..specs.experiment import Experiment
from ..specs.stages import TrainingStage
from ..storage.attempts import discard_progress
from ..storage.files import writing
from ..storage.origins import warn
from ..storage.store import Store, create_store
from .plan import Plan
from .provenance import provenance


def keep_code(experiments: Sequence[Experiment], store: Store) -> None:
    create_store(store)
    for plugins in (each for experiment in experiments for each in experiment.plugins.values()):
        plugins.snapshot.save(store.code)


def record(
    experiment: Experiment, store: Store, stale: Collection[str], in_place_of: Path | None = None
) -> Path:
    """Write an experiment's submission, and return its file."""
    with writing(store.root):
        keep_code([experiment], store)
        about = provenance(experiment, store.root, stale)
        if in_place_of is None:
            _warn_of_namesake(store, experiment.submission.stored_name, about["spec_file"])
        return store.submit(attrs.evolve(experiment.submission, provenance=about), in_place_of)


def clear_the_way(plan: Plan, store: Store) -> None:
    """Put aside whatever is to be computed again, and take note of the code behind older results."""
    with writing(store.root):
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
    older = (plan.stages[key] for key in plan.of_format_1)
    if replaying := sum(isinstance(stage, TrainingStage) and stage.first_batch > 0 for stage in older):
        warn(f"{replaying} trainings by modelsys 0.1.0 repeated their parent's batches; --refresh mends that")


def _warn_of_namesake(store: Store, name: str, file: str | None) -> None:
    other = store.last_spec_file(name)
    if file and other and other != file and (store.root / other).exists():
        warn(
            f"{(store.root / other).resolve()} is named '{name}' too. By name, queries now show this "
            "spec; give one a `name:`."
        )
