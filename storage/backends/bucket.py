"""A store in a bucket. Work is done on a local disk and uploaded, and a conditional write publishes it."""

import json
import tempfile
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from .base import RECORD, Backend, Lock
from .lease import Leases
from .probe import ServerClock, require_fit
from .refusals import BucketError
from .s3 import S3Client
from .workspace import Workspace

SURVEY_FROM = 32  # With fewer stages than this, asking for each is quicker than listing all.
CACHE_FROM = 100  # Records that have to be fetched, before their cache is written again.
RECORDS = "cache/records.json"


class Bucket(Backend):
    anchor = Path("/")
    keeps_files_apart = True

    def __init__(self, client: S3Client) -> None:
        self.client, self.url = client, client.url
        self._leases, self._is_fit = Leases(client, ServerClock(client)), False

    def read(self, name: str) -> bytes:
        return self.client.get(name)

    def write(self, name: str, content: bytes) -> None:
        self.client.put(name, content)

    def size(self, name: str) -> int | None:
        try:
            return self.client.about(name)["size"]
        except FileNotFoundError:
            return None

    def written_at(self, name: str) -> float:
        return self.client.about(name)["last_modified"].timestamp()

    def files(self, below: str) -> dict[str, int]:
        return {name: about["size"] for name, about in self.client.below(below).items()}

    def folders(self, parent: str) -> list[str]:
        return sorted(name.rpartition("/")[2] for name in self.client.children(parent)[0])

    def is_empty(self) -> bool:
        return all(name.startswith(".") for names in self.client.children("") for name in names if name)

    def delete(self, name: str) -> None:
        self.client.delete([*self.files(name)] or [name])
        Workspace(self.client, name).discard()

    def move(self, folder: str, target: str) -> None:
        for name in (names := list(self.files(folder))):
            with suppress(FileNotFoundError):
                self.write(target + name.removeprefix(folder), self.read(name))
        self.client.delete(names)

    @contextmanager
    def local(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="modelsys-") as scratch:
            path = Path(scratch, name.rpartition("/")[2])
            try:
                self.client.download(name, path)
            except FileNotFoundError:
                for each in self.files(name):
                    with suppress(FileNotFoundError):
                        self.client.download(each, path / each.removeprefix(f"{name}/"))
            yield path

    @contextmanager
    def filling(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="modelsys-") as scratch:
            yield Path(scratch)
            files = filter(Path.is_file, Path(scratch).rglob("*"))
            self.client.put_all({f"{name}/{file.relative_to(scratch).as_posix()}": file for file in files})

    def lock(self, name: str, owner: str) -> Lock | None:
        return self._leases.take(name, owner)

    def locks(self, parent: str) -> dict[str, bool]:
        return self._leases.held(parent)

    def require_fit(self) -> None:
        if not self._is_fit:
            require_fit(self.client)
            self._is_fit = True

    def hand_in(self) -> None:
        self._leases.hand_in()

    def together(self, *questions: Callable[[], Any]) -> list[Any]:
        return self.client.together(questions)

    def surveyed(self, keys: Collection[str]) -> Backend:
        return self if len(keys) < SURVEY_FROM else _Survey(self.client, keys)


class _Survey(Bucket):
    """Answers from listings, which cost a request for a thousand files, and from a cache of the records."""

    def __init__(self, client: S3Client, keys: Collection[str]) -> None:
        super().__init__(client)
        self._listing = cache(client.below)
        self._records = self._read_records({key.partition("+")[0] for key in keys})

    def _about(self, name: str) -> dict | None:
        return self._listing(name.partition("/")[0]).get(name)

    def read(self, name: str) -> bytes:
        if name in self._records:
            return self._records[name]
        if name.startswith(("stages/", "failures/")) and self._about(name) is None:
            raise FileNotFoundError(name)
        return super().read(name)

    def size(self, name: str) -> int | None:
        return about["size"] if (about := self._about(name)) else None

    def _read_records(self, keys: set[str]) -> dict[str, bytes]:
        """A cached record counts only while its object has the tag that it was listed with."""
        tags = {
            name: about["e_tag"] for name, about in self._listing("stages").items() if name.endswith(RECORD)
        }
        wanted = [name for name in tags if name.split("/")[-2].partition("-")[0].partition("+")[0] in keys]
        known = {}
        if len(wanted) >= CACHE_FROM:
            with suppress(FileNotFoundError, ValueError, TypeError):
                cached = json.loads(self.client.get(RECORDS))
                known = {name: text for name, tag, text in cached if tag and tags.get(name) == tag}
        with ThreadPoolExecutor(16) as pool:
            unknown = [name for name in wanted if name not in known]
            fetched = {
                name: text for name, text in zip(unknown, pool.map(self._fetch, unknown), strict=True) if text
            }
        known |= fetched
        if len(fetched) >= CACHE_FROM:
            with suppress(BucketError):  # The keys may be for reading only.
                self.write_json(RECORDS, [[name, tags[name], text] for name, text in known.items()])
        return {name: text.encode("latin-1") for name, text in known.items()}

    def _fetch(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return self.client.get(name).decode("latin-1")
        return None
