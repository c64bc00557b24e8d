from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from .options import RESULTS, AnyScale, Stored, StoreFolder
from .stored import stored_views


def report(
    name: Stored = None,
    scale: AnyScale = None,
    store: StoreFolder = RESULTS,
    output: Annotated[Path, Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    figures: Annotated[Path | None, Option(help="Also save each figure in this folder.")] = None,
    file_format: Annotated[
        Literal["png", "svg", "pdf"],
        Option("--format", metavar="FORMAT", help="Of those figures: png, svg or pdf."),
    ] = "png",
) -> None:
    """Write one self-contained HTML page with claims, figures, runs, failures and provenance."""
    from ..analyses.report.page import render_page
    from ..engine.answers import save_figures, stored_findings
    from ..specs.document import dump
    from ..specs.experiment import load_experiments
    from ..storage.backends.folder import Folder
    from ..storage.files import refuse_url
    from ..storage.store import open_store

    refuse_url(output)
    refuse_url(figures or "")
    opened = open_store(store)
    views = stored_views(opened, name, scale)
    if name and Path(name).is_file():
        load_experiments(name, views[0].submission.scale)  # For the figures of its plug-ins.
    findings = [stored_findings(opened, view) for view in views]
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(render_page(name or Path(opened.url).name, findings, dump), "utf-8")
    print(output)
    if figures:
        for each in findings:
            for line in save_figures(each, Folder(figures.absolute()), "", file_format):
                print(line)
