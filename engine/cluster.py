"""Starting Ray on this machine or joining a cluster.

By default a Ray head asks cloud metadata addresses where it is, even with usage statistics off, and
listens on the machine's outward address. A local cluster here does neither.
"""

import logging
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from ..errors import ModelsysError
from . import slurm

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",  # Or its agents outlive a killed driver.
}
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # Despite its name, it works on Linux too.


@contextmanager
def _no_api_server() -> Iterator[None]:
    """That is the process that asks. `patch` raises if a new Ray has renamed it."""
    from ray._private import node

    with patch.object(node.Node, "start_api_server", lambda *_, **__: None):
        yield


@contextmanager
def loopback_only() -> Iterator[None]:
    """Within this block, a Ray head that this process starts stays on loopback and reports nothing."""
    with patch.dict(os.environ, QUIET | LOOPBACK):
        from ray._private import ray_constants

        with (
            _no_api_server(),
            patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        ):  # If imported earlier.
            yield


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def ray_session(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Ray for the length of a block: the caller's own if it is up, the cluster at `address`, or a new one."""
    address = None if address in ("", "local") else address  # For these, Ray would start a head of its own.
    head: dict[str, Any] | None = None
    others, settings = [], QUIET
    if address is None:
        # Ray counts a container's limit, but not the cores that this process is pinned to.
        head = {"num_cpus": cpus or (allowed_cores() if allowed_cores() != os.cpu_count() else None)}
    elif address == slurm.ADDRESS:
        head, others = slurm.node_resources(), slurm.other_nodes()
        head |= {"_node_ip_address": slurm.address_seen_by(others[0])} if others else {}
        settings = QUIET | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    is_alone = head is not None and not others
    with ExitStack() as stack:
        # Ray prints news of lost workers from a thread, up to its shutdown. That would spoil `--json`.
        stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        stack.enter_context(patch.dict(os.environ, settings | (LOOPBACK if is_alone else {})))
        import ray

        if not ray.is_initialized():
            if head is None:
                _require_a_node_here(address)
                options: dict[str, Any] = {"address": address}
            else:
                stack.enter_context(loopback_only() if is_alone else _no_api_server())
                # Ray's socket paths may have 107 bytes, and it adds about 70 to this folder.
                folder = tempfile.mkdtemp(prefix="modelsys-", dir=_temporary_folder())
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                options = {"address": "local", "include_dashboard": False, "_temp_dir": folder, **head}
            stack.callback(_shut_down, ray, set(psutil.Process().children(recursive=True)))
            _init(ray, options)
            if address == slurm.ADDRESS:
                stack.enter_context(
                    slurm.joined(others, ray.get_runtime_context().gcs_address, folder, ray.nodes)
                )
        yield


def _temporary_folder() -> Path:
    return Path(os.environ.get("RAY_TMPDIR", "/tmp"))


def _require_a_node_here(address: str | None) -> None:
    """Otherwise Ray takes a minute to fail. A node in another container shows only by its socket."""
    sockets = _temporary_folder().glob("ray/session_*/sockets/raylet*")
    is_node = any(sockets) or any(each.info["name"] == "raylet" for each in psutil.process_iter(["name"]))
    if not (is_node or "://" in str(address)):
        raise ModelsysError(
            f"to join Ray at '{address}', this machine must be one of its nodes. Run this on the head, or use "
            "`modelsys submit`."
        )


def _init(ray: Any, options: dict[str, Any]) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(**options, log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:  # Ray raises a bare one when a busy machine is too slow to start it.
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
