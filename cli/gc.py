import shutil
from typing import Annotated

from typer import Option

from .display import print_table
from .options import RESULTS, StoreFolder


def gc(
    store: StoreFolder = RESULTS,
    superseded: Annotated[
        bool, Option("--superseded", help="Include results that only earlier submissions use.")
    ] = False,
    delete: Annotated[bool, Option("--delete", help="Delete what is listed.")] = False,
) -> None:
    """List what the store no longer needs. Nothing is deleted without --delete."""
    from ..storage.garbage import find_garbage
    from ..storage.store import open_store

    opened = open_store(store)
    sizes = {each: each.size() for each in find_garbage(opened, superseded)}
    if sizes:
        rows = (
            [each.folder.relative_to(opened.root), f"{size / 1e6:.2f}", each.reason]
            for each, size in sizes.items()
        )
        print_table(["folder", "MB", "reason"], rows)
    for each in sizes if delete else ():
        shutil.rmtree(each.folder)
    outcome = "deleted" if delete else "can be deleted with --delete"
    print(f"{len(sizes)} folders ({sum(sizes.values()) / 1e6:.1f} MB) {outcome}")
