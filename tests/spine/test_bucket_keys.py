"""Where a bucket's keys come from. A machine's role comes only from a stand-in on loopback."""

import json
import os
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from spine.lab import counts
from spine.proxy import refusal

import modelsys as ms
from modelsys.storage.backends import backend_at, credentials


def in_minutes(minutes):
    return f"{datetime.now(UTC) + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture(autouse=True)
def no_keys(lab, proxy, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", credentials.MACHINE_ROLE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(lab.folder / "config"))


def write_profile(monkeypatch, **settings):
    Path("config").write_text(
        "[profile lab]\n" + "".join(f"{name} = {it}\n" for name, it in settings.items())
    )
    monkeypatch.setenv("AWS_PROFILE", "lab")


def test_a_profile_gives_the_keys_the_server_and_the_region(lab, minio, proxy, monkeypatch):
    keys = {"aws_access_key_id": minio.key, "aws_secret_access_key": minio.secret}
    write_profile(monkeypatch, **keys, endpoint_url=proxy.address, region="eu-north-1")
    for name in ("AWS_ENDPOINT_URL", "AWS_REGION"):
        monkeypatch.delenv(name)
    assert backend_at(lab.location).client.server == proxy.address  # Known before any request is sent.
    signatures = []
    proxy.fault = lambda request: signatures.append(request.headers["Authorization"])
    assert counts(lab.run()) == (1, 1, 0)
    assert all("/eu-north-1/" in each for each in signatures)


def test_a_profile_s_keys_are_renewed_and_a_failure_to_renew_is_named(lab, minio, proxy, monkeypatch):
    def issue(key):
        keys = {
            "Version": 1,
            "AccessKeyId": key,
            "SecretAccessKey": minio.secret,
            "Expiration": in_minutes(5),
        }
        Path("issued").write_text(json.dumps(keys))

    monkeypatch.setattr(credentials, "TRUSTED_FOR", timedelta(0))
    write_profile(monkeypatch, credential_process=f"cat {lab.folder / 'issued'}")
    issue("first-key")
    backend, signatures = backend_at(lab.location), []
    issue(minio.key)
    proxy.fault = lambda request: signatures.append(request.headers["Authorization"])
    backend.write("small", b"1")
    backend.write("large", bytes(6_000_000))
    assert all(minio.key in each for each in signatures)
    Path("issued").unlink()
    with pytest.raises(ms.ModelsysError, match=r"cannot renew the keys: .*No such file"):
        backend.read("small")


def test_a_profile_is_read_again_when_its_keys_have_expired(lab, minio, proxy, monkeypatch):
    write_profile(monkeypatch, aws_access_key_id="old-key", aws_secret_access_key="old")
    proxy.fault = lambda request: (
        "old-key" in request.headers["Authorization"] and refusal(400, "ExpiredToken")
    )
    backend = backend_at(lab.location)
    with pytest.raises(ms.ModelsysError, match="keys have expired"):
        backend.write("name", b"1")
    write_profile(monkeypatch, aws_access_key_id=minio.key, aws_secret_access_key=minio.secret)
    backend.write("name", b"1")
    assert backend.read("name") == b"1"


def test_an_unknown_profile_and_a_missing_library_are_named(lab, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(ms.ModelsysError, match=r"profile \(absent\) could not be found"):
        backend_at(lab.location)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ms.ModelsysError, match=r'pip install "\.\[s3\]"'):
        backend_at(lab.location)


@pytest.fixture
def role(minio, monkeypatch):
    """Stands in for a cloud's metadata service, to which every library is pointed. Gives the paths asked for."""
    asked = []

    class Service(BaseHTTPRequestHandler):
        def answer(self):
            asked.append(self.path)
            keys = {"AccessKeyId": minio.key, "SecretAccessKey": minio.secret, "Token": ""}
            self.send_response(200)
            self.end_headers()
            keys |= {"Expiration": in_minutes(60)}
            self.wfile.write(json.dumps(keys).encode() if self.path.endswith("/role") else b"role")

        do_GET = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        for name in ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        for name in ("AWS_EC2_METADATA_DISABLED", *credentials.CONTAINER_ROLE):
            monkeypatch.delenv(name, raising=False)
        yield asked
        server.shutdown()


@pytest.mark.parametrize("is_container", [False, True])
def test_a_machine_s_role_is_asked_for_only_if_the_user_says_so(lab, role, monkeypatch, is_container):
    if is_container:
        monkeypatch.setenv(
            "AWS_CONTAINER_CREDENTIALS_FULL_URI", os.environ["AWS_METADATA_ENDPOINT"] + "/role"
        )
    with pytest.raises(ms.ModelsysError, match="MODELSYS_MACHINE_ROLE=true"):
        lab.run()
    assert not role
    monkeypatch.setenv("MODELSYS_MACHINE_ROLE", "true")
    assert counts(lab.run()) == (1, 1, 0)
    assert (role[-1] == "/role") == is_container
