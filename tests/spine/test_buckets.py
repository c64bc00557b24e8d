"""What can go wrong with a store that is not on a local disk. Other files test both back ends alike."""

import errno
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest
import xarray as xr
from spine.lab import counts, finish, wait_for
from spine.test_processes import assert_resumed, held_sweep, states, waiting

import modelsys as ms
from modelsys.engine.cluster import ray_session
from modelsys.engine.node import try_store
from modelsys.storage.attempts import Attempt, Busy
from modelsys.storage.backends import backend_at, lease, workspace
from modelsys.storage.backends.s3 import S3Client
from modelsys.storage.stages import StageStore


def move_to_another_machine(monkeypatch):
    """From here on, this process has a temporary folder that no other has used."""
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=Path.cwd()))


def test_every_command_works_and_no_key_is_kept(lab, bucket, minio, cli):
    claim = {"says": "x", "value": {"of": "training.final_loss"}, "expect": {"above": 0}}
    figure = {"type": "curves", "of": "training.loss"}
    spec = {"sweep": {"task.gain": [1, 2]}, "claims": {"c": claim}, "figures": {"loss": figure}}
    lab.run(spec, store="local")
    commands = [
        ["run", "toy.yaml", "--executor", "local", "--tensorboard", "events"],
        ["status", "toy.yaml"],
        ["query", "toy", "training.loss"],
        ["check", "toy.yaml"],
        ["best", "toy", "--minimize", "training.loss", "-o", "best.yaml"],
        ["run", "best.yaml"],
        ["report"],
        ["gc", "--delete"],
    ]
    outcomes = [cli(*command) for command in commands]
    assert [each.status for each in outcomes] == [0] * len(commands)
    assert f"figure: {bucket}/figures/toy/loss.png" in outcomes[0].out
    assert "0 trained" in outcomes[5].out
    lab.assert_same_results("results", "local")
    assert ms.load_run(bucket, "toy", gain=2).task.gain == 2
    assert ms.load_run(Path(bucket), "toy", gain=2, trust_code=True).task.gain == 2
    assert not [*Path().glob("s3*"), *Path().glob("results")]
    written = [*map(lab.store.backend.read, lab.files("")), Path("report.html").read_bytes()]
    written += [(each.out + each.err).encode() for each in outcomes]
    assert not any(key.encode() in content for content in written for key in (minio.key, minio.secret))


@pytest.mark.parametrize(
    ("changes", "store", "cause"),
    [
        ({"AWS_ACCESS_KEY_ID": "unknown-key"}, "s3://lab/x", "does not know the access key"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, "s3://lab/x", "secret key is wrong"),
        ({}, "s3://absent/x", "no bucket 'absent'"),
        ({}, "s3://me:wrong-secret@lab/x", "s3://bucket/prefix"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "s3://lab/x", "needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "s3://lab/x", "AWS_ENDPOINT_URL must be"),
    ],
)
def test_a_wrong_key_or_bucket_is_named_at_once(lab, bucket, cli, monkeypatch, changes, store, cause):
    for name, value in changes.items():
        monkeypatch.setenv(name, value)
    for command in (["run", lab.write()], ["status"]):
        start, outcome = time.monotonic(), cli(*command, "--store", store)
        assert (outcome.status, cause in outcome.err) == (2, True)
        assert time.monotonic() - start < 10
        assert "wrong-secret" not in outcome.err and "unknown-key" not in outcome.err


def test_a_missing_extra_is_named(bucket, monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore.store", None)
    with pytest.raises(ms.ModelsysError, match=r'pip install "\.\[s3\]"'):
        ms.open_store(bucket)


def test_a_sweep_outlasts_the_server_s_absence(lab, bucket, minio, cli):
    held_sweep(lab)
    with ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(ms.run, "toy.yaml", store=bucket, executor="local")
        wait_for(lambda: waiting(lab))
        minio.stop()
        try:
            Path("hold").unlink()
            assert "no answer from http://127.0.0.1" in cli("status").err
            time.sleep(2)
        finally:
            minio.start()
        assert counts(sweep.result()) == (3, 7, 0)
    assert_resumed(lab)


def test_an_interrupt_does_not_wait_for_an_absent_server(lab, bucket, minio):
    Path("hold").touch()
    lab.write({"seed": 1, "task": {"scratch": str(lab.folder)}})
    driver = lab.start("run", "toy.yaml", "--executor", "local")
    wait_for(lambda: waiting(lab), driver)
    minio.stop()
    try:
        time.sleep(
            lease.FIRST_LOG_SECONDS + 2 * lease.LOOK_SECONDS
        )  # So that the lease's own thread is waiting too.
        driver.terminate()
        assert driver.wait(60) == 130
    finally:
        driver.kill()
        driver.communicate()
        minio.start()


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_killed_driver_s_progress_is_taken_over_at_once_here_and_elsewhere_when_its_lease_ends(
    lab, bucket, cli, monkeypatch, is_elsewhere
):
    held_sweep(lab)
    driver = lab.start("run", "toy.yaml", "--executor", "local")
    wait_for(lambda: waiting(lab), driver)
    wait_for(lambda: [each["step"] for each in json.loads(cli("status", "--json").out)[0]["running"]] == [12])
    time.sleep(2 * lease.LOOK_SECONDS)
    driver.kill()
    driver.communicate()
    Path("hold").unlink()
    if is_elsewhere:
        move_to_another_machine(monkeypatch)
    assert states(cli)["running" if is_elsewhere else "interrupted"] == 1
    monkeypatch.setattr(lease, "LEASE_SECONDS", 5 if is_elsewhere else math.inf)
    assert ms.run("toy.yaml", store=bucket, executor="local").trained == 2
    assert_resumed(lab)
    assert not lab.files("", "attempts")


@pytest.mark.parametrize("uploads", [1, 3])
def test_an_upload_cut_short_leaves_no_result(lab, bucket, cli, monkeypatch, uploads):
    lab.run(store="whole")
    real, done = S3Client.put, []

    def put_or_end(client, name, content):
        if name.startswith("files/"):
            if len(done) >= uploads:
                raise KeyboardInterrupt
            done.append(name)
        real(client, name, content)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(S3Client, "put", put_or_end)
        lab.run()
    assert lab.store.load("toy", "training")["state"] == "pending"
    assert cli("gc").out.splitlines()[-1].startswith("0 folders")  # For all it knows, the upload goes on.
    move_to_another_machine(monkeypatch)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0)
    assert counts(lab.run()) == (1, 1, 0)
    assert cli("gc", "--delete").out.splitlines()[-1].startswith("1 folders")
    assert not set(done) & set(lab.files(""))
    lab.assert_same_results("results", "whole")


def test_of_many_rivals_one_has_the_lock_and_one_publishes(lab, anywhere, monkeypatch):
    monkeypatch.setattr(workspace, "_top", lambda: lab.folder / f"machine{threading.get_ident()}")
    stages, together = StageStore(backend_at(lab.location)), threading.Barrier(8)

    def lock(number):
        together.wait()
        try:
            attempt = Attempt(stages, "aa", "code", f"launch{number}")
        except Busy:
            attempt = None
        together.wait()
        return attempt and attempt.lock.release(keep=False) is None

    def publish(number):
        with Attempt(stages, "bb", f"code{number}") as attempt:
            together.wait()
            attempt.commit(
                xr.Dataset({"a": number, "b": ("x", [number])}),
                {},
                {"cpu_seconds": 0, "code": {}, "setting": {}},
            )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lock, range(8))).count(True) == 1
        list(pool.map(publish, range(8)))
    result = stages.at("bb")
    assert result.dataset()["b"].item() == result.scalar("a")
    assert len(stages.backend.files("")) == 3


