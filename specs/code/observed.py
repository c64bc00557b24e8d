"""What the user's code was seen to read, as fingerprints, and whether any of that has changed since.

An input is named `kind:subject`, such as `file:gain.txt` or `variable:GAIN`. No content or value is kept.
"""

import glob
import os
import sys
from collections.abc import Callable, Mapping
from functools import cache
from hashlib import pbkdf2_hmac
from importlib import metadata
from pathlib import Path
from typing import Any

from ..inputs import content_digest, digest, files_in
from .modules import is_installed, is_no_input, on_import_path

ABSENT, UNSEEN = "absent", "unseen"
Inputs = dict[str, str]  # Name -> fingerprint.


def _of_file(path: str) -> str:
    try:
        return content_digest(Path(path))[:32] if Path(path).is_file() else ABSENT
    except OSError:
        return "unreadable"


def _of_presence(path: str) -> str:
    return "present" if os.path.exists(path) else ABSENT  # noqa: PTH110


def _of_link(path: str) -> str:
    return digest(str(Path(path).readlink())) if Path(path).is_symlink() else ABSENT


def _of_listing(path: str) -> str:
    try:
        return digest(sorted(entry.name for entry in Path(path).iterdir() if not is_no_input(entry)))
    except OSError:
        return ABSENT


def _of_matches(pattern: str) -> str:
    """By names below the pattern's fixed part, so that a project may move."""
    fixed = os.path.dirname(pattern[: min(pattern.find(c) % (len(pattern) + 1) for c in "*?[")])  # noqa: PTH120
    names = sorted(each.removeprefix(fixed) for each in glob.glob(pattern, recursive=True))  # noqa: PTH207
    return digest(names) if names else ABSENT


def _of_variable(name: str) -> str:
    return _slow_digest(name, os.environ[name]) if name in os.environ else ABSENT


@cache
def _slow_digest(name: str, value: str) -> str:
    """The value may be a password, which a quick hash would let someone guess."""
    return pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(name), 50_000, 8).hex()


def _of_library(name: str) -> str:
    """Its version. One that was built in place has none that can be trusted, and counts by its code."""
    if (path := on_import_path(name)) is None:
        return ABSENT
    if not is_installed(path):
        code = (file for file in files_in(path) if file.suffix in (".py", ".so"))
        return digest([content_digest(file) for file in code])
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return " ".join(sorted({metadata.version(each) for each in _distributions().get(name, ())}))


_distributions = cache(metadata.packages_distributions)

PATHS = {
    "file": _of_file,
    "link": _of_link,
    "presence": _of_presence,
    "folder": _of_listing,
    "pattern": _of_matches,
}
KINDS: dict[str, Callable[[str], str]] = PATHS | {"variable": _of_variable, "library": _of_library}
WORDS = {
    "file": "the file {}",
    "link": "the link {}",
    "presence": "the presence of {}",
    "folder": "the list of files in {}",
    "pattern": "the list of files like {}",
    "variable": "the environment variable {}",
    "library": "the library {}",
}


def fingerprint(name: str) -> str:
    kind, _, subject = name.partition(":")
    return UNSEEN if kind == UNSEEN else KINDS[kind](subject)


def library_as_imported(name: str) -> str:
    """A running Python keeps the code that it imported, whatever has been installed since."""
    if (module := sys.modules.get(name)) is None:
        return _of_library(name)
    if "__fingerprint__" not in vars(module):
        vars(module)["__fingerprint__"] = _of_library(name)
    return str(vars(module)["__fingerprint__"])


def as_record(inputs: Inputs, home: str) -> dict[str, Any]:
    """`home` is the spec's folder, by which the files are found again if the project moves."""
    return {"inputs": inputs, "home": home, "working": str(Path.cwd())} if inputs else {}


def first_change(record: Mapping[str, Any], home: str, trusts_unseen: bool = False) -> str | None:
    """In words: an input that is not as it was, or else one that cannot be compared."""
    inputs = record.get("inputs", {})
    for name, was in inputs.items():
        kind, _, subject = name.partition(":")
        for place, now in _present(kind, subject, record, home) if kind != UNSEEN else ():
            if now != was:
                is_missing = kind == "file" and now == ABSENT
                return f"{WORDS[kind].format(place)} {'is missing' if is_missing else 'has changed'}"
    unseen = [name.partition(":")[2] for name in inputs if name.startswith(f"{UNSEEN}:")]
    return f"the code {unseen[0]}, which cannot be compared" if unseen and not trusts_unseen else None


def _present(kind: str, subject: str, record: Mapping[str, Any], home: str) -> list[tuple[str, str]]:
    """Where an input is now, and its fingerprint. In a copied project, the code may mean either place."""
    if kind not in PATHS:
        return [(subject, KINDS[kind](subject))]
    if not Path(subject).is_absolute() and (here := PATHS[kind](subject)) != ABSENT:
        return [(subject, here)]
    places = {subject: (path := os.path.join(record["working"], subject))}  # noqa: PTH118
    if home != record["home"]:
        moved = os.path.normpath(os.path.join(home, os.path.relpath(path, record["home"] or ".")))  # noqa: PTH118
        places = {moved: moved} | places
    found = [(name, PATHS[kind](place)) for name, place in places.items()]
    return [each for each in found if each[1] != ABSENT] or found
