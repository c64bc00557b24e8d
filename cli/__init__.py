"""The `modelsys` command. Each module imports its machinery only when it runs, so `query` needs no torch."""

import atexit
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gc import freeze
from typing import Any

import typer

from ..errors import ModelsysError, ModelsysWarning
from ..storage.collector import SELDOM, collecting
from . import (
    best,
    check,
    confirm,
    describe,
    doctor,
    export,
    gc,
    listing,
    new,
    query,
    report,
    run,
    schema,
    status,
    submit,
    validate,
)

USAGE, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Train small models on controlled tasks, from a YAML spec to labelled results.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "run": run.run,
    "validate": validate.validate,
    "submit": submit.submit,
    "doctor": doctor.doctor,
    "status": status.status,
    "query": query.query,
    "best": best.best,
    "check": check.check,
    "confirm": confirm.confirm,
    "report": report.report,
    "export": export.export,
    "list": listing.listing,
    "describe": describe.describe,
    "new": new.new,
    "schema": schema.schema,
    "gc": gc.gc,
}
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)


@contextmanager
def _cautions_on_one_line() -> Iterator[None]:
    show_others, shown = warnings.showwarning, set()

    def show(message: Any, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, ModelsysWarning):
            show_others(message, category, *where)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings(action="always", category=ModelsysWarning):
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def main() -> None:
    # Imports make a million lasting objects, which need not be searched for cycles, now or at the exit.
    atexit.register(freeze)
    try:
        with collecting(SELDOM), _cautions_on_one_line():
            app()
    except (ModelsysError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(USAGE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
