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
from ..storage.backends.bucket import Bucket
from ..storage.backends.folder import LOCK_REMEDY
from ..storage.backends.s3 import AMAZON
from ..storage.launches import LAUNCHES, MANIFEST, launch_folder


def examine(
    launch: tuple[str, str, bool] | None, libraries: Iterable[str], tries_gpu: bool
) -> dict[str, Any]:
    """The fields of a `Node` that only the node itself can fill in. `launch` has the arguments of `try_store`."""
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


def has_own_server(url: str) -> bool:
    """Whether the store is a bucket that this process looks for elsewhere than at Amazon."""
    return isinstance(backend := backend_at(url), Bucket) and backend.client.server != AMAZON


def sight_fault(url: str, launch: str) -> str | None:
    if backend_at(url).size(f"{launch_folder(launch)}/{MANIFEST}") is None:
        return f"cannot see {url}; the store must be a bucket, or on a shared file system"
    return None


def try_store(url: str, launch: str, needs_own_server: bool) -> dict[str, Any]:
    """Any `fault` that keeps this node from a launch, which its driver must be holding, and its `clock`."""
    try:
        if needs_own_server and not has_own_server(url):
            return {
                "fault": "lacks the driver's AWS_ENDPOINT_URL. Set the AWS_* variables before Ray starts there."
            }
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
