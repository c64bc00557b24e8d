"""Whether this machine, or each node of a cluster, can do the work. `run` refuses by it, and `doctor` prints it."""

import os
from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from typing import Any

import attrs
import torch

from .. import __version__
from ..errors import ModelsysError
from ..specs.code.reach import COMPUTING
from ..specs.runs import Resources
from ..storage.backends.base import Backend
from ..storage.origins import warn
from .cluster import allowed_cores
from .gpus import gpu_fault
from .jobs import Slot, fitted
from .node import has_own_server, versions_of

AUTOSCALING = "MODELSYS_AUTOSCALING"
CLOCK_SECONDS, LEAST_BYTES = 60, 10**9  # A clock that is further out, or less free space, gets a warning.
SILENT = "gave no answer in time. See whether it is overloaded, or its way to the store hangs."
GPU_REMEDY = "Mend that node, or start its Ray with --num-gpus=0."


@attrs.frozen(kw_only=True)
class Node:
    name: str
    size: Slot  # As Ray counts, which is every card that the driver software shows.
    fault: str | None = None  # Why it can take no run at all.
    gpu_fault: str | None = None
    versions: dict[str, str] = attrs.Factory(dict)
    scratch: tuple[str, int] | None = None  # Its temporary folder, and the bytes that are free there.
    clock: float | None = None  # Seconds by which it is ahead of the store's.

    @property
    def usable(self) -> Slot:
        return Slot(self.size.cpus, 0 if self.gpu_fault else self.size.gpus)

    def other_versions(self) -> str | None:
        ours = versions_of(self.versions)
        if others := [
            f"{name} {its}, not {ours[name]}"
            for name, its in self.versions.items()
            if ours.get(name, its) != its
        ]:
            return (
                f"has {'; '.join(others)}. Its results may differ, so install the same versions everywhere."
            )
        return None

    def wrong_clock(self) -> str | None:
        if self.clock is None or abs(self.clock) < CLOCK_SECONDS:
            return None
        return (
            f"has a clock that is {abs(self.clock):.0f} s {'ahead of' if self.clock > 0 else 'behind'} the store's. "
            "Submissions are ordered by it, and S3 refuses one that is 15 minutes out. Set both by NTP."
        )

    def little_scratch(self) -> str | None:
        if self.scratch is None or self.scratch[1] >= LEAST_BYTES:
            return None
        folder, free = self.scratch
        return f"has only {free / 1e9:.1f} GB free in {folder}. Make room, or set TMPDIR to another folder."


def little_room(backend: Backend) -> str | None:
    if (free := backend.free_bytes()) is None or free >= LEAST_BYTES:
        return None
    return f"the disk of {backend.url} has only {free / 1e9:.1f} GB free. `modelsys gc` lists what can go."


def is_autoscaling() -> bool:
    return os.environ.get(AUTOSCALING) == "1"


def check_resources(
    requests: Iterable[Resources], nodes: Sequence[Slot], no_gpu: str | None, may_grow: bool = False
) -> None:
    """Tune would wait for ever for a run that fits on no node. `no_gpu` is the reason, if there is none."""
    for asked in requests:
        request = asked if may_grow else fitted(asked, nodes)
        if asked.gpus and not request.gpus:
            warn(f"the spec asks for a GPU, and its runs use the CPU: {no_gpu}")
        if not any(node.cpus >= request.cpus and node.gpus >= request.gpus for node in nodes):
            cpus, gpus = (max((node[kind] for node in nodes), default=0) for kind in (0, 1))
            misfit = (
                f"a run asks for {request.cpus:g} CPUs and {request.gpus:g} GPUs, and the most that a node "
                f"has is {cpus:g} CPUs and {gpus:g} GPUs{f': {no_gpu}' if request.gpus and not gpus else ''}."
            )
            if not may_grow:
                raise ModelsysError(f"{misfit} Lower `resources` in the spec.")
            warn(f"{misfit} It will wait until the cluster adds such a node.")


def check_this_machine(requests: Collection[Resources], cpus: int | None, computes: bool = True) -> Slot:
    """Only a process that `computes` tries a GPU, since that takes some of its memory from any worker."""
    gpus, fault = 0, None
    if any(request.gpus for request in requests):
        gpus = torch.cuda.device_count()
        fault = gpu_fault() if computes or not gpus else None
    check_resources(requests, [machine := Slot(cpus or allowed_cores(), 0 if fault else gpus)], fault)
    return machine


def check_cluster(
    requests: Collection[Resources], url: str, launch: str, is_joined: bool = True
) -> list[Slot]:
    """Returns the nodes' sizes, unless others may yet appear."""
    nodes = examine_nodes(url, launch, any(request.gpus for request in requests), is_joined)
    for node in nodes:
        if node.fault:
            raise ModelsysError(f"the node {node.name} {node.fault}")
        cautions = node.other_versions(), node.wrong_clock(), node.little_scratch()
        warn(*(f"the node {node.name} {each}" for each in cautions if each))
    sizes, no_gpu = (
        [node.usable for node in nodes],
        None if is_joined or torch.cuda.device_count() else gpu_fault(),
    )
    if unusable := next((node for node in nodes if node.gpu_fault), None):
        no_gpu = f"on the node {unusable.name}, {unusable.gpu_fault}"
        if is_autoscaling() or any(size.gpus for size in sizes):  # Ray would send runs there all the same.
            raise ModelsysError(f"{no_gpu}. {GPU_REMEDY}")
    check_resources(requests, sizes, no_gpu or "no node has one", may_grow=is_autoscaling())
    return [] if is_autoscaling() else sizes


def examine_nodes(
    url: str, launch: str, tries_gpus: bool, is_joined: bool = True, seconds: float | None = None
) -> list[Node]:
    """Those that can take runs, which have `seconds` to answer. This process must hold the launch."""
    import ray
    from ray.exceptions import NodeDiedError, TaskUnschedulableError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    version, libraries, place = __version__, list(COMPUTING), (url, launch, has_own_server(url))

    def examine(tries_gpu: bool) -> dict[str, Any]:  # Nested, so that it is sent by value to any node.
        try:
            import modelsys
        except ImportError:
            return {
                "fault": f"does not have modelsys installed. Install {version} in the Python that runs its Ray."
            }
        if modelsys.__version__ != version:
            return {
                "fault": f"has modelsys {modelsys.__version__}, not {version}. Install the same everywhere."
            }
        return import_module("modelsys.engine.node").examine(place, libraries, tries_gpu)

    listed = [node for node in ray.nodes() if node["Alive"]]
    # The driver has answered for the store, but workers that were started earlier may lack a bucket's settings.
    is_only_here = len(listed) == 1 and not is_joined and not place[2]
    asked = []
    for node in listed:
        size = Slot(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0))
        if not size.cpus:
            continue
        tries_gpu, answer = bool(tries_gpus and size.gpus), None
        if tries_gpu or not is_only_here:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], False)
            # A worker that has tried a GPU exits, which frees its memory.
            task = ray.remote(num_cpus=0, max_calls=int(tries_gpu), scheduling_strategy=there)(examine)
            answer = task.remote(tries_gpu)
        asked.append((f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})", size, answer))
    answers = [answer for *_, answer in asked if answer]
    nodes, (_, late) = [], ray.wait(answers, num_returns=len(answers), timeout=seconds)
    for name, size, answer in asked:
        try:
            found = {"fault": SILENT} if answer in late else ray.get(answer) if answer else {}
            nodes.append(Node(name=name, size=size, **found))
        except (TaskUnschedulableError, NodeDiedError):  # A lost node stays listed for some seconds.
            continue
    return nodes
