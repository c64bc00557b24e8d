"""Commands as the state machine gives them: with a log of their work, and a fault at a chosen moment."""

import io
import json
import os
import sys
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import modelsys as ms
from modelsys.cli import main
from modelsys.storage.attempts import Attempt
from modelsys.storage.backends.bucket import Bucket
from modelsys.storage.backends.folder import Folder

LOG = "work.jsonl"
CHANGES = [(backend, name) for backend in (Folder, Bucket) for name in ("write", "delete", "move", "lock")]


def command(*words):
    """Its exit status and all that it printed."""
    with patch.object(sys, "argv", ["modelsys", *map(str, words)]), redirect_stdout(out := io.StringIO()):
        try:
            with redirect_stderr(out):
                main()
        except SystemExit as ending:
            return ending.code or 0, out.getvalue()


@contextmanager
def watched(at=None, act=None, updates_only=False):
    """Call `act` at moment number `at`. The moments are updates, publications and other changes to the store."""
    moments = updates = 0
    real_commit = Attempt.commit

    def tick():
        nonlocal moments
        moments += 1
        if moments - 1 == at:
            act()

    def on_update():
        nonlocal updates
        tick()
        updates += 1

    def ticking(method):
        return lambda *arguments: (tick(), method(*arguments))[1]

    def commit(attempt, results, meta, about):
        nonlocal updates
        real_commit(attempt, results, meta, about)
        stage = meta["stage"]
        done = {"address": attempt.address, "updates": updates, "steps": stage.get("updates")}
        done |= {"setup": stage.get("setup"), "phases": stage["component"].get("phases")}
        with Path(LOG).open("a") as log:
            log.write(json.dumps(done) + "\n")
        updates = 0

    def lock(attempt, *arguments):
        nonlocal updates
        updates = 0
        real_claim(attempt, *arguments)

    real_claim = Attempt.__init__
    with ExitStack() as stack:
        stack.enter_context(patch.object(sys, "on_update", on_update, create=True))
        stack.enter_context(patch.object(Attempt, "commit", commit))
        stack.enter_context(patch.object(Attempt, "__init__", lock))
        for holder, name in [] if updates_only else [*CHANGES, (Attempt, "publish")]:
            stack.enter_context(patch.object(holder, name, ticking(getattr(holder, name))))
        yield


def run(name, store, **options):
    with redirect_stderr(io.StringIO()):
        return ms.run(f"{name}.yaml", store=store, executor="local", progress=False, **options)


def run_apart(folder, environment, name, store, killed_at, options):
    """For a process of its own. It exits with 3 if the spec is refused, and with 9 if it is killed."""
    os.chdir(folder)
    os.environ.update(environment)
    with watched(killed_at, lambda: os._exit(9)):
        try:
            summary = run(name, store, **options)
        except ms.ModelsysError as error:
            sys.exit(3 if "--refresh" in str(error) else str(error))
    sys.exit(str(summary.failures) if summary.failed else 0)


def work_done():
    """The stages that have been published since the last call."""
    lines = Path(LOG).read_text().splitlines() if Path(LOG).exists() else []
    Path(LOG).unlink(missing_ok=True)
    return list(map(json.loads, lines))
