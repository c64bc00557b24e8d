"""Requests to an S3 server, through obstore. They outlast its absence, and their errors quote no key."""

import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from ...errors import ModelsysError
from ..files import StoreError

FIRST_SECONDS, LATER_SECONDS = 2, 900  # How long a server may be silent, before and after its first answer.
KEYS = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
CAUSES = {
    "NoSuchBucket": "there is no bucket '{bucket}'",
    "InvalidAccessKeyId": "the server does not know the access key; check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "the secret key is wrong; check AWS_SECRET_ACCESS_KEY",
    "ExpiredToken": "the credentials have expired; renew AWS_SESSION_TOKEN",
    "AuthorizationHeaderMalformed": "the bucket is in another region; check AWS_REGION",
    "AccessDenied": f"access is denied; {KEYS}",
    "403": f"access is denied; {KEYS}",
}

T = TypeVar("T")


class BucketError(ModelsysError, OSError):
    """Never to be taken for a file's being absent or damaged."""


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
        self.url = "/".join([f"s3://{self._bucket}", *parts])
        self._endpoint = _endpoint()
        self._store = _connect(self._bucket, "/".join(parts), self._endpoint)
        self.patience = LATER_SECONDS if is_patient else FIRST_SECONDS

    def get(self, name: str) -> bytes:
        return self._ask(lambda: bytes(self._store.get(name).bytes()))

    def download(self, name: str, file: Path) -> None:
        def fetch() -> None:
            response = self._store.get(name)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as handle:
                handle.writelines(response)

        self._ask(fetch)

    def put(self, name: str, content: bytes | Path) -> None:
        self._ask(lambda: self._store.put(name, content))

    def create(self, name: str, content: bytes) -> bool:
        """Write unless the name is taken. `content` must be unique, so that a retry knows its own write."""
        try:
            self._ask(lambda: self._store.put(name, content, mode="create"))
        except FileExistsError:
            try:
                return self.get(name) == content
            except FileNotFoundError:
                return False
        return True

    def size(self, name: str) -> int:
        return self._ask(lambda: self._store.head(name)["size"])

    def below(self, folder: str) -> dict[str, dict[str, Any]]:
        """The `size`, `e_tag` and `last_modified` of every object, by name. A request gives a thousand."""
        return {each["path"]: each for each in self._ask(lambda: self._store.list(folder or None).collect())}

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        """The whole names of its folders, and of its files."""
        found = self._ask(lambda: self._store.list_with_delimiter(folder or None))
        return list(found["common_prefixes"]), [each["path"] for each in found["objects"]]

    def delete(self, names: Sequence[str]) -> None:
        self._ask(lambda: self._store.delete(list(names)))

    def heed_interrupt(self) -> KeyboardInterrupt | None:
        """While Ctrl-C is ending the program, no thread's request waits long for an absent server."""
        if isinstance(error := sys.exception(), KeyboardInterrupt):
            self.patience = FIRST_SECONDS
            return error
        return None

    def _ask(self, request: Callable[[], T]) -> T:
        from obstore.exceptions import AlreadyExistsError, BaseError

        began, pause, interrupt = time.monotonic(), 0.05, self.heed_interrupt()
        while True:
            try:
                answer = request()
            except (BaseError, FileNotFoundError) as error:
                # The text stays here: a server's complaint may repeat the access key.
                status = re.search(r"status code: (\d+)|$", str(error))[1]  # type: ignore[index]
                code = re.search(r"<Code>(\w+)<|$", str(error))[1]  # type: ignore[index]
                if (
                    isinstance(error, AlreadyExistsError) and status != "409"
                ):  # 409 is a rival's write under way.
                    raise FileExistsError from None
                if isinstance(error, FileNotFoundError) and code != "NoSuchBucket":
                    self.patience = LATER_SECONDS
                    raise FileNotFoundError(f"it is not in {self.url}") from None
                is_passing = status is None or status in ("408", "409", "429", "500", "502", "503", "504")
                if not is_passing or time.monotonic() - began > self.patience:
                    raise interrupt or BucketError(f"{self.url}: {self._cause(status, code)}") from None
                time.sleep(pause := min(2 * pause, 2))
            else:
                self.patience = LATER_SECONDS
                return answer

    def _cause(self, status: str | None, code: str | None) -> str:
        if status is None:
            return f"no answer from {self._endpoint or 'Amazon S3'}; check AWS_ENDPOINT_URL and AWS_REGION"
        known = CAUSES.get(code or status)
        return known.format(bucket=self._bucket) if known else f"the server answered {status} {code or ''}"


def _endpoint() -> str | None:
    names = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    if (endpoint := next(filter(None, map(os.environ.get, names)), None)) is None:
        return None
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise StoreError(
            "AWS_ENDPOINT_URL must be an address such as https://host:9000, with no password in it"
        )
    return endpoint.rstrip("/")


def _connect(bucket: str, prefix: str, endpoint: str | None) -> Any:
    try:
        from obstore.store import S3Store
    except ImportError:
        raise StoreError('a bucket needs obstore. In the modelsys checkout: pip install ".[s3]"') from None
    ways = [("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")]
    is_public = os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true")
    # With none of these, obstore would ask the cloud's metadata address for keys.
    if not (is_public or any(all(map(os.environ.get, way)) for way in ways)):
        raise StoreError(
            "a bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true if it is "
            "public. `aws configure export-credentials --format env` prints those of a profile."
        )
    options: dict[str, Any] = {"endpoint": endpoint} if endpoint else {}
    return S3Store(
        bucket,
        prefix=prefix or None,
        client_options={
            "allow_http": urlsplit(endpoint or "").scheme == "http",
            "connect_timeout": "3s",
            "read_timeout": "20s",
            "timeout": "6h",  # For a whole download, however large.
        },
        retry_config={"max_retries": 0},  # Its retries leave out conditional writes.
        **options,
    )
