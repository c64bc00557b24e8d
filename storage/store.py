"""A store of results, and the questions that it answers."""

import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

import xarray as xr

from ..errors import suggest
from .backends import backend_at
from .backends.base import Backend
from .backends.folder import Folder
from .census import census
from .collector import SELDOM, collecting
from .files import StoreError
from .origins import warn
from .printing import Printable
from .selection import Where
from .stages import StageStore
from .submission import Submission
from .view import View

FORMAT = 3
MARKER = "modelsys-store.json"
# After an experiment's name, this stands for the runs on the seeds that `confirm` drew.
CONFIRMED = ":confirmed"


def folder_name(name: str) -> str:
    """A name as one harmless path component, whatever slashes and dots it has."""
    return quote(name, safe="@").replace(".", "%2E")


class Store(Printable):
    """Stored results. `open_store` makes one."""

    def __init__(self, backend: Backend) -> None:
        self.backend, self.url = backend, backend.url
        self.stages = StageStore(backend)

    def _printed(self) -> tuple[str, list[str], list[list[object]]]:
        rows: list[list[object]] = []
        for name in self.experiments():
            submission = self.view(name).submission
            axes = ", ".join(f"{axis.name} ({len(axis.labels)})" for axis in submission.axes)
            rows.append([name, len(submission.positions), axes, ", ".join(submission.stages)])
        return (
            f"modelsys store at {self.url}" + ": empty" * (not rows),
            ["experiment", "runs", "axes", "stages"],
            rows,
        )

    @property
    def root(self) -> Path:
        if not isinstance(self.backend, Folder):
            raise AttributeError(f"the store at {self.url} is in no folder")
        return self.backend.root

    def experiments(self) -> list[str]:
        """The stored experiments' names, with `@scale` for any scale but laptop."""
        return sorted({unquote(name.split("/")[1]) for name in _submissions(self.backend, "experiments")})

    def load(
        self,
        experiment: str,
        stage: str,
        variables: str | Sequence[str] | None = None,
        *,
        where: Where | None = None,
        layout: Literal["grid", "runs"] = "grid",
        submission: int = -1,
        live: bool = False,
        lazy: bool = False,
    ) -> xr.Dataset:
        """One stage's results, with a dimension for each axis that affects it (or one, `run`).

        `NAME:confirmed` is the experiment on the seeds that `confirm` drew.
        `variables` and `where={axis or dimension: label or labels}` narrow the load before files are
        read. `submission` counts the experiment's submissions from 0; the default is the latest.
        With `live`, trainings under way give their curves so far. With `lazy`, the variables are dask arrays.
        """
        names = [variables] if isinstance(variables, str) else variables
        with collecting(SELDOM):
            view = self.view(experiment, submission)
            return (view.live() if live else view).load(stage, names, where, layout, lazy)

    def tree(self, experiment: str, *, submission: int = -1) -> xr.DataTree:
        """Every stage of an experiment, each as a child."""
        view = self.view(experiment, submission)
        return xr.DataTree.from_dict({stage: view.load(stage) for stage in view.submission.stages})

    def runs(self, where: Where | None = None) -> xr.Dataset:
        """Every experiment's runs along `run`: parameters as coordinates, `stage.scalar` as variables.

        `where` maps any of those names to a value, a list of values, or a function that tests one.
        """
        views = self.views()
        warn(*(note for view in views for note in view.cautions()))
        return census(views, where or {})

    def view(self, experiment: str, submission: int = -1) -> View:
        files = self._submission_files(experiment)
        if not files and experiment.endswith(CONFIRMED):
            self.view(name := experiment.removesuffix(CONFIRMED))
            if not (view := self.confirmed(name)):
                raise StoreError(
                    f"the store has no runs of a confirmation of '{name}'. If its ledger has one that is "
                    "finished, `modelsys confirm --rebuild` computes them again."
                )
            return view
        if not files:
            known = self._experiments_or_refuse()
            raise StoreError(f"the store has no experiment '{experiment}'. {suggest(experiment, known)}")
        if not -len(files) <= submission < len(files):
            raise StoreError(f"'{experiment}' has submissions 0 to {len(files) - 1}, not {submission}")
        return View(self.stages, Submission.from_json(self.backend.read_json(files[submission])))

    def views(self, name: str | None = None) -> list[View]:
        """The latest view of an experiment, of each one in a study (`study` or `study@scale`), or of all."""
        known = self._experiments_or_refuse()
        if name is None or name in known:
            return [self.view(each) for each in known if name in (None, each)]
        base, _, scale = name.partition("@")
        members = [
            each
            for each in known
            if each.startswith((f"{base}/", f"{base}@")) and scale in ("", each.partition("@")[2] or "laptop")
        ]
        return [self.view(each) for each in members or [name]]

    def confirmed(self, experiment: str, attempt: str | None = None) -> View | None:
        """On the seeds of this attempt, or of its own last one. Another spec's attempt may have pooled it."""
        for number in reversed(range(len(self._submission_files(experiment)))):
            about = (view := self.view(experiment, number)).submission.provenance
            if about.get("attempt") == attempt if attempt else about.get("confirms") == experiment:
                return view
        return None

    def withdraw(self, experiment: str, launch: str) -> None:
        """Forget what a launch submitted. Its results stay until `gc` takes them."""
        for file in self._submission_files(experiment):
            if self.backend.read_json(file)["provenance"].get("launch") == launch:
                self.backend.delete(file)

    def history(self, experiment: str) -> list[View]:
        return [self.view(experiment, number) for number in range(len(self._submission_files(experiment)))]

    def last_spec_file(self, experiment: str) -> str | None:
        with suppress(IndexError, StoreError):  # A damaged submission is about to be replaced.
            return self.backend.read_json(self._submission_files(experiment)[-1])["provenance"].get(
                "spec_file"
            )
        return None

    def recorded(self, file: Path) -> str:
        """A file of the user's project, as submissions name it."""
        return os.path.relpath(file, self.backend.anchor)

    def in_project(self, recorded: str) -> Path:
        return (self.backend.anchor / recorded).resolve()

    def latest_by_file(self, experiment: str) -> list[View]:
        """The last submission, on its own seeds, of each spec file that has used this name, oldest first."""
        latest: dict[str | None, View] = {}
        for view in self.history(experiment):
            if not view.submission.attempt:
                latest.pop(view.submission.spec_file, None)
                latest[view.submission.spec_file] = view
        return list(latest.values())

    def submit(self, submission: Submission, in_place_of: str | None = None) -> str:
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:6]}.json"
        file = in_place_of or f"experiments/{folder_name(submission.stored_name)}/{name}"
        self.backend.write_json(file, submission.to_json())
        return file

    def _submission_files(self, experiment: str) -> list[str]:
        return _submissions(self.backend, f"experiments/{folder_name(experiment)}") if experiment else []

    def _experiments_or_refuse(self) -> list[str]:
        if not (known := self.experiments()):
            raise StoreError(f"the store at {self.url} is empty. Fill it with `modelsys run`.")
        return known


