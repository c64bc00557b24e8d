"""A real S3 server on loopback, which tests can stop and start again."""

import os
import secrets
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

BUCKET = "lab"


class Minio:
    def __init__(self, program, folder):
        self.program, self.folder = program, Path(folder)
        (self.folder / "data" / BUCKET).mkdir(parents=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.key, self.secret = f"key{secrets.token_hex(6)}", secrets.token_hex(16)
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(self.folder / "no-profiles"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.folder / "no-profiles"),
        }

    def start(self):
        settings = {"MINIO_ROOT_USER": self.key, "MINIO_ROOT_PASSWORD": self.secret, "HOME": str(self.folder)}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
        self.process = subprocess.Popen(
            [self.program, "server", self.folder / "data", "--address", f"127.0.0.1:{self.port}"],
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        health = f"{self.environment['AWS_ENDPOINT_URL']}/minio/health/cluster"
        while self.process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(health):
                return self
            time.sleep(0.1)
        raise RuntimeError("MinIO did not start")

    def stop(self):
        self.process.kill()
        self.process.wait()
