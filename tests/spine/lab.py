"""A folder with a toy plug-in, in which tests write specs and run commands."""

import json
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import xarray as xr

import modelsys as ms
from modelsys.specs.document import dump
from modelsys.specs.experiment import load_experiments

BASE = """\
plugins: [toy_parts.py]
task: {type: toy}
model: {type: rnn, units: 4, noise: 0.1, readout_dropout: 0.1}
training: {steps: 20, batch_size: 8, log_every: 2, optimizer: {type: adam, lr: 0.01}}
analyses:
  score: {type: toy_score}
"""
COMMAND = [sys.executable, "-m", "modelsys"]


class Lab:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.location = self.folder / "results"
        shutil.copy(Path(__file__).with_name("toy_parts.py"), self.folder)
        (self.folder / "base.yaml").write_text(BASE)

    @property
    def store(self):
        return ms.open_store(self.location)

    def place(self, store):
        return self.location if store == "results" else self.folder / store

    def with_store(self, arguments):
        is_default = self.location == self.folder / "results" or "--store" in arguments
        return arguments if is_default else [*arguments, "--store", self.location]

    def files(self, pattern, below=""):
        """The names in the store that end so."""
        return [name for name in self.store.backend.files(below) if name.endswith(pattern)]

    def damage(self, name, change):
        backend = self.store.backend
        backend.write(name, change(backend.read(name)))

    def write(self, content="", name="toy"):
        """A spec that extends the toy one."""
        file = self.folder / f"{name}.yaml"
        file.write_text(
            "extends: base.yaml\n" + (content if isinstance(content, str) else dump(content)), "utf-8"
        )
        return file

    def load(self, content="", **options):
        return load_experiments(self.write(content), **options)[0]

    def run(self, content="", name="toy", store="results", **options):
        options = {"executor": "local", "progress": False} | options
        return ms.run(self.write(content, name), store=self.place(store), **options)

    def edit_plugin(self, old, new):
        file = self.folder / "toy_parts.py"
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell's background jobs ignore Ctrl-C, and their children would inherit that.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(
            [*COMMAND, *self.with_store(arguments)],
            cwd=self.folder,
            text=True,
            start_new_session=True,
            preexec_fn=heed,
            **pipes,
        )

    def steps(self):
        """(seed, step, process id) of every training step so far."""
        log = self.folder / "steps"
        return (
            [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
        )

    def assert_same_results(self, first, second, name="toy"):
        trees = [ms.open_store(self.place(store)).tree(name) for store in (first, second)]
        xr.testing.assert_identical(*trees)


def counts(summary):
    return summary.trained, summary.analysed, summary.failed


def finish(process, status=0):
    """What a `run --json` printed."""
    output, errors = process.communicate(timeout=600)
    assert process.returncode == status, errors
    assert "Traceback" not in errors, errors
    return json.loads(output) if output else None


def wait_for(condition, process=None, seconds=400):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.05)
    return outcome
