"""A sweep's work as files in the store, which every node can read: jobs and input files."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

import attrs

from ..specs.code.plugins import Plugins
from ..specs.code.shipped import require_shipped
from ..specs.code.snapshot import Snapshot
from ..specs.inputs import files_in
from ..specs.runs import Resources
from ..specs.structure import describe
from ..storage.files import read_json, try_lock, write_json
from ..storage.shelf import Shelf
from ..storage.store import Store
from .plan import Job
from .worker import Failures, Launch, do_job

MAX_COPIED_BYTES = 2 * 1024**3  # Anything larger has to lie on a file system that the nodes share.


@attrs.frozen
class Ticket:
    """What a scheduler needs to know of a job."""

    number: int
    wave: int
    resources: Resources


@attrs.frozen
class Dispatch:
    folder: Path

    @property
    def shelf(self) -> Shelf:
        return Shelf(self.folder.parents[1])

    @classmethod
    def write(
        cls,
        root: Path,
        jobs: Sequence[Job],
        shipped: dict[str, str],
        git_commit: str | None,
        copy_inputs: bool,
    ) -> "Dispatch":
        dispatch = cls(root / "launches" / uuid.uuid4().hex[:12])
        dispatch.folder.mkdir(parents=True)
        (dispatch.folder / "queued").touch()
        stages = [stage for job in jobs for stage in (*job.stages, *job.makers.values())]
        inputs = {path for stage in stages for path in stage.files} if copy_inputs else set()
        moved = {path: dispatch._copy(Path(path)) for path in inputs if _size(Path(path)) <= MAX_COPIED_BYTES}
        for number, job in enumerate(jobs):
            write_json(dispatch.folder / "jobs" / f"{number}.json", job.to_json())
        manifest = {
            "git_commit": git_commit,
            "shipped": shipped,
            "moved": moved,
        }
        write_json(dispatch.folder / "manifest.json", manifest)
        write_json(dispatch.folder / "tickets.json", [[job.wave, describe(job.resources)] for job in jobs])
        return dispatch

    def _copy(self, path: Path) -> str:
        target = self.folder / "files" / uuid.uuid4().hex[:8] / path.name
        for file in files_in(path):
            copy = target / file.relative_to(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return str(target)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep `gc` away while the sweep runs, and delete the files afterwards."""
        lock = try_lock(self.folder)
        (self.folder / "queued").unlink(missing_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
            if lock:
                lock.close()

    def tickets(self) -> list[Ticket]:
        listed = read_json(self.folder / "tickets.json")
        return [
            Ticket(number, wave, Resources(**resources)) for number, (wave, resources) in enumerate(listed)
        ]

    def job(self, number: int) -> Job:
        return Job.from_json(read_json(self.folder / "jobs" / f"{number}.json"))

    def do(self, number: int) -> Failures:
        """On a worker."""
        return do_job(self.job(number), self.shelf, _launch(self.folder))


@lru_cache(maxsize=1)
def _launch(folder: Path) -> Launch:
    manifest, code = read_json(folder / "manifest.json"), Store(folder.parents[1]).code
    return Launch(
        git_commit=manifest["git_commit"],
        plugins=cache(lambda name: Plugins(Snapshot.stored(code / name)).run()),
        moved=manifest["moved"],
        prepare=cache(lambda: require_shipped(manifest["shipped"])),
    )


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))
