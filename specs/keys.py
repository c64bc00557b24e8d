"""What identifies a component's results: its parameters, version and input files, as canonical JSON."""

import json
from collections.abc import Iterator
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any, Generic, TypeVar

import attrs

from ..registry.component import Component, spec_fields
from .plugins import origins
from .structure import describe

C = TypeVar("C", bound=Component)


def digest(data: Any) -> str:
    return sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:32]


def content_digest(path: Path) -> str:
    """A file's bytes, or the names and bytes of the files in a folder."""
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
        return digest({file.relative_to(path).as_posix(): content_digest(file) for file in files})
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _file_digest(file: Path, *_unchanged: int) -> str:
    with file.open("rb") as handle:
        return file_digest(handle, "sha256").hexdigest()


def identity(value: Any) -> Any:
    """Like `describe`, less what cannot change a result: paths, stage names, fields at `absent_at`."""
    if attrs.has(type(value)):
        fields = {}
        for field in spec_fields(type(value)):
            each = getattr(value, field.name)
            if each != field.metadata.get("absent_at", attrs.NOTHING):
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
    origins: dict[str, str]  # The user's modules that define it -> their fingerprints.


def make_part(component: C) -> Part[C]:
    inside = list(walk(component))
    return Part(
        component,
        describe(component),
        digest(identity(component)),
        {str(each): content_digest(each) for each in inside if isinstance(each, Path)},
        {
            name: code
            for each in inside
            if attrs.has(type(each))
            for name, code in origins(type(each)).items()
        },
    )


def fingerprint(*parts: Part[Any] | None) -> str:
    """Of the user's code behind some parts; empty if all are shipped."""
    codes = sorted({code for part in parts if part for code in part.origins.values()})
    return digest(codes)[:12] if codes else ""
