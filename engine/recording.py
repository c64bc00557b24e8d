"""What a driver writes to the store before any job runs."""

from collections.abc import Mapping, Sequence

import attrs

from ..specs.experiment import Experiment
from ..specs.stages import TrainingStage
from ..storage import format1
from ..storage.attempts import discard_progress
from ..storage.origins import warn
from ..storage.result import location_of
from ..storage.store import Store, create_store
from .plan import Plan, Stale
from .provenance import provenance


def keep_code(experiments: Sequence[Experiment], store: Store) -> None:
    create_store(store)
    for plugins in (each for experiment in experiments for each in experiment.plugins.values()):
        plugins.snapshot.keep(store.backend)


def record(
    experiment: Experiment,
    store: Store,
    stale: Mapping[str, Stale],
    launch: str,
    in_place_of: str | None = None,
) -> str:
    """Write an experiment's submission, and return its file."""
    kept = [each.id for key, each in stale.items() if key in experiment.submission.reads]
    with store.backend.writing():
        about = experiment.submission.provenance | provenance(experiment, store, kept, launch)
        if in_place_of is None:
            keep_code([experiment], store)
            _warn_of_namesake(store, experiment.submission.stored_name, about["spec_file"])
        return store.submit(attrs.evolve(experiment.submission, provenance=about), in_place_of)


def clear_the_way(plan: Plan, store: Store) -> None:
    """Put aside whatever is to be computed again."""
    with store.backend.writing():
        _use_oldest_results(plan, store)
        for address in plan.outdated:
            store.stages.retire(address)
        if plan.refresh.is_new:
            discard_progress(store.stages, plan.refreshed)
        for address in store.stages.failed():
            if address.split("-")[0] in plan.missing:
                store.stages.forget_failure(address)


def _use_oldest_results(plan: Plan, store: Store) -> None:
    oldest = [
        (plan.stages[key], each) for key, each in plan.stored.items() if each.release == format1.RELEASE
    ]
    for stage, result in oldest:
        format1.note_first_use(store.backend, location_of(result.address), result.code, stage.code.own)
    if replaying := sum(isinstance(stage, TrainingStage) and stage.first_batch > 0 for stage, _ in oldest):
        warn(
            f"{replaying} trainings by modelsys {format1.RELEASE} repeated their parent's batches; --refresh mends that"
        )


def _warn_of_namesake(store: Store, name: str, file: str | None) -> None:
    other = store.last_spec_file(name)
    if file and other and other != file and store.in_project(other).exists():
        warn(
            f"{store.in_project(other)} is named '{name}' too. By name, queries now show this "
            "spec; give one a `name:`."
        )
