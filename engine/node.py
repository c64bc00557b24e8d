"""Whether a node can use the store. This imports no torch, so that a node answers quickly."""

import uuid

from ..errors import ModelsysError
from ..storage.backends import backend_at
from ..storage.backends.folder import LOCK_REMEDY
from ..storage.launches import LAUNCHES, MANIFEST, launch_folder


def sight_fault(url: str, launch: str) -> str | None:
    if backend_at(url).size(f"{launch_folder(launch)}/{MANIFEST}") is None:
        return f"cannot see {url}; the store must be a bucket, or on a shared file system"
    return None


def store_fault(url: str, launch: str) -> str | None:
    """Why this node cannot work on a launch, which its driver must be holding."""
    try:
        if fault := sight_fault(url, launch):
            return fault
        (backend := backend_at(url)).write(f"{launch_folder(launch)}/nodes/{uuid.uuid4().hex}", b"")
    except (OSError, ModelsysError) as error:
        return f"cannot use the store: {error}"
    if not backend.claims(LAUNCHES)[launch]:
        remedy = "Is its clock right?" if backend.keeps_files_apart else LOCK_REMEDY
        return f"does not see the driver's claim in {url}. {remedy}"
    return None
