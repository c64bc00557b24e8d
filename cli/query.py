import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ..errors import ModelsysError
from .display import print_results
from .options import RESULTS, AnyScale, StoreFolder
from .stored import stored_view

Format = Literal["table", "csv", "json", "netcdf", "latex", "markdown"]
SUFFIXES: dict[str, Format] = {".json": "json", ".nc": "netcdf", ".tex": "latex", ".md": "markdown"}


def query(
    experiment: Annotated[str, Argument(help="A stored experiment, or its spec file.")],
    results: Annotated[list[str] | None, Argument(help="stage.variable, or a stage for its scalars.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="NAME=LABEL", help="A label, or [a, list]. Repeatable.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Group by this, with mean and SD over the rest. Repeatable."),
    ] = None,
    mean: Annotated[bool, Option("--mean", help="Mean and SD over seeds.")] = False,
    compare: Annotated[
        str | None,
        Option(metavar="NAME=[A,B]", help="Two conditions or results, and A minus B, with 95% intervals."),
    ] = None,
    live: Annotated[bool, Option("--live", help="Include the curves of trainings under way.")] = False,
    scale: AnyScale = None,
    store: StoreFolder = RESULTS,
    file_format: Annotated[
        Format | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="table, csv, json, netcdf, latex or markdown. By default as --output's suffix says.",
        ),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
) -> None:
    """Print stored results as a table, with a row for each value or group. By default, every scalar."""
    from ..analyses.overview import as_text
    from ..analyses.tables import as_latex, as_markdown, estimates, for_paper
    from ..storage.files import write_netcdf
    from ..storage.origins import warn
    from ..storage.store import open_store
    from ..storage.summary import summarise
    from ..storage.tabulate import as_csv, as_dataset, as_json, tabulate

    view, conditions = stored_view(open_store(store), experiment, scale), dict(map(_condition, where or ()))
    view = view.live() if live else view
    if len(conditions) < len(where or ()):
        raise ModelsysError(
            "two --where name the same thing; give several labels as a list, as in seed=[0,1]"
        )
    file_format = file_format or (SUFFIXES.get(output.suffix, "csv") if output else "table")
    writer = {"latex": as_latex, "markdown": as_markdown}.get(file_format)
    if compare or writer:
        name, pair = _condition(compare) if compare else ("", None)
        table = estimates(
            view,
            results or (),
            conditions,
            by,
            (name, pair if isinstance(pair, list) else []) if compare else None,
        )
    elif by or mean:
        table = summarise(view, results or (), conditions, by)
    else:
        table = tabulate(view, results or (), conditions)
    warn(*view.cautions())
    if number := view.submission.provenance.get("attempt_number"):
        print(f"These are the seeds that `confirm` drew for attempt {number}.", file=sys.stderr)

    if file_format == ("table" if output else "netcdf"):
        raise ModelsysError("a table goes to the terminal, and netCDF to a file named with --output")
    if file_format == "table":
        print_results(for_paper(table) if compare else as_text(table))
    elif output and file_format == "netcdf":
        write_netcdf(output, as_dataset(table, view.submission))
    else:
        text = (
            writer(for_paper(table))
            if writer
            else as_csv(table)
            if file_format == "csv"
            else as_json(table) + "\n"
        )
        output.write_text(text, "utf-8") if output else print(text, end="")


def _condition(written: str) -> tuple[str, Any]:
    from ..specs.document import parse_argument
    from ..specs.problems import Place, SpecError

    name, equals, label = written.partition("=")
    if not equals:
        raise ModelsysError(f"write --where name=label, such as seed=0, not '{written}'")
    try:
        return name, parse_argument(label, Place("--where", None, Path.cwd()))
    except SpecError:  # A label need not be valid YAML.
        return name, label
