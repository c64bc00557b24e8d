import json
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import PluginFiles


def schema(
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
    plugins: PluginFiles = None,
) -> None:
    """Print a JSON Schema of specs, with which an editor completes and checks them."""
    from ..specs.code.plugins import Plugins
    from ..specs.json_schema import spec_schema

    Plugins.load(plugins or (), Path.cwd())
    text = json.dumps(spec_schema(), indent=1)
    output.write_text(text, "utf-8") if output else print(text)
