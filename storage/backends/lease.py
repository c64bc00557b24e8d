"""A lock in a bucket, which has no file locks: a folder with a lease in it, to which its holder keeps writing.

Leases on a name are numbered, and taking one over means creating the next, which only one rival can do.
They only save work. If two holders overlap, the conditional write of the record lets one of them publish.

A lease names its holder's workspace. While it is the latest, that workspace is at least as far on as the bucket.
So a holder that cannot upload its work leaves both in place, and the next process on its machine goes on from them.
"""

import os
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs

from ...errors import ModelsysWarning
from .base import FINAL, RECORD, RESUME, Lock
from .probe import ServerClock
from .refusals import BucketError, Unavailable
from .s3 import S3Client
from .workspace import Workspace, is_of_this_machine, names_left, new_mark

LEASE = "lease-"
LOOK_SECONDS = 2  # Between looks at the workspace, which cost no request.
FIRST_LOG_SECONDS, LOG_SECONDS = 5, 35  # Logs, such as the curves, go up this often if nothing else does.
BEAT_SECONDS = 40  # After so long without a write, the lease is written again.
LEASE_SECONDS = 100

Listing = Mapping[str, Mapping[str, Any]]  # Of a locked folder: what the server says of each file.
Stamps = dict[str, tuple[int, ...]]


def _latest(files: Listing) -> str:
    return max((file for file in files if file.startswith(LEASE)), default="")


@attrs.frozen
class Leases:
    """Those of one store."""

    client: S3Client
    clock: ServerClock

    def held(self, parent: str) -> dict[str, bool]:
        asked, folders = time.monotonic(), dict[str, dict[str, Any]]()
        for name, about in self.client.below(parent).items():
            folder, _, file = name.removeprefix(f"{parent}/").partition("/")
            if file:
                folders.setdefault(folder, {})[file] = about
        return {
            folder: self._is_fresh(files, asked) and not self._was_left_here(f"{parent}/{folder}", files)
            for folder, files in folders.items()
        }

    def take(self, name: str, owner: str) -> "Lease | None":
        if not (workspace := Workspace(self.client, name)).lock():
            return None
        try:
            asked, files = time.monotonic(), self._listing(name)
            holder, mark = self._holder(name, files)
            goes_on = bool(mark) and mark == workspace.mark
            has_ended = (goes_on and is_of_this_machine(mark)) or (owner and owner == holder)
            number = int(_latest(files).removeprefix(LEASE) or 0) + 1
            mark = mark if goes_on and is_of_this_machine(mark) else new_mark()
            file, token = f"{LEASE}{number:06}", f"{owner} {mark} {uuid.uuid4().hex}".encode()
            is_free = has_ended or not self._is_fresh(files, asked)
            is_ours = is_free and self.client.create(f"{name}/{file}", token)
        except BaseException:
            workspace.unlock(keep=True)
            raise
        if not is_ours:
            workspace.unlock(keep=True)
            return None
        lease = Lease(self.client, name, file, token, workspace, is_new=not files)
        try:
            lease.fill(
                [file for file in files if not file.startswith(LEASE) and "/" not in file], goes_on, mark
            )
        except BaseException:
            lease.release(keep=True)
            raise
        return lease

    def hand_in(self) -> None:
        for name in names_left(self.client):
            if not self._was_left_here(name, self._listing(name)):
                Workspace(self.client, name).discard()
            elif lease := self.take(name, ""):
                try:
                    lease.save(with_result=True)
                finally:
                    lease.release(keep=True)

    def _listing(self, name: str) -> Listing:
        return {each.removeprefix(f"{name}/"): about for each, about in self.client.below(name).items()}

    def _is_fresh(self, files: Listing, listed_at: float) -> bool:
        if not _latest(files):
            return False
        written = max(about["last_modified"].timestamp() for about in files.values())
        return self.clock.at(listed_at) - written < LEASE_SECONDS

    def _holder(self, name: str, files: Listing) -> tuple[str, str]:
        """The owner that the latest lease names, and the mark of its workspace."""
        with suppress(FileNotFoundError, ValueError):
            if latest := _latest(files):
                owner, mark, _ = self.client.get(f"{name}/{latest}").decode().split(" ")
                return owner, mark
        return "", ""

    def _was_left_here(self, name: str, files: Listing) -> bool:
        workspace = Workspace(self.client, name)
        return workspace.is_left and workspace.mark == self._holder(name, files)[1]


