"""Real MinIO behind a proxy that misbehaves as servers and lines do."""

import itertools
import math
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from spine.lab import counts, wait_for
from spine.proxy import CUT, Proxy, refusal
from spine.test_buckets import move_to_another_machine

import modelsys as ms
from modelsys.errors import ModelsysWarning
from modelsys.storage.attempts import Attempt, attempts
from modelsys.storage.backends import backend_at, lease, s3
from modelsys.storage.garbage import find_garbage
from modelsys.storage.stages import StageStore

EXPIRED, DENIED = refusal(400, "ExpiredToken"), refusal(403, "AccessDenied")


@pytest.fixture(autouse=True)
def own_machine(lab, monkeypatch):
    move_to_another_machine(monkeypatch)


def from_the_first(part, answer):
    """A fault that begins with the first write to a name that has this part."""
    begun = threading.Event()

    def fault(request):
        if request.command == "PUT" and part in request.path:
            begun.set()
        return answer if begun.is_set() else None

    return fault


def run(cli, *more):
    return cli("run", "toy.yaml", "--executor", "local", *more)


def workspaces():
    return list(Path(tempfile.gettempdir()).glob("modelsys-work-*/*"))


def fail_to_publish(lab, proxy, cli):
    lab.write({"task": {"scratch": str(lab.folder)}})
    proxy.fault = from_the_first("/files/", EXPIRED)
    said = run(cli).err
    proxy.fault = lambda _: None
    assert "the keys have expired" in said
    assert Path(re.search(r"kept in (\S+),", said)[1], "weights.npz").exists()
    assert len(lab.steps()) == 20


