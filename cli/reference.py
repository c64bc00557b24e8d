"""The manual's page of commands, made from their own help."""

from typing import Any

from ..specs.reference import markdown_table

OPENING = """\
# Commands

`make docs` writes this page, and `modelsys COMMAND --help` prints a part of it. Progress goes to standard error, and
results to standard output.

| Exit status | Meaning |
| --- | --- |
| 0 | Done. |
| 1 | A run failed, a claim of `check` or `confirm` fails or is untested, or a check of `doctor` fails. |
| 2 | A bad spec, bad usage, or a store that cannot be used. |
| 130 | Interrupted, by Ctrl-C or SIGTERM. |"""


def _row(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        written = parameter.name.upper() if parameter.required else f"[{parameter.name.upper()}]"
    else:
        value = "" if parameter.is_flag else parameter.metavar or parameter.name.upper()
        written = f"{', '.join(parameter.opts)} {value}".strip()
    return [f"`{written}`", f"`{parameter.default}`" if parameter.default else "", parameter.help or ""]


def commands_page(group: Any) -> str:
    """`group` is the root command that Typer builds."""
    parts = [OPENING]
    for name, command in group.commands.items():
        parts += [
            f"## `{name}`",
            command.help or "",
            markdown_table(["argument", "default", "meaning"], map(_row, command.params)),
        ]
    return "\n\n".join(parts) + "\n"
