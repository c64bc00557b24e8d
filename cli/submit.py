from typing import Annotated

from typer import Exit, Option

from ..errors import ModelsysError
from .display import say
from .options import RESULTS, FailFast, KeepStale, Refresh, RefreshStages, Scale, Settings, Spec, StoreFolder

JOBS_SERVER = "http://127.0.0.1:8265"


def submit(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    address: Annotated[str, Option(help="The cluster's Ray Jobs server.")] = JOBS_SERVER,
    slurm: Annotated[
        str | None, Option(metavar="OPTIONS", help="Submit to Slurm instead, with these options of sbatch.")
    ] = None,
    only_print: Annotated[
        bool, Option("--print", "--dry-run", help="Print the Slurm script, and submit nothing.")
    ] = False,
    refresh: Refresh = False,
    refresh_stages: RefreshStages = None,
    keep_stale: KeepStale = False,
    fail_fast: FailFast = False,
) -> None:
    """Hand a sweep or search to a cluster, through Ray Jobs or Slurm, and print the job's id."""
    from ..engine.mirror import Command
    from ..engine.slurm import sbatch, script
    from ..engine.submit import submit as hand_over
    from ..storage.store import locate_store

    if only_print if slurm is None else address != JOBS_SERVER:
        raise ModelsysError("--print goes with --slurm, and --address does not")
    command = Command(spec, scale, settings or [], refresh or refresh_stages or [], keep_stale)
    work = command.work(target := locate_store(store))
    job, status = None, 0
    if slurm is None:
        job = hand_over(work, command, address, fail_fast)
    else:
        work.refuse_if_stale()
        flags = {"--refresh": refresh, "--keep-stale": keep_stale, "--fail-fast": fail_fast}
        arguments = [spec, f"--scale={scale}", f"--store={target.url}", *filter(flags.get, flags)]
        arguments += [f"--set={each}" for each in settings or ()]
        text = script([*arguments, *(f"--refresh-stage={each}" for each in refresh_stages or ())], slurm)
        if only_print:
            print(text, end="")
            return
        if not (refresh or refresh_stages):  # Those must put nothing aside until the job starts.
            work.begin()
        if work.first_jobs:
            job, status = sbatch(text, slurm)
    if job:
        print(job)
        say("Follow it with `modelsys status`.")
    else:
        say("The store has every result already, so nothing was submitted.")
    raise Exit(status)
