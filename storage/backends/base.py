"""All that a store asks of the place where it lies.

A name is a path below the store's top, with `/` between its parts. Reading one that is absent raises
FileNotFoundError; listing, deleting or moving it does nothing.
"""

import atexit
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..files import StoreError
from .refusals import BucketError

RECORD, META, RESULTS, WEIGHTS, STATE = "record.json", "meta.json", "results.nc", "weights.npz", "state.npz"
ENTRY = "entry.txt"  # The name of an index's entry for the result.
FINAL = (RECORD, META, RESULTS, WEIGHTS, STATE, ENTRY)  # Written as a stage ends, and so no progress to save.
RESUME = "resume.pt"

UNTIL_EXIT = ExitStack()
atexit.register(UNTIL_EXIT.close)


class Lock(ABC):
    """The right to work under a name, until it is released or its process dies."""

    folder: Path  # On this machine. It holds whatever an earlier lock on the name left.

    @abstractmethod
    def save(self) -> None:
        """Make what is in the folder outlive this machine. That also happens unasked."""

    def check(self) -> None:  # noqa: B027
        """Raises if that has been refused, so that the work ends before more of it is at risk."""

    @abstractmethod
    def publish(self, target: str, files: Sequence[str], apart: str | None, entry: str | None) -> bool:
        """Make the folder's RECORD appear in `target` along with these files, unless something is there.

        Where a back end `keeps_files_apart`, they go under that other name. An empty file, `entry`, comes first.
        """

    @abstractmethod
    def release(self, keep: bool) -> None:
        """Without `keep`, the next lock finds nothing."""


class Backend(ABC):
    url: str  # Opens it again, in any process.
    anchor: Path  # Paths in the user's project are recorded relative to this.
    keeps_files_apart = False  # If files cannot appear together, rivals must not write to the same names.

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """No reader sees a part of it."""

    @abstractmethod
    def size(self, name: str) -> int | None:
        """A file's bytes, or None if there is none."""

    @abstractmethod
    def written_at(self, name: str) -> float:
        """By the clock of the machine that holds the file, as `time.time` counts."""

    @abstractmethod
    def files(self, below: str) -> dict[str, int]:
        """Each file's bytes, by its whole name, however deep."""

    @abstractmethod
    def folders(self, parent: str) -> list[str]:
        """The last part of each one's name."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Hidden files aside."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """A file, or a folder and all in it."""

    @abstractmethod
    def move(self, folder: str, target: str) -> None: ...

    @abstractmethod
    def local(self, name: str) -> AbstractContextManager[Path]:
        """A file or folder on this machine, to read. The path does not exist if the name is absent."""

    @abstractmethod
    def filling(self, name: str) -> AbstractContextManager[Path]:
        """A folder on this machine, whose files are in the store by the end of the block."""

    @abstractmethod
    def lock(self, name: str, owner: str) -> Lock | None:
        """None if another owner has it. An owner that locks a name again has lost its earlier process."""

    @abstractmethod
    def locks(self, parent: str) -> dict[str, bool]:
        """For each of `folders(parent)`, whether a live process has it."""

    def free_bytes(self) -> int | None:
        """None if it has no limit that can be seen."""
        return None

    def require_fit(self) -> None:  # noqa: B027
        """Raises if results that are written here might be lost or spoilt."""

    def hand_in(self) -> None:  # noqa: B027
        """Let every machine see the work that ended processes have left on this one."""

    def together(self, *questions: Callable[[], Any]) -> list[Any]:
        """Their answers. Where each waits for a server, they wait at the same time."""
        return [question() for question in questions]

    def surveyed(self, keys: Collection[str]) -> "Backend":
        """One that is quicker at finding these stages, and may not see what is written from now on."""
        return self

    def kept(self, name: str) -> Path:
        """As `local`, for the life of this process."""
        return UNTIL_EXIT.enter_context(self.local(name))

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise StoreError(
                f"{self.url}/{name} is damaged ({error}). Delete it and run its spec again."
            ) from error

    def write_json(self, name: str, data: Any) -> None:
        self.write(name, json.dumps(data).encode())

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except BucketError:
            raise
        except OSError as error:
            raise StoreError(f"cannot write to the store at {self.url}: {error.strerror or error}") from error
