"""The component reference, made from the classes themselves."""

import inspect
import json
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, get_args

import attrs

from ..analyses.base import Analysis
from ..analyses.claims import Claim
from ..registry.component import Component, catalogue, is_shipped, spec_fields
from ..registry.variables import Variable
from .api_page import api_page
from .questions import Confirm
from .runs import Resources, StageOptions, Start
from .search import SearchSettings
from .structure import describe, in_words

Table = tuple[list[str], list[list[str]]]
# Each page's title, and the parts of a module's name that put a component on it. The first page takes the rest.
PAGES = {
    "general": ("Tasks, networks and analyses for any study", ()),
    "training": ("Trainings, optimizers and schedules", ("training",)),
    "interventions": ("Interventions", ("interventions",)),
    "figures": ("Figures", ("figures",)),
    "language": ("Language models, and ways to edit them and look inside", ("language", "editors")),
    "navigation": ("Navigation and grid cells", ("navigation", "grids", "transition")),
    "mod-cog": ("The Mod-Cog battery", ("modcog",)),
    "ibl": ("The IBL task", ("ibl", "ibl_players")),
    "clustering": ("Clustering", ("clustering",)),
    "compositional": ("Compositions of functions", ("compositional",)),
    "stepwise": ("Stepwise inference", ("stepwise",)),
    "shattering": ("Representation shattering", ("shattering", "knowledge")),
    "memorization": ("Memorisation", ("memorization",)),
}
# Stands in for any task, so that results which depend on it can be listed.
ANY_TASK = SimpleNamespace(
    period_names=("<period>",),
    metrics={"<metric>": Variable("each of the task's metrics")},
    trial_conditions=("<condition>",),
    roles=("<role>",),
    may_skip=True,
    is_fine_tuned=True,
    bad="skip",
)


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


def _results(cls: type) -> Any:
    """An analysis's variables at its default parameters."""
    if not (issubclass(cls, Analysis) and is_shipped(cls)) or cls.variables is Analysis.variables:
        return getattr(cls, "outputs", None)
    stand_in = object.__new__(cls)  # Its checks would refuse the parameters that have no default.
    for field in spec_fields(cls):
        default = getattr(field.default, "factory", lambda field=field: field.default)()
        placeholder = f"<{field.name}>" if field.type is str else None
        object.__setattr__(stand_in, field.name, placeholder if default is attrs.NOTHING else default)
    return stand_in.variables(ANY_TASK)


def tables(cls: type) -> Iterator[Table]:
    """A class's parameters, and the results that it declares."""
    if fields := spec_fields(cls):
        rows = [
            [field.name, _takes(field), _default(field), field.metadata.get("doc", "")] for field in fields
        ]
        yield ["parameter", "takes", "default", "meaning"], rows
    for heading, declared in (("result", _results(cls)), ("metric", getattr(cls, "metrics", None))):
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


def _page_of(cls: type) -> str:
    words = cls.__module__.split(".")
    return next((page for page, (_, marks) in PAGES.items() if set(marks) & set(words)), "general")


def _sections() -> dict[str, dict[str, dict[str, type]]]:
    """Classes by page, kind and name. A nested block is on the first page that has a use for it."""
    pages: dict[str, dict[str, dict[str, type]]] = {page: {} for page in PAGES}
    first = {"task": 0, "model": 1, "training": 2, "analysis": 3}
    for kind, named in sorted(catalogue().items(), key=lambda item: first.get(item[0], len(first))):
        for name, cls in named.items():
            if is_shipped(cls):
                pages[_page_of(cls)].setdefault(kind, {})[name] = cls
    pages["blocks"], shown = {}, set[type]()
    for page, kinds in pages.items():
        users = [cls for named in kinds.values() for cls in named.values()]
        blocks = nested_blocks(
            [Resources, SearchSettings, StageOptions, Start, Claim, Confirm] if page == "blocks" else users
        )
        if new := [cls for cls in blocks if cls not in shown]:
            kinds["nested block"] = {cls.__name__: cls for cls in new}
            shown.update(new)
    return pages


def pages() -> dict[str, str]:
    """The reference, by each file's path: an index, and then a page for each subject."""
    titles = {page: title for page, (title, _) in PAGES.items()} | {"blocks": "The other blocks of a spec"}
    written, index = {}, []
    for page, kinds in _sections().items():
        lines = [f"# {titles[page]}", "", "`make docs` writes this page. [All components](../components.md)"]
        for kind, named in kinds.items():
            lines += ["", f"## {kind.capitalize()}"]
            for name, cls in named.items():
                lines += ["", f"### `{name}`", "", docstring(cls)]
                for columns, rows in tables(cls):
                    lines += ["", markdown_table(columns, [[f"`{row[0]}`", *row[1:]] for row in rows])]
        written[f"components/{page}.md"] = "\n".join(lines) + "\n"
        index += ["", f"## [{titles[page]}](components/{page}.md)", ""]
        index += [f"- {kind}: {', '.join(f'`{name}`' for name in named)}" for kind, named in kinds.items()]
    opening = "`make docs` writes these pages from the classes; `modelsys describe NAME` shows one component."
    return {
        "components.md": "\n".join(["# Components", "", opening, *index]) + "\n",
        "api.md": api_page(),
        **written,
    }
