"""Whether a node can use the store. This imports no torch, so that a node answers quickly."""

import uuid

from ..errors import ModelsysError
from ..storage.backends import backend_at
from ..storage.backends.folder import LOCK_REMEDY

MANIFEST = "manifest.json"  # In a launch's folder.


def store_fault(url: str, launch: str) -> str | None:
    """Why this node cannot work on a launch, which its driver must be holding."""
    try:
        if (backend := backend_at(url)).size(f"launches/{launch}/{MANIFEST}") is None:
            return f"cannot see {url}; the store must be a bucket, or on a shared file system"
        backend.write(f"launches/{launch}/nodes/{uuid.uuid4().hex}", b"")
    except (OSError, ModelsysError) as error:
        return f"cannot use the store: {error}"
    if not backend.claims("launches")[launch]:
        remedy = "Is its clock right?" if backend.keeps_files_apart else LOCK_REMEDY
        return f"does not see the driver's claim in {url}. {remedy}"
    return None
