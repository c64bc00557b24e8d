from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .display import say
from .options import RESULTS, AnyScale, StoreFolder
from .stored import stored_view


def best(
    experiment: Annotated[str, Argument(help="A stored search or sweep, or its spec file.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Write the spec here.")] = None,
    minimize: Annotated[str | None, Option(metavar="RESULT", help="A scalar, or a curve's end.")] = None,
    maximize: Annotated[str | None, Option(metavar="RESULT", help="The same, where more is better.")] = None,
    scale: AnyScale = None,
    store: StoreFolder = RESULTS,
) -> None:
    """Write a plain spec of the best trial of a search, or the best condition of a sweep."""
    from ..errors import ModelsysError
    from ..specs.best import find_winner, plain_spec
    from ..specs.document import dump
    from ..storage.origins import warn
    from ..storage.store import open_store
    from ..storage.submission import run_title

    opened = open_store(store)
    view = stored_view(opened, experiment, scale)
    winner = find_winner(view, minimize, maximize)
    warn(*view.cautions())
    verdict = (
        f"{run_title(view.submission.stored_name, winner.labels)} has the best {winner.metric}, "
        f"{winner.value:.4g}, of the {winner.rivals} in {winner.conditions} that finished."
    )
    heading = "# " + " ".join(verdict.split())
    body = plain_spec(view.submission, winner.run, opened, (output.parent if output else Path()).resolve())
    if output is None:
        print(f"{heading}\n{dump(body)}", end="")
        return
    if output.exists() and " has the best " not in output.read_text("utf-8", "replace").partition("\n")[0]:
        raise ModelsysError(f"{output} exists already, and `best` did not write it; choose another name")
    output.write_text(f"{heading}\n{dump(body)}", "utf-8")
    say(verdict)
    print(output)
