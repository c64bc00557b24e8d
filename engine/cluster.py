"""Starting Ray on this machine or joining a cluster, and checking that the nodes can do the work.

By default a Ray head asks cloud metadata addresses where it is, even with usage statistics off, and
listens on the machine's outward address. A local cluster here does neither.
"""

import logging
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from .. import __version__
from ..errors import ModelsysError
from ..specs.runs import Resources

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Despite its name, it works on Linux too.


@contextmanager
def loopback_only() -> Iterator[None]:
    """Within this block, a Ray head that this process starts stays on loopback and reports nothing."""
    with patch.dict(os.environ, QUIET | LOOPBACK):
        from ray._private import node, ray_constants

        # The API server is the process that asks. `patch` raises if a new Ray has renamed either name.
        with (
            patch.object(node.Node, "start_api_server", lambda *_, **__: None),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # In case Ray was imported earlier.
        ):
            yield


@contextmanager
def ray_session(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Ray for the length of a block: the caller's own if it is up, the cluster at `address`, or a new one."""
    address = None if address in ("", "local") else address  # For these, Ray would start a head of its own.
    with ExitStack() as stack:
        # Ray prints news of lost workers from a thread, up to its shutdown. That would spoil `--json`.
        stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        stack.enter_context(patch.dict(os.environ, QUIET))
        if address is None:
            stack.enter_context(patch.dict(os.environ, LOOPBACK))
        import ray

        if not ray.is_initialized():
            options: dict[str, Any] = {"address": address}
            if address is None:
                stack.enter_context(loopback_only())
                # Ray's socket paths may have 107 bytes, and it adds about 70 to this folder.
                folder = tempfile.mkdtemp(prefix="modelsys-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                options = {
                    "address": "local",
                    "num_cpus": cpus,
                    "include_dashboard": False,
                    "_temp_dir": folder,
                }
            stack.callback(_shut_down, ray, set(psutil.Process().children(recursive=True)))
            _init(ray, options)
        yield


def _init(ray: Any, options: dict[str, Any]) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(**options, log_to_driver=False, logging_level=logging.CRITICAL)
    except (ConnectionError, ValueError, RuntimeError, OSError) as error:
        raise ModelsysError(f"cannot start or reach Ray at '{options['address']}': {error}") from error
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray puts in its own.


def _shut_down(ray: Any, earlier: set[psutil.Process]) -> None:
    """Ray's own shutdown can leave busy workers behind, and knows of none if its start was interrupted."""
    started = [
        each for each in psutil.Process().children(recursive=True) if each not in earlier and _is_ray(each)
    ]
    try:
        ray.shutdown()
    finally:
        for child in started:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(started, timeout=0.5)


def _is_ray(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any(word.startswith("ray::") or f"{os.sep}ray{os.sep}" in word for word in process.cmdline())
    return False


def check_resources(requests: Iterable[Resources], nodes: list[dict[str, float]]) -> None:
    """Tune would wait for ever for a run that fits on no node."""
    for request in requests:
        if not any(
            node.get("CPU", 0) >= request.cpus and node.get("GPU", 0) >= request.gpus for node in nodes
        ):
            cpus, gpus = (max((node.get(kind, 0) for node in nodes), default=0) for kind in ("CPU", "GPU"))
            raise ModelsysError(
                f"a run asks for {request.cpus:g} CPUs and {request.gpus:g} GPUs, and the most that a node "
                f"has is {cpus:g} CPUs and {gpus:g} GPUs. Lower `resources` in the spec."
            )


def check_cluster(requests: Iterable[Resources], url: str, launch: str) -> None:
    """Every node that can take a run must have this version of modelsys, and see the store."""
    import ray
    from ray.exceptions import NodeDiedError, TaskUnschedulableError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    version = __version__

    def inspect() -> str | None:  # Nested, so that it is sent by value to nodes that may lack modelsys.
        try:
            import modelsys
        except ImportError:
            return "does not have modelsys installed"
        if modelsys.__version__ != version:
            return f"has modelsys {modelsys.__version__}, not {version}"
        return import_module("modelsys.engine.executors.folder").LaunchFolder(url, launch).fault()

    nodes = [node for node in ray.nodes() if node["Alive"]]
    if os.environ.get("MODELSYS_AUTOSCALING") != "1":  # If it is set, larger nodes may yet appear.
        check_resources(requests, [node["Resources"] for node in nodes])
    workers = [node for node in nodes if node["Resources"].get("CPU")]
    task = ray.remote(num_cpus=0)(inspect)
    pinned = (
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(n["NodeID"], False)) for n in workers
    )
    for node, answer in zip(workers, [each.remote() for each in pinned], strict=True):
        try:
            fault = ray.get(answer)
        except (TaskUnschedulableError, NodeDiedError):  # A lost node stays listed for some seconds.
            continue
        if fault:
            raise ModelsysError(
                f"the node {node['NodeManagerHostname']} ({node['NodeManagerAddress']}) {fault}"
            )
