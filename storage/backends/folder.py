"""A store in a folder. A rename publishes a result, and a lock dies with its holder."""

import errno
import fcntl
import os
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO, NoReturn

import attrs

from ..files import StoreError, replacing
from .base import RECORD, UNTIL_EXIT, Backend, Lock

LOCK = "lock"
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
LOCK_REMEDY = (
    "Mount it with locks that all nodes share (`flock` on Lustre; no `nolock` or `local_lock` on NFS), or "
    "use another disk or a bucket."
)


class Folder(Backend):
    def __init__(self, root: Path) -> None:
        self.root = self.anchor = root
        self.url = self._top = str(root)  # Making a Path costs as much as reading a record.

    def read(self, name: str) -> bytes:
        try:
            with open(f"{self._top}/{name}", "rb", buffering=0) as handle:  # noqa: PTH123
                return handle.read()
        except NotADirectoryError as error:
            raise FileNotFoundError(errno.ENOENT, "No such file", error.filename) from None

    def write(self, name: str, content: bytes) -> None:
        (file := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as unfinished:
            unfinished.write_bytes(content)

    def size(self, name: str) -> int | None:
        try:
            return os.stat(f"{self._top}/{name}").st_size  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):
            return None

    def written_at(self, name: str) -> float:
        return (self.root / name).stat().st_mtime

    def free_bytes(self) -> int:
        return shutil.disk_usage(next(filter(Path.exists, [self.root, *self.root.parents]))).free

    def files(self, below: str) -> dict[str, int]:
        names = (
            f"{folder}/{file}".removeprefix(f"{self._top}/")
            for folder, _, files in os.walk(self.root / below)
            for file in files
        )
        return {name: size for name in sorted(names) if (size := self.size(name)) is not None}

    def folders(self, parent: str) -> list[str]:
        return sorted(entry.name for entry in (self.root / parent).glob("*") if entry.is_dir())

    def is_empty(self) -> bool:
        return not (self.root.is_file() or any(self.root.glob("[!.]*")))

    def delete(self, name: str) -> None:
        try:
            shutil.rmtree(path) if (path := self.root / name).is_dir() else path.unlink()
        except OSError as error:
            # A folder that is not empty after all has been written to since, and that write stands.
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY):
                raise

    def move(self, folder: str, target: str) -> None:
        (self.root / target).parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            (self.root / folder).rename(self.root / target)

    def local(self, name: str) -> AbstractContextManager[Path]:
        return nullcontext(self.root / name)

    def filling(self, name: str) -> AbstractContextManager[Path]:
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return nullcontext(self.root / name)

    def lock(self, name: str, owner: str) -> Lock | None:
        folder = self.root / name
        while True:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                handle = (folder / LOCK).open("ab")
            except FileNotFoundError:  # Its last holder has just moved the folder away.
                continue
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(handle.fileno()), (folder / LOCK).stat()):
                    return FileLock(self.root, folder, handle)
                handle.close()
            except OSError as error:
                handle.close()
                if isinstance(error, BlockingIOError):
                    return None
                if error.errno in NO_LOCKS:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise StoreError(f"the file system of {self.url} has no locks. {LOCK_REMEDY}") from error
                if not isinstance(error, FileNotFoundError):
                    raise

    def locks(self, parent: str) -> dict[str, bool]:
        return {name: is_locked(self.root / parent / name) for name in self.folders(parent)}


def is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as handle:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, *NO_LOCKS):
            raise
    return False


@attrs.define
class FileLock(Lock):
    root: Path
    folder: Path
    handle: IO[bytes]
    is_published: bool = False

    def save(self) -> None:
        """The folder is in the store."""

    def publish(self, target: str, files: Sequence[str], apart: str | None, entry: str | None) -> bool:
        if entry:
            Folder(self.root).write(entry, b"")
        (place := self.root / target).parent.mkdir(parents=True, exist_ok=True)
        try:
            self.folder.rename(place)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
            return False
        self.is_published = True
        for file in place.iterdir():
            if file.name not in (*files, RECORD):
                file.unlink(missing_ok=True)
        return True

    def release(self, keep: bool) -> None:
        if not (keep or self.is_published):
            shutil.rmtree(self.folder, ignore_errors=True)
        self.handle.close()


class Archive(Folder):
    """A zip file of a store, unpacked for the life of this process."""

    def __init__(self, file: Path) -> None:
        unpacked = Path(UNTIL_EXIT.enter_context(tempfile.TemporaryDirectory(prefix="modelsys-")))
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
                if size > shutil.disk_usage(unpacked).free:
                    raise StoreError(
                        f"{file} holds {size / 1e9:.1f} GB, more than {unpacked.parent} has free"
                    )
                archive.extractall(unpacked)
        except zipfile.BadZipFile as error:
            raise StoreError(f"{file} is damaged ({error})") from error
        # A file manager zips the folder, and not what is in it.
        tops = [each.parent for each in unpacked.glob("*/experiments")]
        super().__init__(tops[0] if len(tops) == 1 and not (unpacked / "experiments").exists() else unpacked)
        self.url, self.anchor = str(file), file

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise PermissionError(errno.EROFS, "it is a zip archive; unpack it first", self.url)

    write = delete = move = filling = lock = _refuse
