from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .display import say
from .options import RESULTS, AnyScale, StoreFolder
from .stored import stored_views


def export(
    name: Annotated[str, Argument(help="A stored experiment, a study or a spec file.")],
    output: Annotated[str, Option("--output", "-o", help="A new folder, a .zip, or s3://bucket/prefix.")],
    inputs: Annotated[bool, Option("--inputs", help="Include the files that the spec reads.")] = False,
    scale: AnyScale = None,
    store: StoreFolder = RESULTS,
) -> None:
    """Write a store of one experiment alone, with its spec, code, report and versions."""
    from ..engine.export import export as write
    from ..specs.experiment import load_experiments
    from ..storage.origins import warn
    from ..storage.store import open_store

    opened = open_store(store)
    views = stored_views(opened, name, scale)
    if Path(name).is_file():
        load_experiments(name, views[0].submission.scale)  # For the figures of its plug-ins.
    warn(*(note for view in views for note in view.cautions()))
    exported = write(
        opened, views, output, views[0].submission.name if Path(name).is_file() else name, inputs
    )
    if exported.inputs_left_out:
        names = _listed(exported.inputs_left_out)
        say(f"Input files were left out, and `load_run` will need them: {names}. --inputs includes them.")
    if exported.opened:
        say(
            f"Your code also opened {_listed(exported.opened)}. An export can hold such a file only if a `Path` "
            "field names it."
        )
    print(f"{output}: {exported.results} results")


def _listed(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