def _submissions(backend: Backend, below: str) -> list[str]:
    return sorted(
        name for name in backend.files(below) if re.fullmatch(r"[^/]+/[^/]+/[^./][^/]*\.json", name)
    )


def open_store(path: str | os.PathLike[str] = "results") -> Store:
    """Open an existing store for queries: a folder, s3://bucket/prefix, or an exported .zip."""
    if _format(backend := backend_at(path)) is None:
        state = "does not exist, or is empty" if backend.is_empty() else "is not a modelsys store"
        raise StoreError(f"{backend.url} {state}. `modelsys run SPEC --store DIR` makes a store.")
    return Store(backend)


def locate_store(path: str | os.PathLike[str]) -> Store:
    """The store at `path`, or the empty one that `create_store` would make there. Writes nothing."""
    if _format(backend := backend_at(path)) is None and not backend.is_empty():
        raise StoreError(f"{backend.url} is not a modelsys store, and is not empty. Choose another --store.")
    return Store(backend)


def create_store(store: Store) -> None:
    """Or mark an older one as this format, which reads all that the older formats wrote."""
    store.backend.require_fit()
    if _format(store.backend) != FORMAT:
        store.backend.write_json(MARKER, {"format": FORMAT})


def _format(backend: Backend) -> int | None:
    """None if this is no store. 0 if it is one whose marker is lost, which the next `run` writes again."""
    try:
        version = int(backend.read_json(MARKER)["format"])
    except FileNotFoundError:
        names = (
            name for each in backend.folders("experiments") for name in backend.files(f"experiments/{each}")
        )
        return 0 if any(re.search(r"/\d{8}T\d{6}\.\d{6}-\w{6}\.json$", name) for name in names) else None
    except (StoreError, LookupError, TypeError, ValueError):
        return 0
    if version > FORMAT:
        raise StoreError(
            f"the store at {backend.url} has format {version}, newer than {FORMAT}. Upgrade modelsys to read it."
        )
    return version
