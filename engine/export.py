"""Copying experiments into a store of their own, which says nothing of the machine that they came from."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr

from ..analyses.report.page import render_page
from ..specs.code.observed import ABSENT, PATHS
from ..specs.code.snapshot import Snapshot
from ..specs.document import dump
from ..specs.inputs import copy_input, digest
from ..storage.attempts import Attempt
from ..storage.backends import backend_at
from ..storage.backends.folder import Folder
from ..storage.files import StoreError, write_results
from ..storage.origins import warn
from ..storage.result import META, RESULTS, Result
from ..storage.store import Store, create_store, folder_name
from ..storage.submission import Submission
from ..storage.view import View
from .answers import stored_findings
from .project import home_of, inputs_in_place


@attrs.frozen
class Exported:
    results: int
    inputs_left_out: list[str]
    opened: list[str]  # Files that no spec declares, which no export holds.


def export(store: Store, views: Sequence[View], output: str, title: str, with_inputs: bool) -> Exported:
    """`output` is a new folder, a .zip file or a bucket's prefix."""
    with _new_store(output) as target:
        exporter = _Exporter(store, target, with_inputs)
        for view in views:
            exporter.add(view)
        if with_inputs:
            exporter.add_inputs()
        findings = [stored_findings(target, view) for view in target.views()]
        target.backend.write("report.html", render_page(title, findings, dump).encode())
        target.backend.write("versions.json", json.dumps(exporter.versions, indent=2).encode())
    left_out = () if with_inputs else [*exporter.inputs, *exporter.packaged]
    return Exported(len(exporter.copied), _names(left_out), _names(exporter.opened))


def _names(paths: Iterable[str]) -> list[str]:
    return sorted({Path(path).name for path in paths})


@contextmanager
def _new_store(output: str) -> Iterator[Store]:
    """On a disk, it appears only once it is whole."""
    backend = backend_at(output)
    if not backend.is_empty() or (isinstance(backend, Folder) and any(backend.root.glob("*"))):
        raise StoreError(f"{backend.url} exists already and is not empty; export to a new place")
    with backend.writing():
        if not isinstance(backend, Folder):
            create_store(store := Store(backend))
            yield store
            return
        backend.root.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".modelsys-", dir=backend.root.parent) as scratch:
            create_store(store := Store(Folder(unfinished := Path(scratch, "store"))))
            yield store
            store.backend.delete("attempts")
            if backend.root.suffix.lower() == ".zip":
                unfinished = Path(shutil.make_archive(str(unfinished), "zip", unfinished))
            unfinished.replace(backend.root)


@attrs.define
class _Exporter:
    source: Store
    target: Store
    with_inputs: bool
    copied: set[str] = attrs.Factory(set)  # Addresses.
    copied_code: set[str] = attrs.Factory(set)
    inputs: dict[str, str] = attrs.Factory(dict)  # Path -> digest.
    packaged: set[str] = attrs.Factory(set)  # The data files of plug-in packages.
    opened: set[str] = attrs.Factory(set)  # Files that the user's code opened by itself.
    versions: dict[str, Any] = attrs.Factory(dict)

    def add(self, view: View) -> None:
        submission, resolver = view.submission, view.reach
        results, home = {each.address: each for each in resolver.results()}, home_of(submission, self.source)
        plugins = submission.provenance.get("plugins", [])
        anonymiser = _Anonymiser(home, {each["path"] for each in plugins})
        labels = [axis.columns() for axis in submission.axes]
        for address, result in results.items():
            meta = result.meta()
            self.inputs |= meta["stage"]["files"]
            anonymiser.known.update(meta["stage"]["files"])
            if address not in self.copied:
                self.copied.add(address)
                self._copy(result, meta, anonymiser, is_relabelled=anonymiser.data(labels) != labels)
        for key in submission.reads:
            if (at := resolver.address(key)) and (failure := resolver.failure(key)):
                observed = anonymiser.observed(failure.get("observed", {}))
                error, partial = anonymiser.text(failure["error"]), self.source.stages.partial(at)
                self.target.stages.note_failure(at, error, "", partial, failure.get("diverged"), observed)
        self._copy_code(*submission.snapshots)
        if not all(each["snapshot"] for each in plugins):
            warn(
                f"the store has no copy of the plug-ins of '{submission.stored_name}'; run its spec again first"
            )
        written = anonymiser.data(submission.to_json())
        written["provenance"] |= {"host": None, "spec_file": None}
        self.target.submit(exported := Submission.from_json(written))
        self.target.backend.write(f"specs/{folder_name(exported.stored_name)}.yaml", _spec(exported).encode())
        settings = {json.dumps(each.setting) for each in results.values()}
        self.versions[submission.stored_name] = {
            "submitted with": submission.provenance.get("versions"),
            "computed with": list(map(json.loads, sorted(settings))),
        }

    def _copy(
        self, result: Result, meta: dict[str, Any], anonymiser: "_Anonymiser", is_relabelled: bool
    ) -> None:
        """It keeps its id, so that whatever read it keeps its address."""
        self._copy_code(*meta["stage"].get("snapshots", ()))
        with Attempt(self.target.stages, result.address, "export") as attempt:
            attempt.clear()
            for name in result.files.keys() - {META}:
                with result.verified(name) as file:
                    shutil.copyfile(file, attempt.folder / name)
            if is_relabelled:
                write_results(attempt.folder / RESULTS, anonymiser.dataset(result.dataset()))
            observed = meta.pop("observed", {})
            opened = [name for name, was in observed.get("inputs", {}).items() if was != ABSENT]
            self.opened.update(name.removeprefix("file:") for name in opened if name.startswith("file:"))
            attempt.publish(
                result.record(),
                anonymiser.data(meta) | {"host": None, "observed": anonymiser.observed(observed)},
            )

    def _copy_code(self, *snapshots: str) -> None:
        for name in set(snapshots) - self.copied_code:
            self.copied_code.add(name)
            snapshot = Snapshot.stored(self.source.backend, name)
            snapshot.keep(self.target.backend, "within" if self.with_inputs else "left out")
            self.packaged.update(path for module in snapshot.modules.values() for path in module.data_files)

    def add_inputs(self) -> None:
        for path, found in inputs_in_place(self.inputs, self.source, even_edited=False).items():
            with self.target.backend.filling(f"inputs/{self.inputs[path]}") as folder:
                copy_input(Path(found), folder)


