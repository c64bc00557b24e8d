"""What only a write shows of a bucket: the server's time, and whether it can hold a store."""

import math
import time
import uuid
from contextlib import suppress

from .refusals import BucketError, Unavailable
from .s3 import S3Client

CLOCK_SECONDS = 600  # How long a reading is used. A machine that sleeps stops counting, and falls behind.


def _unused_name() -> str:
    return f".probe-{uuid.uuid4().hex}"


def require_fit(client: S3Client) -> None:
    """Make each kind of request that a sweep will."""
    client.create(name := _unused_name(), b"first")
    try:
        if client.create(name, b"second"):
            raise BucketError(
                f"{client.url}: the server ignores conditional writes (If-None-Match), so two workers could "
                "spoil each other's results. Use a server that honours them, or a folder."
            )
        client.below(name)
    finally:
        client.delete([name])


class ServerClock:
    """The time by which the server dates its objects. It errs on the early side, which makes a lease seem younger."""

    def __init__(self, client: S3Client) -> None:
        self._client, self._offset, self._read_at = client, 0.0, -math.inf

    def at(self, moment: float) -> float:
        """`moment` is a reading of `time.monotonic`."""
        if time.monotonic() - self._read_at > CLOCK_SECONDS:
            self._offset, self._read_at = self._read() - time.monotonic(), time.monotonic()
        return moment + self._offset

    def _read(self) -> float:
        try:
            self._client.put(name := _unused_name(), b"")
        except Unavailable:
            raise
        except BucketError:
            return time.time()  # Keys that only read can do no harm with a wrong time.
        try:
            return self._client.about(name)["last_modified"].timestamp()
        finally:
            with suppress(BucketError):
                self._client.delete([name])
