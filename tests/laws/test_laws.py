"""The state machine, on each back end. `make test-laws` lets it hunt for longer, from fresh seeds."""

import os
import uuid

import obstore.store
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test
from laws.machine import Lab
from spine.minio import BUCKET

import modelsys as ms

EXAMPLES = int(os.environ.get("MODELSYS_HUNT", 0))


def hunt(machine, examples):
    shared = {"stateful_step_count": 10, "suppress_health_check": list(HealthCheck)}
    if EXAMPLES:
        chosen = settings(max_examples=EXAMPLES, derandomize=False, phases=[Phase.generate], **shared)
    else:
        chosen = settings(max_examples=examples, phases=[Phase.generate], **shared)
    run_state_machine_as_test(machine, settings=chosen)


class InBucket(Lab):
    def new_store(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"

    def outwait_the_dead(self):
        """As if their leases had run out."""
        backend = ms.open_store(self.store).backend
        for name in [*backend.files("attempts"), *backend.files("launches")]:
            if "/lease-" in name:
                backend.delete(name)


class InMemory(InBucket):
    is_shared = False


def test_the_laws_hold_in_a_folder():
    hunt(Lab, 2)


def test_the_laws_hold_in_a_bucket_in_memory(monkeypatch):
    buckets = {}
    monkeypatch.setattr(
        obstore.store,
        "S3Store",
        lambda _, prefix, **__: buckets.setdefault(prefix, obstore.store.MemoryStore()),
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    hunt(InMemory, 2)


@pytest.mark.usefixtures("bucket")
def test_the_laws_hold_in_a_real_bucket():
    hunt(InBucket, 4)
