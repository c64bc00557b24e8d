"""YAML as specs use it: plain data with YAML 1.2 scalars, no tags, no duplicate keys, and size limits."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import yaml

from .problems import Block, Place, Problem, SpecError

MAX_BYTES = 1_000_000
MAX_DEPTH = 50
MAX_CHARACTERS = 4 * MAX_BYTES  # Of all values, once aliases are written out.

_TOO_DEEP = f"the spec is nested more than {MAX_DEPTH} levels deep"
_NULLS = ("", "~", "null", "Null", "NULL")
_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,40}(?<!_)")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def _scalar(text: str) -> Any:
    if text in _NULLS:
        return None
    if text in ("true", "True", "TRUE", "false", "False", "FALSE"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return float(text) if len(text) < 100 and _FLOAT.fullmatch(text) else text


class _Builder:
    """Builds values from parser events, so that a limit stops the work as soon as it is passed."""

    def __init__(self, events: Iterator[Any], origin: Place) -> None:
        self.events, self.origin = events, origin
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # Value, characters, levels
        self.characters = self.deepest = 0

    def place(self, event: Any) -> Place:
        line = None if self.origin.line is None else event.start_mark.line + 1
        return Place(self.origin.source, line, self.origin.folder)

    def refuse(self, event: Any, message: str) -> NoReturn:
        raise SpecError([Problem(self.place(event), (), message)])

    def count(self, event: Any, characters: int, depth: int) -> None:
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            self.refuse(event, _TOO_DEEP)
        if self.characters > MAX_CHARACTERS:
            self.refuse(event, f"its aliases expand the spec past {MAX_CHARACTERS:,} characters")

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.refuse(event, f"the alias *{event.anchor} has no finished anchor before it")
            value, characters, levels = self.anchors[event.anchor]
            self.count(event, characters, depth + levels)
            return value
        if event.tag is not None:
            self.refuse(event, f"a spec is plain data, so the tag {event.tag} is not allowed; remove it")
        before, deepest_outside, self.deepest = self.characters, self.deepest, depth
        self.count(event, 2 + len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.until(yaml.SequenceEndEvent)]
        else:
            value = self.mapping(depth)
        if event.anchor is not None:
            self.anchors[event.anchor] = value, self.characters - before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_outside)
        return value

    def until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def mapping(self, depth: int) -> Block:
        block = Block()
        for event in self.until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent) or event.tag is not None:
                self.refuse(event, "a key must be plain text")
            if event.value in block:
                first = block.places[event.value]
                self.refuse(event, f"duplicate key '{event.value}' (first at {first}); keep one of the two")
            self.count(event, len(event.value), depth + event.value.count("."))  # Each dot is a level.
            block.places[event.value] = self.place(event)
            block[event.value] = self.value(next(self.events), depth + 1)
        included = block.pop("<<", [])
        for other in included if isinstance(included, list) else [included]:
            if not isinstance(other, Block):
                raise SpecError([Problem(block.places["<<"], (), "<< takes a mapping, or a list of them")])
            block = Block(other | block, other.places | block.places)
        return block


def parse(text: str | bytes, origin: Place) -> Any:
    """The one document in `text`, or None. Lines are counted unless `origin` has none."""
    try:
        builder = _Builder(yaml.parse(text, yaml.CSafeLoader), origin)
        documents = []
        for event in builder.events:
            if isinstance(event, yaml.NodeEvent):
                documents.append(builder.value(event, 0))
                if documents[-1] is not None and len(documents) > 1:
                    builder.refuse(event, "a spec is one YAML document; put this one in a file of its own")
    except yaml.YAMLError as error:
        raise SpecError([_syntax_problem(error, text, origin)]) from None
    return documents[0] if documents else None


def _syntax_problem(error: yaml.YAMLError, written: str | bytes, origin: Place) -> Problem:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        cause = str(error).splitlines()[0]
        return Problem(origin.source, (), f"this is not YAML text ({cause}); save it as UTF-8")
    text = written if isinstance(written, str) else written.decode(errors="replace")
    line = "".join(text.split("\n")[mark.line : mark.line + 1])
    message = " ".join(filter(None, [getattr(error, "problem", None), getattr(error, "context", None)]))
    if "\t" in line[: mark.column + 1]:
        message = "a tab cannot indent YAML; use spaces"
    elif "nesting depth" in message:  # The parser reads ahead, and can meet its own limit first.
        message = _TOO_DEEP
    elif "\xa0" in text:
        number = text.count("\n", 0, text.index("\xa0")) + 1
        message += f". Line {number} has a no-break space, which YAML takes for a letter; retype it"
    else:
        message += f", in {line.strip()[:80]!r}"
    return Problem(Place(origin.source, origin.line and mark.line + 1, origin.folder), (), message)


def parse_argument(text: str, origin: Place) -> Any:
    """A value from the command line, where nobody means a comment or an anchor."""
    value = parse(text, origin)
    tokens = [token for token in yaml.scan(text) if not isinstance(token, yaml.StreamEndToken)]
    unread = list(text)
    for token in tokens:
        if not isinstance(token, yaml.AnchorToken):
            span = slice(token.start_mark.index, token.end_mark.index)
            unread[span] = " " * len(unread[span])
    if ignored := "".join(unread).strip():
        raise SpecError([Problem(origin, (), f"YAML would leave out {ignored!r}; put the value in quotes")])
    return value


_noted: list[set[Path]] = []


@contextmanager
def noting_files() -> Iterator[set[Path]]:
    """Gathers the specs that are read within the block."""
    _noted.append(set())
    try:
        yield _noted[-1]
    finally:
        _noted.pop()


def read(file: Path) -> Block:
    for files in _noted:
        files.add(file)
    shown = os.path.relpath(file) if file.is_relative_to(Path.cwd()) else str(file)
    if file.stat().st_size > MAX_BYTES:
        raise SpecError([Problem(shown, (), f"a spec may be at most 1 MB ({MAX_BYTES:,} bytes)")])
    data = parse(file.read_bytes(), Place(shown, 1, file.parent))  # YAML tells UTF-8 from UTF-16 itself.
    if not isinstance(data, Block):
        what = "the file is empty" if data is None else "the file is not a mapping of keys to values"
        raise SpecError([Problem(f"{shown}:1", (), f"{what}; `modelsys new` writes a spec to start from")])
    return data


def as_block(value: Any, place: Place, depth: int = 0) -> Any:
    """Python data in the form that `parse` gives."""
    if depth > MAX_DEPTH:
        raise SpecError([Problem(place, (), _TOO_DEEP)])
    if isinstance(value, Mapping):
        items = {
            str(key): as_block(each, place, depth + 1 + str(key).count(".")) for key, each in value.items()
        }
        return Block(items, dict.fromkeys(items, place))
    if isinstance(value, list | tuple | range):
        return [as_block(each, place, depth + 1) for each in value]
    if hasattr(value, "tolist"):
        return as_block(value.tolist(), place, depth)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise SpecError([Problem(place, (), f"a spec is plain data, and cannot hold {value!r}")])


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if _scalar(text) is text else '"')


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Block, _Dumper.represent_dict)


def dump(data: Any) -> str:
    """YAML that `parse` reads back as `data`."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)
