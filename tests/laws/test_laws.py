"""The state machine, on each back end. `make test-laws` lets it hunt for longer, from fresh seeds."""

import os
import random
import threading
import uuid
from contextlib import suppress

import obstore.store
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import rule, run_state_machine_as_test
from laws.driver import watched
from laws.machine import MOMENTS, NAMES, Lab
from spine.minio import BUCKET
from spine.proxy import CUT, refusal

import modelsys as ms
from modelsys.storage.backends.refusals import BucketError

EXAMPLES = int(os.environ.get("MODELSYS_HUNT", 0))


def hunt(machine, examples):
    shared = {"stateful_step_count": 10, "suppress_health_check": list(HealthCheck)}
    if EXAMPLES:
        chosen = settings(max_examples=EXAMPLES, derandomize=False, phases=[Phase.generate], **shared)
    else:
        chosen = settings(max_examples=examples, phases=[Phase.generate], **shared)
    run_state_machine_as_test(machine, settings=chosen)


class InBucket(Lab):
    is_elsewhere = False

    def new_store(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"

    def outwait_the_dead(self):
        """Every other time, as if they had died on another machine and their leases had run out."""
        self.is_elsewhere = not self.is_elsewhere
        backend = ms.open_store(self.store).backend
        for name in [*backend.files("attempts"), *backend.files("launches")]:
            if "/lease-" in name and self.is_elsewhere:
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


def test_the_laws_hold_in_a_real_bucket_on_a_bad_day(proxy):
    chance, has_expired = random.Random(0), threading.Event()

    def fault(request):
        if has_expired.is_set():
            return refusal(400, "ExpiredToken")
        if chance.random() > 0.01:
            return None
        if chance.random() < 0.5:  # It is done, and the answer is lost.
            request.pass_on()
        return chance.choice([CUT, refusal(503, "SlowDown"), refusal(400, "RequestTimeout")])

    class BehindProxy(InBucket):
        @rule(name=NAMES, refresh=st.booleans(), at=MOMENTS, repeat=st.booleans())
        def lose_the_keys(self, name, refresh, at, repeat):
            with watched(at, has_expired.set), suppress(BucketError):
                self.attempt(name, refresh)
            has_expired.clear()
            self.after_a_stop(name, refresh, repeat)

    proxy.fault, proxy.clock = fault, -600
    hunt(BehindProxy, 4)
