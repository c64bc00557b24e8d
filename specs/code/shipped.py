"""Fingerprints of modelsys's own components, by which a local edit to one is noticed."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module

from ...errors import ModelsysError
from ...registry.component import SHIPPED_SOURCES
from ..inputs import digest
from .modules import imported_names


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without the expressions, which are most of a tree."""
    yield node
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield from _statements(child)


def _meaning(tree: ast.Module) -> str:
    """A digest that is blind to comments, docstrings and layout. The tree loses its docstrings."""
    for node in _statements(tree):
        is_scope = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if is_scope and ast.get_docstring(node, clean=False) is not None:  # type: ignore[arg-type]
            del node.body[0]  # type: ignore[attr-defined]
    return digest(ast.unparse(tree))


@cache
def _parsed(name: str) -> tuple[str, set[str]]:
    """A module's digest, and the shipped modules that it imports."""
    file, source = SHIPPED_SOURCES[name]
    tree, package = ast.parse(source), name if file.stem == "__init__" else name.rpartition(".")[0]
    imports = (node for node in _statements(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    names = {each for node in imports for each in imported_names(node, package)}
    return _meaning(tree), SHIPPED_SOURCES.keys() & names


def module_digest(name: str) -> str:
    return _parsed(name)[0]


def shipped_behind(names: Iterable[str]) -> frozenset[str]:
    """The shipped modules among these, with all that they import."""
    reached, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) in SHIPPED_SOURCES and name not in reached:
            reached.add(name)
            pending += _parsed(name)[1]
    return frozenset(reached)


def digests_as_run(names: Iterable[str]) -> dict[str, str]:
    """Each module's digest, once it is certain that this is the code that the process runs."""
    for name in names:
        import_module(name)
        file, source = SHIPPED_SOURCES[name]
        if (now := file.read_text("utf-8")) != source and _meaning(ast.parse(now)) != module_digest(name):
            raise ModelsysError(f"{file} has been edited since this Python started. Start it again.")
    return {name: module_digest(name) for name in names}


def require_shipped(planned: Mapping[str, str]) -> None:
    """For a worker, which has read modelsys later than the driver did, or from another disk."""
    found = digests_as_run(planned.keys() & SHIPPED_SOURCES.keys())
    if differing := [name for name in planned if found.get(name) != planned[name]]:
        raise ModelsysError(f"this worker's {differing[0]} is not the code that the sweep was planned with")
