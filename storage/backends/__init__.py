"""Where a store's files lie: in a folder, a bucket or a zip archive."""

import os
import re
from pathlib import Path

from ..files import StoreError
from .base import Backend
from .bucket import Bucket
from .folder import Archive, Folder
from .s3 import S3Client


def backend_at(location: str | os.PathLike[str], is_patient: bool = False) -> Backend:
    """Unless `is_patient`, a server that has never answered is given up on within seconds."""
    # `Path` leaves one slash of a URL's two.
    if url := re.match(r"([a-z][a-z0-9+]+)://?(.*)", os.fspath(location), re.IGNORECASE | re.DOTALL):
        if url[1].lower() != "s3":
            raise StoreError(
                f"{url[1]}:// addresses are not supported. Give a folder, or s3://bucket/prefix."
            )
        return Bucket(S3Client(url[2], is_patient))
    path = Path(location).expanduser().resolve()
    return Archive(path) if path.suffix.lower() == ".zip" and path.is_file() else Folder(path)
