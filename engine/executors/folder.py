"""A launch as files in the store, which every node can read: its settings, jobs and input files."""

import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path

import attrs

from ...errors import ModelsysError
from ...specs.code.plugins import Plugins
from ...specs.code.shipped import require_shipped
from ...specs.code.snapshot import Snapshot
from ...specs.experiment import Experiment
from ...specs.inputs import files_in
from ...storage.files import read_json, try_lock, write_json, writing
from ...storage.store import Store
from ..jobs import Job
from ..recording import keep_code
from ..timeouts import exiting
from ..worker import Launch

MAX_COPIED_BYTES = 2 * 1024**3  # Anything larger has to lie on a file system that the nodes share.


def refuse_unlisted(experiments: Sequence[Experiment]) -> None:
    if unlisted := [name for each in experiments for name in each.unlisted]:
        raise ModelsysError(
            f"Ray's workers cannot import the components defined in {', '.join(unlisted)}. Put them in "
            "a file listed under `plugins:`, or use the local executor."
        )


@attrs.frozen
class LaunchFolder:
    path: Path

    @property
    def store(self) -> Store:
        return Store(self.path.parents[1])

    @property
    def manifest(self) -> Path:
        return self.path / "manifest.json"

    @classmethod
    def create(
        cls, store: Store, launch: Launch, experiments: Sequence[Experiment], inputs: set[str]
    ) -> "LaunchFolder":
        """`inputs` are the files that the workers may be unable to see."""
        folder = cls(store.root / "launches" / launch.id)
        with writing(store.root):
            keep_code(experiments, store)
            folder.path.mkdir(parents=True)
            (folder.path / "queued").touch()
            manifest = {
                "git_commit": launch.git_commit,
                "tensorboard": launch.tensorboard and str(launch.tensorboard),
                "shipped": {name: code for each in experiments for name, code in each.shipped.items()},
                "moved": {p: folder._copy(Path(p)) for p in inputs if _size(Path(p)) <= MAX_COPIED_BYTES},
            }
            write_json(folder.manifest, manifest)
        return folder

    def _copy(self, path: Path) -> str:
        target = self.path / "files" / uuid.uuid4().hex[:8] / path.name
        for file in files_in(path):
            copy = target / file.relative_to(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        return str(target)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep `gc` away while the sweep runs, and delete the files afterwards."""
        lock = try_lock(self.path)
        (self.path / "queued").unlink(missing_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self.path, ignore_errors=True)
            if lock:
                lock.close()

    def put(self, name: str, jobs: Sequence[Job]) -> None:
        with writing(self.store.root):
            write_json(self.path / "jobs" / f"{name}.json", [job.to_json() for job in jobs])

    def get(self, name: str) -> list[Job]:
        return list(map(Job.from_json, read_json(self.path / "jobs" / f"{name}.json")))

    def launch(self) -> Launch:
        """For a worker."""
        return _launch(self)


def input_files(experiments: Sequence[Experiment], jobs: Sequence[Job]) -> set[str]:
    """Of these jobs, and of any that a search may add."""
    stages = [stage for job in jobs for stage in (*job.stages, *job.makers.values())]
    stages += [stage for each in experiments if each.trials for stage in each.trials.probes.stages.values()]
    return {path for stage in stages for path in stage.files}


@lru_cache(maxsize=1)
def _launch(folder: LaunchFolder) -> Launch:
    manifest, code = read_json(folder.manifest), folder.store.code
    return Launch(
        id=folder.path.name,
        git_commit=manifest["git_commit"],
        tensorboard=manifest["tensorboard"] and Path(manifest["tensorboard"]),
        plugins=cache(lambda name: Plugins(Snapshot.stored(code / name)).run()),
        moved=manifest["moved"],
        prepare=cache(lambda: require_shipped(manifest["shipped"])),
        time_limit=exiting,
    )


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))
