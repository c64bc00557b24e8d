import json
from typing import Annotated

from typer import Exit, Option

from .display import print_table
from .options import RESULTS, Json, StoreFolder


def doctor(
    store: StoreFolder = RESULTS,
    address: Annotated[
        str | None,
        Option(help="A Ray cluster to check too: host:port, auto, slurm, or http://host:port of Ray Jobs."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that a store, this machine and a cluster's nodes have what a long sweep will need."""
    from ..engine.doctor import diagnose

    findings = diagnose(store, address)
    if as_json:
        print(json.dumps([each._asdict() for each in findings]))
    else:
        print_table(["subject", "check", "verdict", "details"], findings)
    raise Exit(int(any(each.verdict == "fails" for each in findings)))
