"""What a node has, and whether it can use the store. torch is imported only to try a GPU, as that takes seconds."""

import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..errors import ModelsysError
from ..storage.backends import backend_at
from ..storage.backends.folder import LOCK_REMEDY
from ..storage.launches import LAUNCHES, MANIFEST, launch_folder


def examine(launch: tuple[str, str] | None, libraries: Iterable[str], tries_gpu: bool) -> dict[str, Any]:
    """The fields of a `Node` that only the node itself can fill in. `launch` is a store's URL and a launch's id."""
    found = {"versions": versions_of(libraries), "scratch": scratch_space()} | (
        try_store(*launch) if launch else {}
    )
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


def try_store(url: str, launch: str) -> dict[str, Any]:
    """Any `fault` that keeps this node from a launch, which its driver must be holding, and its `clock`."""
    try:
        if fault := sight_fault(url, launch):
            return {"fault": fault}
        (backend := backend_at(url)).write(name := f"{launch_folder(launch)}/nodes/{uuid.uuid4().hex}", b"")
        clock = time.time() - backend.written_at(name)
        backend.delete(name)
        backend.hand_in()
        sees_lock = backend.locks(LAUNCHES)[launch]
    except (OSError, ModelsysError) as error:
        return {"fault": f"cannot use the store: {error}"}
    if not sees_lock:
        remedy = "Can the driver still reach it?" if backend.keeps_files_apart else LOCK_REMEDY
        return {"fault": f"does not see the driver's lock in {url}. {remedy}"}
    return {"clock": clock}
