"""What a driver writes to the store before any job runs."""

from collections.abc import Collection, Sequence

import attrs

from ..specs.experiment import Experiment
from ..specs.stages import TrainingStage
from ..storage.attempts import discard_progress
from ..storage.launches import launch_folder
from ..storage.origins import warn
from ..storage.store import Store, create_store
from .plan import Plan
from .provenance import provenance


def keep_code(experiments: Sequence[Experiment], store: Store) -> None:
    create_store(store)
    for plugins in (each for experiment in experiments for each in experiment.plugins.values()):
        with store.backend.filling("code") as folder:
            plugins.snapshot.save(folder)


def record(
    experiment: Experiment, store: Store, stale: Collection[str], in_place_of: str | None = None
) -> str:
    """Write an experiment's submission, and return its file."""
    with store.backend.writing():
        about = provenance(experiment, store, stale)
        if in_place_of is None:
            keep_code([experiment], store)
            _warn_of_namesake(store, experiment.submission.stored_name, about["spec_file"])
        return store.submit(attrs.evolve(experiment.submission, provenance=about), in_place_of)


def check_claims(store: Store, launch: str) -> None:
    """Refuse a store that cannot be written or locked, before every run fails for it."""
    with store.backend.writing():
        create_store(store)
        if claim := store.backend.claim(launch_folder(f"{launch}-check"), launch):
            claim.release(keep=False)


def clear_the_way(plan: Plan, store: Store) -> None:
    """Put aside whatever is to be computed again, and take note of the code behind older results."""
    with store.backend.writing():
        for key, result in plan.of_format_1.items():
            code = plan.stages[key].code
            if code.own != code.defining and result.adopted_by() is None:
                result.adopt(code.own)
        for address in plan.outdated:
            store.stages.retire(address)
        discard_progress(store.stages, plan.refreshed)
        for address in store.stages.failed():
            if address.split("-")[0] in plan.missing:
                store.stages.forget_failure(address)
    older = (plan.stages[key] for key in plan.of_format_1)
    if replaying := sum(isinstance(stage, TrainingStage) and stage.first_batch > 0 for stage in older):
        warn(f"{replaying} trainings by modelsys 0.1.0 repeated their parent's batches; --refresh mends that")


def _warn_of_namesake(store: Store, name: str, file: str | None) -> None:
    other = store.last_spec_file(name)
    if file and other and other != file and store.in_project(other).exists():
        warn(
            f"{store.in_project(other)} is named '{name}' too. By name, queries now show this "
            "spec; give one a `name:`."
        )
