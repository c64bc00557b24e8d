import json
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from .display import print_table, say
from .options import RESULTS, Json, KeepStale, Scale, Settings, Spec, StoreFolder

if TYPE_CHECKING:
    from ..analyses.claims import Verdict
    from ..analyses.measurement import Measurement

COLUMNS = ["claim", "verdict", "firmness", "value (95% interval)", "expected", "control", "by seed"]


def check(
    spec: Spec,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    as_json: Json = False,
    keep_stale: KeepStale = False,
    strict: Annotated[
        bool, Option("--strict", help="Also exit with 1 unless every verdict is firm.")
    ] = False,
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
            print_table(COLUMNS, map(_row, own), own[0].experiment)
        for verdict in own:
            for remark in verdict.remarks:
                say(f"{verdict.name}: {remark}")
    if not verdicts:
        say("This spec has no claims.")
    if strict and (doubtful := [verdict.name for verdict in verdicts if not verdict.is_firm()]):
        say(f"Not firm: {', '.join(doubtful)}")
        raise Exit(1)
    raise Exit(int(not all(verdict.is_acceptable for verdict in verdicts)))


def _row(verdict: "Verdict") -> list[object]:
    by_seed = _lines(verdict.value and verdict.value.seeds(), verdict.passing_seeds)
    value, control = _cell(verdict.value), _cell(verdict.control)
    firmness = verdict.firmness.replace(": ", ":\n")
    return [verdict.name, verdict.verdict, firmness, value, verdict.claim.expect, control, by_seed]


def _cell(measured: "Measurement | None") -> str:
    if measured is None:
        return "–"
    interval = measured.interval()
    return _lines(measured, interval and f"({interval})")


def _lines(*parts: object) -> str:
    return "\n".join(str(part) for part in parts if part)
