"""A claim in a bucket, which has no locks: an object that its holder writes again every few seconds.

Leases on a name are numbered, and taking one over means creating the next, which only one rival can do.
They only save work. If two holders overlap, the conditional write of the record lets one of them publish.
"""

import os
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .base import RECORD, Claim
from .s3 import S3Client

LEASE = "lease-"
BEAT_SECONDS, LEASE_SECONDS = 2, 20


def latest_lease(files: Iterable[str]) -> str:
    return max((file for file in files if file.startswith(LEASE)), default="")


def is_live(lease: Mapping[str, Any] | None) -> bool:
    return lease is not None and time.time() - lease["last_modified"].timestamp() < LEASE_SECONDS


class Lease(Claim):
    @classmethod
    def take(cls, client: S3Client, name: str, owner: str) -> Self | None:
        files = {each.removeprefix(f"{name}/"): about for each, about in client.below(name).items()}
        if is_live(files.get(latest := latest_lease(files))):
            with suppress(FileNotFoundError):
                if not (owner and client.get(f"{name}/{latest}").startswith(f"{owner} ".encode())):
                    return None
        lease = f"{name}/{LEASE}{int(latest.removeprefix(LEASE) or 0) + 1:06}"
        if not client.create(lease, token := f"{owner} {uuid.uuid4().hex}".encode()):
            return None
        claim = cls(client, name, lease, token)
        try:
            claim._fetch(file for file in files if not file.startswith(LEASE) and "/" not in file)
        except BaseException:
            claim.release(keep=True)
            raise
        return claim

    def __init__(self, client: S3Client, name: str, lease: str, token: bytes) -> None:
        self._client, self._name, self._lease = client, name, lease
        self.folder = Path(tempfile.mkdtemp(prefix="modelsys-"))
        self._saved: dict[str, tuple[int, ...]] = {}  # What each file was like when it was last uploaded.
        self._turn, self._is_over = threading.Lock(), threading.Event()
        self._is_whole = False  # Whether the folder has all that the bucket had, and so may be saved.
        # Apart, so that a long upload does not let the lease run out.
        chores = [lambda: client.put(lease, token), self.save]
        self._threads = [threading.Thread(target=self._repeat, args=[each], daemon=True) for each in chores]
        for thread in self._threads:
            thread.start()

    def _repeat(self, chore: Callable[[], None]) -> None:
        while not self._is_over.wait(BEAT_SECONDS):
            with suppress(OSError):  # The worker will meet the same fault, and can report it.
                chore()

    def _fetch(self, files: Iterable[str]) -> None:
        for file in files:
            with suppress(FileNotFoundError):
                self._client.download(f"{self._name}/{file}", self.folder / file)
        self._saved, self._is_whole = self._stamps(), True

    def _stamps(self) -> dict[str, tuple[int, ...]]:
        """Oldest first."""
        stamps = {}
        for entry in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                if not entry.name.endswith(".part"):
                    stamps[entry.name] = (entry.stat().st_mtime_ns, entry.stat().st_size, entry.stat().st_ino)
        return dict(sorted(stamps.items(), key=lambda item: item[1]))

    def save(self) -> None:
        """A resume file counts on the checkpoints before it. So it is held by a link, and goes up after them."""
        with self._turn, tempfile.TemporaryDirectory(prefix="modelsys-") as held:
            if not self._is_whole:
                return
            stamps = self._stamps()
            changed = [file for file, stamp in stamps.items() if self._saved.get(file) != stamp]
            for file in changed:
                os.link(self.folder / file, Path(held, file))
            if self._stamps().keys() != stamps.keys():  # A checkpoint came in between.
                return
            for file in sorted(changed, key=lambda file: file.startswith("resume")):
                self._client.put(f"{self._name}/{file}", Path(held, file))
            if gone := self._saved.keys() - stamps.keys():
                self._client.delete([f"{self._name}/{file}" for file in gone])
            self._saved = stamps

    def publish(self, target: str, files: Sequence[str], apart: str | None) -> bool:
        assert apart is not None
        with self._turn:
            for file in files:
                self._client.put(f"{apart}/{file}", self.folder / file)
            if self._client.create(f"{target}/{RECORD}", (self.folder / RECORD).read_bytes()):
                self._is_whole = False
                return True
            self._client.delete([f"{apart}/{file}" for file in files])
            return False

    def release(self, keep: bool) -> None:
        self._is_over.set()
        self._client.heed_interrupt()
        try:
            for thread in self._threads:
                thread.join()
            if keep:
                self.save()
            names = self._client.below(self._name)
            leases = [name for name in names if name.startswith(f"{self._name}/{LEASE}")]
            if max(leases, default="") > self._lease:  # It was taken over, so the files are another's.
                self._client.delete([self._lease])
            else:
                self._client.delete(leases if keep else list(names))
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
