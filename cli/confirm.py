import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from .check import print_verdicts
from .display import print_table, say
from .options import RESULTS, Address, Cpus, Executor, Json, Scale, Settings, Spec, StoreFolder


def confirm(
    spec: Spec,
    ledger: Annotated[
        Path | None, Option(metavar="FILE", help="By default NAME.ledger.jsonl, beside the spec.")
    ] = None,
    again: Annotated[
        bool, Option("--again", help="Open a new attempt, though the test is unchanged.")
    ] = False,
    reason: Annotated[str | None, Option(help="Why a new attempt is made. It goes into the ledger.")] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Compute a finished attempt's missing runs. Its verdicts stay.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Give each look's runs, and its cost if a pilot is stored.")
    ] = False,
    as_json: Json = False,
    scale: Scale = "laptop",
    settings: Settings = None,
    store: StoreFolder = RESULTS,
    executor: Executor = None,
    address: Address = None,
    cpus: Cpus = None,
) -> None:
    """Test a spec's claims on seeds that nobody chose, and record the attempt in a ledger."""
    from ..analyses.looks import miss_at_each_look
    from ..analyses.verdicts import Verdicts
    from ..engine.confirmation import confirmers
    from ..engine.launch import Options
    from ..specs.frozen import ANY_SEEDS
    from ..storage.store import locate_store

    chosen = confirmers(spec, scale, settings or (), locate_store(store), ledger)
    if dry_run:
        rows = []
        for each in chosen:
            current, seconds = None if again else each.current(), each.seconds_a_seed()
            change = each.change(None)
            runs = sum(experiment.size for experiment in each.test.to_run()) // len(ANY_SEEDS)
            rows += [
                {
                    "experiment": each.source.stored_name,
                    "seeds": seeds,
                    "runs": runs * seeds,
                    "cpu_minutes": None if seconds is None else round(seconds * seeds / 60, 2),
                    "interval_level": round(1 - miss_at_each_look(each.looks), 5),
                }
                for seeds in each.looks
            ]
            standing = (
                f"Attempt {current.number} is {current.state}"
                if current and not change
                else "This would open a new attempt" + (f", because {change}" if change else "")
            )
            say(
                f"{each.source.stored_name}: {standing}."
                + " A stored pilot would give its cost." * (seconds is None)
            )
        if as_json:
            print(json.dumps(rows))
        else:
            headings = ["experiment", "seeds", "runs", "CPU-minutes", "interval level"]
            print_table(headings, (["–" if cell is None else cell for cell in row.values()] for row in rows))
        return
    options = Options(executor=executor, address=address, cpus=cpus)
    try:
        verdicts = Verdicts(
            verdict for each in chosen for verdict in each.run(options, again, reason, rebuild, say)
        )
    except KeyboardInterrupt:
        say("Interrupted. The same command, without --again, goes on with the same seeds.")
        raise
    print_verdicts(verdicts, as_json)
    raise Exit(int(not all(verdict.is_acceptable for verdict in verdicts)))
