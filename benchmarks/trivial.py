"""A task that costs nothing, so that benchmarks time the machinery around it."""

import os
from pathlib import Path

import modelsys as ms

# So that every result has inputs to compare.
READ = os.environ.get("LANG"), Path(__file__).with_name("harness.py").read_bytes()


@ms.register("trivial")
class Trivial(ms.Task):
    """No data."""


@ms.register("trivial_score")
class TrivialScore(ms.Analysis):
    """One scalar and one curve."""

    needs_model = None
    outputs = {"score": ms.Variable("a random number"), "curve": ms.Variable("random numbers", "point")}

    def measure(self, run):
        return {"score": run.rng.random(), "curve": run.rng.random(100)}


@ms.register("trivial_array")
class TrivialArray(ms.Analysis):
    """Rows of 40 kB."""

    needs_model = None
    outputs = {"array": ms.Variable("random numbers", "row column")}

    rows: int = 1

    def measure(self, run):
        return {"array": run.rng.random((self.rows, 10_000), "float32")}
