import os
import shutil
import sys
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from spine.lab import Lab
from spine.minio import BUCKET, Minio
from spine.proxy import Proxy

from modelsys.cli import main
from modelsys.engine.cluster import ray_session
from modelsys.registry.native.library import Unavailable, load

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="true")
for name in [
    each for each in os.environ if each.startswith("AWS_")
]:  # No test may use the machine's own keys.
    del os.environ[name]


def pytest_addoption(parser):
    parser.addoption("--write-pins", action="store_true", help="write tests/pins/*.json; see CONTRIBUTING.md")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """What needs MinIO or a download is a system test, without having to say so."""
    for item in items:
        on_bucket = "anywhere" in item.fixturenames and item.callspec.params["anywhere"] == "bucket"
        if (
            on_bucket
            or {"minio", "shared_ray"} & set(item.fixturenames)
            or item.get_closest_marker("download")
        ):
            item.add_marker(pytest.mark.system)


def pytest_runtest_setup(item):
    if item.get_closest_marker("reference") and not os.environ.get("MODELSYS_REFERENCE"):
        pytest.skip("MODELSYS_REFERENCE does not name a folder of reference data")
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("this needs a GPU")
    if item.get_closest_marker("download") and os.environ.get("MODELSYS_DOWNLOADS") != "1":
        pytest.skip("set MODELSYS_DOWNLOADS=1 to allow downloads from Hugging Face")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference data, which has one subfolder a study."""
    return Path(os.environ["MODELSYS_REFERENCE"])


@pytest.fixture(scope="session")
def native():
    """The native library's build for this processor."""
    try:
        return load()
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    if not (program := shutil.which("minio")):
        pytest.skip("this needs MinIO's server on the PATH: conda-forge's minio-server")
    server = Minio(program, tmp_path_factory.mktemp("minio")).start()
    yield server
    server.stop()


@pytest.fixture
def bucket(minio, lab, monkeypatch):
    """Moves the lab's store to an empty prefix of a real bucket."""
    for name, value in minio.environment.items():
        monkeypatch.setenv(name, value)
    lab.location = f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"
    return lab.location


@pytest.fixture
def proxy(bucket, minio, monkeypatch):
    """Puts a proxy that can misbehave before the lab's bucket."""
    with Proxy(minio) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.address)
        yield server


@pytest.fixture(params=["folder", "bucket"])
def anywhere(request):
    """Runs a test with the lab's store on each back end."""
    if request.param == "bucket":
        request.getfixturevalue("bucket")


@pytest.fixture(scope="module")
def shared_ray():
    """One Ray of two cores, which `ms.run` uses as it is. It is for tests that end no driver or node."""
    with ray_session(None, 2):
        yield


@pytest.fixture
def project(lab):
    """A lab that also has a plain torch file."""
    shutil.copy(Path(__file__).parent / "own" / "plain_torch.py", lab.folder)
    return lab


@pytest.fixture
def cli(capsys, monkeypatch, request):
    """Runs a command line in this process. Returns its `status`, `out` and `err`."""

    def call(*arguments):
        capsys.readouterr()
        if "lab" in request.fixturenames:
            arguments = request.getfixturevalue("lab").with_store(arguments)
        monkeypatch.setattr(sys, "argv", ["modelsys", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ending.value.code or 0, out=out, err=err)

    return call