def test_workers_that_were_started_without_the_bucket_s_settings_are_refused(lab, bucket, minio):
    with patch.dict(os.environ):
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            del os.environ[name]
        refused = pytest.raises(ms.ModelsysError, match=r"the node .* needs AWS_ACCESS_KEY_ID")
        with ray_session(None, 1), patch.dict(os.environ, minio.environment), refused:
            lab.run("sweep: {seed: [0]}", executor="ray")


def test_a_node_that_lacks_the_server_s_address_makes_no_request(bucket, monkeypatch):
    monkeypatch.setattr(S3Client, "_ask", lambda *_: pytest.fail("it made a request"))
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert "lacks the driver's AWS_ENDPOINT_URL" in try_store(bucket, "launch", True)["fault"]


def test_on_ray_a_timeout_is_known_to_the_worker_that_takes_over(lab, bucket):
    Path("hold").touch()
    lab.write({"seed": 1, "task.scratch": str(lab.folder), "resources": {"timeout": 8}})
    assert finish(lab.start("run", "toy.yaml", "--json", "--executor", "ray"), 1)["failed"] == 1
    assert "it took over 8 s" in lab.store.view("toy").failures(0)["training"]["error"]


STALLING = """
import os, time
from pathlib import Path
from modelsys.storage.backends.s3 import S3Client

put, flag = S3Client.put, Path(os.environ["SCRATCH"], "stall")

def put_or_stall(client, name, content):
    if name.startswith("files/") and name.endswith("weights.npz") and flag.exists():
        flag.rename(flag.with_name(f"stalled-{os.getpid()}"))
        time.sleep(900)
    put(client, name, content)

if not Path(os.environ["PROJECT"], "toy.yaml").exists():  # On a node.
    S3Client.put = put_or_stall
"""


def test_nodes_that_share_no_disk_are_lost_in_training_and_in_mid_upload(
    lab, bucket, tmp_path_factory, monkeypatch
):
    if subprocess.run("unshare -m mount -t tmpfs none /mnt", shell=True, capture_output=True).returncode:
        pytest.skip("this needs Linux mount namespaces")
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("SCRATCH", str(scratch))
    monkeypatch.setenv("PROJECT", str(lab.folder))
    Path("two.txt").write_text("2")
    Path("stalling.py").write_text(STALLING)
    spec = {"plugins": ["toy_parts.py", "stalling.py"], "task": {"data": "two.txt", "scratch": str(scratch)}}
    spec |= {"training.checkpoints": [4], "resources.resume_seconds": 0, "sweep": {"seed": [1, 2]}}
    lab.run(spec | {"analyses": {"sum": {"type": "toy_sum", "over": ["seed"]}}}, store="whole")
    (scratch / "steps").unlink()
    script = Path(__file__).with_name("on_separate_disks.py")
    outcome = subprocess.run([sys.executable, script, bucket], capture_output=True, text=True, timeout=900)
    assert outcome.returncode == 0, outcome.stderr
    lab.assert_same_results("results", "whole")
    steps = [line.split()[:2] for line in (scratch / "steps").read_text().splitlines()]
    assert (
        sum(int(step) < 12 for _, step in steps) == 2 * 12
    )  # Nothing that had been uploaded was done again.


def test_a_file_system_without_locks_is_refused_and_can_be_read(lab, cli, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    lab.run()
    monkeypatch.setattr("fcntl.flock", flock)
    outcome = cli("run", "toy.yaml", "--set", "seed=1")
    assert (outcome.status, "has no locks" in outcome.err, "bucket" in outcome.err) == (2, True, True)
    assert lab.store.load("toy", "score")["state"] == "done"
    assert cli("status").status == 0
