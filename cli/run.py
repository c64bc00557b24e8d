import json
from typing import Annotated

import attrs
from typer import Exit, Option

from .display import print_results, print_table, say
from .options import (
    RESULTS,
    FailFast,
    Json,
    KeepStale,
    Refresh,
    RefreshStages,
    Scale,
    Settings,
    Spec,
    StoreFolder,
)


def run(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    executor: Annotated[
        str | None, Option(help="ray, or local. Ray is the default for more than one run.")
    ] = None,
    address: Annotated[str | None, Option(help="A Ray cluster to join, as host:port or auto.")] = None,
    cpus: Annotated[int | None, Option(min=1, help="Cores of this machine to use; by default all.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the runs, and those already stored.")] = False,
    as_json: Json = False,
    refresh: Refresh = False,
    refresh_stages: RefreshStages = None,
    keep_stale: KeepStale = False,
    fail_fast: FailFast = False,
) -> None:
    """Compute whatever the store lacks of a spec; then print its scalars and save its figures."""
    from ..analyses.overview import overview
    from ..engine.answers import save_figures, stored_findings
    from ..engine.launch import UNFINISHED, Options, execute
    from ..engine.plan import make_plan
    from ..engine.progress import MOST_FAILURES_SHOWN
    from ..specs.experiment import load_experiments
    from ..storage.origins import warn
    from ..storage.store import locate_store

    experiments, target = load_experiments(spec, scale, settings or ()), locate_store(store)
    plan = make_plan(experiments, target.shelf, refresh or refresh_stages or ())
    if dry_run:
        rows = [
            [each.submission.stored_name, len(each.resources), plan.cached_runs(each)] for each in experiments
        ]
        if as_json:
            idle = {"runs": plan.runs, "trained": 0, "analysed": 0, "failed": 0}
            print(json.dumps(idle | {"cached": sum(map(plan.cached_runs, experiments))}))
            return
        print_table(["experiment", "runs", "cached"], rows)
        trainings = sum(stage.is_training for stage in plan.missing.values())
        print(f"{plan.runs} runs: {trainings} trainings and {len(plan.missing) - trainings} analyses to do")
        return

    options = Options(executor=executor, address=address, cpus=cpus, fail_fast=fail_fast)
    try:
        summary = execute(plan, target, options, keep_stale)
    except KeyboardInterrupt:
        say("Interrupted. Finished stages are stored, and the same command goes on from there.")
        raise
    for line in [line for line in summary.failures if line.endswith(UNFINISHED)][:MOST_FAILURES_SHOWN]:
        say(f"failed: {line}")  # The others were printed as they happened.
    if summary.failed:
        say("`modelsys status` lists every failure with its traceback.")
    if plan.stale:
        say(f"{len(plan.stale)} trainings were made before their code was edited, and were kept.")
    if as_json:
        print(json.dumps(attrs.asdict(summary, filter=lambda field, _: field.name != "failures")))
    else:
        for name in (experiment.submission.stored_name for experiment in experiments):
            findings = stored_findings(target, target.view(name))
            warn(*findings.view.cautions())
            if table := overview(findings.view):
                print_results(table, name)
            for line in save_figures(findings, target.root / "figures"):
                print(line)
        print(summary)
    raise Exit(int(summary.failed > 0))
