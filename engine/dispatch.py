"""A sweep's work as files in the store, which every node can read: jobs, plug-ins and input files."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import attrs

from ..specs.plugins import Plugin, reload_plugin
from ..specs.runs import Resources
from ..specs.structure import describe
from ..storage.files import read_json, try_lock, write_json
from ..storage.shelf import Shelf
from .plan import Job
from .worker import Failures, do_job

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
        plugins: Sequence[Plugin],
        git_commit: str | None,
        copy_inputs: bool,
    ) -> "Dispatch":
        """Plug-ins are always copied, so that editing one cannot affect a sweep under way."""
        dispatch = cls(root / "launches" / uuid.uuid4().hex[:12])
        dispatch.folder.mkdir(parents=True)
        (dispatch.folder / "queued").touch()
        stages = [stage for job in jobs for stage in (*job.stages, *job.makers.values())]
        inputs = {path for stage in stages for path in stage.files} if copy_inputs else set()
        moved = {path: dispatch._copy(Path(path)) for path in inputs if _size(Path(path)) <= MAX_COPIED_BYTES}
        for number, job in enumerate(jobs):
            write_json(dispatch.folder / "jobs" / f"{number}.json", job.to_json())
        copies = [attrs.evolve(plugin, path=dispatch._copy(Path(plugin.path))) for plugin in plugins]
        manifest = {
            "git_commit": git_commit,
            "plugins": [attrs.asdict(plugin) for plugin in copies],
            "moved": moved,
        }
        write_json(dispatch.folder / "manifest.json", manifest)
        write_json(dispatch.folder / "tickets.json", [[job.wave, describe(job.resources)] for job in jobs])
        return dispatch

    def _copy(self, path: Path) -> str:
        target = self.folder / "files" / uuid.uuid4().hex[:8] / path.name
        target.parent.mkdir(parents=True)
        return str(shutil.copytree(path, target) if path.is_dir() else shutil.copyfile(path, target))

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
        manifest = _prepare(self.folder)
        return do_job(self.job(number), self.shelf, manifest["git_commit"], manifest["moved"])


@lru_cache(maxsize=1)
def _prepare(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / "manifest.json")
    for plugin in manifest["plugins"]:
        reload_plugin(Plugin(**plugin))
    return manifest


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))
