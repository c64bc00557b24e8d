"""What identifies a component's results: its parameters, version and input files, as canonical JSON."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

import attrs

from ..registry.component import Component, spec_fields
from ..registry.definitions import UsesPlugin
from .code.origins import Fingerprints, Origin, fingerprints, origin_of, origin_of_definition
from .inputs import content_digest, digest
from .structure import describe

C = TypeVar("C", bound=Component)


def identity(value: Any) -> Any:
    """Like `describe`, less what cannot change a result: paths, stage names, fields at `absent_at`."""
    if attrs.has(type(value)):
        fields: dict[str, Any] = {}
        for field in spec_fields(type(value)):
            each = getattr(value, field.name)
            if "reads_result" in field.metadata and isinstance(each, str):
                fields[field.name] = each[each.find(".") :] if "." in each else each
            elif each != field.metadata.get("absent_at", attrs.NOTHING):
                # Of the stages that are read, only the number counts here; their keys go into the stage's.
                fields[field.name] = len(stage_names(each)) if "reads" in field.metadata else identity(each)
        return [value.type_name, value.version, fields] if isinstance(value, Component) else fields
    if isinstance(value, dict):
        return [[key, identity(each)] for key, each in value.items()]  # Their order may matter.
    if isinstance(value, tuple | list):
        return [identity(each) for each in value]
    return {"content": content_digest(value)} if isinstance(value, Path) else value


def stage_names(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


def walk(value: Any) -> Iterator[Any]:
    """A value and everything inside it."""
    yield value
    if attrs.has(type(value)):
        value = [getattr(value, field.name) for field in spec_fields(type(value))]
    for each in (
        value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ()
    ):
        yield from walk(each)


@attrs.frozen(eq=False)
class Part(Generic[C]):
    """A component with all that planning asks of it, worked out once however many runs share it."""

    component: C
    description: dict[str, Any]
    digest: str
    files: dict[str, str]  # Input path -> digest of its content.
    origin: Origin


def make_part(component: C) -> Part[C]:
    inside = list(walk(component))
    origin = origin_of(type(each) for each in inside if attrs.has(type(each)))
    for each in inside:
        if isinstance(each, UsesPlugin) and each.definition:
            origin |= origin_of_definition(each.definition)
    return Part(
        component,
        describe(component),
        digest(identity(component)),
        {str(each): content_digest(each) for each in inside if isinstance(each, Path)},
        origin,
    )


def code_behind(*parts: Part[Any] | None) -> Fingerprints:
    return fingerprints(*dict.fromkeys(part.origin for part in parts if part))
