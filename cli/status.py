import json

import attrs

from .display import print_table
from .options import RESULTS, AnyScale, Json, Stored, StoreFolder
from .stored import stored_views


def status(
    name: Stored = None, scale: AnyScale = None, store: StoreFolder = RESULTS, as_json: Json = False
) -> None:
    """Show how far each experiment has come, and why runs failed. It only reads the store."""
    from ..storage.origins import warn
    from ..storage.status import STATES, read_status
    from ..storage.store import open_store

    statuses = [read_status(view) for view in stored_views(open_store(store), name, scale)]
    warn(*(note for each in statuses for note in each.cautions))
    if as_json:
        print(json.dumps([attrs.asdict(each) for each in statuses]))
        return
    rows = ([each.experiment, sum(each.counts.values()), *each.counts.values()] for each in statuses)
    print_table(["experiment", "runs", *STATES], rows)
    shown = set()
    for failure in (failure for each in statuses for failure in each.failures):
        print(f"{failure.run}: {failure.stage}: {failure.error}")
        if failure.traceback not in shown:
            shown.add(failure.traceback)
            print(failure.traceback)
