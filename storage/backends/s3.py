"""Requests to an S3 server, through obstore. They outlast its absence, and their errors quote no key."""

import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ..files import StoreError
from .credentials import NO_EXTRA, find_profile
from .refusals import STALE_KEYS, BucketError, Refusal, Unavailable

FIRST_SECONDS, LATER_SECONDS = 2, 900  # How long a server may be silent, before and after its first answer.
ANSWER_SECONDS = 20  # How long one request may go unanswered. The time to send its body counts too.
SMALL_BYTES = 2**17  # So anything larger is sent with a longer limit:
PART_SECONDS, PARTS_AT_ONCE = 600, 4  # These parts of the least size need a line of 0.3 Mbit/s.
LEAST_PART_BYTES, MOST_PARTS = 5 * 2**20, 10_000  # S3's limits.
AMAZON = "Amazon S3"  # The server, where no other is named.

T = TypeVar("T")


class S3Client:
    def __init__(self, location: str, is_patient: bool) -> None:
        """`location` is what follows s3://."""
        self._bucket, _, prefix = location.partition("/")
        parts = [part for part in prefix.split("/") if part]
        if not re.fullmatch(r"[\w.-]+", self._bucket, re.ASCII) or {".", ".."} & set(parts):
            # Not quoted, since it may hold a password.
            raise StoreError(
                "write a bucket's address as s3://bucket/prefix, with the keys in AWS_* variables"
            )
        self.url, self._prefix = "/".join([f"s3://{self._bucket}", *parts]), "/".join(parts)
        self._link = _Link(self._bucket, self._prefix)
        self.server = self._link.endpoint or AMAZON
        self.patience = LATER_SECONDS if is_patient else FIRST_SECONDS

    def get(self, name: str) -> bytes:
        return self._ask("read", lambda: bytes(self._link.usual.get(name).bytes()))

    def download(self, name: str, file: Path) -> None:
        def fetch() -> None:
            response = self._link.usual.get(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as handle:
                handle.writelines(response)

        self._ask("read", fetch)

    def put(self, name: str, content: bytes | Path) -> None:
        part = max(LEAST_PART_BYTES, math.ceil((size := _size(content)) / MOST_PARTS))

        def send() -> None:
            store = self._link.usual if size <= SMALL_BYTES else self._link.for_uploads
            body = _blocks(content) if isinstance(content, Path) and size > part else content
            store.put(name, body, chunk_size=part, max_concurrency=PARTS_AT_ONCE)

        self._ask("write", send)

    def put_all(self, files: Mapping[str, bytes | Path]) -> None:
        """In any order. Small files wait for the server together, and large ones have the line in turn."""
        small = {name for name, file in files.items() if _size(file) <= SMALL_BYTES}
        self.together([partial(self.put, name, files[name]) for name in small])
        for name in files.keys() - small:
            self.put(name, files[name])

    def create(self, name: str, content: bytes) -> bool:
        """Write unless the name is taken. `content` must be unique, so that a retry knows its own write."""
        try:
            self._ask("create", lambda: self._link.usual.put(name, content, mode="create"))
        except FileExistsError:
            try:
                return self.get(name) == content
            except FileNotFoundError:
                return False
        return True

    def about(self, name: str) -> dict[str, Any]:
        """As in `below`."""
        try:
            return self._ask("read", lambda: self._link.usual.head(name))
        except Unavailable:
            raise
        except BucketError:  # The answer to a HEAD has no body, and so gives no reason.
            return self._ask("read", lambda: self._link.usual.get(name).meta)

    def below(self, folder: str) -> dict[str, dict[str, Any]]:
        """The `size`, `e_tag` and `last_modified` of every object, by name. A request gives a thousand."""
        listed = self._ask("list", lambda: self._link.usual.list(folder or None).collect())
        return {each["path"]: each for each in listed}

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        """The whole names of its folders, and of its files."""
        found = self._ask("list", lambda: self._link.usual.list_with_delimiter(folder or None))
        return list(found["common_prefixes"]), [each["path"] for each in found["objects"]]

    def delete(self, names: Sequence[str]) -> None:
        self._ask("delete", lambda: self._link.usual.delete(list(names)))

    def together(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        with ThreadPoolExecutor(8) as pool:
            try:
                return list(pool.map(lambda call: call(), calls))
            finally:
                self.heed_interrupt()

    def heed_interrupt(self) -> KeyboardInterrupt | None:
        """While Ctrl-C is ending the program, no thread's request waits long for an absent server."""
        if isinstance(error := sys.exception(), KeyboardInterrupt):
            self.patience = FIRST_SECONDS
            return error
        return None

    def _ask(self, action: str, request: Callable[[], T]) -> T:
        from obstore.exceptions import AlreadyExistsError, BaseError

        began, pause, interrupt, may_reread = time.monotonic(), 0.05, self.heed_interrupt(), True
        while True:
            try:
                answer = request()
            except (BaseError, FileNotFoundError) as error:
                refusal, profile = Refusal.of(error), self._link.profile
                if isinstance(error, AlreadyExistsError) and refusal.status != "409":  # A rival is mid-write.
                    raise FileExistsError from None
                if isinstance(error, FileNotFoundError) and refusal.code != "NoSuchBucket":
                    self.patience = LATER_SECONDS
                    raise FileNotFoundError(f"it is not in {self.url}") from None
            else:
                self.patience = LATER_SECONDS
                return answer
            if profile and refusal.code in STALE_KEYS and may_reread:  # A tool may have rewritten its file.
                self._link, may_reread = _Link(self._bucket, self._prefix), False
                continue
            if profile and (no_keys := profile.refusal()):
                raise interrupt or BucketError(f"{self.url}: {no_keys}")
            message = f"{self.url}: {refusal.cause(action, self._bucket, self.server)}"
            if not refusal.is_passing:
                raise interrupt or BucketError(message)
            if time.monotonic() - began > self.patience:
                self.patience = FIRST_SECONDS  # So that cleaning up does not wait as long again.
                raise interrupt or Unavailable(message)
            time.sleep(pause := min(2 * pause, 2))


def _size(content: bytes | Path) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def _blocks(file: Path) -> Iterator[bytes]:
    """Given only the path, obstore would keep Ctrl-C waiting for the whole upload."""
    with file.open("rb") as handle:
        while block := handle.read(2**20):
            yield block


class _Link:
    """obstore's clients for one store, with the settings and keys as they are now."""

    def __init__(self, bucket: str, prefix: str) -> None:
        try:
            from obstore.store import S3Store
        except ImportError:
            raise StoreError(NO_EXTRA) from None
        names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        self.endpoint = _checked(next(filter(None, map(os.environ.get, names)), None))
        self.profile, bundle = find_profile(), os.environ.get("AWS_CA_BUNDLE")
        options: dict[str, Any] = {}
        if self.profile:
            self.endpoint, bundle = self.endpoint or _checked(self.profile.endpoint), self.profile.ca_bundle
            options = {"credential_provider": self.profile, "region": self.profile.region}
        options |= {"endpoint": self.endpoint} if self.endpoint else {}
        self._open = partial(S3Store, bucket, prefix=prefix or None, **options)
        self._settings: Any = {
            "allow_http": urlsplit(self.endpoint or "").scheme == "http",
            "connect_timeout": "3s",
            "timeout": "6h",  # For a whole download, however large.
        } | ({"root_certificate": _certificates(bundle)} if bundle else {})
        # Its retries leave out conditional writes, so `S3Client` makes its own.
        self.usual = self._client(ANSWER_SECONDS, {"max_retries": 0})

    @cached_property
    def for_uploads(self) -> Any:
        """Only obstore can send one part of a file again."""
        backoff = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=2), "base": 2}
        patience = timedelta(seconds=LATER_SECONDS)
        return self._client(PART_SECONDS, {"max_retries": 8, "retry_timeout": patience, "backoff": backoff})

    def _client(self, seconds: float, retries: Any) -> Any:
        settings = self._settings | {"read_timeout": timedelta(seconds=seconds)}
        return self._open(client_options=settings, retry_config=retries)


def _checked(endpoint: str | None) -> str | None:
    if endpoint and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise StoreError(
            "AWS_ENDPOINT_URL must be an address such as https://host:9000, with no password in it"
        )
    return endpoint and endpoint.rstrip("/")


def _certificates(bundle: str) -> bytes:
    file = Path(bundle).expanduser()
    if not (file.is_file() and b"-----BEGIN CERTIFICATE-----" in (certificates := file.read_bytes())):
        raise StoreError(f"AWS_CA_BUNDLE must name a file of certificates in PEM form, and {file} is not one")
    return certificates
