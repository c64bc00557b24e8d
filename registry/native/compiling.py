"""Compiling the library. setup.py runs this file by its path, so it imports nothing of modelsys.

After an edit to the kernels, `python -m modelsys.registry.native.compiling` builds them again in place.
"""

import os
import platform
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from hashlib import sha256
from pathlib import Path

HERE = Path(__file__).parent
COMMAND = "python -m modelsys.registry.native.compiling"
LANES = {"portable": 4, "avx2": 8, "avx512": 16}
INSTRUCTIONS = {"portable": [], "avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mavx512dq", "-mfma"]}
FLAGS = [
    *("-std=c++17", "-O2", "-ftree-vectorize", "-fno-math-errno", "-ffp-contract=fast"),
    *("-shared", "-fPIC", "-fvisibility=hidden"),
]


@cache
def source_digest() -> str:
    """It is part of each build's name, so a build of other sources is never loaded."""
    texts = [file.read_text("utf-8") for file in sorted([*HERE.glob("[!.]*.cpp"), *HERE.glob("[!.]*.h")])]
    return sha256(repr([texts, FLAGS, INSTRUCTIONS]).encode()).hexdigest()[:12]


def file_name(build: str) -> str:
    return f"kernels-{build}-{source_digest()}.so"


def compile_to(file: Path, lanes: int, flags: Sequence[str]) -> None:
    unfinished = file.with_suffix(f".{os.getpid()}.part")
    compiler, sources = shlex.split(os.environ.get("CXX") or "c++"), sorted(HERE.glob("[!.]*.cpp"))
    command = [*compiler, *FLAGS, f"-DLANES={lanes}", *flags, *map(str, sources), "-o", str(unfinished)]
    subprocess.run(command, check=True, capture_output=True, text=True)
    unfinished.replace(file)


def build_all(folder: Path) -> str | None:
    """Leave in `folder` the builds for this kind of processor, and no others. Returns why not, if it cannot."""
    builds = list(LANES) if platform.machine().lower() in ("x86_64", "amd64") else ["portable"]
    files = {folder / file_name(build): build for build in builds}
    folder.mkdir(parents=True, exist_ok=True)
    for old in set(folder.glob("kernels-*.so")) - set(files):
        old.unlink()
    missing = {file: build for file, build in files.items() if not file.exists()}
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda f: compile_to(f, LANES[missing[f]], INSTRUCTIONS[missing[f]]), missing))
    except OSError as error:
        return f"there is no C++ compiler ({error})"
    except subprocess.CalledProcessError as error:
        return f"the C++ compiler failed:\n{error.stderr}"
    return None


if __name__ == "__main__":
    if fault := build_all(HERE):
        sys.exit(f"The native library was not built, because {fault}")
    print(f"The native library is built, in {HERE}")
