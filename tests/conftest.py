import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from spine.lab import Lab

from modelsys.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--write-pins", action="store_true", help="write tests/pins/*.json; see CONTRIBUTING.md")


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not os.environ.get("MODELSYS_REFERENCE"):
        pytest.skip("MODELSYS_REFERENCE does not name a folder of reference data")
    if item.get_closest_marker("download") and os.environ.get("MODELSYS_DOWNLOADS") != "1":
        pytest.skip("set MODELSYS_DOWNLOADS=1 to allow downloads from Hugging Face")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data, which has one subfolder a study."""
    return Path(os.environ["MODELSYS_REFERENCE"])


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)


@pytest.fixture
def project(lab):
    """A lab that also has a plain torch file."""
    shutil.copy(Path(__file__).parent / "own" / "plain_torch.py", lab.folder)
    return lab


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process. Returns its `status`, `out` and `err`."""

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["modelsys", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code or 0, out=out, err=err)

    return call
