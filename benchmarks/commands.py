"""Short commands beside those of release 0.2.0, from the start of Python to its end."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import Comparison, last_release, show

SPEC = """task: {type: path_integration, steps: 4, readout: {type: cartesian}}
model: {type: rnn, units: 8}
training: {steps: 5}
analyses: {test: {type: performance}}
"""
COMMANDS = {  # With their targets.
    "`run` of one small training": ("run one.yaml --refresh", 1.25),
    "`run` with everything stored": ("run one.yaml", 1.25),
    "`validate`": ("validate one.yaml", 1.25),
    "`query`, which needs no torch": ("query one test.error", None),
}


def seconds(command: str, folder: Path, environment: dict[str, str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    whole = [sys.executable, "-m", "modelsys", *command.split()]
    environment = os.environ | environment | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(whole, cwd=folder, env=environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        sides = {Path(name, "ours"): {}, Path(name, "theirs"): last_release(Path(name))}
        for folder, environment in sides.items():
            folder.mkdir()
            (folder / "one.yaml").write_text(SPEC)
            seconds("run one.yaml", folder, environment)  # Python compiles the modules once.
        for words, (command, target) in COMMANDS.items():
            turns = [[seconds(command, *side) for side in sides.items()] for _ in range(2)]
            ours, theirs = map(min, zip(*turns, strict=True))
            yield Comparison(
                name=words, ours=ours, baseline=theirs, unit="s", against="release 0.2.0", target=target
            )


if __name__ == "__main__":
    show(comparisons())
