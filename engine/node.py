"""What a node has, and whether it can use the store. torch is imported only to try a GPU, as that takes seconds."""

import shutil
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..errors import ModelsysError
from ..storage.backends import backend_at
from ..storage.backends.folder import LOCK_REMEDY
from ..storage.launches import LAUNCHES, MANIFEST, launch_folder


def examine(url: str, launch: str, libraries: Iterable[str], tries_gpu: bool) -> dict[str, Any]:
    """The fields of a `Node` that only the node itself can fill in."""
    found = {
        "fault": store_fault(url, launch),
        "versions": versions_of(libraries),
        "scratch": scratch_space(),
    }
    if tries_gpu:
        from .gpus import gpu_fault

        return found | {"gpu_fault": gpu_fault()}
    return found


def versions_of(libraries: Iterable[str]) -> dict[str, str]:
    versions = {}
    for name in libraries:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def scratch_space() -> tuple[str, int]:
    """The temporary folder, and its free bytes."""
    return tempfile.gettempdir(), shutil.disk_usage(tempfile.gettempdir()).free


def sight_fault(url: str, launch: str) -> str | None:
    if backend_at(url).size(f"{launch_folder(launch)}/{MANIFEST}") is None:
        return f"cannot see {url}; the store must be a bucket, or on a shared file system"
    return None


def store_fault(url: str, launch: str) -> str | None:
    """Why this node cannot work on a launch, which its driver must be holding."""
    try:
        if fault := sight_fault(url, launch):
            return fault
        (backend := backend_at(url)).write(name := f"{launch_folder(launch)}/nodes/{uuid.uuid4().hex}", b"")
        backend.delete(name)
        backend.hand_in()
        sees_claim = backend.claims(LAUNCHES)[launch]
    except (OSError, ModelsysError) as error:
        return f"cannot use the store: {error}"
    if not sees_claim:
        remedy = "Can the driver still reach it?" if backend.keeps_files_apart else LOCK_REMEDY
        return f"does not see the driver's claim in {url}. {remedy}"
    return None
