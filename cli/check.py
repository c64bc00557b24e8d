import json
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from .display import print_table, say
from .options import RESULTS, Json, KeepStale, Scale, Settings, StoreFolder

if TYPE_CHECKING:
    from ..analyses.verdicts import Verdict, Verdicts

MOST_SEEDS = 16  # Whose values are printed.
EXPLORING = "These verdicts are for exploring. `modelsys confirm` tests claims on seeds that nobody chose."


def check(
    spec: Annotated[
        str, Argument(help="A spec file, a shipped experiment or study, or a stored experiment.")
    ],
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    as_json: Json = False,
    keep_stale: KeepStale = False,
    strict: Annotated[
        bool, Option("--strict", help="Also exit with 1 unless every verdict is firm.")
    ] = False,
) -> None:
    """Judge a spec's claims on the stored results of exactly that spec, to explore them."""
    from ..engine import asking

    verdicts = asking.check(spec, store=store, scale=scale, set=settings or (), keep_stale=keep_stale)
    print_verdicts(verdicts, as_json)
    if not (verdicts and as_json):
        say(EXPLORING if verdicts else "This spec has no claims.")
    if strict and (doubtful := [verdict.claim for verdict in verdicts if not verdict.firm]):
        say(f"Not firm: {', '.join(doubtful)}")
        raise Exit(1)
    raise Exit(int(not all(verdict.is_acceptable for verdict in verdicts)))


def print_verdicts(verdicts: "Verdicts", as_json: bool) -> None:
    from ..analyses.verdicts import HEADINGS

    if as_json:
        print(json.dumps([verdict.to_json() for verdict in verdicts]))
    for name in dict.fromkeys(verdict.experiment for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.experiment == name]
        if not as_json:
            title = name + (f", attempt {own[0].attempt}" if own[0].attempt else "")
            print_table([*HEADINGS, "by seed"], map(_row, own), title)
        for verdict in own:
            for remark in verdict.remarks:
                say(f"{verdict.claim}: {remark}")


def _row(verdict: "Verdict") -> list[object]:
    by_seed = ", ".join(f"{each:.3g}" for each in verdict.by_seed[:MOST_SEEDS]) + ", …" * (
        len(verdict.by_seed) > MOST_SEEDS
    )
    cells = [str(cell).replace(" (", "\n(").replace("firm: ", "firm:\n") for cell in verdict.row()[1:]]
    return [verdict.claim, *cells, f"{by_seed}\n{verdict.passing_seeds}".strip()]