def _spec(submission: Submission) -> str:
    """As it was submitted, with each plug-in that is a file taken from the export."""
    stored = {
        Path(each["path"]).name: f"../code/{each['snapshot']}/{each['top_level']}.py"
        for each in submission.provenance.get("plugins", ())
        if each["snapshot"] and not each["module"]
    }
    spec = {"name": submission.name} | submission.spec
    if isinstance(listed := spec.get("plugins"), list):
        spec["plugins"] = [stored.get(Path(each).name, each) for each in listed]
    return dump(spec)


@attrs.define
class _Anonymiser:
    """Makes paths relative to the spec's folder. Of one that lies elsewhere, it keeps only the last part."""

    home: Path
    known: set[str]  # These are paths, even if this machine has nothing like them.

    def value(self, text: str) -> str:
        top = re.match(r"/[^/\s]+(?=/.)", text)
        if not (text.startswith("/") and (text in self.known or (top and os.path.isdir(top[0])))):  # noqa: PTH112
            return text
        if self.home != self.home.parent and (path := Path(text)).is_relative_to(self.home):
            return path.relative_to(self.home).as_posix()
        return f"elsewhere/{digest(text)[:6]}/{Path(text).name}"

    def text(self, message: str) -> str:
        for path in sorted([*self.known, f"{self.home}/"], key=len, reverse=True):
            message = message.replace(path, self.value(path) if path in self.known else "")
        return re.sub(r"(?<![\w.])/(?:[^/\s]+/)+", "", message)

    def data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self.data(key): self.data(each) for key, each in data.items()}
        if isinstance(data, list | tuple):
            return list(map(self.data, data))
        return self.value(data) if isinstance(data, str) else data

    def observed(self, record: dict[str, Any]) -> dict[str, Any]:
        """What the user's code read. Its paths now begin in the folder where it is run."""
        inputs = {}
        for name, was in record.get("inputs", {}).items():
            kind, _, subject = name.partition(":")
            if kind in PATHS:
                self.known.add(path := os.path.normpath(Path(record["working"], subject)))
                subject = self.value(path)
            inputs[f"{kind}:{subject if kind in PATHS else subject.partition(' the file ')[0]}"] = was
        return {"inputs": inputs, "home": "", "working": ""} if inputs else {}

    def dataset(self, results: xr.Dataset) -> xr.Dataset:
        """A group's results name their runs by their labels."""
        changed = {
            name: (each.dims, np.vectorize(self.text, [str])(each.values), each.attrs)
            for name, each in results.coords.items()
            if each.dtype.kind in "UO"
        }
        return results.assign_coords(changed)
