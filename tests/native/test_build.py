"""pip builds the library, an install succeeds without it, and no build of other sources is loaded."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from modelsys.registry.native import compiling
from modelsys.registry.native.library import Unavailable, load, runnable_builds

ROOT = Path(__file__).parents[2]
needs_compiler = pytest.mark.skipif(not shutil.which("c++"), reason="this needs a C++ compiler")
PATH_TAKEN = """
from modelsys import parts
training, task, model = parts.Gradient(steps=2), parts.ModCog(), parts.RNN(units=8)
training.train(task, model)
print(parts.__file__, training.path(task, model))
"""


def python(*arguments, cwd=None, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def installed(folder, **environment):
    """By way of a source archive and a wheel. Returns what pip said, the wheel, and what the package says."""
    left_out = shutil.ignore_patterns(".*", "build", "results", "tests", "*.so", "*.egg-info")
    source = shutil.copytree(ROOT, folder / "source", ignore=left_out)
    python("-c", "from setuptools.build_meta import build_sdist; build_sdist('..')", cwd=source)
    offline = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"
    said = python("-m", "pip", "wheel", "-v", *offline, "-w", folder, *folder.glob("*.tar.gz"), **environment)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := folder / "site")
    answer = python("-c", PATH_TAKEN, cwd=folder, PYTHONPATH=str(site))
    assert answer.startswith(str(site))
    return said, wheel, answer


@pytest.mark.system
@needs_compiler
def test_a_wheel_holds_the_library_and_suits_any_python(tmp_path):
    _, wheel, answer = installed(tmp_path)
    assert "-py3-none-" in wheel.name and not wheel.stem.endswith("any")
    assert f"native ({runnable_builds()[0]})" in answer


@pytest.mark.system
def test_without_a_compiler_the_install_succeeds_and_says_so(tmp_path):
    said, _, answer = installed(tmp_path, CXX=str(tmp_path / "absent"))
    assert "there is no C++ compiler" in said
    assert "torch, because the native library is not built" in answer


def test_a_build_of_other_sources_is_not_loaded(tmp_path, native, monkeypatch):
    folder = shutil.copytree(compiling.HERE, tmp_path / "native")
    with (folder / "lanes.h").open("a") as header:
        header.write("// edited\n")
    monkeypatch.setattr(compiling, "HERE", folder)
    monkeypatch.setattr(compiling, "source_digest", compiling.source_digest.__wrapped__)
    with pytest.raises(Unavailable, match="older than its sources"):
        load(folder=folder)


@pytest.mark.system
@needs_compiler
@pytest.mark.skipif(sys.platform != "linux", reason="the sanitizers are preloaded as on Linux")
def test_the_kernels_are_clean_under_the_sanitizers(tmp_path, native):
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += compiling.INSTRUCTIONS[native.build]
    compiling.compile_to(file := tmp_path / "sanitized.so", compiling.LANES[native.build], flags)
    runtimes = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    said = python(
        *("-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", "tests/native/test_kernels.py"),
        cwd=ROOT,
        MODELSYS_SANITIZED=str(file),
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS="detect_leaks=0",
    )
    assert " passed" in said and "skipped" not in said
