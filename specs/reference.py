"""The component reference, made from the classes themselves."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

import attrs

from ..analyses.claims import Claim
from ..registry.component import Component, catalogue, is_shipped, spec_fields
from .runs import Resources, StageOptions, Start
from .structure import describe, in_words

Table = tuple[list[str], list[list[str]]]


def docstring(cls: type) -> str:
    return inspect.cleandoc(vars(cls).get("__doc__") or "")


def summary(cls: type) -> str:
    return " ".join(docstring(cls).split("\n\n")[0].split())


def _default(field: attrs.Attribute) -> str:
    if field.default is attrs.NOTHING:
        return "required"
    if isinstance(field.default, attrs.Factory):  # type: ignore[arg-type]
        return ""
    return (
        field.default.type_name
        if isinstance(field.default, Component)
        else json.dumps(describe(field.default))
    )


def _takes(field: attrs.Attribute) -> str:
    bounds = [
        f"{name.replace('_', ' ')} {limit:g}" for name, limit in field.metadata.get("bounds", {}).items()
    ]
    return ", ".join([in_words(field.type), *bounds])


def tables(cls: type) -> Iterator[Table]:
    """A class's parameters, and the results that it declares."""
    if fields := spec_fields(cls):
        rows = [
            [field.name, _takes(field), _default(field), field.metadata.get("doc", "")] for field in fields
        ]
        yield ["parameter", "takes", "default", "meaning"], rows
    for heading, attribute in (("result", "outputs"), ("metric", "metrics")):
        declared = getattr(cls, attribute, None)
        if isinstance(declared, dict) and declared:
            rows = [[name, ", ".join(v.dims), v.units or "", v.long_name] for name, v in declared.items()]
            yield [heading, "dimensions", "units", "meaning"], rows


def nested_blocks(classes: list[type]) -> list[type]:
    """The classes without a `type` that fields of these take, however deep."""
    found: dict[type, None] = {}

    def visit(annotation: Any) -> None:
        if isinstance(annotation, type) and attrs.has(annotation) and not issubclass(annotation, Component):
            if annotation not in found:
                found[annotation] = None
                for field in spec_fields(annotation):
                    visit(field.type)
            return
        for member in get_args(annotation):
            visit(member)

    for cls in classes:
        for annotation in [cls, *(field.type for field in spec_fields(cls))]:
            visit(annotation)
    return list(found)


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def markdown() -> str:
    kinds = {kind: {n: c for n, c in named.items() if is_shipped(c)} for kind, named in catalogue().items()}
    components: list[type] = [cls for named in kinds.values() for cls in named.values()]
    blocks = nested_blocks([Resources, StageOptions, Start, Claim, *components])
    sections: dict[str, list[tuple[str, type]]] = {kind: list(named.items()) for kind, named in kinds.items()}
    sections["nested block"] = [(cls.__name__, cls) for cls in blocks]
    lines = [
        "# Components",
        "",
        "`make docs` writes this page from the classes; `modelsys describe NAME` shows one.",
    ]
    lines += ["", " · ".join(f"[{kind}](#{kind.replace(' ', '-')})" for kind in sections)]
    for kind, entries in sections.items():
        lines += ["", f"## {kind.capitalize()}"]
        for name, cls in entries:
            lines += ["", f"### `{name}`", "", docstring(cls)]
            for columns, rows in tables(cls):
                lines += ["", markdown_table(columns, [[f"`{row[0]}`", *row[1:]] for row in rows])]
    return "\n".join(lines) + "\n"