def test_a_training_that_could_not_be_published_is_published_by_the_next_run(lab, proxy, cli, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", math.inf)
    fail_to_publish(lab, proxy, cli)
    assert cli("gc", "--delete").status == 0
    assert "1 trained, 1 analysed, 0 failed" in run(cli).out
    assert len(lab.steps()) == 20
    assert not [*workspaces(), *lab.files("", "attempts")]
    lab.run({"task": {"scratch": str(lab.folder)}}, store="whole")
    lab.assert_same_results("results", "whole")
    lab.run({"task": {"scratch": str(lab.folder)}, "training.steps": 22})
    assert len(lab.steps()) == 20 + 20 + 2  # Its state was published too.


def test_a_node_hands_in_what_it_has_kept_for_any_other_to_publish(lab, proxy, cli, monkeypatch):
    fail_to_publish(lab, proxy, cli)
    lab.store.backend.hand_in()
    assert not workspaces()
    move_to_another_machine(monkeypatch)
    assert "1 trained, 1 analysed, 0 failed" in run(cli).out
    assert len(lab.steps()) == 20


@pytest.mark.parametrize("change", ["refresh", "input", "damage"])
def test_kept_work_is_done_again_if_it_may_not_stand(lab, proxy, cli, change):
    Path("offset.txt").write_text("0")
    lab.edit_plugin("1) + OFFSET", "1) + float(Path('offset.txt').read_text())")
    fail_to_publish(lab, proxy, cli)
    if change == "input":
        Path("offset.txt").write_text("1")
    elif change == "damage":
        (weights,) = [file for each in workspaces() for file in each.glob("weights.npz")]
        weights.write_bytes(weights.read_bytes()[:-1])
    assert run(cli, *["--refresh"] * (change == "refresh")).status == 0
    assert len(lab.steps()) == 40


def test_a_refused_save_ends_the_training_at_once_and_the_next_run_goes_on(lab, proxy, cli, monkeypatch):
    monkeypatch.setattr(lease, "LOOK_SECONDS", 0.05)
    lab.edit_plugin("        if self.scratch:", "        time.sleep(0.01)\n        if self.scratch:")
    spec = {"task": {"scratch": str(lab.folder)}, "training.steps": 300, "resources.resume_seconds": 0}
    lab.write(spec)
    proxy.fault = from_the_first("resume.pt", EXPIRED)
    assert re.search("training: s3://.*the keys have expired.*The work is kept in", run(cli).err)
    assert 0 < len(lab.steps()) < 150
    proxy.fault = lambda _: None
    assert run(cli).status == 0
    assert len(lab.steps()) <= 301
    lab.run(spec, store="whole")
    lab.assert_same_results("results", "whole")


def test_a_training_goes_on_with_a_warning_while_the_server_is_away(lab, proxy, monkeypatch):
    for module, name in [(lease, "LOOK_SECONDS"), (s3, "LATER_SECONDS"), (s3, "FIRST_SECONDS")]:
        monkeypatch.setattr(module, name, 0.05)
    with Attempt(StageStore(backend_at(lab.location)), "aa", "code") as attempt:
        proxy.fault = lambda _: CUT
        attempt.resume_file.write_text("progress")
        wait_for(lambda: attempt.lock._fault)
        with pytest.warns(ModelsysWarning, match="no answer.*saved only on its own machine"):
            attempt.lock.check()
        proxy.fault = lambda _: None
        wait_for(lambda: backend_at(lab.location).size("attempts/aa.code/resume.pt"))


def test_a_large_file_gets_through_a_slow_line_and_a_refused_part_is_sent_alone(lab, proxy, monkeypatch):
    monkeypatch.setattr(s3, "ANSWER_SECONDS", 1)
    (file := Path("weights.npz")).write_bytes(content := os.urandom(36_000_000))
    parts, backend = itertools.count(), backend_at(lab.location)
    proxy.bytes_per_second = 10e6  # As at 10 Mbit/s, each part takes longer than an answer may.
    proxy.fault = lambda request: (
        "partNumber" in request.path and next(parts) == 2 and refusal(503, "SlowDown")
    )
    backend.client.put("large", file)
    assert len(content) < proxy.received < len(content) + 1.1 * s3.LEAST_PART_BYTES
    assert backend.read("large") == content


def test_an_interrupt_ends_an_upload(lab, proxy):
    (file := Path("weights.npz")).write_bytes(bytes(60_000_000))
    parts, backend = itertools.count(), backend_at(lab.location)
    proxy.fault = lambda it: (
        "partNumber" in it.path and next(parts) == 0 and os.kill(os.getpid(), signal.SIGINT)
    )
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            backend.client.put("large", file)
    finally:
        signal.signal(signal.SIGINT, outer)
    assert proxy.received < 40_000_000


def test_parts_grow_with_the_file(lab, proxy, monkeypatch):
    monkeypatch.setattr(s3, "MOST_PARTS", 2)
    (file := Path("state.npz")).write_bytes(bytes(16_000_001))
    backend_at(lab.location).client.put("large", file)
    assert sum("partNumber" in path for _, path in proxy.log) == 2


def test_final_weights_go_up_once(lab, proxy, monkeypatch):
    monkeypatch.setattr(lease, "LOOK_SECONDS", 0.001)
    lab.run()
    assert sum(method == "PUT" and path.endswith("/weights.npz") for method, path in proxy.log) == 1


@pytest.mark.parametrize("answer", [refusal(400, "RequestTimeout"), refusal(503, "SlowDown"), CUT])
def test_a_passing_fault_is_outlasted(lab, proxy, answer):
    requests = itertools.count()
    proxy.fault = lambda _: answer if next(requests) % 4 == 0 else None
    assert counts(lab.run()) == (1, 1, 0)


@pytest.mark.parametrize("clock", [-600, 600])
def test_leases_age_by_the_server_s_clock(lab, proxy, monkeypatch, clock):
    proxy.clock, stages = clock, StageStore(backend_at(lab.location))
    with Attempt(stages, "aa", "code"):
        assert attempts(stages)[0].is_running
        monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
        wait_for(lambda: not attempts(stages)[0].is_running, seconds=30)


def test_keys_that_only_read_can_follow_a_sweep(lab, proxy, cli):
    lab.run()
    with Attempt(lab.store.stages, "aa", "code"):
        proxy.fault = lambda request: None if request.command in ("GET", "HEAD") else DENIED
        assert attempts(lab.store.stages)[0].is_running
        assert [cli("status").status, cli("query", "toy", "score.value").status] == [0, 0]
        proxy.fault = lambda _: None


@pytest.mark.parametrize("lease_seconds", [lease.LEASE_SECONDS, -10])
def test_gc_spares_a_result_that_is_being_published_whatever_the_time(lab, proxy, monkeypatch, lease_seconds):
    monkeypatch.setattr(lease, "LEASE_SECONDS", lease_seconds)
    proxy.clock, found = -600, []

    def collect(request):
        if request.command == "PUT" and request.path.endswith("record.json"):
            found.append([each.name for each in find_garbage(lab.store) if each.name.startswith("files/")])

    proxy.fault = collect
    assert counts(lab.run()) == (1, 1, 0)
    assert found == [[], []]


def ignore_conditions(request):
    return (200, b"", {"ETag": '"a"'}) if "If-None-Match" in request.headers else None


def deny_each_deletion(request):
    keys = re.findall("<Key>(.*?)</Key>", request.body.decode()) if "?delete" in request.path else []
    errors = "".join(
        f"<Error><Key>{key}</Key><Code>AccessDenied</Code><Message>No</Message></Error>" for key in keys
    )
    return keys and (200, f"<DeleteResult>{errors}</DeleteResult>".encode())


def no_bulk_deletion(request):
    return "?delete" in request.path and refusal(501, "NotImplemented")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (ignore_conditions, "ignores conditional writes"),
        (
            lambda it: "If-None-Match" in it.headers and refusal(501, "NotImplemented"),
            "no conditional writes",
        ),
        (deny_each_deletion, "may not delete here. A store needs the permissions s3:GetObject"),
        (lambda it: it.command == "PUT" and DENIED, "may not write"),
        (lambda it: "list-type" in it.path and DENIED, "may not list"),
        (no_bulk_deletion, "AWS_DISABLE_BULK_DELETE=true"),
        (lambda _: refusal(301, "PermanentRedirect"), "another region; check AWS_REGION"),
        (lambda _: refusal(403, "RequestTimeTooSkewed"), "clock is too far"),
    ],
)
def test_a_server_that_cannot_hold_a_store_is_refused_before_any_work(
    lab, proxy, cli, monkeypatch, fault, cause
):
    monkeypatch.setattr(
        s3, "time", SimpleNamespace(monotonic=time.monotonic)
    )  # So nothing can wait and retry.
    lab.write({"task": {"scratch": str(lab.folder)}})
    proxy.fault = fault
    outcome = run(cli)
    assert (outcome.status, lab.steps()) == (2, [])
    assert cause in outcome.err


