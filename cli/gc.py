from typing import Annotated

from typer import Option

from .display import print_table
from .options import RESULTS, StoreFolder


def gc(
    store: StoreFolder = RESULTS,
    superseded: Annotated[
        bool, Option("--superseded", help="Include results that only earlier submissions use.")
    ] = False,
    states: Annotated[
        bool, Option("--states", help="Include the states from which longer trainings would go on.")
    ] = False,
    delete: Annotated[bool, Option("--delete", help="Delete what is listed.")] = False,
) -> None:
    """List what the store no longer needs. Nothing is deleted without --delete."""
    from ..storage.alike import prune_alike
    from ..storage.garbage import find_garbage
    from ..storage.prefixes import prune_prefixes
    from ..storage.store import open_store

    opened = open_store(store)
    sizes = {each: each.size(opened.backend) for each in find_garbage(opened, superseded, states)}
    if sizes:
        rows = ([each.name, f"{size / 1e6:.2f}", each.reason] for each, size in sizes.items())
        print_table(["path", "MB", "reason"], rows)
    if delete:
        for each in sizes:
            opened.backend.delete(each.name)
        prune_prefixes(opened.stages)
        prune_alike(opened.stages)
    outcome = "deleted" if delete else "can be deleted with --delete"
    print(
        f"{len(sizes)} {'folders and files' if states else 'folders'} ({sum(sizes.values()) / 1e6:.1f} MB) {outcome}"
    )
