import json
from datetime import timedelta

import attrs

from .display import print_table
from .options import RESULTS, AnyScale, Json, Stored, StoreFolder
from .stored import stored_views


def status(
    name: Stored = None, scale: AnyScale = None, store: StoreFolder = RESULTS, as_json: Json = False
) -> None:
    """Show how far each experiment has come, and why runs failed. It only reads the store."""
    from ..storage.origins import warn
    from ..storage.status import read_status
    from ..storage.store import open_store

    statuses = [read_status(view) for view in stored_views(open_store(store), name, scale)]
    warn(*(note for each in statuses for note in each.cautions))
    if as_json:
        print(json.dumps([attrs.asdict(each) for each in statuses]))
        return
    states = list(dict.fromkeys(state for each in statuses for state in each.counts))
    print_table(
        ["experiment", "runs", *states],
        (
            [each.experiment, sum(each.counts.values()), *(each.counts.get(s, 0) for s in states)]
            for each in statuses
        ),
    )
    if running := [one for each in statuses for one in each.running]:
        rows = (
            [
                one.run,
                one.stage,
                "" if one.step is None else f"{one.step} of {one.steps}",
                "" if one.loss is None else f"{one.loss:.4g}",
                "" if one.seconds_left is None else timedelta(seconds=round(one.seconds_left)),
            ]
            for one in running
        )
        print_table(["running", "stage", "step", "loss", "time left"], rows)
    shown = set()
    for failure in (failure for each in statuses for failure in each.failures):
        print(f"{failure.run}: {failure.stage}: {failure.error}")
        if failure.traceback not in shown:
            shown.add(failure.traceback)
            print(failure.traceback)
