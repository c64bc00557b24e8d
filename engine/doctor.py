"""The checks that `run` makes of a store and of each node, made with no sweep and all reported."""

import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from typing import NamedTuple

import attrs
import torch

from .. import __version__
from ..errors import ModelsysError
from ..specs.code.reach import COMPUTING
from ..storage.backends import backend_at
from ..storage.backends.base import Backend
from ..storage.backends.folder import Folder
from ..storage.store import MARKER, Store, locate_store
from .cluster import allowed_cores, ray_session
from .executors.folder import LaunchFolder
from .fitness import GPU_REMEDY, Node, examine_nodes, little_room
from .jobs import Slot
from .node import examine
from .ray_jobs import as_job, jobs_client, start_job
from .worker import Launch

NODE_SECONDS, JOB_SECONDS = 30, 50
JOBS = ("http://", "https://")
NODES = "nodes.json"  # What a job on the cluster has found.
HERE = "this machine"


class Finding(NamedTuple):
    subject: str
    check: str
    verdict: str  # `ok`; `warning` if `run` would warn of it; `fails` if `run` would refuse.
    details: str


def diagnose(location: str | os.PathLike[str], address: str | None = None) -> list[Finding]:
    """It leaves the store as it was, or absent."""
    with ExitStack() as stack:
        try:
            backend = locate_store(location).backend
            folder = stack.enter_context(_rehearsal(backend))
        except (ModelsysError, OSError) as error:
            findings, folder = [Finding("store", "access", "fails", str(error))], None
        else:
            findings = list(_of_store(backend))
        findings += _of_this_machine(folder)
        if address and folder:
            try:
                nodes = (
                    _through_jobs(address, folder) if address.startswith(JOBS) else _nodes(address, folder)
                )
            except ModelsysError as error:
                return [*findings, Finding("cluster", "access", "fails", str(error))]
            idle = (
                None if nodes else "no node has a CPU for runs. Add a worker, unless the cluster autoscales."
            )
            findings.append(_finding("cluster", "nodes", idle, str(len(nodes))))
            findings += (each for node in nodes for each in _of_node(node, GPU_REMEDY))
        return findings


def _nodes(address: str, folder: LaunchFolder) -> list[Node]:
    with ray_session(address):
        return examine_nodes(folder.url, folder.id, True, seconds=NODE_SECONDS)


def _through_jobs(address: str, folder: LaunchFolder) -> list[Node]:
    start_job(jobs_client(address), __name__, folder, NODES, JOB_SECONDS)
    return [Node(**each | {"size": Slot(*each["size"])}) for each in folder.read(NODES)]


@contextmanager
def _rehearsal(backend: Backend) -> Iterator[LaunchFolder]:
    """A launch with no jobs, in a hidden store within the real one."""
    name = f".doctor-{uuid.uuid4().hex[:8]}"
    folders = [backend.root, *backend.root.parents] if isinstance(backend, Folder) else []
    absent = list(takewhile(lambda each: not each.exists(), folders))
    try:
        backend.require_fit()
        with ExitStack() as stack:
            with backend.writing():
                backend.write(f"{name}/.begun", b"")
                store = Store(backend_at(f"{backend.url}/{name}"))
                folder = LaunchFolder.create(store, Launch(id=uuid.uuid4().hex[:12]), [], set())
                stack.enter_context(folder.held())
            yield folder
    finally:
        with suppress(OSError):
            backend.delete(name)
            for each in absent:
                each.rmdir()


def _finding(
    subject: str, check: str, fault: str | None, otherwise: str, verdict: str = "warning"
) -> Finding:
    return Finding(subject, check, verdict if fault else "ok", fault or otherwise)


def _of_store(backend: Backend) -> Iterator[Finding]:
    claims = "conditional writes are honoured" if backend.keeps_files_apart else "files can be locked"
    new = "" if backend.size(MARKER) else ". It holds no store yet, so a run would begin one"
    yield Finding(
        "store", "access", "ok", f"{backend.url} can be read, listed, written and deleted from; {claims}{new}"
    )
    if (free := backend.free_bytes()) is not None:
        yield _finding("store", "free space", little_room(backend), f"{free / 1e9:,.0f} GB")


def _of_this_machine(folder: LaunchFolder | None) -> Iterator[Finding]:
    size = Slot(allowed_cores(), torch.cuda.device_count())
    found = examine((folder.url, folder.id, False) if folder else None, COMPUTING, tries_gpu=True)
    return _of_node(Node(name=HERE, size=size, **found), "")


def _of_node(node: Node, gpu_remedy: str) -> Iterator[Finding]:
    name, (cpus, gpus) = node.name, node.size
    if node.fault or node.clock is not None:
        yield _finding(
            name, "readiness", node.fault, "it can write to the store, and sees the others' locks", "fails"
        )
    if node.scratch is None:  # It could not be examined.
        return
    unusable = f"{node.gpu_fault}. {gpu_remedy}".strip() if gpus and node.gpu_fault else None
    devices = f"{cpus:g} CPUs and {gpus:g} GPUs" + (f": {node.gpu_fault}" if node.gpu_fault else "")
    yield _finding(name, "devices", unusable, devices, "fails")
    versions = ", ".join(f"{each} {it}" for each, it in ({"modelsys": __version__} | node.versions).items())
    yield _finding(name, "versions", node.other_versions(), versions)
    if node.clock is not None:
        yield _finding(name, "clock", node.wrong_clock(), f"{node.clock:+.0f} s from the store's")
    folder, free = node.scratch
    yield _finding(name, "free space", node.little_scratch(), f"{free / 1e9:,.0f} GB in {folder}")


def _answer(folder: LaunchFolder) -> int:
    folder.write(NODES, list(map(attrs.asdict, _nodes("auto", folder))))
    return 0


if __name__ == "__main__":
    as_job(_answer)
