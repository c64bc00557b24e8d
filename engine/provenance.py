"""Who made a result, when, and with what."""

import platform
import subprocess
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import __version__

PACKAGES = ("torch", "numpy", "scipy", "xarray", "ray")


def provenance(folder: Path) -> dict[str, Any]:
    """`folder` is the spec's, so that the commit is that of the user's project."""
    return {"time": now(), "git_commit": git_commit(folder), **machine()}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def machine() -> dict[str, Any]:
    versions = {"modelsys": __version__, "python": platform.python_version()}
    return {"host": platform.node(), "versions": versions | {name: version(name) for name in PACKAGES}}


def git_commit(folder: Path) -> str | None:
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):  # No git, or no repository.
        return None
