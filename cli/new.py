from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import ModelsysError
from .options import Scale


def new(
    file: Annotated[Path, Argument(help="The spec to write.")],
    source: Annotated[
        str, Option("--from", help="The shipped experiment to copy.")
    ] = "no-free-lunch/readouts",
    scale: Scale = "laptop",
) -> None:
    """Start a spec of your own from a shipped one."""
    from ..specs.source import starter

    if file.exists():
        raise ModelsysError(f"{file} exists already; choose another name")
    file.write_text(starter(source, scale), "utf-8")
    print(file)
