"""The folders on this machine in which work for a bucket is done. One that could not be uploaded stays."""

import os
import platform
import shutil
import stat
import tempfile
import uuid
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, unquote

from ..files import StoreError
from .folder import LOCK, Folder, is_locked
from .s3 import S3Client

MARK = ".mark"  # Its host and a random word. It is there once the folder has all that the bucket had.


class Workspace:
    """The one for a name in a store, which the next process on this machine finds again."""

    def __init__(self, client: S3Client, name: str) -> None:
        self.folder = _top() / (_prefix(client) + quote(name, safe="+"))

    def lock(self) -> bool:
        """False if a live process has it."""
        top = self.folder.parent
        top.mkdir(mode=0o700, exist_ok=True)
        if (about := top.lstat()).st_uid != os.getuid() or about.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise StoreError(f"{top} is not yours alone. Delete it, or set TMPDIR to another folder.")
        self._lock = Folder(top).lock(self.folder.name, "")
        return self._lock is not None

    def unlock(self, keep: bool) -> None:
        assert self._lock
        self._lock.release(keep and self.mark is not None)

    @property
    def mark(self) -> str | None:
        with suppress(OSError):
            return (self.folder / MARK).read_text()
        return None

    def set_mark(self, mark: str) -> None:
        (self.folder / MARK).write_text(mark)

    @property
    def is_left(self) -> bool:
        """Whether its process has ended. If machines share the folder, each can tell only of its own."""
        return is_of_this_machine(self.mark) and not is_locked(self.folder)

    def files(self) -> list[os.DirEntry[str]]:
        return [each for each in os.scandir(self.folder) if each.name not in (LOCK, MARK)]

    def empty(self) -> None:
        for each in self.files():
            shutil.rmtree(each) if each.is_dir() else Path(each).unlink()

    def discard(self) -> None:
        if self.is_left and self.lock():
            self.unlock(keep=False)


def new_mark() -> str:
    return f"{_host()}-{uuid.uuid4().hex}"


def is_of_this_machine(mark: str | None) -> bool:
    return mark is not None and mark.startswith(f"{_host()}-")


def names_left(client: S3Client) -> list[str]:
    """Those for which ended processes have left work on this machine."""
    names = (unquote(each.name.removeprefix(_prefix(client))) for each in _top().glob(f"{_prefix(client)}*"))
    return [name for name in names if Workspace(client, name).is_left]


def _host() -> str:
    return sha256(platform.node().encode()).hexdigest()[:12]


def _top() -> Path:
    return Path(tempfile.gettempdir(), f"modelsys-work-{os.getuid()}")


def _prefix(client: S3Client) -> str:
    return sha256(f"{client.server} {client.url}".encode()).hexdigest()[:12] + "-"
