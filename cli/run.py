import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from .display import print_results, print_table, say
from .options import (
    RESULTS,
    Address,
    Cpus,
    Executor,
    FailFast,
    KeepStale,
    Refresh,
    RefreshStages,
    Scale,
    Settings,
    Spec,
    StoreFolder,
)

if TYPE_CHECKING:
    from ..specs.runs import Resources


def run(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    executor: Executor = None,
    address: Address = None,
    cpus: Cpus = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the runs and those stored, and say how they would train.")
    ] = False,
    as_json: Annotated[
        bool, Option("--json", help="Print the counts `runs`, `trained`, `analysed` and `failed` as JSON.")
    ] = False,
    refresh: Refresh = False,
    refresh_stages: RefreshStages = None,
    keep_stale: KeepStale = False,
    fail_fast: FailFast = False,
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Write the training curves here, for TensorBoard.")
    ] = None,
) -> None:
    """Compute whatever the store lacks of a spec; then print its scalars and save its figures."""
    from ..analyses.overview import class_counts, final_metrics, overview
    from ..engine.answers import save_figures, stored_findings
    from ..engine.launch import Options, execute
    from ..engine.paths import missed_library, planned_paths
    from ..engine.progress import MOST_FAILURES_SHOWN
    from ..engine.work import Work
    from ..specs.experiment import load_experiments
    from ..specs.stages import TrainingStage
    from ..storage.origins import warn
    from ..storage.store import locate_store

    experiments, target = load_experiments(spec, scale, settings or ()), locate_store(store)
    work = Work(experiments, target, refresh or refresh_stages or (), keep_stale)
    trainings = sum(isinstance(stage, TrainingStage) for stage in work.missing.values())
    if dry_run:
        paths = {each.submission.stored_name: planned_paths(each.sample) for each in experiments}
        if as_json:
            idle = {"runs": work.runs, "trained": 0, "analysed": 0, "failed": 0}
            asked = dict.fromkeys(
                (each.cpus, each.gpus) for one in experiments for each in one.sample.resources
            )
            resources = [{"cpus": cpus, "gpus": gpus} for cpus, gpus in asked]
            routes = [
                {"experiment": name, "path": path.name, "reason": path.reason, "runs": count}
                for name, counts in paths.items()
                for path, count in counts.items()
            ]
            cached = sum(map(work.cached_runs, experiments))
            print(json.dumps(idle | {"cached": cached, "resources": resources, "paths": routes}))
            return
        rows = [
            [each.submission.stored_name, each.size, work.cached_runs(each), _in_words(each.sample.resources)]
            for each in experiments
        ]
        print_table(["experiment", "runs", "cached", "each run asks for"], rows)
        for name, counts in paths.items():
            for path, count in counts.items():
                share = "" if len(counts) == 1 else f" of {count} in {counts.total()} runs"
                print(f"{name}: the path{share} is {path}")
        later = ", and what the search then asks for" if work.is_adaptive and work.missing else ""
        print(
            f"{work.runs} runs: {trainings} trainings and {len(work.missing) - trainings} analyses to do{later}"
        )
        return

    if trainings and (reason := missed_library(experiments)):
        say(f"These trainings will be slower than they could be, because {reason}.")
    options = Options(
        executor=executor, address=address, cpus=cpus, fail_fast=fail_fast, tensorboard=tensorboard
    )
    try:
        summary = execute(work, options)
    except KeyboardInterrupt:
        say("Interrupted. Finished stages are stored, and the same command goes on from there.")
        raise
    for line in work.untold[:MOST_FAILURES_SHOWN]:
        say(f"failed: {line}")  # The others were printed as they happened.
    if summary.failed:
        say("`modelsys status` lists every failure with its traceback.")
    if work.stale:
        say(f"{len(work.stale)} trainings were made before their code or its inputs changed, and were kept.")
    if as_json:
        print(
            json.dumps({name: getattr(summary, name) for name in ("runs", "trained", "analysed", "failed")})
        )
    else:
        for name in (experiment.submission.stored_name for experiment in experiments):
            findings = stored_findings(target, target.view(name))
            warn(*findings.view.cautions())
            if table := overview(findings.view):
                print_results(table, name)
            for title, table in (final_metrics(findings.view) | class_counts(findings.view)).items():
                print_results(table, f"{name}: {title}")
            for line in save_figures(findings, target.backend, "figures"):
                print(line)
        print(summary)
    raise Exit(int(summary.failed > 0))


def _in_words(requests: Sequence["Resources"]) -> str:
    words = (
        f"{each.cpus:g} CPU" + f", {each.gpus:g} GPU" * bool(each.gpus) + " or less" * each.or_less
        for each in requests
    )
    return "; ".join(dict.fromkeys(words))
