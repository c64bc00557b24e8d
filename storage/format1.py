"""Reading what release 0.1.0 wrote. Each of its files is given today's form here, as it is read."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from .backends.base import Backend

RELEASE = "0.1.0"
FIRST_USE = "adopted.json"  # Beside a record: the fingerprint of the user's whole code at its first use.

Data = dict[str, Any]


def upgraded_record(record: Data, backend: Backend, folder: str) -> Data:
    """It has a fingerprint of the listed plug-ins alone, and keeps its versions in another file."""
    defining = record.pop("plugins", "")
    if record.get("code") is not None:
        return record
    code = {"defining": defining}
    with suppress(FileNotFoundError):
        code["own"] = json.loads(backend.read(f"{folder}/{FIRST_USE}"))
    setting = {"modelsys": RELEASE}
    with suppress(FileNotFoundError, ValueError):  # Whoever needs that file will find it damaged.
        meta = json.loads(backend.read(f"{record.get('files_in') or folder}/meta.json"))
        libraries = {name: meta["versions"][name] for name in ("torch", "numpy", "scipy")}
        setting = {"device": meta["device"], **setting, **libraries}
    return record | {"code": code, "setting": setting}


def upgraded_meta(meta: Data) -> Data:
    """It has trainings and analyses in the same fields."""
    old = meta.get("stage")
    if old is None or "architecture" in old:
        return meta
    stage = {
        name: old[name]
        for name in old.keys() & {"key", "name", "seed", "component", "task", "snapshots", "files"}
    }
    stage |= {"architecture": old["model"], "code": old.get("code") or {"defining": old["plugins"]}}
    if not old["subjects"]:
        return meta | {"stage": stage | {"start": old["start"], "checkpoints": old["steps"]}}
    subjects = [
        {("maker" if name == "model" else name): each for name, each in subject.items()}
        for subject in old["subjects"]
    ]
    return meta | {"stage": stage | {"subjects": subjects, "at": old["steps"]}}


def upgraded_submission(data: Data) -> Data:
    """It does not say what a stage pools, and has no copy of the plug-ins."""
    for name, stage in data["stages"].items():
        if "over" not in stage and (written := (data["spec"].get("analyses") or {}).get(name)):
            stage["over"] = written.get("over") or []
            stage["run_dims"] = ["first", "second"] if written.get("type") == "cka" else []
    for plugin in data.get("provenance", {}).get("plugins", ()):
        if "snapshot" not in plugin:
            # The start of a file's digest ends its module's name, and a package has none.
            digest = "" if plugin["module"] else plugin["top_level"].rpartition("_")[2]
            plugin |= {"snapshot": None, "digest": digest}
    return data


def result_of_variant(key: str, address: str, at: Callable[[str], Any]) -> Any:
    """Its keys have no variants, so a result serves the first variant that uses it."""
    bare, _, own = key.partition("+")
    result = at(address.replace(key, bare)) if own else None
    return result if result and result.release == RELEASE and result.code.get("own", own) == own else None


def note_first_use(backend: Backend, folder: str, known: Mapping[str, str], own: str) -> None:
    """From now on, an edit to any of the user's code behind this result is noticed."""
    if "own" not in known and own != known["defining"]:
        backend.write_json(f"{folder}/{FIRST_USE}", own)
