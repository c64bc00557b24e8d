from typing import Annotated

from typer import Argument

from ..errors import ModelsysError, suggest
from .display import print_table


def listing(
    kind: Annotated[str | None, Argument(help="studies, or a kind of component such as task.")] = None,
) -> None:
    """List the shipped experiments and components."""
    from ..specs.source import from_file, scales_of, shipped

    if kind in (None, "studies"):
        rows = (
            [
                name,
                ", ".join(scales_of(file)),
                str(from_file(file).data.get("description", "")).split(". ")[0],
            ]
            for name, file in shipped().items()
        )
        print_table(["experiment", "scales", "description"], rows)
    if kind != "studies":
        from ..registry.component import catalogue
        from ..specs.reference import summary

        kinds = catalogue()
        if kind is not None and kind not in kinds:
            raise ModelsysError(
                f"there is nothing called '{kind}' to list. {suggest(kind, ['studies', *kinds])}"
            )
        for each in [kind] if kind else kinds:
            print_table([each, "description"], ([name, summary(cls)] for name, cls in kinds[each].items()))