class Lease(Lock):
    def __init__(
        self, client: S3Client, name: str, file: str, token: bytes, workspace: Workspace, is_new: bool
    ) -> None:
        """`is_new` if the bucket had nothing under the name."""
        self._client, self._name, self._lease, self._token = client, name, f"{name}/{file}", token
        self._workspace, self.folder = workspace, workspace.folder
        self._is_alone = is_new  # Whether the lease is all that we know to be there.
        self._saved: Stamps = {}  # What each file was like when it was last uploaded.
        self._turn, self._is_over = threading.Lock(), threading.Event()
        self._is_whole = False  # Whether the folder has all that the bucket had, and so may be saved.
        self._is_published = False
        self._fault: BucketError | None = None  # Of the last request, if that failed for good.
        self._written_at = time.monotonic()
        self._logs_due = self._written_at + FIRST_LOG_SECONDS
        # Apart, so that a long upload does not let the lease run out.
        chores = [self._renew, self._save_if_due]
        self._threads = [threading.Thread(target=self._repeat, args=[each], daemon=True) for each in chores]
        for thread in self._threads:
            thread.start()

    def fill(self, stored: Sequence[str], goes_on: bool, mark: str) -> None:
        """Give the workspace the files that are `stored`, unless it `goes_on` from those that it has."""
        if not goes_on:
            self._workspace.empty()
            for file in stored:
                with suppress(FileNotFoundError):
                    self._client.download(f"{self._name}/{file}", self.folder / file)
        self._workspace.set_mark(mark)
        self._saved = dict.fromkeys(stored, ()) if goes_on else self._stamps()
        self._is_whole = True

    def check(self) -> None:
        if isinstance(fault := self._fault, Unavailable):
            risk = "The work goes on, but its progress is saved only on its own machine."
            warnings.warn(f"{fault}. {risk}", ModelsysWarning, stacklevel=1)
        elif fault:
            raise fault

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._is_over.wait(LOOK_SECONDS):
            with suppress(OSError):  # `check` reports the bucket's faults, and the worker meets the disk's.
                chore()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except BucketError as error:
            if any((self.folder / file).exists() for file in (RECORD, RESUME)) and not self._is_published:
                kept = f"The work is kept in {self.folder}, and the same command goes on from it"
                error.args = (f"{error}. {kept}",)
            self._fault = error
            raise

    def _put(self, name: str, content: bytes | Path) -> None:
        began = time.monotonic()  # S3 dates a file in parts by its beginning.
        self._client.put(name, content)
        self._written_at, self._is_alone = max(self._written_at, began), False
        self._fault = None

    def _renew(self) -> None:
        if time.monotonic() - self._written_at >= BEAT_SECONDS:
            with self._writing():
                self._put(self._lease, self._token)

    def _stamps(self) -> Stamps:
        """Oldest first."""
        stamps = {}
        for entry in self._workspace.files():
            with suppress(FileNotFoundError):
                if not entry.name.endswith(".part"):
                    stamps[entry.name] = (entry.stat().st_mtime_ns, entry.stat().st_size, entry.stat().st_ino)
        return dict(sorted(stamps.items(), key=lambda item: item[1]))

    def _changed(self, stamps: Stamps) -> list[str]:
        return [file for file, stamp in stamps.items() if self._saved.get(file) != stamp]

    def _save_if_due(self) -> None:
        changed = [file for file in self._changed(self._stamps()) if file not in FINAL]
        are_logs = all(file.endswith(".jsonl") for file in changed)
        if changed and (time.monotonic() >= self._logs_due or not are_logs):
            self.save()

    def save(self, with_result: bool = False) -> None:
        """A resume file counts on the checkpoints before it. So it is held by a link, and goes up after them."""
        with self._turn, tempfile.TemporaryDirectory(dir=self.folder, suffix=".part") as held:
            if not self._is_whole:
                return
            stamps = self._stamps()
            changed = [file for file in self._changed(stamps) if with_result or file not in FINAL]
            for file in changed:
                os.link(self.folder / file, Path(held, file))
            if self._stamps().keys() != stamps.keys():  # A checkpoint came in between.
                return
            with self._writing():
                if gone := self._saved.keys() - stamps.keys():
                    self._client.delete([f"{self._name}/{file}" for file in gone])
                    self._saved = {file: self._saved[file] for file in self._saved.keys() - gone}
                for file in sorted(changed, key=lambda file: (file == RECORD, file == RESUME)):
                    self._put(f"{self._name}/{file}", Path(held, file))
                    self._saved[file] = stamps[file]
            self._logs_due = time.monotonic() + LOG_SECONDS

    def publish(self, target: str, files: Sequence[str], apart: str | None, entry: str | None) -> bool:
        assert apart is not None
        uploads = {f"{apart}/{file}": self.folder / file for file in files}
        with self._turn, self._writing():
            self._client.put_all({**uploads, **({entry: b""} if entry else {})})
            if self._client.create(f"{target}/{RECORD}", (self.folder / RECORD).read_bytes()):
                self._is_whole, self._is_published = False, True
            else:
                self._client.delete(list(uploads))
        return self._is_published

    def release(self, keep: bool) -> None:
        self._is_over.set()
        self._client.heed_interrupt()
        keep, is_uploaded = keep and not self._is_published, False
        try:
            for thread in self._threads:
                thread.join()
            if not keep:
                self._workspace.empty()
            elif self._fault or RECORD in self._changed(self._stamps()):
                return
            else:
                self.save()
            self._give_up(keep)
            is_uploaded = True
        except BucketError:
            pass  # The lease runs out by itself. This error would hide the one that ended the work.
        finally:
            self._workspace.unlock(keep=not is_uploaded)

    def _give_up(self, keep: bool) -> None:
        if self._is_alone and self._is_published:  # Others write to a launch's folder too.
            return self._client.delete([self._lease])
        names = self._client.below(self._name)
        leases = [name for name in names if name.startswith(f"{self._name}/{LEASE}")]
        if max(leases, default="") > self._lease:  # It was taken over, so the files are another's.
            return self._client.delete([self._lease])
        return self._client.delete(leases if keep else list(names))
