from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ..errors import ModelsysError, suggest
from .display import print_table
from .options import PluginFiles, Scale, Settings


def describe(
    context: Context,
    name: Annotated[str | None, Argument(help="A component's type, or a spec.")] = None,
    scale: Scale = "laptop",
    settings: Settings = None,
    plugins: PluginFiles = None,
    markdown: Annotated[
        bool, Option("--markdown", help="Print the reference of every component and command.")
    ] = False,
    pages: Annotated[
        Path | None, Option(help="Write that reference into a folder, a page a subject.")
    ] = None,
) -> None:
    """Show a component's parameters and results, or a spec with everything that it extends merged in."""
    from ..registry.component import catalogue
    from ..specs import reference
    from ..specs.code.plugins import Plugins
    from ..specs.document import dump
    from ..specs.source import shipped, sources
    from .reference import commands_page

    if markdown or pages:
        commands = {"commands.md": commands_page(context.find_root().command)}
        for path, text in (reference.pages() | commands).items():
            if pages:
                (pages / path).parent.mkdir(parents=True, exist_ok=True)
                (pages / path).write_text(text, "utf-8")
            if markdown:
                print(text)
        return
    if name is None:
        raise ModelsysError("name a component or a spec; `modelsys list` shows both")
    Plugins.load(plugins or (), Path.cwd())
    components = {type_name: None for named in catalogue().values() for type_name in named}
    if name in components:
        for cls in (named[name] for named in catalogue().values() if name in named):
            print(f"{name} ({cls.kind})\n\n{reference.docstring(cls)}\n")
            for columns, rows in reference.tables(cls):
                print_table(columns, rows)
    elif "." in name or any(f"{each}/".startswith(f"{name}/") for each in shipped()) or "/" in name:
        print(
            "---\n".join(
                dump({"name": each.name} | each.data) for each in sources(name, scale, settings or ())
            )
        )
    else:
        raise ModelsysError(
            f"'{name}' is no component or spec, and one of your own needs --plugin FILE. {suggest(name, components)}"
        )
