from typing import Annotated

from typer import Option

from .display import say
from .options import RESULTS, FailFast, KeepStale, Refresh, RefreshStages, Scale, Settings, Spec, StoreFolder


def submit(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    address: Annotated[str, Option(help="The cluster's Ray Jobs server.")] = "http://127.0.0.1:8265",
    refresh: Refresh = False,
    refresh_stages: RefreshStages = None,
    keep_stale: KeepStale = False,
    fail_fast: FailFast = False,
) -> None:
    """Hand a sweep to a cluster through Ray Jobs, and print the job's id."""
    from ..engine.submit import submit as hand_over
    from ..engine.work import Work
    from ..specs.experiment import load_experiments
    from ..storage.store import locate_store

    experiments, target = load_experiments(spec, scale, settings or ()), locate_store(store)
    work = Work(experiments, target, refresh or refresh_stages or (), keep_stale)
    if job := hand_over(work, address, fail_fast):
        print(job)
        say("Follow it with `modelsys status`.")
    else:
        say("The store has every result already, so nothing was submitted.")
