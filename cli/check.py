import json

from typer import Exit

from .display import print_table, say
from .options import RESULTS, Json, KeepStale, Scale, Settings, Spec, StoreFolder


def check(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    as_json: Json = False,
    keep_stale: KeepStale = False,
) -> None:
    """Judge a spec's claims on the stored results of exactly that spec."""
    from ..engine.answers import current_findings
    from ..specs.experiment import load_experiments
    from ..storage.store import locate_store

    experiments, target = load_experiments(spec, scale, settings or ()), locate_store(store)
    by_experiment = [
        current_findings(target, each, settings or (), keep_stale).verdicts() for each in experiments
    ]
    verdicts = [verdict for own in by_experiment for verdict in own]
    if as_json:
        print(json.dumps([verdict.to_json() for verdict in verdicts]))
    for own in filter(None, by_experiment):
        if not as_json:
            rows = (
                [
                    v.name,
                    v.verdict,
                    v.value or "–",
                    v.claim.expect,
                    v.control or "–",
                    v.value.seeds() if v.value else "",
                ]
                for v in own
            )
            print_table(
                ["claim", "verdict", "value", "expected", "control", "by seed"], rows, own[0].experiment
            )
        for verdict in own:
            for remark in verdict.remarks:
                say(f"{verdict.name}: {remark}")
    if not verdicts:
        say("This spec has no claims.")
    raise Exit(int(not all(verdict.is_acceptable for verdict in verdicts)))
