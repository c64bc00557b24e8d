"""A sweep as a Slurm batch job: its script, and the nodes of its allocation."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

from ..errors import ModelsysError

ADDRESS = "slurm"  # As `--address`, it means the nodes of the job that this process runs in.
JOIN_SECONDS, LEAVE_SECONDS = 600, 20
OBJECT_STORE_BYTES = 2**28  # Results go through the store. Ray's default would be 30% of a shared node.
# srun would take these, which describe the job's tasks, for a request of its own.
OF_TASKS = re.compile(r"(SLURM|SRUN)_(GPUS(_PER_\w+)?|(CPUS|TRES|NTASKS)_PER_\w+|GRES)")


def _words(options: str) -> list[str]:
    try:
        words = shlex.split(options)
    except ValueError as error:
        raise ModelsysError(f"--slurm: {error}") from error
    if any("\n" in word for word in words) or (words and not words[0].startswith("-")):
        raise ModelsysError('--slurm takes options of sbatch, as in --slurm "--nodes=4 --gres=gpu:2"')
    return words


def script(arguments: Sequence[str], options: str) -> str:
    """`arguments` are those of `modelsys run`. It holds no secret: the job makes its own token."""
    words = _words(options)
    command = [sys.executable, "-m", "modelsys", "run", *arguments, "--address", ADDRESS]
    lines = [
        "#!/bin/sh",
        "#SBATCH --job-name=modelsys --requeue --open-mode=append",
        *[f"#SBATCH {shlex.join(words)}"] * bool(words),
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        f"exec {shlex.join(command)}",
    ]
    return "\n".join(lines) + "\n"


def sbatch(text: str, options: str) -> tuple[str, int]:
    """The job's id, and sbatch's exit status, which under `--wait` is the job's."""
    if shutil.which("sbatch") is None:
        raise ModelsysError("there is no sbatch here. Submit from a login node, or use --print.")
    command = ["sbatch", "--parsable", *_words(options)]  # In the script, they rank below SBATCH_* variables.
    answer = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True)
    if not (job := answer.stdout.strip().partition(";")[0]):
        raise ModelsysError("sbatch did not take the job")
    return job, answer.returncode


def node_resources() -> dict[str, Any]:
    """This node's share of the allocation, as Ray's options."""
    if not os.environ.get("SLURMD_NODENAME"):
        raise ModelsysError("--address slurm works only inside a batch job; `submit --slurm` makes one")
    return {
        "num_cpus": int(os.environ["SLURM_CPUS_ON_NODE"]),
        "num_gpus": int(os.environ.get("SLURM_GPUS_ON_NODE", 0)),
        "object_store_memory": OBJECT_STORE_BYTES,
    }


def other_nodes() -> list[str]:
    names = _ask("show", "hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
    return [name for name in names if name != os.environ["SLURMD_NODENAME"]]


def address_seen_by(node: str) -> str:
    """This machine's address on the network that leads to another node."""
    found = re.search(r"NodeAddr=(\S+)", _ask("show", "node", node))
    return _route_to(found[1] if found else node)


def _route_to(host: str) -> str:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))  # This only chooses a route, and sends nothing.
        return probe.getsockname()[0]


def _ask(*question: str) -> str:
    answer = subprocess.run(["scontrol", *question], capture_output=True, text=True)
    if answer.returncode:
        raise ModelsysError(f"scontrol {' '.join(question)}: {answer.stderr.strip()}")
    return answer.stdout


def gpus_by_node(job: str) -> dict[str, str]:
    """Each node's share as srun's `--gres` takes it, from what `scontrol --details show job` prints."""
    shares: dict[str, str] = {}
    for nodes, gres in re.findall(r"^\s+Nodes=(\S+) CPU_IDs=.* GRES=(\S*)", job, re.MULTILINE):
        gpus = re.findall(r"(?:^|,)(gpu(?::[^:,(]+)*)", gres)  # Of `gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:1)`.
        shares |= dict.fromkeys(_ask("show", "hostnames", nodes).split(), ",".join(gpus) or "none")
    return shares


def _start_step(nodes: Sequence[str], gres: str, head: str, folder: str) -> subprocess.Popen[bytes]:
    """Unless it names its GPUs, a step asks for those of the whole job, or of one task."""
    count = len(nodes)
    options = f"--nodes={count} --ntasks={count} --ntasks-per-node=1 --nodelist={','.join(nodes)} --whole"
    options += f" --gres={gres} --export=ALL --input=all --kill-on-bad-exit=0 --wait=0"
    command = ["srun", *options.split(), sys.executable, "-m", __name__, head, folder]
    settings = {name: value for name, value in os.environ.items() if not OF_TASKS.fullmatch(name)}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=settings)


@contextmanager
def joined(nodes: Sequence[str], head: str, folder: str, listed: Callable[[], list[Any]]) -> Iterator[None]:
    """Ray on the other nodes, as steps of the job. Ending those ends nothing of anyone else's."""
    shares, alike = (
        gpus_by_node(_ask("--details", "show", "job", os.environ["SLURM_JOB_ID"])),
        defaultdict(list),
    )
    for node in nodes:
        alike[shares[node]].append(node)
    steps = []
    try:
        for gres, group in alike.items():
            steps.append(_start_step(group, gres, head, folder))
        deadline = time.monotonic() + JOIN_SECONDS
        while (missing := len(nodes) + 1 - len(listed())) > 0:
            if any(step.poll() is not None for step in steps) or time.monotonic() > deadline:
                raise ModelsysError(f"Ray did not start on {missing} of the job's {len(nodes) + 1} nodes")
            time.sleep(0.5)
        print(_in_words([each["Resources"] for each in listed()]), file=sys.stderr)
        yield
    finally:
        for step in steps:
            try:
                step.communicate(timeout=LEAVE_SECONDS)  # The nodes leave when their input ends.
            except subprocess.TimeoutExpired:
                step.terminate()


def _in_words(nodes: Sequence[dict[str, float]]) -> str:
    sizes = Counter((each.get("CPU", 0), each.get("GPU", 0)) for each in nodes)
    cpus, gpus = (sum(size[kind] for size in sizes.elements()) for kind in (0, 1))
    kinds = ", ".join(f"{count} with {c:g} CPUs and {g:g} GPUs" for (c, g), count in sorted(sizes.items()))
    return f"The job has {cpus:g} CPUs and {gpus:g} GPUs. Its nodes: {kinds}."


def _serve(head: str, folder: str) -> None:
    """Be one of the other nodes, until standard input ends."""
    from ray._private import services
    from ray.scripts.scripts import start

    own = _route_to(head.rpartition(":")[0])
    free_ports = dict.fromkeys(["min_worker_port", "max_worker_port", "dashboard_agent_listen_port"], 0)
    options = node_resources() | {"address": head, "node_ip_address": own} | free_ports
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    try:
        # Ray would also look for a route to a public address.
        with patch.object(services, "get_node_ip_address", lambda *_: own):
            start.main(flags, standalone_mode=False)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            sys.stdin.read()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Pre-emption ends the input and signals as well.
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
