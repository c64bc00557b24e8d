"""The one reader of users' records: pieces of text, or JSON objects. Its messages never quote the text."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....errors import suggest
from ...component import Invalid

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def _read(file: Path, field: str) -> str:
    try:
        return file.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Invalid(f"{file} cannot be read as UTF-8 text: {error}", field) from None


def _pieces(text: str, separator: str) -> Iterator[tuple[int, str]]:
    """Each with the number of the line on which it begins."""
    line = 1
    if separator.startswith("\n\n"):  # A line that looks blank ends a paragraph too.
        text = re.sub(r"(?m)^[ \t]+$", "", text)
    for piece in text.split(separator):
        if piece.strip():
            yield line + len(piece) - len(piece.lstrip("\n")), piece.strip("\n")
        line += piece.count("\n") + separator.count("\n")


def json_records(file: Path, field: str) -> dict[int, dict[str, Any]]:
    """The objects of a JSON list by their number from 1, or those of JSON Lines by their line."""
    text, line = _read(file, field), 1
    try:
        if text.lstrip().startswith("["):
            records = dict(enumerate(json.loads(text), 1))
        elif file.suffix.lower() == ".json" and not text.lstrip().partition("\n")[0].rstrip().endswith("}"):
            records = {1: json.loads(text)} if text.strip() else {}  # One object, over several lines.
        else:
            records = {}
            for line, piece in _pieces(text, "\n"):
                records[line] = json.loads(piece)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise Invalid(f"{file} is not JSON or JSON Lines at {where}: {error.msg}", field) from None
    if not records:
        raise Invalid(f"{file} has no records", field)
    if strays := [number for number, each in records.items() if not isinstance(each, dict)]:
        raise Invalid(f"record {strays[0]} of {file} is not a JSON object", field)
    return records


class Record:
    """A JSON object, whose faults are reported with its number and the key."""

    def __init__(self, data: dict[str, Any], number: int, file: Path, field: str) -> None:
        self.data, self.number, self.file, self.field = data, number, file, field

    def fault(self, key: str, problem: str) -> Invalid:
        return Invalid(f"record {self.number} of {self.file}: '{key}' {problem}", self.field)

    def get(self, key: str) -> Any:
        """Dots lead into inner objects."""
        if key in self.data:
            return self.data[key]
        value: Any = self.data
        for part in key.split("."):
            if not isinstance(value, dict) or part not in value:
                advice = f" {suggest(part, value)}" if isinstance(value, dict) else ""
                raise self.fault(key, f"is missing.{advice}")
            value = value[part]
        return value

    def text(self, key: str, may_be_blank: bool = False) -> str:
        if not isinstance(value := self.get(key), str) or not (may_be_blank or value.strip()):
            raise self.fault(key, "must be text" if may_be_blank else "must be text that is not blank")
        return value


def read_records(file: Path, field: str) -> list[Record]:
    return [Record(data, number, file, field) for number, data in json_records(file, field).items()]


def numbered_texts(file: Path, field: str, key: str | None = None, separator: str = "\n") -> dict[int, str]:
    """The text under `key` in each JSON record; or without a key, each piece of a text file that is not blank."""
    if key is not None and file.suffix.lower() != ".txt":
        return {record.number: record.text(key, may_be_blank=True) for record in read_records(file, field)}
    if file.suffix.lower() in JSON_SUFFIXES:
        raise Invalid(f"{file} is JSON, so say with `field` which key holds the text", field)
    if not (found := dict(_pieces(_read(file, field), separator))):
        raise Invalid(f"{file} has no text", field)
    return found
