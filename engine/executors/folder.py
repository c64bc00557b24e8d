"""A launch as files in the store, which every node can read: its settings, jobs and input files."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import attrs

from ...errors import ModelsysError
from ...specs.code.plugins import Plugins
from ...specs.code.shipped import require_shipped
from ...specs.code.snapshot import Snapshot
from ...specs.experiment import Experiment
from ...specs.inputs import copy_input, files_in
from ...storage.backends import backend_at
from ...storage.launches import MANIFEST, QUEUED, launch_folder
from ...storage.store import Store, create_store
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
    url: str  # The store's.
    id: str
    mirror: str = ""  # The folder below which the driver has copies of the project's files, if it does.

    @property
    def store(self) -> Store:
        return _store(self)

    @property
    def name(self) -> str:
        return launch_folder(self.id)

    @classmethod
    def create(
        cls, store: Store, launch: Launch, experiments: Sequence[Experiment], inputs: set[str]
    ) -> "LaunchFolder":
        """`inputs` are the files that the workers may be unable to see."""
        folder = cls(store.url, launch.id)
        with store.backend.writing():
            create_store(store)
            folder.write(QUEUED, time.time())
            keep_code(experiments, store)
            manifest = {
                "git_commit": launch.git_commit,
                "tensorboard": launch.tensorboard and str(launch.tensorboard),
                "shipped": {name: code for each in experiments for name, code in each.shipped.items()},
                "working": str(Path.cwd()),
                "modules": {
                    name: {top: str(module.path) for top, module in plugins.snapshot.modules.items()}
                    for each in experiments
                    for name, plugins in each.plugins.items()
                },
                "copies": {p: folder._copy(Path(p)) for p in inputs if _size(Path(p)) <= MAX_COPIED_BYTES},
            }
            folder.write(MANIFEST, manifest)
        return folder

    def _copy(self, path: Path) -> str:
        name = f"{self.name}/files/{uuid.uuid4().hex[:8]}"
        with self.store.backend.filling(name) as target:
            copy_input(path, target)
        return f"{name}/{path.name}"

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep `gc` away while the sweep runs, and delete the files afterwards."""
        lock = self.store.backend.lock(self.name, self.id)
        try:
            self.store.backend.delete(f"{self.name}/{QUEUED}")
            yield
        finally:
            lock.release(keep=False) if lock else self.delete()

    def delete(self) -> None:
        self.store.backend.delete(self.name)

    def has(self, file: str) -> bool:
        return self.store.backend.size(f"{self.name}/{file}") is not None

    def read(self, file: str) -> Any:
        return self.store.backend.read_json(f"{self.name}/{file}")

    def write(self, file: str, data: Any) -> None:
        with self.store.backend.writing():
            self.store.backend.write_json(f"{self.name}/{file}", data)

    def put(self, name: str, jobs: Sequence[Job]) -> None:
        written = json.dumps([job.to_json() for job in jobs]).replace(self.mirror, "")
        with self.store.backend.writing():
            self.store.backend.write(f"{self.name}/jobs/{name}.json", written.encode())

    def get(self, name: str) -> list[Job]:
        return list(map(Job.from_json, self.read(f"jobs/{name}.json")))

    def launch(self) -> Launch:
        """For a worker."""
        return _launch(self)


def input_files(experiments: Sequence[Experiment], jobs: Sequence[Job]) -> set[str]:
    """Of these jobs, and of any that are not known yet."""
    stages = [stage for job in jobs for stage in (*job.stages, *job.makers.values())]
    stages += [stage for each in experiments if not each.stages for stage in each.sample.stages.values()]
    return {path for stage in stages for path in stage.files}


@lru_cache(maxsize=1)
def _store(folder: LaunchFolder) -> Store:
    """The driver has reached it, so a worker that cannot should wait."""
    return Store(backend_at(folder.url, is_patient=True))


@lru_cache(maxsize=1)
def _launch(folder: LaunchFolder) -> Launch:
    backend = folder.store.backend
    manifest = backend.read_json(f"{folder.name}/{MANIFEST}")
    copies = manifest["copies"]
    return Launch(
        id=folder.id,
        git_commit=manifest["git_commit"],
        tensorboard=manifest["tensorboard"] and Path(manifest["tensorboard"]),
        plugins=cache(
            lambda name: Plugins(Snapshot.stored(backend, name).at_home(manifest["modules"][name])).run()
        ),
        working=manifest["working"],
        copy_of=cache(lambda path: str(backend.kept(copies[path])) if path in copies else path),
        prepare=cache(lambda: require_shipped(manifest["shipped"])),
        time_limit=exiting,
    )


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))