def test_the_remedy_for_a_server_without_bulk_deletion_works(lab, proxy, monkeypatch):
    monkeypatch.setenv("AWS_DISABLE_BULK_DELETE", "true")
    proxy.fault = no_bulk_deletion
    assert counts(lab.run()) == (1, 1, 0)


def test_a_refusal_with_no_body_is_named_too(lab, proxy):
    proxy.fault = lambda _: EXPIRED
    with pytest.raises(ms.ModelsysError, match="keys have expired"):
        backend_at(lab.location).size("any")


def test_a_private_certificate_is_named_and_can_be_trusted(lab, bucket, minio, cli, monkeypatch):
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 1"
    signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in [("ca", ""), ("server", signed)]:
        command = f"{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
        subprocess.run(command.split(), check=True, capture_output=True)
    lab.write()
    with Proxy(minio, ("server.pem", "server.key")) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.address)
        for bundle, cause in [("", "is not trusted"), ("toy.yaml", "AWS_CA_BUNDLE must name a file")]:
            monkeypatch.setenv("AWS_CA_BUNDLE", bundle)
            assert cause in run(cli).err
        monkeypatch.setenv("AWS_CA_BUNDLE", str(lab.folder / "ca.pem"))
        assert run(cli).status == 0


def test_a_long_training_and_its_driver_write_less_than_once_in_ten_seconds(lab, proxy, monkeypatch):
    """Ten minutes at the default settings, by a clock that the training advances a second with each step."""
    now = SimpleNamespace(monotonic=lambda: len(lab.steps()))
    monkeypatch.setattr(lease, "time", now)
    monkeypatch.setattr("modelsys.registry.training.gradient.time", now)
    monkeypatch.setattr(lease, "LOOK_SECONDS", 0.01)
    lab.edit_plugin("        if self.scratch:", "        time.sleep(0.01)\n        if self.scratch:")
    lab.run({"task": {"scratch": str(lab.folder)}, "training.steps": 600})
    writes = [
        path for method, path in proxy.log if method == "PUT" and re.search("/attempts/|/launches/", path)
    ]
    assert sum(path.endswith("resume.pt") for path in writes) >= 8
    assert len(writes) < 60
