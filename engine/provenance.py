"""Who made a result, when, and with what; and whether that code has been edited since."""

import platform
import subprocess
from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import attrs

from .. import __version__
from ..specs.code.origins import Fingerprints
from ..specs.code.reach import COMPUTING
from ..specs.experiment import Experiment
from ..storage.result import Result
from ..storage.store import Store


def provenance(
    experiment: Experiment, store: Store, stale: Collection[str], launch: str = ""
) -> dict[str, Any]:
    """Of a submission. `stale` has the ids of the trainings that it keeps although they are out of date."""
    source, codes = experiment.source, {stage.code for stage in experiment.stages.values()}
    return {
        "time": now(),
        "launch": launch,
        "git_commit": git_commit(source.place.folder),  # Of the user's project.
        **machine(),
        "spec_file": source.file and store.recorded(source.file),
        "spec_digest": source.digest,
        "plugins": [
            attrs.asdict(plugin)
            | {"snapshot": name, "digest": each.snapshot.modules[plugin.top_level].source_digest}
            for name, each in experiment.plugins.items()
            for plugin in each.snapshot.plugins
        ],
        "code": {
            "own": sorted({code.own for code in codes}),
            "shipped": sorted({code.shipped for code in codes}),
        },
        "stale_trainings": sorted(stale),
    }


def is_edited(result: Result, code: Fingerprints) -> bool:
    """Between releases, shipped code is judged by its components' versions, which are in the key."""
    compared = result.code.keys() - (set() if result.release == __version__ else {"shipped"})
    return any(result.code[name] != getattr(code, name) for name in compared)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def machine() -> dict[str, Any]:
    versions = {"modelsys": __version__, "python": platform.python_version()}
    for name in (*COMPUTING, "xarray", "ray"):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return {"host": platform.node(), "versions": versions}


def setting(device: str) -> dict[str, str]:
    """What queries compare between results."""
    versions = machine()["versions"]
    return {"device": device} | {
        name: versions[name] for name in ("modelsys", *COMPUTING) if name in versions
    }


def git_commit(folder: Path) -> str | None:
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):  # No git, or no repository.
        return None
